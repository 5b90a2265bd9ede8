"""Names, values in braces, lists of candidates and protein matrices."""

from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phylosel
from phylosel.data.alphabet import DNA, PROTEIN
from phylosel.errors import InputError, OptionError
from phylosel.models import empirical
from phylosel.models.candidates import candidates
from phylosel.models.empirical import MATRICES, published_matrix, read_matrix
from phylosel.models.gtr import Gtr, scheme_set
from phylosel.models.names import Known, parse_model
from phylosel.models.rates import Rates
from phylosel.models.values import parse_estimates

LG_TEXT = (Path(empirical.__file__).with_name("matrices") / "LG.dat").read_text()
PAML = Path("/usr/lib/paml/data/dat")


def values_of(text):
    return parse_estimates(text)[0]


def names(found):
    return [model.name for model in found.models]


@pytest.mark.parametrize("settings", [{}, {"gamma_median": True}, {"asc": True}])
def test_our_names_are_distinct_and_parse_back(settings):
    lists = {"rates": "E,I+G,G8,R3,I+R2", **settings}
    models = candidates(DNA, schemes=203, frequencies="equal,ml,counted", **lists).models
    models += candidates(PROTEIN, **lists).models
    assert len({model.name for model in models}) == len(models)
    assert tuple(parse_model(model.name) for model in models) == models


@pytest.mark.parametrize(
    "spellings",
    [
        "JC jc69 000000 F81+FQ DNA000000+FE",
        "HKY+I+G4 HKY85+G+I hky+FO+IO+G4m K2P+FO+I+G 010010+I+G+F 747747+F+I+G",
        "TrN TN TN93 TN93+FO",
        "TrNef TNe TN93ef",
        "TPM1 K3P K81",
        "TPM1uf K3Pu K81u K81uf",
        "TPM2 TPM2+FQ",
        "TPM2uf+FC TPM2+F TPM2u+F",
        "TIM1 TIM TIM1uf",
        "TIM2ef TIM2e TIM2+FE TIM2+FQ",
        "GTR+FC+R4 GTR+F+R SYM+FC+R4",
        "010231+F DNA010231 010231+FO",
        "GTR+G4a+ASC GTR+ASC_LEWIS+GA",
        "LG+F+G4 lg+G+FC",
        "JTT-DCMut JTTDCMut jttdcmut+FU",
        "MtREV mtREV mtREV24",
    ],
)
def test_peers_spellings(spellings):
    ours, *others = spellings.split()
    assert {parse_model(other).name for other in others} == {ours}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GTR+G4{0.5}", "braces"),
        ("HKY{}", "braces"),
        ("GTR+FU", "none are given"),
        ("GTR+IU", "none is given"),
        ("GTR+IX", "not supported"),
        ("GTR+ASC_FELS", "not supported"),
        ("GTR+G+R3", "cannot be combined"),
        ("GTR+I+ASC", "cannot go with"),
        ("GTR+G0", "from 2"),
        ("LG+FO", r"allow only LG or LG\+F"),
        ("LG5X", "unknown"),
        ("F84", "TrNef"),
        ("GTR+", "cannot read"),
        ("", "cannot read"),
    ],
)
def test_refused_names(text, message):
    with pytest.raises(OptionError, match=message):
        parse_model(text)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.sampled_from(["GTR", "HKY", "JC", "LG", "010231", ""]),
    st.lists(st.sampled_from([*"+{},/.-0 \0²", "+G", "+R2", "+I", "+F", "+ASC", "{1}", "{.5,1,.5,1}", "{0}", "1e999"])),
)
def test_any_text_is_a_model_or_an_option_error(base, pieces):
    try:
        model = values_of(base + "".join(pieces)).model
    except OptionError:
        return
    assert parse_model(model.name) == model


