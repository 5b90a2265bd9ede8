"""Saving, showing and exporting a scheme of simulated data. As a script, it writes docs/partition.schema.json anew."""

import csv
import json
import re
from pathlib import Path

import jsonschema
import msgspec
import pytest
from click.testing import CliRunner
from peers import iqtree_scheme, mrbayes_scheme, needs, raxml_ng_scheme
from schemes import FAST, PEPTIDE, SKEWED, SLOW, loci

import phylosel
from phylosel.cli import main
from phylosel.exports import export
from phylosel.exports.iqtree import executable
from phylosel.io.partitions import parse_partitions
from phylosel.results.document import PartitionResult
from phylosel.results.json import from_json

SCHEMA = Path(__file__).parents[2] / "docs" / "partition.schema.json"
MODES = ("proportional", "shared", "separate")
TRN = "TrN{2,12}+F{.3,.2,.2,.3}", 1.5
# Both leave columns unassigned, and a subset without some taxa.
DNA = loci([SLOW, SKEWED, TRN], absent={(1, 0), (1, 5)})._replace(
    partitions="5.8S = 1-290\nodd = 301-600\\2\neven = 302-600\\2\nall = 601-900\n"
)
MIXED = loci([SKEWED, PEPTIDE, FAST], sites=150, taxa=6, absent={(1, 2)})._replace(
    partitions="DNA, a = 1-140\nPROT, b = 151-300\nDNA, c = 301-450\n"
)


def current_schema():
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(PartitionResult)}


@pytest.fixture(scope="module")
def scheme(tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("schemes"), {}

    def scheme(kind="dna", branches="proportional"):
        if (kind, branches) not in fitted:
            data, options = (DNA, {"merge": True, "schemes": 5}) if kind == "dna" else (MIXED, {"matrices": "WAG,VT"})
            fitted[kind, branches] = data.partition(data.save(folder / f"{kind}.fasta"), branches=branches, **options)
        return fitted[kind, branches]

    return scheme


@pytest.fixture
def run(tmp_path, monkeypatch, scheme):
    monkeypatch.chdir(tmp_path)
    DNA.save(tmp_path / "loci.fasta")
    (tmp_path / "loci.txt").write_text(DNA.partitions)
    (tmp_path / "saved.json").write_bytes(phylosel.to_json(scheme()))
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_the_schema_file_is_current():
    def fields(schema):
        return {name: list(part["properties"]) for name, part in schema["$defs"].items()}

    assert fields(json.loads(SCHEMA.read_text())) == fields(current_schema()), f"run: python {__file__}"


@pytest.mark.parametrize("branches", MODES)
@pytest.mark.parametrize("kind", ["dna", "mixed"])
def test_a_scheme_meets_the_schema_and_reopens_whole(scheme, kind, branches):
    result = scheme(kind, branches)
    data = phylosel.to_json(result)
    jsonschema.validate(json.loads(data, parse_constant=pytest.fail), json.loads(SCHEMA.read_text()))
    reopened = from_json(data)
    assert reopened == result
    for write in phylosel.to_json, phylosel.to_text, phylosel.to_tsv, phylosel.to_html:
        assert write(reopened) == write(result)


def test_the_fixed_fields(scheme):
    result = scheme()
    document = json.loads(phylosel.to_json(result))
    assert [document[name] for name in ("lnl", "k", "bic")] == [result.lnl, result.k, result.bic]
    assert [subset["charsets"] for subset in document["subsets"]] == [["5.8S"], ["odd", "even"], ["all"]]
    assert document["subsets"][2]["model"] == "TrN"
    assert (document["sites"], document["unassigned"]) == (890, [[291, 300, 1]])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d["subsets"].pop(), "each of `charsets` once"),
        (lambda d: d["subsets"][0].update(model="GTR"), "`model` and the `fit`"),
        (lambda d: d["subsets"][0]["fit"].update(lnl=-1), "scores of the scheme and its subsets disagree"),
        (lambda d: d["subsets"][0]["rivals"][0]["fit"].update(scheme="9"), "unknown scheme"),
        (lambda d: d["charsets"][0].update(spans=[[1, 400, 1]]), "overlap"),
        (lambda d: d["charsets"][1].update(datatype="protein"), "all of one known datatype"),
        (lambda d: d.update(tree="(a:1,b:1,c:1);"), "tips are not the alignment's names"),
        (lambda d: d["run"]["options"].update(branches="x"), "--branches must be"),
    ],
)
def test_damage_is_named(scheme, damage, message):
    document = json.loads(phylosel.to_json(scheme()))
    damage(document)
    with pytest.raises(phylosel.InputError, match=message):
        from_json(json.dumps(document))


