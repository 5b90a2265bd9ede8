from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from naive import components, log_likelihood, site_log_likelihoods
from scipy.special import softmax

import phylosel
from phylosel.cli import main
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.io.alignment import read_alignment
from phylosel.io.newick import read_own_tree, read_tree, write_newick
from phylosel.models.estimates import Fit
from phylosel.models.mixture import PUBLISHED, published_mixture
from phylosel.models.names import parse_model
from phylosel.models.values import parse_estimates
from phylosel.parallel import resources
from phylosel.results.json import from_json
from phylosel.selection.sites import site_posteriors

STEWART = Path("/usr/lib/paml/data/stewart.aa")
TREE = "(((Langur:0.1,Baboon:0.05):0.02,Human:0.07):0.1,Rat:0.3,(Cow:0.2,Horse:0.6):0.1);"
needs_paml = pytest.mark.skipif(not STEWART.exists(), reason="PAML's examples are not installed")
FLAT, SKEWED = " ".join(["0.05"] * 20), " ".join(["0.09", "0.01"] * 10)
OWN = f"#nexus\nbegin models;\n[ours]\nfrequency flat = {FLAT};\nfrequency skew = {SKEWED};\n%s\nend;\n"


def on_given_lengths(name):
    alignment = read_alignment(STEWART)
    tree, given = read_tree(TREE, alignment.names).canonical(alignment.content_ranks()), parse_estimates(name)[0]
    return alignment, tree, Fit(given.model, given.values, 0.0, tuple(tree.lengths))


def lnl_of(alignment, tree, fit):
    patterns = compress(alignment, tree.tips)
    return Fitter(Coordinates(build_rows(patterns, tree))).pattern_lnl(fit) @ patterns.weights


@pytest.fixture(scope="module")
def gene(simulated):
    return simulated("LG+C10+G4{0.7}", taxa=7, sites=250, depth=0.8)


@pytest.fixture(scope="module")
def selection(gene):
    return phylosel.select(gene.path, mixtures=True, matrices="LG,WAG", tree=gene.tree_path)


# From IQ-TREE 3.1.3: -s stewart.aa -te TREE -blfix -a 0.8
@needs_paml
@pytest.mark.parametrize(
    ("name", "lnl"),
    {
        "LG+C20+G4{0.8}": -1047.2131,
        "POISSON+C20+G4{0.8}": -1058.0534,
        "LG+C20+I{0.1}+G4{0.8}": -1048.4632,
        "LG+C60+G4{0.8}": -1044.3748,
        "LG4M+G4{0.8}": -1046.8421,
        "LG4M+I{0.2}+G4{0.8}": -1054.050,
        "LG4X+I{0.2}+R4{0.1,0.2,0.2,0.4,0.3,1,0.4,1.5}": -1052.573,
    }.items(),
)
def test_likelihoods_are_iqtrees(name, lnl):
    assert lnl_of(*on_given_lengths(name)) == pytest.approx(lnl, abs=6e-4)


@needs_paml
@pytest.mark.parametrize(("name", "lnl", "k"), [("LG+C20+F+G", -1004.524, 49), ("LG4X", -1034.572, 15)])
def test_fits_reach_iqtrees(name, lnl, k):
    fit = phylosel.fit(STEWART, name, tree=TREE).winner
    assert (fit.k, lnl - 0.001 < fit.lnl < lnl + 1) == (k, True)


@needs_paml
def test_site_profiles_are_iqtrees():
    alignment, tree, fit = on_given_lengths("LG+C20+G4{0.8}")
    sites = site_posteriors(alignment, fit, write_newick(tree, alignment.names))
    assert list(map(float, sites.to_pmsf().split()[:3])) == pytest.approx([1, 0.0739416, 0.136425], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "name", "k"),
    [
        ("C60", "POISSON+C60+G4", 1),
        ("lg+c20+g", "LG+C20+G4", 1),
        ("LG+C20Opt", "LG+C20Opt+G4", 20),
        ("LG+F+C20Opt+I", "LG+C20+F+I+G4", 41),
        ("WAG+C10+R3", "WAG+C10+R3", 4),
        ("CF4", "POISSON+CF4+G4", 24),
        ("JTT+CF4+F", "JTT+CF4+G4", 24),
        ("LG4M+G", "LG4M", 1),
        ("LG4X+I", "LG4X+I", 7),
        ("LG4M+R4", "LG4M+R4", 6),
        ("EX2", "EX2", 1),
        ("UL3+G4", "UL3+G4", 3),
        ("EX2+F", "EX2+F", 20),
        ("EX_EHO", "EX_EHO", 5),
        ("MIX{LG,WAG}+F", "MIX{LG+F,WAG+F}", 20),
        ("LG+FMIX{empirical, C10pi1}", "LG+FMIX{empirical,C10pi1}", 20),
    ],
)
def test_names_and_their_parameters_are_iqtrees(text, name, k):
    model = parse_model(text)
    assert (model.name, model.free_parameters, parse_model(name)) == (name, k, model)


