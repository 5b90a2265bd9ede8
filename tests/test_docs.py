"""The README and the tutorial work as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"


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
    assert re.search(r"1  HKY\+G4 .* 0\.80\d  0\.80", output)
    assert "the 95% confidence set: 5 models" in output
    assert re.search(r"\b1 subset\b", output)
    assert (clone / "gene.nex").read_text().startswith("#NEXUS")
    assert (clone / "models" / "summary.tsv").read_text().count("\tok\t") == 3


@pytest.mark.parametrize("page", [README, TUTORIAL, ROOT / "docs" / "results.md"], ids=lambda page: page.name)
def test_python_examples(page, clone, monkeypatch, capsys):
    shutil.copy(clone / "examples" / "gene.fasta", clone)
    monkeypatch.chdir(clone)
    for block in blocks(page, "python"):
        exec(block, {})
    assert "HKY" in capsys.readouterr().out


@pytest.mark.parametrize("page", [README, *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
