"""The text of exports, and the commands `export` and `convert`. test_export_programs.py runs the programs."""

import gzip
import json
import re
import shlex
from io import StringIO
from xml.etree import ElementTree

import pytest
from Bio import AlignIO
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct
from msgspec.structs import replace
from worked import made_fit, ranked, under_truth

from phylosel import api
from phylosel.cli import main
from phylosel.data.alphabet import DNA, PROTEIN
from phylosel.errors import InputError, OptionError
from phylosel.exports import can_express, export
from phylosel.io.plain import plain_names
from phylosel.models.candidates import candidates
from phylosel.models.family import Family
from phylosel.models.model import Model
from phylosel.models.names import parse_model
from phylosel.models.values import parse_estimates
from phylosel.options import PROGRAMS
from phylosel.results.json import to_json

FASTA = ">a\nACGTAC\n>b\nACGTTC\n>c\nACCTAG\n>d\nAGGTRC\n"


def one(name, **settings):
    return ranked([made_fit(name, -100)], **settings)


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """result.json for gene.fasta, in the working directory. BIC picks HKY and AIC picks JC."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gene.fasta").write_text(FASTA)
    selection = ranked([made_fit("JC", -100), made_fit("HKY", -96.2)], sites=6)
    run = replace(selection.run, input_hash=api.fit("gene.fasta", "JC").run.input_hash)
    (tmp_path / "result.json").write_bytes(to_json(replace(selection, run=run)))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "program", "expected"),
    [
        ("TPM2+G4", "iqtree", "TPM2+FQ+G4"),
        ("TIM1+I", "iqtree", "TIM+FO+I"),
        ("010231+FC+R3+ASC", "iqtree", "010231+F+R3+ASC"),
        ("JTT-DCMut+F", "iqtree", "JTTDCMut+F"),
        ("TIM1+I+G4", "raxml-ng", "TIM1uf+FO+I+G4"),
        ("TIM3ef+G8a", "raxml-ng", "TIM3+FE+G8a"),
        ("010231+FC+R3+ASC", "raxml-ng", "DNA010231+FC+R3+ASC_LEWIS"),
        ("MtArt+F", "raxml-ng", "mtART+FC"),
        ("HKY+G4a+ASC", "raxml", "ASC_GTRGAMMAX -u --HKY85 --asc-corr=lewis"),
        ("LG+F+I+G4", "raxml", "PROTGAMMAILGF"),
        ("K80", "phyml", "-d nt -m HKY85 -t e -f 0.25,0.25,0.25,0.25 -v 0 -c 1 -o tlr"),
        ("GTR+I", "phyml", "-d nt -m GTR -f m -v e -c 1 -o tlr"),
        ("TIM2", "phyml", "-d nt -m GTR -m 010232 -f 0.1,0.2,0.3,0.4 -v 0 -c 1 -o tlr"),
        ("K80+I", "mrbayes", "lset nst=2 rates=propinv; prset statefreqpr=fixed(equal);"),
        ("TIM2", "paup", "lset nst=6 rclass=(a b a c d c) rmatrix=estimate basefreq=estimate rates=equal pinvar=0;"),
    ],
)
def test_model_strings(name, program, expected):
    assert export(one(name), program, model_only=True).text == expected


def test_paup_is_given_the_transition_ratio_and_not_kappa():
    # kappa 2 at frequencies .1 .2 .3 .4: 2 * (.03 + .08) / (.4 * .6)
    assert "tratio=0.916666667 basefreq=(0.1 0.2 0.3) " in export(one("HKY"), "paup", fixed=True).text


@pytest.mark.parametrize("program", ["iqtree", "raxml-ng"])
def test_every_scheme_reads_back_with_its_values(program):
    for model in candidates(DNA, schemes=203, rates="I+G,R3").models[::3]:
        selection = one(model)
        fit, (values, left_open) = (
            selection.winner,
            parse_estimates(export(selection, program, fixed=True, model_only=True).text),
        )
        assert not left_open
        assert values.exchangeabilities == pytest.approx(fit.exchangeabilities)
        assert values.frequencies == pytest.approx(fit.frequencies)
        assert (values.pinv, values.alpha) == (fit.pinv, fit.alpha)
        assert fit.alpha or values.category_rates == pytest.approx(fit.category_rates)
        if model.scheme.isdigit() and model.frequency_mode == "equal":
            assert parse_model(export(selection, program, model_only=True).text) == model


def test_raxml_ng_gets_a_matrix_that_it_lacks_in_numbers():
    matrix, frequencies, gamma = export(one("Q.bird+G4"), "raxml-ng", model_only=True).text.split("+")
    assert (matrix[:8], matrix.count("/"), frequencies[:3], frequencies.count("/"), gamma) == (
        "PROTGTR{",
        189,
        "FU{",
        19,
        "G4",
    )


@pytest.mark.parametrize("program", PROGRAMS)
def test_whatever_a_program_can_express_is_exported(program):
    models = candidates(DNA, schemes=5, frequencies="equal,ml,counted", rates="E,I+G,G8a,I+R2").models
    models += candidates(DNA, schemes=3, asc=True).models + candidates(PROTEIN, rates="G").models
    expressible = [model for model in models if can_express(program, model)]
    exports = [export(one(model), program, model_only=True) for model in expressible]
    assert len({(exported.text, exported.notes) for exported in exports}) == len(expressible) > 20


class Unknown(Family, Struct, frozen=True):
    name: str = "012345"  # that of GTR, so that only its kind tells them apart

    alphabet = DNA
    frequency_modes = ("ml",)


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_unknown_family_or_a_mixture_is_refused(program):
    selection, gtr = one("GTR+G4"), parse_model("GTR+G4")
    assert can_express(program, gtr)
    unknown = Model.of(Unknown(), "ml", gtr.rates)
    mixture = Model(gtr.components + (unknown if program == "iqtree" else gtr).components, gtr.rates)
    for model in (unknown, mixture):
        assert not can_express(program, model)
        with pytest.raises(InputError, match="none of the fitted models"):
            export(replace(selection, models=(replace(selection.winner, model=model),)), program)


def test_the_best_expressible_model_stands_in_at_a_stated_cost():
    selection = under_truth("TIM2+I+G4")
    exported = export(selection, "mrbayes")
    cost = selection.model("GTR+I+G4").bic - selection.model("TIM2+I+G4").bic
    assert exported.model == "GTR+I+G4"
    assert all(word in exported.notes[0] for word in ("TIM2+I+G4", "GTR+I+G4", f"{cost:.2f}"))
    assert export(selection, "mrbayes", fixed=True).model == "TIM2+I+G4"


def test_mrbayes_gets_values_within_its_limits():
    fit = made_fit("HKY+G4", -100, alpha=1000, exchangeabilities=(1, 5000, 1, 1, 5000, 1))
    exported = export(ranked([fit]), "mrbayes", fixed=True, model_only=True)
    assert "tratiopr=fixed(1000)" in exported.text and "shapepr=fixed(100)" in exported.text
    assert len(exported.notes) == 2


def test_what_cannot_be_done_is_refused():
    with pytest.raises(InputError, match="none of the fitted models"):
        export(one("GTR+ASC"), "mrbayes")
    with pytest.raises(InputError, match=r"\+I only with \+G4"):
        export(one("GTR+I"), "raxml")
    with pytest.raises(OptionError, match="fixed"):
        export(one("GTR"), "raxml", fixed=True)
    with pytest.raises(OptionError, match="raxml-ng"):
        export(one("GTR"), "garli")


@pytest.mark.parametrize("path", ["my gene's $(data); #1.fa", "-s"])
def test_a_path_stays_one_argument(path):
    words = shlex.split(export(one("JC", source=path), "iqtree").text)
    given = words[words.index("convert") + 1]
    assert (given.removeprefix("./"), given[0] != "-") == (path, True)
    assert re.fullmatch(r"phylosel-trees/\w+-\w+", words[-1])


@pytest.mark.parametrize(
    ("installed", "expected"), [([], "iqtree3"), (["iqtree2"], "iqtree2"), (["iqtree2", "iqtree3"], "iqtree3")]
)
def test_iqtree_is_called_as_it_is_installed(tmp_path, monkeypatch, installed, expected):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in installed:
        (tmp_path / name).touch(0o755)
    assert f"&& {expected} -s " in export(one("JC"), "iqtree").text


def test_each_locus_and_model_has_its_own_outputs():
    analyses = [("JC", "a/coi.fa"), ("JC", "b/coi.fa"), ("JC", "a/coi.phy"), ("HKY", "a/coi.fa")]
    assert len({export(one(model, source=path), "raxml-ng").text.split()[-1] for model, path in analyses}) == 4


@pytest.mark.parametrize(("model", "is_corrected"), [("HKY+G4", True), ("HKY+I+G4", False), ("HKY+FC", False)])
@pytest.mark.parametrize("program", ["raxml-ng", "raxml"])
def test_raxml_corrects_for_constant_sites_where_that_is_the_same_model(saved, program, model, is_corrected):
    invoke("convert", "gene.fasta", "--to", "fasta", "--drop-constant", "--out", "snps.fasta")
    for path, expected in (("snps.fasta", is_corrected), ("gene.fasta", False)):
        text = export(api.fit(path, model, constant_sites="1,2,3,4"), program).text
        assert ("stam" in text.lower(), "--constant-sites 1,2,3,4" in text) == (expected, not expected)


@pytest.mark.parametrize(
    ("content", "as_it_is"),
    [
        (FASTA.encode(), {"iqtree", "raxml-ng"}),
        (b"4 6\na ACG\nb ACG\nc ACC\nd AGG\n\nTAC\nTTC\nTAG\nTRC\n", {"iqtree", "raxml-ng"}),
        (b"4 6\na ACG\nb ACG\nc ACC\nd AGG\n\na TAC\nb TTC\nc TAG\nd TRC\n", set()),
        (b"4 6\na ACG\nTAC\nb ACG\nTTC\nc ACC\nTAG\nd AGG\nTRC\n", set()),
        (FASTA.replace("R", "*").encode(), set()),
        (FASTA.replace("ACGTTC", "--N---").encode(), set()),
        (gzip.compress(FASTA.encode()), set()),
    ],
    ids=["fasta", "interleaved", "names repeated", "wrapped", "odd symbol", "empty sequence", "gzip"],
)
def test_a_file_that_a_program_may_not_read_is_converted_first(tmp_path, content, as_it_is):
    (tmp_path / "gene").write_bytes(content)
    selection = one("JC", source=str(tmp_path / "gene"), sites=6)
    for program in ("iqtree", "raxml-ng", "raxml", "phyml"):
        assert ("phylosel convert" in export(selection, program).text) == (program not in as_it_is)


def test_the_export_command(saved):
    assert re.fullmatch(
        r"mkdir -p phylosel-trees && iqtree. -s gene.fasta -m HKY\+FO -st DNA --prefix phylosel-trees/gene-\w+\n",
        invoke("export", "result.json", "--to", "IQ-TREE").stdout,
    )
    assert invoke("export", "result.json", "--to", "iqtree", "--model-only", "--criterion", "aic").stdout == "JC+FQ\n"
    block = invoke("export", "result.json", "--to", "paup")
    assert block.stdout.startswith("begin paup;") and "--with-data" in block.stderr
    assert invoke("export", "result.json", "--to", "iqtree", "--with-data").exit_code == 2
    assert invoke("export", "result.json", "--to", "iqtree", "--criterion", "aicc").exit_code == 2


def test_whole_files_hold_the_sequences_that_were_fitted(saved):
    nexus = invoke("export", "result.json", "--to", "mrbayes", "--with-data").stdout
    assert AlignIO.read(StringIO(nexus), "nexus")[3].seq == "AGGTRC"
    (saved / "gene.fasta").rename("moved.fasta")
    lost = invoke("export", "result.json", "--to", "beast2")
    assert lost.exit_code == 1 and "--alignment" in lost.stderr
    xml = ElementTree.fromstring(invoke("export", "result.json", "--to", "beast2", "--alignment", "moved.fasta").stdout)
    assert xml.findall("data/sequence")[3].attrib == {"taxon": "d", "value": "AGGTRC"}
    (saved / "gene.fasta").write_text(FASTA.replace("R", "A"))
    assert "not the alignment" in invoke("export", "result.json", "--to", "beast2").stderr


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_changed_alignment_is_refused(saved, program):
    (saved / "gene.fasta").write_text(FASTA.replace("R", "A"))
    for flags in ([], ["--model-only"]):
        done = invoke("export", "result.json", "--to", program, *flags)
        assert (done.exit_code, done.stdout) == (1, "") and "has changed" in done.stderr
    assert "has changed" in invoke("report", "result.json").stderr


@pytest.mark.parametrize("is_recorded", [True, False], ids=["its folder is recorded", "it lies by the result"])
def test_the_alignment_is_found_from_another_folder(saved, monkeypatch, is_recorded):
    (other := saved / "other").mkdir()
    (other / "gene.fasta").write_text(FASTA.replace("R", "A"))
    document = json.loads((saved / "result.json").read_text())
    if not is_recorded:
        del document["run"]["directory"]
    (saved / "result.json").write_text(text := json.dumps(document))
    monkeypatch.chdir(other)
    result = "-" if is_recorded else "../result.json"
    for arguments in (["export", result, "--to", "iqtree"], ["report", result]):
        assert f" -s {saved}/gene.fasta " in CliRunner().invoke(main, arguments, input=text).stdout


def test_convert_takes_columns_and_adds_constant_ones(saved):
    def last(*flags):
        return invoke("convert", "gene.fasta", "--to", "fasta", *flags).stdout.split()[-1]

    assert last("--dna-columns", "1,2-6\\3") == "AGR"
    assert last("--dna-columns", "1,2-6\\3", "--keep-numbering") == "AG--R-"
    assert last("--constant-sites", "1,0,2,3") == "AGGTRCAGGTTT"
    for flags, status in (
        ("--dna-columns 1-7", 1),
        ("--dna-columns x", 2),
        ("--datatype protein --constant-sites 1,1,1,1", 2),
    ):
        done = invoke("convert", "gene.fasta", "--to", "fasta", *flags.split())
        assert (done.exit_code, done.stderr.count("Error: ")) == (status, 1)


@pytest.mark.parametrize("target", ["fasta", "phylip-relaxed", "nexus"])
def test_biopython_reads_what_convert_writes(saved, target):
    (saved / "odd.fasta").write_text(FASTA.replace(">a", ">é <b>").replace(">b", ">e (b)").replace(">c", ">12"))
    result = invoke("convert", "odd.fasta", "--to", target.split("-")[0], "--drop-constant")
    records = AlignIO.read(StringIO(result.stdout), target)
    assert {record.id: record.seq for record in records} == {
        "e__b_": "CGAC",
        "e__b__2": "CGTC",
        "t12": "CCAG",
        "d": "GGRC",
    }
    assert "is now" in result.stderr


def test_convert_keeps_its_input(saved):
    assert invoke("convert", "gene.fasta", "--to", "phylip", "--out", "./gene.fasta").exit_code == 1
    assert (saved / "gene.fasta").read_text() == FASTA


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aA_2 é'", min_size=1, max_size=4) | st.sampled_from(["x" * 200, "x" * 201]), unique=True))
def test_plain_names_stay_distinct(names):
    plain = plain_names(names)
    assert len({name.lower() for name in plain}) == len(names)
    assert plain_names(plain) == plain
