import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from codeml import codeml_lnl
from msgspec.structs import replace
from naive import log_likelihood
from peers import iqtree_lnl, iqtree_scheme, mrbayes_lnl, mrbayes_scheme, needs

import phylosel
from phylosel.cli import main
from phylosel.comparison import synonyms
from phylosel.data.alphabet import GENETIC_CODES, codons
from phylosel.data.coding import to_codons, translated
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.exports import iqtree
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import letters_of
from phylosel.io.newick import read_own_tree, read_tree
from phylosel.models.candidates import CLASSIC_RATES, candidates
from phylosel.models.estimates import Fit
from phylosel.models.names import parse_model
from phylosel.models.values import parse_estimates
from phylosel.results.json import from_json

LYSOZYME = Path("/usr/lib/paml/data/lysozymeSmall.nuc")
TREE = "((s1:0.03,s2:0.04):0.07,((s3:0.04,s4:0.05):0.08,s5:0.02):0.04,(s6:0.04,s7:0.02):0.12);"
CODON = {"datatype": "codon", "threads": 1}


@pytest.fixture(scope="module")
def lysozyme():
    if not LYSOZYME.exists():
        pytest.skip("PAML's examples are not installed")
    return {f"s{number}": row for number, row in enumerate(letters_of(read_alignment(LYSOZYME)), 1)}


@pytest.fixture(scope="module")
def gene(simulated):
    return simulated("GY{0.2,3}+G4{1}", taxa=5, sites=120, depth=0.6)


# From codeml 4.9j with fix_blength = 2, and for the empirical matrices from IQ-TREE 2.0.7 with -blfix
@pytest.mark.parametrize(
    ("name", "lnl"),
    {
        "GY{0.5,4}+F3X4": -907.7767,
        "MGK{0.5,4}+F3X4": -904.5173,
        "KOSI07": -939.2375,
        "SCHN05": -929.1231,
        "KOSI07+G4{0.8}": -931.7206,
    }.items(),
)
def test_likelihoods_are_the_peers(lysozyme, name, lnl):
    data, given = to_codons(read_alignment(lysozyme), 1), parse_estimates(name)[0]
    tree = read_tree(TREE, data.names).canonical(data.content_ranks())
    coordinates = Coordinates(build_rows(compress(data, tree.tips), tree))
    point = coordinates.point(Fit(given.model, given.values, 0.0, tuple(tree.lengths)))
    assert Fitter(coordinates).evaluate(given.model, point)[0] == pytest.approx(lnl, abs=2e-4)


@pytest.mark.parametrize(("name", "lnl", "k"), [("GY+F3X4", -906.0174, 22), ("GY+F3X4+G4", -895.0319, 23)])
def test_optima_are_codemls(lysozyme, name, lnl, k):
    fit = phylosel.fit(lysozyme, name, tree=TREE, **CODON).winner
    assert (fit.lnl, fit.k) == (pytest.approx(lnl, abs=0.002), k)


def test_a_protein_model_pays_for_the_synonyms(lysozyme):
    """As in IQ-TREE 2.0.7's --modelomatic."""
    coded = to_codons(read_alignment(lysozyme), 1)
    assert synonyms(coded) == (pytest.approx(-791.755, abs=0.001), 33)
    assert phylosel.fit(translated(coded), "LG", tree=TREE).winner.lnl == pytest.approx(-646.010, abs=0.01)


@needs("codeml")
@pytest.mark.parametrize(("name", "code"), [("GY+F", 1), ("MG+F1X4", 1), ("MGK+F3X4+G4", 2), ("GY+F1X4", 2)])
def test_codeml_reproduces_a_fit(simulated, tmp_path, name, code):
    data = simulated("GY{0.2,3}+G4{1}", taxa=4, sites=80, depth=0.6, code=code)
    result = phylosel.fit(data.path, name, code=code, **CODON)
    assert codeml_lnl(data.path, result, tmp_path, "fixed") == pytest.approx(result.winner.lnl, abs=0.002)
    tree = read_own_tree(result.tree, data.alignment.names)
    assert log_likelihood(to_codons(data.alignment, code), tree, result.winner) == pytest.approx(
        result.winner.lnl, abs=1e-4
    )


@pytest.mark.parametrize(
    ("text", "name", "k"),
    [
        ("gy", "GY+F", 62),
        ("MG", "MG+F3X4", 10),
        ("MGK+F1X4+G", "MGK+F1X4+G4", 6),
        ("GY0K+FQ", "GY0K+FQ", 1),
        ("ECMK07+FU", "KOSI07", 0),
        ("SCHN05+F+I", "SCHN05+F+I", 61),
    ],
)
def test_names_and_parameters(text, name, k):
    model = parse_model(text)
    assert (model.name, model.free_parameters, parse_model(name)) == (name, k, model)