def test_the_next_command_is_printed_on_one_line(scheme):
    result = scheme("mixed")
    (note,) = (note for note in export(result, "iqtree").notes if f"{executable()} -p" in note)
    assert f"  # {note}\n" in phylosel.to_text(result)


def test_partition_then_report_prints_the_same(run, tmp_path):
    files = "--json r.json --tsv r.tsv --html r.html --tree-out r.nwk"
    first = run(f"partition loci.fasta --partitions loci.txt --merge --schemes 3 --threads 1 --tables {files}")
    assert first.stdout.startswith("Best scheme by BIC: 3 subsets from 4 charsets\n")
    assert "10 of 900 columns belong to no charset" in first.stderr and "Runners-up" in first.stdout
    again = run("report r.json --tables --html again.html")
    assert (again.stdout, again.stderr) == (first.stdout, first.stderr)
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "r.html").read_bytes()
    assert (tmp_path / "r.nwk").read_text().strip() == phylosel.report("r.json").tree
    rows = list(csv.DictReader((tmp_path / "r.tsv").read_text().splitlines(), delimiter="\t"))
    assert [(row["charsets"], row["sites"]) for row in rows] == [("5.8S", "290"), ("odd, even", "300"), ("all", "300")]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("partition loci.fasta", 1, "defines no charsets"),
        ("partition loci.fasta --partitions absent.txt", 1, "absent.txt: cannot be read"),
        ("partition loci.fasta --partitions loci.txt --json loci.txt", 1, "this is the input file"),
        ("partition loci.fasta --partitions loci.txt --checkpoint loci.txt", 1, "cannot be the checkpoint's directory"),
        ("partition loci.fasta --partitions loci.txt --search greedy", 2, "--search needs --merge"),
        ("report saved.json --criterion aic", 2, "--criterion does not apply"),
        ("report saved.json --averaged-tree-out t", 2, "--averaged-tree-out does not apply"),
        ("export saved.json --to phyml", 2, "mrbayes, paup or beast2"),
        ("export saved.json --to iqtree --criterion aic", 2, "--criterion does not apply"),
        ("export saved.json --to iqtree --with-data", 2, "Only a whole input file for MrBayes"),
        ("export saved.json --to iqtree --sequences protein", 1, "no protein subset"),
        ("export saved.json --to mrbayes --with-data --alignment loci.txt", 1, "loci.txt"),
        ("simulate --from saved.json", 1, "it is a partitioning scheme"),
    ],
)
def test_refusals(run, tmp_path, line, status, message):
    done = run(line)
    assert (done.exit_code, done.stdout) == (status, "") and message in done.stderr
    assert (tmp_path / "loci.txt").read_text() == DNA.partitions


def test_names_stay_text():
    name = "=<b>x</b>; end; $(y)"
    result = DNA.partition(partitions=f"charset '{name}' = 1-900;\n", models="JC")
    assert result.subsets[0].names == (name,)
    assert b"<b>x" not in phylosel.to_html(result) and b"&lt;b&gt;x" in phylosel.to_html(result)
    assert f"\t'{name}\t".encode() in phylosel.to_tsv(result)
    for program in "iqtree", "raxml-ng", "mrbayes":
        assert re.search(r" s1_\w+ = 1-900", export(result, program).text)


@pytest.mark.parametrize("program", ["iqtree", "mrbayes"])
def test_exports_hold_the_columns_of_each_subset(run, scheme, program):
    text = run(f"export saved.json --to {program}").stdout
    charsets = list(parse_partitions(text, 900).charsets.values())
    assert [charset.spans for charset in charsets[:3]] == [subset.spans for subset in scheme().subsets]


def test_raxml_ng_gets_its_own_words(scheme):
    exported = export(scheme(), "raxml-ng")
    assert exported.text.splitlines()[1:] == [
        f"{scheme().subsets[1].model.replace('HKY', 'HKY+FO')}, s2_odd_even = 291-589\\2, 292-590\\2",
        "TN93+FO, s3_all = 591-890",
    ]
    linkages = [export(scheme("dna", mode), "raxml-ng").notes[-1].split()[-1] for mode in MODES]
    assert linkages == ["scaled", "linked", "unlinked"]
    assert export(scheme(), "raxml-ng", model_only=True).text.endswith("s3_all\tTN93+FO")


