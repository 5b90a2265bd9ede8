import re
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from naive import log_likelihood
from peers import iqtree_lnl, iqtree_scheme, mrbayes_lnl, mrbayes_scheme, needs, raxml_ng_lnl

import phylosel
from phylosel.data.alphabet import Alphabet, grouped
from phylosel.data.patterns import compress
from phylosel.data.recoding import as_letters, recoded
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.exports.iqtree import executable
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import letters_of
from phylosel.io.newick import read_own_tree, read_tree
from phylosel.models.discrete import Mk
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.models.names import Known
from phylosel.models.values import parse_estimates
from phylosel.results.json import from_json
from phylosel.simulation.evolution import evolve

ROWS = dict(zip("abcde", ["0001201012", "0011200112", "0112011020", "1122010201", "1220122200"], strict=True))
TREE = "((a:0.1,b:0.2):0.3,c:0.4,(d:0.2,e:0.3):0.1);"
CYNMIX = Path("/usr/share/doc/mrbayes/examples/cynmix.nex")
NEXUS = (
    "#NEXUS\nbegin data; dimensions ntax=5 nchar=10; format datatype=standard missing=? gap=-;\nmatrix\n%s\n;\nend;\n"
)


def write(path, rows):
    path.write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    return path


@pytest.fixture(scope="module")
def matrix():
    """Simulated variable characters of two, three and four states."""
    template = phylosel.simulate("JC", taxa=9, sites=1, depth=0.5)
    process = parse_estimates("MK+G4{1}+ASC", known=Known(alphabet=grouped((2, 3, 4))))[0]
    codes = evolve(process, template.tree, 200, np.random.default_rng(1))
    return {
        name: "".join("010120123"[code] for code in row)
        for name, row in zip(template.alignment.names, codes, strict=True)
    }


# From IQ-TREE with -st MORPH -blfix, which gives every character three states
@pytest.mark.parametrize(
    ("name", "lnl"), {"MK": -60.9698, "MK+ASC": -58.3776, "ORDERED": -63.8075, "ORDERED+ASC": -60.6908}.items()
)
def test_likelihoods_are_iqtrees(name, lnl):
    data = replace(read_alignment(ROWS), alphabet=grouped((3,)))
    given, tree = (
        parse_estimates(name, known=Known(alphabet=data.alphabet))[0],
        read_tree(TREE, data.names).canonical(range(5)),
    )
    coordinates = Coordinates(build_rows(compress(data, tree.tips), tree))
    point = coordinates.point(Fit(given.model, given.values, 0.0, tuple(tree.lengths)))
    assert Fitter(coordinates).evaluate(given.model, point)[0] == pytest.approx(lnl, abs=1e-4)


@pytest.mark.parametrize("name", ["MK+G4+ASC", "MK+I", "MK+R2+ASC"])
def test_each_number_of_states_has_its_own_process_and_correction(matrix, name):
    result = phylosel.fit(matrix, name)
    fit, tree, expected = result.winner, read_own_tree(result.tree, tuple(matrix)), 0.0
    columns = [np.unique(column, return_inverse=True)[1] for column in zip(*matrix.values(), strict=True)]
    for count in (2, 3, 4):
        codes = np.array([column for column in columns if column.max() + 1 == count], np.uint8).T
        data = replace(read_alignment(matrix), codes=codes, alphabet=Alphabet("own", "", "0123"[:count], "-", {}, {}))
        model = Model.of(Mk("MK", (count,)), "equal", fit.model.rates)
        expected += log_likelihood(
            data, tree, replace(fit, model=model, values=fit.values | {"frequencies": (1 / count,) * count})
        )
    assert fit.lnl == pytest.approx(expected, abs=1e-6)


