"""The docs work as they are written, and what they cite exists."""

import dataclasses
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from peers import needs

import phylosel
from phylosel.exports.iqtree import executable

ROOT = Path(__file__).parent.parent
README, TUTORIAL, API = ROOT / "README.md", ROOT / "docs" / "tutorial.md", ROOT / "docs" / "api.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def shell(script, folder):
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def test_the_readme_prints_what_it_shows(clone):
    """In CI the set-up runs too, which needs a package index. `.ci/run` runs the README's other command."""
    command, _ = blocks(README, "sh")
    if os.environ.get("CI"):
        shutil.copytree(ROOT / "phylosel", clone / "phylosel")
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, clone)
    else:
        command = command.rpartition(".venv/bin/")[2]
    assert shell(command, clone).startswith(*blocks(README, "text"))


def test_the_tutorial(clone):
    output = shell("".join(blocks(TUTORIAL, "sh")), clone)
    assert re.search(r"1  HKY\+G4 .* 0\.79\d  0\.79", output)
    assert "the 95% confidence set: 5 models" in output
    assert re.search(r"\b1 subset\b", output)
    assert (clone / "gene.nex").read_text().startswith("#NEXUS")


@needs("iqtree")
def test_from_a_folder_of_loci_to_trees(clone):
    shell("".join(blocks(ROOT / "docs" / "loci.md", "sh")).replace("iqtree3", executable()), clone)
    passed = (clone / "passed.txt").read_text().split()
    assert len(passed) >= 3 and "loci/locus5.fasta" not in passed
    assert (clone / "phylosel-trees" / "gene-trees.nwk").read_text().count(";") == len(passed)
    assert len(phylosel.report(clone / "scheme.json").subsets) == 1
    assert "Log-likelihood of the tree" in (clone / "species.iqtree").read_text()
    assert len(list((clone / "loci").iterdir())) == 5


@pytest.mark.parametrize("page", [README, TUTORIAL, API], ids=lambda page: page.name)
def test_python_examples(page, clone, monkeypatch, capsys):
    monkeypatch.chdir(clone)
    for block in blocks(page, "python"):
        exec(block, {})
    assert "HKY" in capsys.readouterr().out


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_cited_source_files_exist():
    cited = {path for page in PAGES for path in re.findall(r"\w+/[\w/]+\.py\b", page.read_text())}
    missing = {path for path in cited if not (ROOT / path).exists() and not (ROOT / "phylosel" / path).exists()}
    assert missing == {"models/gc.py", "exports/fasttree.py"}  # which the walk-throughs add


def test_the_api_page_has_every_name_signature_and_option():
    text = API.read_text()
    for name in phylosel.__all__:
        assert re.search(rf"`(phylosel\.)?{name}[`(]", text), name
        if inspect.isfunction(function := getattr(phylosel, name)):
            bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
            assert f"`{name}{inspect.Signature(bare)}`" in text
    for field in dataclasses.fields(phylosel.PartitionOptions):
        assert re.search(f"`{field.name}[`=]", text), field.name


def test_the_walk_throughs_extend_a_copy(clone):
    package = shutil.copytree(ROOT / "phylosel", clone / "phylosel")
    family, score, writer = blocks(ROOT / "docs" / "contributing.md", "python")
    (package / "models" / "gc.py").write_text(family)
    (package / "exports" / "fasttree.py").write_text(writer)
    for path, table, before, entry in [
        ("models/names.py", r"FAMILIES: .*? = \(", "from phylosel.models.gc import Gc", "Gc"),
        ("models/criteria.py", r"CRITERIA = (?s:.*?) in \(", score, 'Criterion("hqc", "HQC", "HQC", hqc)'),
        ("exports/__init__.py", r"_WRITERS = \{", "", '"fasttree": ("fasttree", "FastTree")'),
        ("options.py", r"PROGRAMS = \(", "", '"fasttree"'),
    ]:
        edited, count = re.subn(f"(?m)^{table}", rf"{before}\n\g<0>{entry}, ", (package / path).read_text())
        assert count == 1, path
        (package / path).write_text(edited)
    script = """
        python -m phylosel select examples/gene.fasta --models GC+G4,JC --criterion hqc --json gene.json
        python -m phylosel export gene.json --to fasttree
    """
    output = shell(script, clone)
    assert output.startswith("Best model by HQC: GC+G4")
    assert "FastTree -nt -nocat" in output