def test_the_candidates_are_iqtrees():
    assert [len(candidates(codons(code), rates=CLASSIC_RATES).models) for code in (1, 11, 2)] == [60, 60, 28]
    assert {codons(code).size for code in GENETIC_CODES} == {60, 61, 62, 63}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": "MG+F"}, "takes \\+F1X4 or"),
        ({"models": "KOSI07", "code": 2}, "for the standard one"),
        ({"models": "GY", "datatype": "auto"}, "Add --datatype codon"),
        ({"models": "GTR+F3X4"}, "is for codon models"),
        ({"code": 7}, "--code must be one of"),
        ({"mixtures": True}, "is for DNA and protein"),
    ],
)
def test_refusals(simulated, options, cause):
    with pytest.raises(phylosel.OptionError, match=cause):
        phylosel.select(simulated("GY", code=2, sites=3).sequences | {"t1": "CCC" * 3}, **CODON | options)


def test_final_stops_and_partial_codons_are_missing_data(gene):
    clean = {name: "---" + row[3:] if name == "t1" else row for name, row in gene.sequences.items()}
    found = {
        name: "A-N" + row[3:] + "---TAA" if name == "t1" else row + "TGA---" for name, row in gene.sequences.items()
    }
    first, second = (phylosel.fit(rows, "GY+F3X4", **CODON) for rows in (clean, found))
    assert (second.winner.lnl, second.winner.bic, second.alignment.sample_size) == (
        first.winner.lnl,
        first.winner.bic,
        120,
    )


def test_an_inner_stop_is_refused_with_advice_that_works(simulated, tmp_path):
    rows = simulated("GY{0.5,2}", code=2, taxa=5, sites=300).sequences
    (path := tmp_path / "shifted.fasta").write_text("".join(f">{name}\nC{row}\n" for name, row in rows.items()))
    with pytest.raises(
        phylosel.InputError, match=r"sequence 't\d' has T.. at site \d+ .* from column 2 under the genetic codes 2, 3"
    ) as refusal:
        phylosel.fit(path, "GY", **CODON)
    cut, code = re.search(r"`phylosel (.*)` does and give --code (\d+)", str(refusal.value)).groups()
    (path := tmp_path / "cut.fasta").write_text(
        CliRunner().invoke(main, cut.replace("FILE", str(tmp_path / "shifted.fasta")).split()).stdout
    )
    assert phylosel.fit(path, "MG", code=code, **CODON).alignment.sites == 300


def test_the_stops_of_joined_genes_can_be_made_gaps(gene, tmp_path):
    stops = "TAATAGTGA" + "CTAACTAGCTGA" + "CCTAACCTAGCCTGA"  # in every frame
    (path := tmp_path / "joined.fasta").write_text(
        "".join(f">{name}\n{row}{stops}{row}\n" for name, row in gene.sequences.items())
    )
    with pytest.raises(phylosel.InputError, match="No frame is free") as refusal:
        phylosel.fit(path, "GY", **CODON)
    words = re.search(r"`phylosel (.*)`", str(refusal.value))[1].replace("FILE", str(path)).split()
    path.write_text(CliRunner().invoke(main, words).stdout)
    assert phylosel.fit(path, "MG", **CODON).alignment.sites == 252


def test_coding_dna_is_noticed_in_its_frame(simulated):
    rows = {name: "GC" + row for name, row in simulated("GY", sites=300).sequences.items()}
    assert phylosel.check(rows).coding.start == 3 and 1 in phylosel.check(rows).coding.codes
    assert phylosel.to_text(phylosel.select(rows, schemes=3)).count("phylosel compare") == 1
    scheme = phylosel.partition(rows, codons="all", schemes=3, rates="E")
    assert [subset.spans[0][0] for subset in scheme.subsets] == [3, 1, 2] and not any(
        "frame" in one for one in scheme.warnings
    )
    other = simulated(sites=900).path
    assert phylosel.check(other).coding is None and "compare" not in phylosel.to_text(phylosel.fit(other, "JC"))


def test_an_excluded_column_takes_its_codon_and_leaves_the_frame(tmp_path):
    rows = "".join(f"{name} ATGAAACCCGGGTTT\n" for name in "abc")
    (path := tmp_path / "gene.nex").write_text(
        f"#NEXUS\nbegin data; dimensions ntax=3 nchar=15; format datatype=dna; matrix\n{rows}; end;\n"
        "begin assumptions; charset gene = 1-15; exset * bad = 5; end;\n"
    )
    assert "M-PGF" in CliRunner().invoke(main, ["convert", str(path), "--translate", "--to", "fasta"]).stdout
    assert phylosel.partition(path, models="MG", **CODON).subsets[0].spans == ((1, 3, 1), (7, 15, 1))