def test_scored_characters_are_corrected_whatever_their_symbols(matrix):
    result = phylosel.select(matrix)
    assert result.winner.name in ("MK+ASC", "MK+G4+ASC") and "Only variable characters" in result.warnings[0]
    renamed = phylosel.select({name: row.replace("2", "7").replace("3", "A") for name, row in matrix.items()})
    assert renamed.winner.lnl == result.winner.lnl
    padded = phylosel.select({name: row + "0" * 100 for name, row in matrix.items()})
    assert not padded.winner.model.rates.ascertainment
    reopened = from_json(phylosel.to_json(result))
    assert reopened.winner.model == result.winner.model
    assert "2, 3 or 4 per character" in phylosel.to_text(reopened) and b"Mk model" in phylosel.to_html(reopened)
    assert set(phylosel.simulate(result=reopened).fasta) >= set("0123")
    assert phylosel.check(matrix).datatype == "morphology"
    for verb in (phylosel.assess, phylosel.bayes, phylosel.compare):
        with pytest.raises(phylosel.OptionError, match="`select`"):
            verb(matrix)


def test_every_format_gives_the_same_characters(tmp_path):
    lines = "\n".join(f"{name}         {row[:5]} {row[5:]}" for name, row in ROWS.items())
    blocks = "\n".join([*(f"{name} {row[:5]}" for name, row in ROWS.items()), "", *(row[5:] for row in ROWS.values())])
    for text in (NEXUS % lines, f"5 10\n{lines}\n", f"5 10\n{blocks}\n"):
        (path := tmp_path / "matrix").write_text(text)
        assert read_alignment(path).content_hash() == read_alignment(ROWS).content_hash()


@pytest.mark.parametrize(
    ("symbols", "declaration"),
    [
        ("ABC", 'symbols="A B C"'),
        ("efg", 'symbols="E~G"'),
        ("0PQ", 'symbols="0PQ"'),
        ("0Aa", 'respectcase symbols="0Aa"'),
    ],
)
def test_declared_letters_are_states(tmp_path, symbols, declaration):
    def digest(text, rows):
        (path := tmp_path / "matrix.nex").write_text(text % "\n".join(map(" ".join, rows.items())))
        return read_alignment(path).content_hash()

    rows = ROWS | {"a": "{02}" + ROWS["a"][1:]}
    lettered = {name: row.translate(str.maketrans("012", symbols)) for name, row in rows.items()}
    assert digest(NEXUS.replace("gap=-", f"gap=- {declaration}"), lettered) == digest(NEXUS, rows)


@needs("iqtree")
def test_iqtree_gets_no_character_that_only_a_polymorphism_varies(tmp_path):
    rows = {name: ("{12}" if name == "a" else "0") + row[1:] for name, row in ROWS.items()}
    (path := tmp_path / "matrix.nex").write_text(NEXUS % "\n".join(map(" ".join, rows.items())))
    result = phylosel.fit(path, "MK+ASC")
    assert result.winner.lnl < iqtree_lnl(result, tmp_path) < 0


def test_a_polymorphic_cell_allows_each_of_its_states(tmp_path):
    def likelihood(cell):
        rows = ROWS | {"a": "001"[:2] + cell + ROWS["a"][3:], "b": "000" + ROWS["b"][3:]}
        (path := tmp_path / "matrix.nex").write_text(NEXUS % "\n".join(map(" ".join, rows.items())))
        data = recoded(read_alignment(path), "auto", 1)
        given, tree = (
            parse_estimates("MK", known=Known(alphabet=data.alphabet))[0],
            read_tree(TREE, data.names).canonical(range(5)),
        )
        coordinates = Coordinates(build_rows(compress(data, tree.tips), tree))
        return np.exp(
            Fitter(coordinates).evaluate(
                given.model, coordinates.point(Fit(given.model, given.values, 0.0, tuple(tree.lengths)))
            )[0]
        )

    assert likelihood("{02}") / (likelihood("0") + likelihood("2")) == pytest.approx(1)
    assert likelihood("(2,0)") == likelihood("{02}") < likelihood("?")