@pytest.mark.parametrize(
    ("name", "cause"),
    {
        "LG+PMSF+G": "PMSF is not supported",
        "LG+C25": "C25 is not supported",
        "LG+C20+C60": "cannot be combined",
        "GTR+C20": "needs one protein matrix",
        "WAG+EX2": "has its own matrices",
        "LG4X+R3": "a rate category for each",
        "LG+C20+FO": "frequencies allow only",
        "MIX{LG,GTR}": "one type of data",
        "MIX{LG}": "from 2 to",
        "MIX{LG+G4,WAG}": "is no class",
        "MIX{LG:1:0.3,WAG:1:0.7}": "cannot be held fixed",
        "LG+FMIX{C10pi1,nothing}": "no profile called 'nothing'",
    }.items(),
)
def test_an_unknown_term_is_refused(name, cause):
    with pytest.raises(phylosel.PhyloselError, match=cause):
        parse_model(name)


def test_every_table_is_cited():
    references = Path(phylosel.__file__).with_name("reports").joinpath("html", "references.tsv").read_text("utf-8")
    assert all(f"{published_mixture(name).citation}\t" in references for name in PUBLISHED)


def test_the_true_mixture_wins_and_every_fit_is_exact(gene, selection):
    assert selection.winner.name == "LG+C10+G4"
    assert {"LG4X", "EX_EHO+G4", "LG+C20+F+G4", "LG+C20Opt+G4", "LG+C60+G4"} < {fit.name for fit in selection.models}
    tree = read_own_tree(selection.tree, gene.alignment.names)
    for name in ("LG+C10+F+G4", "LG4X", "UL3+G4", "LG+CF4+G4"):
        fit = selection.model(name)
        assert fit.lnl == pytest.approx(log_likelihood(gene.alignment, tree, fit), abs=1e-5)


def test_no_mixture_ends_below_a_model_in_it(selection):
    pairs = [
        (a, b) for a in selection.models for b in selection.models if b.model.is_mixture and a.model.nested_in(b.model)
    ]
    assert {("LG+F+G4", "LG+C20+F+G4"), ("LG+C20+G4", "LG+C20Opt+G4"), ("LG+C20Opt+G4", "LG+C20+F+G4")} < {
        (a.name, b.name) for a, b in pairs
    }
    assert all(b.lnl > a.lnl - 0.003 for a, b in pairs)


def test_free_weights_are_optimal(gene, selection):
    """At the optimum, each class's weight is its mean posterior, and no empty class would raise lnL."""
    fit, tree = selection.model("LG+C20+F+G4"), read_own_tree(selection.tree, gene.alignment.names)
    allowed = gene.alignment.alphabet.allowed
    each = np.array([site_log_likelihoods(gene.alignment.codes, allowed, tree, own) for own in components(fit)])
    gains = softmax(each + np.log(fit.class_weights)[:, None], axis=0).mean(axis=1) / fit.class_weights
    assert gains.max() < 1.01


def test_threads_and_order_change_nothing(gene):
    options = {"models": "LG+C20+F+G4,LG4X", "tree": gene.newick}
    first = phylosel.select(gene.sequences, threads=1, **options)
    second = phylosel.select(dict(reversed(gene.sequences.items())), threads=2, **options)
    assert [(fit.lnl, fit.values) for fit in first.models] == [(fit.lnl, fit.values) for fit in second.models]


def test_results_reopen_and_simulate(selection):
    reopened = from_json(phylosel.to_json(selection))
    assert [(fit.model, fit.values) for fit in reopened.models] == [(fit.model, fit.values) for fit in selection.models]
    assert (
        phylosel.simulate(result=reopened, model="lg4x").fasta
        == phylosel.simulate(result=selection, model="LG4X").fasta
    )


def test_reports_name_the_classes_and_the_best_single_model(selection):
    text, page = phylosel.to_text(selection), phylosel.to_html(selection).decode()
    assert "Best without a mixture: LG" in text and "C10pi6 13.3%" in text and "--mixtures" not in text
    assert "C10pi6" in page and "Empirical profile mixture models" in page


def test_a_protein_result_says_how_to_try_them(gene):
    assert phylosel.to_text(phylosel.select(gene.path, matrices="LG")).count("--mixtures") == 1


