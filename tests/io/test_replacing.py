"""No command replaces a file of the user's, or an output of another kind, unless it is forced to."""

import os
from pathlib import Path

import pytest
from batches import run, write_loci

import phylosel
from phylosel import api

# Each writes `out`, and another file with the option that follows it.
COMMANDS = {
    "result": ("select in/g00.fasta --models JC --json out", "--seed 2"),
    "table": ("fit in/g00.fasta --model JC --tsv out", "--model HKY"),
    "page": ("partition in/g02.fasta --codons all --models JC --html out", "--models HKY"),
    "tree": ("fit in/g00.fasta --model JC --tree-out out", "--model HKY"),
    "check": ("check in/g00.fasta --json out", "--schemes 3"),
    "jmodeltest": ("jmodeltest -d in/g00.fasta -t fixed -o out", "-f"),
    "simulation": ("simulate --model JC --sites 20 --out out", "--seed 2"),
    "conversion": ("convert in/g00.fasta --to fasta --out out", "--to phylip"),
}
MARKED = ("tree", "simulation", "conversion")
OUT = Path("out")


@pytest.fixture(autouse=True)
def _loci(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_loci("in", 3)


def status(line):
    return run(*line.split()).exit_code


def needs_marks():
    try:
        os.setxattr("in", "user.probe", b"")
    except OSError, AttributeError:
        pytest.skip("this file system has no extended attributes")


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize(
    "content", [">a\nACGT\n>b\nACGA\n", "(a:0.1,b:0.2,c:0.3);\n", '{"schema_version": 1}', "name\tage\n", "<html>"]
)
def test_a_users_file_is_replaced_only_by_force(kind, content):
    OUT.write_text(content)
    refused = run(*COMMANDS[kind][0].split())
    assert (refused.exit_code, OUT.read_text()) == (1, content) and "--force" in refused.stderr
    assert status(f"{COMMANDS[kind][0]} --force") == 0 and OUT.read_text() != content


@pytest.mark.parametrize("kind", COMMANDS)
def test_an_output_replaces_its_own_kind_and_no_other(kind):
    if kind in MARKED:
        needs_marks()
    line, change = COMMANDS[kind]
    OUT.touch()
    assert status(line) == status(line) == 0
    first = OUT.read_bytes()
    assert {status(other) for other, _ in COMMANDS.values() if other != line} == {1} and OUT.read_bytes() == first
    assert status(f"{line} {change}") == 0 and OUT.read_bytes() != first


@pytest.mark.parametrize("kind", MARKED)
def test_a_file_without_the_mark_is_only_written_again_as_it_is(kind):
    line, change = COMMANDS[kind]
    status(line)
    content = OUT.read_bytes()
    OUT.unlink()
    OUT.write_bytes(content)
    assert (status(line), status(f"{line} {change}"), OUT.read_bytes()) == (0, 1, content)


def test_an_edit_makes_the_sequences_the_users():
    status(line := COMMANDS["simulation"][0])
    with OUT.open("a") as file:
        file.write(">mine\nACGT\n")
    assert status(line) == 1 and ">mine" in OUT.read_text()


def test_the_refusal_comes_before_the_fit(monkeypatch):
    monkeypatch.setattr(api, "select", pytest.fail)
    assert status("select --json in/g00.fasta in/g01.fasta") == 1


def test_a_tree_that_is_refused_after_the_fit_costs_no_other_output():
    OUT.write_text(tree := phylosel.simulate("JC").newick)
    done = run(*["fit", "in/g00.fasta", "--model", "JC", "--tree-out", "out", "--json", "g.json", "--tsv", "-"])
    assert (done.exit_code, OUT.read_text()) == (1, tree) and "JC" in done.stdout
    assert phylosel.report("g.json").winner.name == "JC"


@pytest.mark.parametrize(
    "line",
    [
        "select g00.fasta --json g00.fasta",
        "simulate --from ../g.json --out g00.fasta",
        "report ../g.json --tsv g00.fasta",
        "convert g00.fasta --to phylip --out g00.fasta",
    ],
)
def test_force_spares_the_inputs_from_any_folder(line, monkeypatch):
    status("fit in/g00.fasta --model JC --json g.json")
    monkeypatch.chdir("in")
    content = Path("g00.fasta").read_text()
    assert (status(f"{line} --force"), Path("g00.fasta").read_text()) == (1, content)


def test_a_batchs_report_replaces_only_a_report():
    status("batch in --out models --models JC --threads 1")
    assert [status("report models --html out --tsv models/summary.tsv") for _ in range(2)] == [0, 0]
    assert status("report models --tsv out") == 1
