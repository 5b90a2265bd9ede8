"use strict";

// Sorting. Numbers come from data-value, and undefined ones stay at the bottom in both directions.
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  heading.addEventListener("click", () => {
    const opposite = { ascending: "descending", descending: "ascending" };
    const direction = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction);

    const sign = direction === "ascending" ? 1 : -1;
    const body = heading.closest("table").tBodies[0];
    const compare = heading.classList.contains("text")
      ? new Intl.Collator("en", { numeric: true }).compare
      : (a, b) => a - b;
    const rows = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: cell.dataset.value ?? cell.textContent };
    });
    rows.sort((a, b) => (a.key === "") - (b.key === "") || sign * compare(a.key, b.key));
    body.replaceChildren(...rows.map(({ row }) => row));
    heading.closest(".scroll").scrollTop = 0;
  });
}

// A search box. `find` gets a test for text that holds every word typed, and says what it found.
function addSearch(before, label, find) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: label, ariaLabel: label });
  const outcome = document.createElement("output");
  const box = Object.assign(document.createElement("div"), { className: "search" });
  box.append(input, outcome);
  before.before(box);
  input.addEventListener("input", () => {
    const plain = (text) => text.toLowerCase().replaceAll("_", " ");
    const words = plain(input.value).split(/\s+/).filter(Boolean);
    const found = find((text) => words.every((word) => plain(text).includes(word)), words.length > 0);
    outcome.textContent = words.length ? found : "";
  });
}

for (const table of document.querySelectorAll("table.sortable")) {
  addSearch(table.parentNode, "Filter the rows", (matches) => {
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) row.hidden = !matches([...row.querySelectorAll(".text")].map((cell) => cell.textContent).join(" "));
    table.parentNode.scrollTop = 0;
    return `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  });
}

const tips = [...document.querySelectorAll("[data-taxon]")];
if (tips.length) {
  addSearch(document.querySelector("#tree > p").nextElementSibling, "Find a taxon", (matches, isTyped) => {
    const found = tips.filter((tip) => tip.classList.toggle("found", isTyped && matches(tip.dataset.taxon)));
    if (found.length) {
      const frame = found[0].closest(".scroll");
      frame.closest("details")?.setAttribute("open", "");
      const [tip, view] = [found[0], frame].map((element) => element.getBoundingClientRect());
      frame.scrollBy(tip.right - view.right + 20, tip.top - view.top - 60);
    }
    return `${found.length} of ${tips.length} taxa`;
  });
}

// Copying. Where the browser withholds the clipboard, the text is left selected.
for (const button of document.querySelectorAll(".copyable button")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const text = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