def test_binary_data_can_have_unequal_frequencies(simulated, tmp_path):
    data = simulated("GTR2+FO{.8,.2}+G4{1}", sites=800, depth=0.3)
    result = phylosel.select(data.path)
    assert result.alignment.datatype == "binary" and result.winner.name.startswith("GTR2+")
    assert result.winner.frequencies[0] == pytest.approx(0.8, abs=0.03)
    first, second = (phylosel.fit(data.path, "MK", datatype=kind, tree=data.newick) for kind in ("auto", "morphology"))
    assert (first.winner.name, first.winner.lnl) == ("JC2", pytest.approx(second.winner.lnl, abs=0.01))
    assert from_json(phylosel.to_json(result)).winner.model == result.winner.model
    assert (
        phylosel.assess(data.path, rates="E,G", replicates=5, folds=2).assessment.stability.wins[0].model == "GTR2+G4"
    )
    assert phylosel.batch(data.path, out=tmp_path, threads=1).wins() == [(result.winner.name, 1)]


@pytest.mark.parametrize("name", ["MK+G4+ASC", "ORDERED+ASC", "GTR2+G4", "JC2+ASC"])
@pytest.mark.parametrize(
    "peer", [pytest.param(iqtree_lnl, marks=needs("iqtree")), pytest.param(mrbayes_lnl, marks=needs("mb"))]
)
def test_peers_reproduce_a_fit(matrix, tmp_path, name, peer):
    rows = {taxon: re.sub("[23]", "1", row) for taxon, row in matrix.items()} if "2" in name else matrix
    if peer is iqtree_lnl and executable() != "iqtree2":  # it gets only one number of states above two
        rows = {taxon: row.replace("3", "2") for taxon, row in rows.items()}
    if peer is mrbayes_lnl:  # it counts the states up to the largest symbol, and beyond two has a correction of its own
        name = name if "2" in name else name.removesuffix("+ASC")
        rows = dict(
            zip(rows, letters_of(as_letters(recoded(read_alignment(rows), "auto", 1, "ORD" in name))), strict=True)
        )
    result = phylosel.fit(write(tmp_path / "matrix.fasta", rows), name)
    assert peer(result, tmp_path) == pytest.approx(result.winner.lnl, abs=0.002 if peer is iqtree_lnl else 0.1)


@needs("raxml-ng")
@pytest.mark.parametrize("name", ["GTR2+G4", "JC2+ASC", "MK+ASC"])
def test_raxml_ng_reproduces_a_fit(matrix, tmp_path, name):
    columns = [
        column for column in zip(*matrix.values(), strict=True) if len(set(column)) == (3 if "MK" in name else 2)
    ]
    rows = {taxon: "".join(row) for taxon, row in zip(matrix, zip(*columns, strict=True), strict=True)}
    rows = rows if "MK" in name else {taxon: re.sub("[23]", "1", row) for taxon, row in rows.items()}
    result = phylosel.fit(write(tmp_path / "matrix.fasta", rows), name)
    assert raxml_ng_lnl(result, tmp_path) == pytest.approx(result.winner.lnl, abs=0.02)


@pytest.fixture(scope="module")
def cynmix():
    if not CYNMIX.exists():
        pytest.skip("MrBayes's examples are not installed")
    return phylosel.partition(CYNMIX, schemes=3, rates="E,G")


def test_morphology_is_partitioned_beside_genes(cynmix):
    assert [(own.datatype, own.fit.model.rates.ascertainment) for own in cynmix.subsets] == [
        ("morphology", True),
        *[("dna", False)] * 4,
    ]
    assert from_json(phylosel.to_json(cynmix)).subsets[0].fit.model == cynmix.subsets[0].fit.model
    assert b"Mk model" in phylosel.to_html(cynmix)
    assert len(phylosel.partition(CYNMIX, charsets="COI", models="JC").subsets) == 1


@needs("mb")
def test_mrbayes_runs_the_mixed_scheme(cynmix, tmp_path):
    assert mrbayes_scheme(phylosel.export(cynmix, "mrbayes", with_data=True).text, tmp_path)


@needs("iqtree")
def test_iqtree_runs_the_mixed_scheme(cynmix, tmp_path):
    """Its model of the morphology differs, as the export's notes say."""
    assert iqtree_scheme(cynmix, tmp_path, fixed=True, epsilon="0.1")[0] == pytest.approx(cynmix.lnl, rel=0.02)