def test_convert_translates(tmp_path):
    (path := tmp_path / "a.fasta").write_text(">a\nATGTGA---TAA\n>b\nATAAANGCCTAG\n>c\nATGTGGGCC---\n")
    done = CliRunner().invoke(main, ["convert", str(path), "--translate", "--code", "2", "--to", "fasta"])
    assert done.stdout.split()[1::2] == ["MW--", "M-A-", "MWA-"]


def test_a_selection_is_saved_reported_simulated_and_assessed(gene, tmp_path):
    result = phylosel.select(gene.path, rates="E,G", **CODON)
    assert re.match(r"(GY|MGK)\+F1X4\+G4", result.winner.name)
    assert all(a.lnl < b.lnl + 0.003 for a in result.models for b in result.models if a.model.nested_in(b.model))
    reopened = from_json(phylosel.to_json(result))
    assert [(fit.model, fit.values) for fit in reopened.models] == [(fit.model, fit.values) for fit in result.models]
    assert "omega" in phylosel.to_text(reopened) and b"Muse SV" in phylosel.to_html(reopened)
    assert phylosel.simulate(result=reopened).alignment.sites == 360 == 3 * len(phylosel.sites(reopened).sites)
    found = phylosel.assess(
        gene.path, models="MGK+F1X4,MG+F1X4", replicates=3, folds=2, skip="design", **CODON
    ).assessment
    omega = next(one for one in found.intervals.parameters if one.parameter == "omega")
    assert omega.lower < 0.2 < omega.upper
    assert phylosel.batch(gene.path, out=tmp_path, models="MG", **CODON).wins() == [("MG+F3X4", 1)]
    with pytest.raises(phylosel.OptionError, match="no priors for codon"):
        phylosel.bayes(gene.path, **CODON)


@needs("iqtree")
@pytest.mark.parametrize("name", ["GY+F3X4", "MGK+F1X4", "MG", "KOSI07+F3X4+G4", "SCHN05"])
def test_iqtree_reproduces_a_fit(gene, tmp_path, name):
    result = phylosel.fit(gene.path, name, **CODON)
    assert iqtree_lnl(result, tmp_path) == pytest.approx(result.winner.lnl, abs=0.02)


@needs("mb")
def test_mrbayes_reproduces_a_fit(gene, tmp_path):
    result = phylosel.fit(gene.path, "GY+F3X4", **CODON)
    per_base = re.sub(r"(?<=:)[^,)]+", lambda length: str(float(length[0]) / 3), result.tree)
    assert mrbayes_lnl(replace(result, tree=per_base), tmp_path) == pytest.approx(result.winner.lnl, abs=0.02)


@needs("iqtree2")
def test_codon_subsets_have_their_own_codes(gene, simulated, tmp_path, monkeypatch):
    mitochondrial, spacer = simulated("GY", code=2, tree=gene.newick, sites=60), simulated(tree=gene.newick, sites=100)
    rows = {
        name: f"{row}TAA{mitochondrial.sequences[name]}{spacer.sequences[name]}" for name, row in gene.sequences.items()
    }
    (path := tmp_path / "all.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    text = "CODON, one = 1-363\nCODON2, two = 364-543\nDNA, spacer = 544-643\n"
    scheme = phylosel.partition(path, partitions=text, models="MGK+F1X4,HKY", merge=True, checkpoint=tmp_path / "kept")
    assert [own.fit.model.alphabet.code for own in from_json(phylosel.to_json(scheme)).subsets] == [1, 2, 0]
    assert scheme.alignment.sample_size == 280
    monkeypatch.setattr(iqtree, "executable", lambda: "iqtree2")
    assert iqtree_scheme(scheme, tmp_path)[0] == pytest.approx(scheme.lnl, abs=1)


@pytest.mark.parametrize("program", [pytest.param(name, marks=needs(name)) for name in ("iqtree", "mb")])
def test_merged_genes_keep_their_frames_in_an_export(gene, tmp_path, program):
    rows = {name: f"{row[:180]}TAAC{row[180:]}" for name, row in gene.sequences.items()}
    (path := tmp_path / "all.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    scheme = phylosel.partition(path, partitions={"a": "1-184", "b": "185-."}, models="GY+F1X4", merge=True, **CODON)
    assert len(scheme.subsets) == 1
    if program == "mb":
        assert mrbayes_scheme(phylosel.export(scheme, "mrbayes", with_data=True).text, tmp_path)
    else:
        assert iqtree_scheme(scheme, tmp_path)[0] == pytest.approx(scheme.lnl, abs=1)