def test_sites_get_their_class_and_rate(gene, selection, tmp_path):
    (saved := tmp_path / "result.json").write_bytes(phylosel.to_json(selection))
    heading, *lines = CliRunner().invoke(main, ["sites", str(saved)]).stdout.splitlines()
    table = dict(zip(heading.split(), zip(*map(str.split, lines), strict=True), strict=True))
    fit, tree = selection.winner, read_own_tree(selection.tree, gene.alignment.names)
    allowed = gene.alignment.alphabet.allowed
    each = np.array([site_log_likelihoods(gene.alignment.codes, allowed, tree, own) for own in components(fit)])
    expected = softmax(each + np.log(fit.class_weights)[:, None], axis=0)
    assert list(map(int, table["class"])) == list(expected.argmax(axis=0) + 1)
    assert list(map(float, table["probability"])) == pytest.approx(expected.max(axis=0))
    assert np.mean(list(map(float, table["rate"]))) == pytest.approx(1, abs=0.05)


def test_profiles_need_a_profile_mixture(selection):
    with pytest.raises(phylosel.OptionError, match="needs a mixture of protein profiles"):
        phylosel.sites(selection, "LG4X", pmsf=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_users_own_profiles_are_fitted_and_saved(gene, tmp_path, encoding):
    text = OWN % "frequency Mine = FMIX{flat:1:3, skew:1:1};\nmodel Free = WAG+G+FMIX{flat,skew,C10pi1};"
    (file := tmp_path / "own.nex").write_text(text, encoding, newline="\r\n")
    result = phylosel.select(gene.path, models="LG+mine+G4,Free", definitions=file, tree=gene.newick)
    file.unlink()
    reopened = from_json(phylosel.to_json(result))
    assert reopened.model("LG+Mine+G4").class_weights == (0.75, 0.25)
    assert reopened.model("WAG+Free+G4").model.free_parameters == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    {
        "frequency short = 0.5 0.5;": r"line 6 \(short\): a profile has 20",
        "frequency M = FMIX{flat:1:1,skew};": "every class a weight",
        "frequency M = FMIX{flat,other};": "no profile called 'other'",
        "frequency M = FMIX{flat,skew}\nfrequency N = FMIX{flat,skew};": "line 6: expected .* semicolon",
        "frequency flat = FMIX{flat,skew};": "defined twice",
        "frequency C20 = FMIX{flat,skew};": "is built in",
        "model M = LG+I+FMIX{flat,skew};": "'I' cannot be part",
    }.items(),
)
def test_a_faulty_definition_is_named(gene, tmp_path, text, cause):
    (file := tmp_path / "own.nex").write_text(OWN % text)
    with pytest.raises(phylosel.InputError, match=f"own.nex.*{cause}"):
        phylosel.select(gene.path, mixtures=True, definitions=file)


def test_a_batch_takes_them(gene, tmp_path):
    (file := tmp_path / "own.nex").write_text(OWN % "frequency Mine = FMIX{flat,skew};")
    found = phylosel.batch(gene.path, out=tmp_path / "out", models="LG+C10,LG+Mine", definitions=file, threads=1)
    assert found.wins() == [("LG+C10+G4", 1)]


def test_assessment_finds_a_mixture_adequate_where_one_matrix_is_not(simulated):
    gene = simulated("POISSON+C10+G4{2}", taxa=25, sites=100, depth=2)
    options = {"tree": gene.newick, "replicates": 39, "folds": 2}
    single = phylosel.assess(gene.path, models="LG+G4", skip="stability,cross-validation,intervals", **options)
    mixed = phylosel.assess(gene.path, models="LG+G4,C10", skip="trees,stability", **options)
    assert single.assessment.adequacy[2].rejected and "select" in phylosel.to_text(single).partition("--mixtures")[0]
    assert not mixed.assessment.adequacy[2].rejected
    assert mixed.assessment.cross_validation.models[-1].model == "LG+G4"


def test_verbs_without_mixtures_say_so(gene):
    for verb, options in [
        (phylosel.bayes, {"models": "LG+C10"}),
        (phylosel.select, {"mixtures": True, "tree": "ml-each"}),
        (phylosel.select, {"mixtures": True, "program": "mrbayes"}),
        (phylosel.partition, {"models": "LG4X", "partitions": {"all": "1-250"}}),
    ]:
        with pytest.raises(phylosel.OptionError, match="mixture"):
            verb(gene.path, **options)


def test_memory_is_estimated_and_refused_at_once(gene, monkeypatch):
    single, mixed = (phylosel.check(gene.path, models=name, threads=1).memory for name in ("LG+G4", "LG+C60+F+G4"))
    assert single < mixed < single + 20e6
    monkeypatch.setattr(resources, "available_memory", lambda: single - 100e6)
    with pytest.raises(phylosel.InputError, match="needs about"):
        phylosel.fit(gene.path, "LG+C60+F+G4")
