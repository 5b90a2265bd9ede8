import re

import pytest
from click.testing import CliRunner
from peers import follow, iqtree_lnl, needs, raxml_ng_lnl

import phylosel
from phylosel.cli import main
from phylosel.io.by_products import OUTPUT_FOLDER
from phylosel.results.json import from_json

PROTEIN = [
    "LG+C10",
    "WAG+C10Opt+I",
    "LG+C20+F",
    "JTT+CF4+G8",
    "LG4M+I",
    "LG4X",
    "LG4X+G4",
    "EX3+G4",
    "EX2+F",
    "MIX{LG,WAG}",
]
DNA = ["MIX{HKY,K80}+G4", "MIX{GTR,JC,TrN}+I", "MIX{HKY,F81}+F"]


@pytest.fixture(scope="module")
def genes(simulated):
    dna = simulated("MIX{HKY{12}+F{.4,.1,.1,.4}:1:0.6,K80{2}:1:0.4}+G4{1}", taxa=6, sites=600, depth=0.6)
    return dict.fromkeys(PROTEIN, simulated("LG+C10+G4{0.7}", taxa=5, sites=120, depth=0.8)) | dict.fromkeys(DNA, dna)


@needs("iqtree")
@pytest.mark.parametrize("name", [*PROTEIN, *DNA])
def test_iqtree_reproduces_the_likelihood(genes, tmp_path, name):
    result = phylosel.fit(genes[name].path, name)
    is_fixed = not phylosel.export(result, "iqtree", fixed=True).notes
    found = iqtree_lnl(result, tmp_path, fixed=is_fixed)
    if is_fixed or name in PROTEIN:  # left to itself, version 2.0 misses the optimum of DNA classes by far
        assert found == pytest.approx(result.winner.lnl, abs=0.003 if is_fixed else 1.5)
    assert found < result.winner.lnl + 0.01


@needs("iqtree")
@pytest.mark.parametrize("name", ["LG+C10+F+R2", "LG4M+R4", "LG4X+I+G4", "UL2", "MIX{HKY,K80}"])
def test_iqtree_counts_the_same_parameters(genes, tmp_path, name):
    result = phylosel.fit(genes[DNA[0] if "HKY" in name else PROTEIN[0]].path, name)
    assert iqtree_lnl(result, tmp_path, fixed=False) < result.winner.lnl + 0.01
    [report] = tmp_path.glob(f"{OUTPUT_FOLDER}/*.iqtree")
    assert int(re.search(r"Number of free parameters.*: (\d+)", report.read_text())[1]) == result.winner.k


@needs("iqtree")
def test_iqtree_takes_a_users_mixture(genes, tmp_path):
    flat, skewed = " ".join(["0.05"] * 20), " ".join(["0.09", "0.01"] * 10)
    text = (
        f"#nexus\nbegin models;\nfrequency a = {flat};\nfrequency b = {skewed};\nfrequency Own = FMIX{{a,b}};\nend;\n"
    )
    (file := tmp_path / "own.nex").write_text(text)
    result = phylosel.fit(genes["LG4X"].path, "LG+Own+G4", definitions=file)
    assert iqtree_lnl(result, tmp_path) == pytest.approx(result.winner.lnl, abs=0.003)
    assert iqtree_lnl(result, tmp_path, fixed=False) == pytest.approx(result.winner.lnl, abs=0.2)


@needs("iqtree")
@pytest.mark.parametrize("name", ["LG+Own+G4", "LG+Own+F", "Fused", "Mine+G4", "Both"])
def test_iqtree_gets_definitions_that_it_could_not_read(genes, tmp_path, name):
    flat, skewed = " ".join(["0.05"] * 20), " ".join(["0.09", "0.01"] * 10)
    (file := tmp_path / "own.nex").write_text(
        f"frequency a = {flat}; frequency b = {skewed}; frequency Own = FMIX{{a:1:0.3,b:2:0.7}};\n"
        f"model Fused = LG+FMIX{{a,b}}*G2; model Mine = {' '.join(str(1 + i % 7) for i in range(190))} {skewed};\n"
        "model Both = MIX{Mine,LG,WAG,JTT}*G;",
        "utf-8-sig",
    )
    result = from_json(phylosel.to_json(phylosel.fit(genes["LG4X"].path, name, definitions=file)))
    assert iqtree_lnl(result, tmp_path, fixed=False) == pytest.approx(result.winner.lnl, abs=0.5)


@needs("iqtree")
def test_iqtree_scores_our_site_profiles_as_its_own(genes, tmp_path):
    result = phylosel.fit(genes["LG4X"].path, "LG+C10")
    (tmp_path / "result.json").write_bytes(phylosel.to_json(result))
    (tmp_path / "ours.nwk").write_text(result.tree)
    done = CliRunner().invoke(
        main, ["sites", str(tmp_path / "result.json"), "--pmsf", "--out", str(tmp_path / "own.sitefreq")]
    )
    command = f"{done.stderr.partition('with: ')[2].strip()} -te ours.nwk -blfix -a {result.winner.alpha} -redo"
    own = re.sub(r"-m LG\+G4 -fs \S+", "-m LG+C10+G4 -ft ours.nwk", command)
    ours, theirs = (float(re.search(r"BEST SCORE FOUND : (\S+)", follow(one, tmp_path))[1]) for one in (command, own))
    assert own != command and ours == pytest.approx(theirs, abs=0.02)


@needs("raxml-ng")
@pytest.mark.parametrize("name", ["LG4M", "LG4X+I"])
def test_raxml_ng_has_two(genes, tmp_path, name):
    result = phylosel.fit(genes["LG4X"].path, name)
    assert -3 < raxml_ng_lnl(result, tmp_path, fixed=False) - result.winner.lnl < 0.01


def test_other_programs_get_the_best_single_model(genes):
    exported = phylosel.export(phylosel.select(genes["LG4X"].path, models="LG+G4,LG+C10"), "mrbayes")
    assert exported.model == "LG+G4" and "cannot express LG+C10+G4" in exported.notes[0]