@pytest.mark.parametrize("kind", ["dna", "mixed"])
def test_no_command_needs_a_saved_result(scheme, kind):
    assert "RESULT" not in phylosel.to_text(scheme(kind)) + phylosel.to_html(scheme(kind)).decode()


@pytest.mark.parametrize("program", [pytest.param(name, marks=needs(name)) for name in ("iqtree", "raxml-ng")])
@pytest.mark.parametrize("declared_in", ["alignment", "partitions"])
def test_exports_follow_what_nexus_declares_active(run, tmp_path, monkeypatch, program, declared_in):
    sets = "begin sets; charset a = 1-450; charset b = 451-900; end;\n"
    sets += f"begin paup; exclude 3-450\\3 500-520; weights 3: 601-620; delete {next(iter(DNA.rows))}; end;\n"
    if declared_in == "alignment":
        Path("loci.nex").write_text(run("convert loci.fasta --to nexus").stdout + sets)
        result = phylosel.partition("loci.nex", models="JC,HKY")
    else:
        Path("sets.nex").write_text(f"#NEXUS\n{sets}")
        result = phylosel.partition("loci.fasta", partitions="sets.nex", models="JC,HKY")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    assert (result.alignment.taxa, result.sites) == (7, 900 - 150 - 21 + 40)
    assert phylosel.export(result, program) == export(result, program)
    lnl = iqtree_scheme(result, elsewhere)[0] if program == "iqtree" else raxml_ng_scheme(result, elsewhere)
    assert lnl == pytest.approx(result.lnl, abs=0.05)


def test_mrbayes_gets_the_best_model_that_it_has(scheme):
    exported, subset = export(scheme(), "mrbayes"), scheme().subsets[2]
    delta = next(rival.delta for rival in subset.rivals if rival.fit.name == "GTR")
    assert "lset applyto=(3) nst=6 rates=equal;" in exported.text
    assert f"GTR for TrN in subset 3. BIC is worse by about {delta:.2f}" in exported.notes[0]


@needs("iqtree")
@pytest.mark.parametrize("branches", MODES)
@pytest.mark.parametrize("kind", ["dna", "mixed"])
def test_iqtree_counts_and_scores_alike(scheme, kind, branches, tmp_path):
    result = scheme(kind, branches)
    lnl, k = iqtree_scheme(result, tmp_path)
    assert k == result.k and lnl == pytest.approx(result.lnl, abs=0.05)


@needs("iqtree")
def test_iqtree_takes_the_fitted_values(scheme, tmp_path):
    lnl, k = iqtree_scheme(scheme(), tmp_path, fixed=True)
    assert k == 13 + 2 and lnl == pytest.approx(scheme().lnl, abs=0.01)


@needs("raxml-ng")
@pytest.mark.parametrize("branches", MODES)
@pytest.mark.parametrize("kind", ["dna", "mixed"])
def test_raxml_ng_scores_alike(scheme, kind, branches, tmp_path):
    result = scheme(kind, branches)
    assert raxml_ng_scheme(result, tmp_path) == pytest.approx(result.lnl, abs=0.1)


@needs("mb")
@pytest.mark.parametrize(("branches", "fixed"), [("proportional", ""), ("shared", "--fixed"), ("separate", "")])
@pytest.mark.parametrize("kind", ["dna", "mixed"])
def test_mrbayes_links_what_the_scheme_links(run, scheme, kind, branches, fixed, tmp_path):
    result = scheme(kind, branches)
    (tmp_path / "saved.json").write_bytes(phylosel.to_json(result))
    output = mrbayes_scheme(run(f"export saved.json --to mrbayes --with-data {fixed}").stdout, tmp_path)

    def distinct(parameter):
        return len(set(re.search(rf"\n +{parameter} +([\d ]+)\n", output)[1].split()))

    subsets = len(result.subsets)
    assert (distinct("Statefreq"), distinct("Topology")) == (subsets, 1)
    assert distinct("Brlens") == (subsets if branches == "separate" else 1)
    assert bool(re.search(r"Type += Partition-specific rate multiplier\s+Prior += Dirichlet", output)) == (
        branches == "proportional"
    )


@needs("mb")
def test_mrbayes_reads_a_genome_sized_file(run, tmp_path):
    data = loci([SLOW, FAST], sites=51_000, taxa=4)
    (tmp_path / "saved.json").write_bytes(phylosel.to_json(data.partition(data.save(tmp_path / "long.fasta"))))
    output = mrbayes_scheme(run("export saved.json --to mrbayes --with-data").stdout, tmp_path)
    assert "4 taxa and 102000 characters" in output


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(current_schema(), indent=2) + "\n")