def test_values_in_both_syntaxes():
    iqtree, left_open = parse_estimates("GTR{1,2,1,1,3}+F{.3,.2,.2,.3}+I{.2}+G4{.5}")
    assert (iqtree.exchangeabilities, iqtree.frequencies) == ((1, 2, 1, 1, 3, 1), (0.3, 0.2, 0.2, 0.3))
    assert (iqtree.pinv, iqtree.alpha, left_open) == (0.2, 0.5, [])
    raxml, left_open = parse_estimates("GTR{2/4/2/2/6/2}+FU{.3/.2/.2/.3}+IU{2e-1}+G4m{.05e+1}")
    assert (raxml.values, left_open) == (iqtree.values, [])
    assert values_of("TIM2{2,3,4}").exchangeabilities == (2, 3, 2, 1, 4, 1)
    assert values_of("HKY{1/2.5}").exchangeabilities == (1, 2.5, 1, 1, 2.5, 1)
    for text in ("JC+R2{.75,1,.25,5}", "JC+R2{1/5}{.75/.25}"):
        values = values_of(text)
        assert (values.category_weights, values.category_rates) == ((0.75, 0.25), (0.5, 2.5))


def test_open_values_are_listed():
    assert parse_estimates("HKY+I+G")[1] == ["frequencies", "exchangeabilities", "pinv", "alpha"]
    assert parse_estimates("LG")[1] == parse_estimates("JC")[1] == []


@pytest.mark.parametrize(
    "text",
    [
        "GTR{1,2}",
        "JC{2}",
        "LG{1}",
        "HKY{0}",
        "HKY{-1}",
        "HKY{nan}",
        "HKY{2}{3}",
        "JC+I{1}",
        "JC+G{0}",
        "JC+G{1,2}",
        "JC+F{.5,.5,.5,.5}",
        "JC+FQ{.1,.2,.3,.4}",
        "JC+R2{.5,1}",
        "JC+R2{.9,1,.9,1}",
        "JC+R2{.5,0,.5,0}",
        "JC+ASC{3}",
    ],
)
def test_refused_values(text):
    with pytest.raises(OptionError, match=r"^Model '"):
        values_of(text)


def test_the_published_sizes():
    sizes = [len(candidates(DNA, schemes=size, rates="E,I,G,I+G").models) for size in (3, 5, 7, 11, 203)]
    assert sizes == [24, 40, 56, 88, 1624]
    assert len(candidates(PROTEIN, rates="E,I,G,I+G").models) == 224
    free_rates = Counter(Gtr(scheme).block.free_parameters for scheme in scheme_set(203))
    assert free_rates == {0: 1, 1: 31, 2: 90, 3: 65, 4: 15, 5: 1}  # Stirling numbers


def test_the_order_does_not_depend_on_the_options_order():
    found = candidates(DNA, schemes=3, rates="I+R,G,R2,E,G4,R", frequencies="ml,equal")
    assert names(found)[:5] == ["JC", "JC+G4", "JC+R2", "JC+I+R2", "F81"]
    assert found.growing == (Rates("R", 2), Rates("R", 2, invariant=True))
    assert candidates(DNA, rates="R2,I+R3").growing == ()


def test_ascertainment_is_for_all_models_or_none():
    found = candidates(DNA, schemes=3, rates="E,I,G,I+G,I+R", asc=True)
    assert {model.rates.suffix for model in found.models} == {"+ASC", "+G4+ASC"}
    assert found.ascertainment and not found.growing
    assert names(candidates(DNA, models="JC,HKY+ASC,JC69", asc=True)) == ["JC+ASC", "HKY+ASC"]
    with pytest.raises(OptionError, match="ranked together"):
        candidates(DNA, models="JC,HKY+ASC")


@pytest.mark.parametrize(
    ("alphabet", "options"),
    [
        (DNA, {"models": "LG"}),
        (PROTEIN, {"models": "GTR"}),
        (DNA, {"frequencies": "model"}),
        (PROTEIN, {"frequencies": "ml"}),
    ],
)
def test_options_for_the_other_data_type_are_refused(alphabet, options):
    with pytest.raises(OptionError, match="is not for"):
        candidates(alphabet, **options)


