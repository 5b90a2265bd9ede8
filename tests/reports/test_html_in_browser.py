"""The HTML report in headless Chromium."""

import shutil
from pathlib import Path
from urllib.request import url2pathname

import pytest
from batches import write_loci
from worked import EXAMPLES, under_truth

import phylosel
from phylosel.batching import overview
from phylosel.reports.html import to_html

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = "</script><b>x</b>"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(browser, tmp_path):
    """Afterwards it checks that the page logged nothing and asked for nothing but itself."""
    page, path, problems = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_report(selection):
        path.write_bytes(selection if isinstance(selection, bytes) else to_html(selection))
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def column(page, number):
    return page.locator(f"#table tbody td:nth-child({number})").all_text_contents()


def test_the_table_sorts(open_report):
    selection = under_truth("TrN+G4")
    page = open_report(selection)
    assert column(page, 2) == [fit.name for fit in selection.models]
    page.get_by_role("button", name="lnL").click()
    assert column(page, 2)[0] == "GTR+I+G4"
    page.get_by_role("button", name="lnL").click()
    assert [float(text) for text in column(page, 3)] == sorted(round(fit.lnl, 2) for fit in selection.models)
    page.get_by_role("button", name="DT risk").press("Enter")
    assert tuple(column(page, 2)) == selection.rankings["dt"].models
    page.get_by_role("button", name="Model", exact=True).click()
    assert column(page, 2)[0] == "F81"
    for _ in ("ascending", "descending"):
        page.get_by_role("button", name="alpha").click()
        assert column(page, 16) == ["0.500"] * 44 + ["-"] * 44


def test_the_table_is_filtered_and_a_sort_shows_its_top(open_report):
    page = open_report(under_truth("TrN+G4"))
    frame = page.locator("#table .scroll")
    frame.evaluate("frame => frame.scrollTop = 500")
    page.get_by_role("button", name="AICc", exact=True).click()
    assert frame.evaluate("frame => frame.scrollTop") == 0
    page.get_by_label("Filter the rows").fill("gtr +i")
    assert sorted(page.locator("#table tbody tr:visible .name").all_text_contents()) == ["GTR+I", "GTR+I+G4"]
    assert page.locator("#table output").text_content() == "2 of 88 rows"


def test_a_phone_keeps_names_in_view_and_legible(open_report):
    page = open_report(under_truth("TrN+G4"))
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#table .scroll").evaluate("frame => frame.scrollLeft = 5000")
    assert 0 <= page.locator("#table tbody .name").first.bounding_box()["x"] < 30
    assert page.locator("[data-taxon]").first.bounding_box()["height"] > 10


def test_no_model_name_breaks_and_the_dark_theme_stays_off_paper(open_report):
    page = open_report(under_truth("TrN+G4"))
    page.locator(".picks b").evaluate_all("names => names.forEach(name => name.textContent = 'JTT-DCMut+F+I+R10')")
    assert max(name.bounding_box()["height"] for name in page.locator(".picks b").all()) < 30
    paper = "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) == "rgb(20, 25, 31)"
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    assert page.locator("#next pre", has_text="begin mrbayes").evaluate("block => block.checkVisibility()")


def test_the_batch_page_groups_warnings_and_links_to_results(open_report, tmp_path):
    paths = write_loci(tmp_path / "loci", 3, taxa=3)
    paths[0].rename(tmp_path / "loci" / "a #1 <b>.fa")
    batch = phylosel.batch(tmp_path / "loci", out=tmp_path / "my out", models="JC", threads=1)
    page = open_report(overview.to_html(batch, str(tmp_path)))
    playwright.expect(page.locator("#warnings li", has_text="Three sequences")).to_contain_text("3 loci")
    for link in page.locator("#table a").all():
        assert Path(url2pathname(link.evaluate("link => link.href"), require_scheme=True)).is_file()
    page.emulate_media(media="print")
    assert page.locator("#warnings a").first.evaluate("link => link.checkVisibility()")


def test_names_stay_text(open_report):
    names = [MARKUP, '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }} &amp;", "</svg><!-- é"]
    newick = "('{}':1,'{}':1,('{}':1,'{}':1):1);".format(*names)
    page = open_report(under_truth("JC", schemes=3, newick=newick, source=f"</title>{MARKUP}", warnings=[MARKUP]))
    assert page.locator("#tree svg text").all_text_contents()[1:] == names
    assert page.locator("#warnings li").text_content() == MARKUP
    assert f"</title>{MARKUP}" in page.title()
    assert [page.locator(tag).count() for tag in ("script", "img", "b:text-is('x')")] == [1, 0, 0]


def test_a_command_can_be_copied(open_report):
    page = open_report(under_truth("JC", schemes=3))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("#next button").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#next pre").first.text_content()


def test_a_ladder_of_2000_taxa_keeps_the_page_short(open_report):
    newick = "(" * 1998 + "t0:1" + "".join(f",t{taxon}:1):1" for taxon in range(1, 1998)) + ",y:1,z:1);"
    page = open_report(under_truth("JC", schemes=3, newick=newick))
    page.get_by_label("Find a taxon").fill("T1500")
    playwright.expect(page.locator("#tree .found")).to_have_text("t1500")
    page.locator("#tree .search").evaluate("box => box.scrollIntoView()")
    playwright.expect(page.locator("#tree .found")).to_be_in_viewport()
    assert page.locator("#tree details svg text").count() == 2001
    assert page.evaluate("document.documentElement.scrollHeight") < 7000


@pytest.mark.parametrize("example", ["FreeRate", "protein", "no change"])
def test_other_results_fit_a_phone_and_print(open_report, example):
    page = open_report(EXAMPLES[example]())
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.emulate_media(media="print")
    assert page.locator("#table tbody tr").last.is_visible() and not page.locator("nav").is_visible()
