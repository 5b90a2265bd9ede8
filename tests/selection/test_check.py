import json
import random
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from layouts import LAYOUTS
from scipy.stats import chisquare

import phylosel
from phylosel.cli import main

SMALL = {"a": "AACGT-", "b": "AACGT-", "c": "ACTGRN", "d": "ACTCAA"}


@pytest.fixture
def skewed():
    """Six related sequences, the last of which has lost many of its Gs."""
    generator = random.Random(1)
    root = generator.choices("ACGT", k=600)
    rows = [[generator.choice("ACGT") if generator.random() < 0.2 else base for base in root] for _ in range(6)]
    rows[-1][:400] = "".join(rows[-1][:400]).replace("G", "A")
    return {f"t{taxon}": "".join(row) for taxon, row in enumerate(rows)}


@pytest.fixture
def path(tmp_path, skewed):
    (path := tmp_path / "gene.fasta").write_text(LAYOUTS["fasta"](skewed, 60))
    return str(path)


def test_counts():
    check = phylosel.check(SMALL, schemes=3, threads=1)
    assert (check.taxa, check.sites, check.patterns, check.models) == (4, 6, 6, 36)
    assert (check.constant_sites, check.informative_sites, check.duplicates) == (2, 2, (("a", "b"),))
    assert (check.missing, check.ambiguous) == (3 / 24, 1 / 24)
    assert [entry.p_value for entry in check.sequences] == [None] * 4
    assert phylosel.check(SMALL, schemes=3, threads=8).memory > check.memory
    with pytest.raises(AttributeError, match="immutable"):
        check.taxa = 0


def test_composition_agrees_with_scipy(skewed):
    check = phylosel.check(skewed)
    expected = ["".join(skewed.values()).count(base) / 6 for base in "ACGT"]
    for entry, row in zip(check.sequences, skewed.values(), strict=True):
        assert entry.p_value == pytest.approx(chisquare([row.count(base) for base in "ACGT"], expected).pvalue)
    assert [entry.name for entry in check.sequences if entry.is_outlier] == ["t5"]


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="needs IQ-TREE")
def test_agrees_with_iqtree(path):
    log = subprocess.run(["iqtree2", "-s", path, "-m", "JC", "-n", "0"], capture_output=True, text=True).stdout
    check = phylosel.check(path)
    assert f"{check.patterns} distinct patterns\n{check.informative_sites} parsimony-informative" in log
    assert f"{check.constant_sites} constant sites" in log
    theirs = [float(p) / 100 for p in re.findall(r"(?:passed|failed) +([\d.]+)%", log)]
    assert [entry.p_value for entry in check.sequences] == pytest.approx(theirs, abs=1e-4)


def test_report(path):
    result = CliRunner().invoke(main, ["check", path])
    assert result.exit_code == 0
    assert "6 taxa x 600 DNA sites" in result.stdout
    assert "*  t5" in result.stdout and "t4" not in result.stdout
    assert "The composition of 't5' differs" in result.stderr
    assert "t4" in CliRunner().invoke(main, ["check", path, "--sequences"]).stdout
    assert json.loads(CliRunner().invoke(main, ["check", path, "--json", "-"]).stdout)["sequences"][5]["is_outlier"]


def test_refusals(path):
    for options, message in [(["--json", path], "this is the input"), (["--tree", "(t0,t1,x);"], "Only in the tree")]:
        result = CliRunner().invoke(main, ["check", path, *options])
        assert (result.exit_code, message in result.stderr) == (1, True)


def test_needs_no_heavy_library(path):
    script = (
        "import sys; from phylosel.cli import main; main(['check', sys.argv[1]], standalone_mode=False); "
        "sys.exit(bool({'numba', 'scipy', 'Bio'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True).returncode == 0


def test_warns_of_too_little_memory(monkeypatch):
    monkeypatch.setattr("phylosel.parallel.resources.available_memory", lambda: 1e6)
    assert "more memory than is available" in phylosel.check(SMALL).warnings[-1]


def test_the_memory_counts_the_tree_search_and_the_rate_curves(simulated):
    path = simulated(taxa=30, sites=30_000).path
    classic, searched, free = (
        phylosel.check(path, threads=1, rates=rates, tree=tree)
        for rates, tree in (("G", "parsimony"), ("G", "ml"), ("R4", "parsimony"))
    )
    assert searched.memory > classic.memory + 100 * 30 * classic.patterns
    assert free.memory > classic.memory + 1000 * classic.patterns
