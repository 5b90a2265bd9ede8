import json
import shlex

import pytest
from click.testing import CliRunner
from peers import run

import phylosel
from phylosel.cli import main

QUICK = {"rates": "E,G", "schemes": 3, "threads": 1}


def by_position(simulated):
    """C is so common at the first position that the frame holds no stop."""
    tree = simulated(taxa=5, depth=0.4).newick
    models = "F81+F{.3,.399999,.3,.000001}", "JC+I{.6}", "HKY{10}+F{.4,.1,.1,.4}"
    parts = [simulated(model, tree=tree, sites=250, seed=seed).sequences for seed, model in enumerate(models)]
    return {name: "".join(map("".join, zip(*(part[name] for part in parts), strict=True))) for name in parts[0]}


def test_codon_data_need_a_codon_model_and_every_command_runs(simulated, tmp_path):
    rows = simulated("GY{0.1,3}", taxa=5, sites=200, depth=0.8).sequences
    (path := tmp_path / "a gene.fasta").write_text("".join(f">{name}\nC{row}TAA\n" for name, row in rows.items()))
    arguments = ["compare", str(path), "--rates", "E", "--schemes", "3", "--json", str(tmp_path / "kinds.json")]
    text = CliRunner().invoke(main, arguments).stdout
    assert text.startswith("Best kind of model by BIC: codon (") and "the same 200 codons" in text
    assert CliRunner().invoke(main, ["report", str(tmp_path / "kinds.json")]).stdout == text
    entrants = json.loads((tmp_path / "kinds.json").read_text())["comparison"]
    assert {one["kind"] for one in entrants} == {"dna", "codon positions", "mixture", "codon", "protein"}
    for one in entrants:
        assert one["kind"] == "codon positions" or f"Fitted model: {one['model']}" in run(
            ["sh", "-c", one["command"]], tmp_path
        )
    refusal = CliRunner().invoke(main, ["export", str(tmp_path / "kinds.json"), "--to", "iqtree"])
    assert refusal.exit_code == 1 and entrants[0]["command"] in refusal.stderr


def test_each_gene_has_its_frame_and_every_command_fits_what_was_ranked(simulated, tmp_path):
    """The file also has an excluded column, and some that belong to no charset."""
    first = simulated("GY{0.1,3}", taxa=5, sites=200, depth=0.8)
    second = simulated("GY{0.1,3}", tree=first.newick, sites=200, seed=2).sequences
    matrix = "".join(f"{name} {row}TAAC{second[name]}TGATTT\n" for name, row in first.sequences.items())
    (path := tmp_path / "genes.nex").write_text(
        f"#NEXUS\nbegin data; dimensions ntax=5 nchar=1210; format datatype=dna; matrix\n{matrix}; end;\n"
        "begin assumptions; charset a = 1-603; charset b = 604-1207; exset * bad = 50; end;\n"
    )
    result = phylosel.compare(path, skip="mixture", rates="E", schemes=3, tree=first.newick)
    assert (result.winner.kind, result.alignment.sample_size, len(result.comparison)) == ("codon", 399, 5)
    for one in result.comparison:
        run(["sh", "-c", f"{one.command} --json refit.json --force"], tmp_path)
        refit = phylosel.report(tmp_path / "refit.json")
        if one.kind in ("dna", "codon"):
            assert refit.winner.lnl == pytest.approx(one.lnl, abs=0.01)
        if one.kind == "codon positions":
            assert (refit.lnl, refit.k) == (pytest.approx(one.lnl, abs=0.01), one.k)


def test_positions_that_differ_need_a_model_each(simulated):
    result = phylosel.compare(by_position(simulated), skip="protein", **QUICK | {"rates": "E,I"})
    assert (result.winner.kind, result.winner.model) == ("codon positions", "F81, JC+I, HKY")


def test_positions_are_tried_in_spite_of_stops(simulated):
    rows = {name: "TAA" * 2 + row for name, row in by_position(simulated).items()}
    kinds = [one.kind for one in phylosel.compare(rows, skip="mixture", **QUICK).comparison]
    assert kinds == ["codon positions", "dna"]


def test_other_dna_is_not_taken_as_coding(simulated):
    data = simulated(sites=900)
    result = phylosel.compare(data.path, **QUICK)
    assert [one.kind for one in result.comparison] == ["dna", "mixture", "codon positions"]
    assert "no codon or protein model" in result.warnings[0]
    assert result.winner.score == pytest.approx(phylosel.select(data.path, **QUICK).winner.bic, abs=0.01)


def test_charsets_are_scored_by_their_marginal_likelihood(simulated):
    data, partitions = simulated(sites=600), {"one": "1-300", "two": "301-600"}
    result = phylosel.compare(data.path, partitions=partitions, **QUICK)
    entrant = next(one for one in result.comparison if one.kind == "charsets")
    scheme = phylosel.partition(data.path, partitions=partitions, criterion="aic", **QUICK)
    assert (result.scale, entrant.score) == ("mAIC", pytest.approx(scheme.maic, abs=0.05))
    assert CliRunner().invoke(main, shlex.split(entrant.command)[1:]).exit_code == 0


def test_another_genetic_code_is_asked_for(simulated):
    data = simulated("GY{0.5,2}", code=2, taxa=5, sites=300)
    result = phylosel.compare(data.path, skip="mixture", **QUICK)
    assert "give --code 2" in result.warnings[0] and len(result.comparison) == 2
    assert phylosel.compare(data.path, code=2, skip="mixture,protein", rates="E").winner.command.endswith("--code 2")
