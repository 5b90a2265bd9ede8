"""The commands in-process: options, outputs and exit statuses."""

import json
import logging
import re
from dataclasses import fields
from pathlib import Path

import pytest
from click.testing import CliRunner
from worked import made_fit, ranked, under_truth

import phylosel
from phylosel.cli import COMMANDS, main
from phylosel.errors import InputError, OptionError
from phylosel.options import Options
from phylosel.results.json import read_result, to_json

FASTA = ">a\nACGTACGTACGTAAGTACCT\n>b\nACGTACGAACGTACGTACCT\n>c\nACATACGAACGTGCGTATCT\n>d\nGCATACGAACTTGCGTATCT\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gene.fasta").write_text(FASTA)
    (tmp_path / "saved.json").write_bytes(to_json(under_truth("HKY+G4", dt_loss="euclidean", warnings=["Mind this."])))
    return tmp_path


@pytest.fixture
def calls(monkeypatch):
    """Stands a worked example in for the fitting, and records how it was called."""
    calls = []

    def select(alignment, **options):
        calls.append(options)
        return under_truth("HKY+G4", schemes=3)

    monkeypatch.setattr(phylosel, "select", select)
    return calls


def run(line, **settings):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False, **settings)


def test_select_then_report_prints_the_same(folder):
    selected = run(
        "select gene.fasta --schemes 3 --json r.json --tsv r.tsv --html r.html --tree-out t --averaged-tree-out a"
    )
    assert selected.exit_code == 0 and selected.stdout.startswith("Best model by BIC: ")
    assert run("report r.json").stdout == selected.stdout
    for option, path in {
        "json": "r.json",
        "tsv": "r.tsv",
        "html": "r.html",
        "tree-out": "t",
        "averaged-tree-out": "a",
    }.items():
        assert run(f"report r.json --{option} -").stdout_bytes == (folder / path).read_bytes()
    selection = read_result("r.json")
    assert [(folder / path).read_text() for path in "ta"] == [selection.tree + "\n", selection.averaged_tree + "\n"]


def test_fit_gives_the_same_json_with_one_model():
    document = json.loads(run("fit gene.fasta --model K2P+G --json -").stdout)
    assert [model["name"] for model in document["models"]] == ["K80+G4"]


def test_select_offers_every_option_with_its_default(calls, folder):
    before = set(folder.iterdir())
    result = run("select gene.fasta")
    assert calls == [{field.name: field.default for field in fields(Options)} | {"progress": None}]
    assert (result.stderr, set(folder.iterdir())) == ("", before)
    assert "\x1b" not in result.stdout


def test_options_reach_the_api(calls):
    run("select gene.fasta --for mrbayes --criterion AICc --asc --threads 2 --lrt-level 0.05")
    given = {"program": "mrbayes", "criterion": "aicc", "asc": True, "threads": 2, "lrt_level": 0.05}
    assert given.items() <= calls[0].items()


@pytest.mark.parametrize(
    ("outputs", "status", "message"),
    [
        ("--json gene.fasta", 1, "is the input file"),
        ("--tree saved.json --tree-out saved.json", 1, "is the input file"),
        ("--html missing/r.html", 1, "cannot be written"),
        ("--json r --tsv ./r", 2, "cannot both write"),
        ("--json - --tsv -", 2, "cannot both write to standard output"),
        ("--json - --tests", 2, "--tests prints to standard output"),
    ],
)
def test_outputs_are_checked_before_fitting(calls, folder, outputs, status, message):
    result = run(f"select gene.fasta {outputs}")
    assert (result.exit_code, calls, result.stdout) == (status, [], "")
    assert message in result.stderr and (folder / "gene.fasta").read_text() == FASTA


@pytest.mark.parametrize("target", ["saved.json", "gene.fasta"])
def test_report_protects_the_result_and_its_alignment(target):
    assert "is the input file" in run(f"report saved.json --html {target}").stderr


def test_report_changes_only_the_options_that_are_given():
    result = run("report saved.json --criterion aic --json -")
    options = json.loads(result.stdout)["run"]["options"]
    assert (options["criterion"], options["dt_loss"]) == ("aic", "euclidean")
    assert result.stderr.endswith("Warning: Mind this.\n")
    assert run("report - --criterion bic", input=result.stdout).stdout == run("report saved.json").stdout


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("gene.fasta: bad \x1b[2J"), 1, "Error: gene.fasta: bad \\x1b[2J\n"),
        (OptionError("No such rate model."), 2, "Error: No such rate model.\n"),
        (MemoryError(), 1, "Error: Out of memory."),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_become_a_message_and_a_status(monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(phylosel, "select", fail)
    result = run("select gene.fasta")
    assert (result.exit_code, result.stdout) == (status, "")
    assert result.stderr.startswith(message) and result.stderr.count("\n") == bool(message)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("select none.fasta", 1),
        ("report gene.fasta", 1),
        ("select gene.fasta --schemes 4", 2),
        ("fit gene.fasta", 2),
        ("selct", 2),
    ],
)
def test_bad_input_and_bad_usage(line, status):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("Error: ")) == (status, "", 1)


def test_notices_are_shown_once_on_standard_error(monkeypatch):
    def select(*_, **__):
        logging.getLogger("phylosel.engine.jit").info("Compiling.")
        logging.getLogger("phylosel").debug("Detail.")
        return ranked([made_fit("JC", -1)])

    monkeypatch.setattr(phylosel, "select", select)
    assert [run("select gene.fasta").stderr for _ in range(2)] == ["Compiling.\n"] * 2


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert f"  {name} " in run("--help").stdout
    assert run(f"{name} --help").stdout.startswith("Usage: ")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("sel", ["plain,select"]),
        ("select x --crit", ["plain,--criterion"]),
        ("select x --criterion ai", ["plain,aic", "plain,aicc"]),
        ("select x --tree ml", ["plain,ml", "plain,ml-each"]),
        ("select x --tree gene", ["file,gene"]),
        ("select x --for raxml", ["plain,raxml-ng", "plain,raxml"]),
        ("report sa", ["file,sa"]),
    ],
)
def test_shell_completion(words, offered):
    environment = {
        "_PHYLOSEL_COMPLETE": "bash_complete",
        "COMP_WORDS": f"phylosel {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert run("", env=environment, prog_name="phylosel").stdout.split() == offered


def test_the_examples_on_the_results_page_run(folder, capsys):
    pytest.importorskip("pandas")
    page = (Path(__file__).parents[2] / "docs" / "results.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.S))
    assert [run(line.removeprefix("phylosel")).exit_code for line in blocks["sh"].splitlines()] == [0, 0]
    exec(blocks["python"], {})
    assert "Best model by AIC" in capsys.readouterr().out and (folder / "gene.html").exists()


@pytest.mark.parametrize("line", ["select gene.fasta --models my.dat+G4,LG", "fit gene.fasta --model my.dat+G4"])
def test_a_matrix_in_a_models_name_is_an_input(folder, line):
    (folder / "my.dat").write_text("mine")
    refused = run(f"{line} --json my.dat --force")
    assert refused.exit_code == 1 and "this is the input file" in refused.stderr