def test_idle_options_get_a_warning():
    assert candidates(DNA, schemes=3).warnings == candidates(PROTEIN, matrices="LG").warnings == ()
    assert candidates(PROTEIN, schemes=3).warnings == ("--schemes has no effect on protein data.",)
    assert candidates(DNA, models="JC", rates="G").warnings[0].startswith("--rates has no effect")


def test_published_matrices():
    matrices = [published_matrix(name) for name in MATRICES]
    assert len({matrix.exchangeabilities for matrix in matrices}) == 28
    assert all(matrix.citation and sum(matrix.frequencies) == pytest.approx(1, abs=1e-12) for matrix in matrices)
    lg = dict(zip(combinations(PROTEIN.states, 2), published_matrix("LG").exchangeabilities, strict=True))
    assert (lg["A", "R"], lg["N", "D"], lg["I", "V"]) == (0.425093, 5.076149, 10.649107)


@pytest.mark.skipif(not PAML.is_dir(), reason="PAML is not installed")
@pytest.mark.parametrize(
    "pair",
    [
        "LG:lg",
        "WAG:wag",
        "JTT:jones",
        "Dayhoff:dayhoff",
        "DCMut:dayhoff-dcmut",
        "JTT-DCMut:jones-dcmut",
        "MtREV:mtREV24",
        "MtMam:mtmam",
        "MtArt:mtArt",
        "MtZoa:MtZoa",
        "CpREV:cpREV10",
    ],
)
def test_pamls_own_files(pair):
    name, file = pair.split(":")
    ours, theirs = published_matrix(name), read_matrix(f"{PAML}/{file}.dat")
    assert (ours.exchangeabilities, ours.frequencies) == (theirs.exchangeabilities, theirs.frequencies)


def test_a_users_matrix_is_read_as_it_is_now(tmp_path):
    path = tmp_path / "lg"  # which must not pass for the published one
    for first in (7.0, 8.0):
        path.write_text(LG_TEXT.replace("0.425093", str(first)))
        found = candidates(PROTEIN, matrices=f"LG,{path}", rates="E", frequencies="model")
        assert names(found) == ["LG", "lg.dat"]
        assert found.models[1].family.exchangeabilities[0] == first
    assert names(candidates(PROTEIN, models=f"{path}+F+G")) == ["lg.dat+F+G4"]
    assert parse_model("lg.dat", known=Known([found.models[1].family])) == found.models[1]


def test_two_files_of_one_name_are_refused(tmp_path):
    (tmp_path / "m").write_text(LG_TEXT)
    (tmp_path / "m.dat").write_text(LG_TEXT.replace("0.425093", "7"))
    for option in ("matrices", "models"):
        with pytest.raises(OptionError, match="Rename"):
            candidates(PROTEIN, **{option: f"{tmp_path}/m,{tmp_path}/m.dat"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends after 0 numbers"),
        (LG_TEXT.replace("0.751878", "0,75"), "line 2: .* found '0,75'"),
        (LG_TEXT.replace("0.751878", "-1"), "line 2"),
        (LG_TEXT.replace("0.751878", ""), "found 'Citation:'"),
        ("1 " * 420, "sum to 20"),
        ("1 " * 190 + "0.1 " * 10 + "0 " * 10, "frequency 11 is zero"),
        ("1 " * 171 + "0 " * 19 + "0.05 " * 20, "never reach"),
    ],
    ids=range(7),
)
def test_bad_matrix_files(tmp_path, text, message):
    (tmp_path / "bad.dat").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.dat.*{message}"):
        candidates(PROTEIN, matrices=str(tmp_path / "bad.dat"))


def test_a_matrix_file_is_read_as_it_is_now(simulated, tmp_path):
    gene, path = simulated("LG", taxa=5, sites=60), tmp_path / "own.dat"
    for name in ("LG", "MtMam"):
        path.write_bytes((Path(empirical.__file__).with_name("matrices") / f"{name}.dat").read_bytes())
        for own, published in (({"matrices": path}, {"matrices": name}), ({"models": str(path)}, {"models": name})):
            assert phylosel.select(gene.path, **own).winner.lnl == phylosel.select(gene.path, **published).winner.lnl
