"""`phylosel batch` and the overview of its folder."""

import json
import os
import shutil
from pathlib import Path

import pytest
from batches import assert_as_select, run, stamps, summary, write_loci
from msgspec.structs import replace

import phylosel
from phylosel.batching import folder as folder_module
from phylosel.batching import job
from phylosel.batching import run as run_module
from phylosel.batching.folder import Folder
from phylosel.batching.plan import make_plan
from phylosel.engine import kernel_cache, records

MARKUP = "=1+<b>x"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home := tmp_path_factory.mktemp("batch"))
        write_loci("in", 6)
        assert run("batch", "in", "--out", "out").exit_code == 0
    return home


@pytest.fixture(autouse=True)
def loci(original, tmp_path, monkeypatch):
    """Each test starts in a copy of a project whose batch, from in/ to out/, is finished."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return sorted(Path("in").iterdir())


def test_results_equal_selects_and_the_summary_describes_them(loci):
    assert_as_select("out", loci)
    row, alone = summary("out")["g01"], phylosel.select(loci[1])
    assert (row["status"], row["model"], row["message"]) == ("ok", alone.winner.name, "")
    assert (row["taxa"], row["sites"], row["best_aic"]) == ("6", "101", alone.best.aic)
    assert float(row["weight"]) == alone.rankings["bic"].weights[0]
    assert float(row["rate_AG"]) == alone.winner.exchangeabilities[1]


def test_a_rerun_does_only_what_is_missing_damaged_or_changed(loci):
    before = Path("out/summary.tsv").read_bytes()
    os.utime(loci[0])
    assert phylosel.batch("in", out="out", threads=1).ran == set()
    Path("out/loci/g01.json").unlink()
    Path("out/loci/g02.json").write_bytes(b"")
    assert phylosel.batch("in", out="out", threads=1).ran == {"g01", "g02"}
    assert Path("out/summary.tsv").read_bytes() == before
    untouched = stamps("out")
    loci[3].write_bytes(loci[4].read_bytes())
    assert phylosel.batch("in", out="out").ran == {"g03"}
    assert {name for name, stamp in stamps("out").items() if stamp != untouched[name]} == {"g03"}
    phylosel.batch("in", out="fresh", threads=1)
    assert Path("out/summary.tsv").read_bytes() == Path("fresh/summary.tsv").read_bytes()


def test_the_key_follows_the_options_their_files_and_the_build():
    def key(build="this", **options):
        settings = job.Settings.of(phylosel.Options(**options))
        return job.Settings(settings.options, settings.files, build).key("input")

    keys = [key(), key(seed=2), key(criterion="aic"), key(build="other")]
    for content in ("one", "two"):
        Path("file").write_text(content)
        keys += [key(tree="file"), key(matrices="LG,file"), key(models="LG,file+G4")]
    assert len(set(keys)) == len(keys)
    assert key(threads=7) == key()


def test_another_build_fits_again_and_no_worker_of_one_is_used(loci):
    phylosel.batch("in", out="out", threads=1, models="JC")
    plan = make_plan(["in"], [], "out", phylosel.Options(models="JC"))
    other = replace(plan, settings=replace(plan.settings, build="other"))
    assert all(map(plan.is_finished, plan.loci)) and not any(map(other.is_finished, plan.loci))
    with pytest.raises(phylosel.InputError, match="another build"):
        job.select_locus("g00", "g00.fasta", loci[0].read_bytes(), other.settings, 1)


def test_files_of_tree_programs_are_counted(loci):
    for suffix in (".treefile", ".log"):
        Path(f"{loci[0]}{suffix}").write_text("(a,b,c);")
    done = run("batch", "in", "--out", "out", "--models", "JC", "--threads", 1)
    assert done.exit_code == 0 and "Passed over 2 files" in done.stderr
    assert [row["sample_size"] for row in summary("out").values()] == [str(100 + n) for n in range(len(loci))]


def test_a_tree_and_a_matrix_of_ones_own(simulated, loci):
    protein = simulated("LG", taxa=5, sites=60)
    shutil.copy(Path(phylosel.__file__).parent / "models/matrices/WAG.dat", "mine.dat")
    options = {"tree": protein.tree_path, "models": "LG,mine.dat+G4"}
    fewer, more = (simulated("LG", taxa=taxa, sites=60).path for taxa in (4, 6))
    [failed] = phylosel.batch([protein.path, fewer, more], out="own", threads=1, **options).failed
    assert failed.locus == more.stem and "pruned" in summary("own")[fewer.stem]["warnings"]
    assert failed.message.startswith(f"{protein.tree_path}: ")
    assert_as_select("own", [protein.path], **options)
    assert phylosel.report(f"own/loci/{protein.path.stem}.json").run.options.tree == str(protein.tree_path)


def test_bad_loci_are_rows_and_an_outdated_result_is_set_aside(loci):
    good = loci[0].read_bytes()
    loci[0].write_text(">a\nACGT\n>b\nAC\n>c\nACGT\n")
    Path(f"in/{MARKUP}.fa").touch()
    os.mkfifo("in/pipe")
    ended = run("batch", "in", "absent/", "--out", "out", "--threads", 1)
    failed = {name: row["message"] for name, row in summary("out").items() if row["status"] == "failed"}
    assert (ended.exit_code, failed.keys()) == (1, {"g00", f"'{MARKUP}", "pipe", "absent"})
    assert "empty" in failed[f"'{MARKUP}"]
    assert failed["g00"] in ended.stdout
    assert not Path("out/loci/g00.json").exists()
    assert Path("out/outdated/g00.json").exists()
    page = run("report", "out", "--html", "-").stdout
    assert "=1+&lt;b&gt;x" in page
    assert MARKUP not in page
    loci[0].write_bytes(good)
    assert phylosel.batch(loci, out="out").ran == {"g00"}
    assert (len(summary("out")), os.listdir("out/outdated")) == (6, [])


def test_the_largest_go_first_and_a_file_that_changes_meanwhile_is_not_trusted(loci):
    seen = []

    def progress(done, total, share):
        loci[0].write_text("changed")
        seen.append((done, total, share, stamps("new").keys()))

    [failed] = phylosel.batch("in", out="new", threads=1, progress=progress).failed
    assert "changed while" in failed.message
    assert [(done, total) for done, total, *_ in seen] == [(done, 6) for done in range(7)]
    assert (seen[1][3], seen[-1][2]) == ({"g05"}, 1)


def test_a_smaller_run_keeps_the_other_results_and_says_so(loci):
    before = stamps("out")
    assert "leaves out 5" in run("batch", loci[0], "--out", "out").stderr
    assert (list(summary("out")), stamps("out")) == (["g00"], before)
    assert phylosel.batch("in", out="out").ran == set()


def test_a_file_too_large_to_hold_is_a_row(monkeypatch):
    Path("in/large.fa").write_bytes(b">a\n" + b"A" * 10**6)
    monkeypatch.setattr(run_module.resources, "available_memory", lambda: 10**6)
    [failed] = phylosel.batch("in", out="out").failed
    assert "not enough memory to read" in failed.message


def test_the_allocation_caps_the_threads(monkeypatch):
    pools = []
    monkeypatch.setenv("NSLOTS", "1")
    pool = run_module.LocalPool
    monkeypatch.setattr(run_module, "LocalPool", lambda cpus, *rest: pools.append(cpus) or pool(cpus, *rest))
    assert "so the batch used 1" in run("batch", "in", "--out", "out", "--threads", 8, "--workers", 8).stderr
    assert pools == [1]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--models", "HKY+X"], 2, "HKY+X"),
        (["--format", "word"], 2, "Unknown format"),
        (["--tree", "absent.nwk"], 1, "absent.nwk"),
        (["--matrices", "absent.dat", "--datatype", "protein"], 2, "absent.dat"),
        (["--workers", "0"], 2, "--workers"),
        (["--out", ""], 2, "--out is empty"),
        (["--dask", ""], 2, "--dask is empty"),
        ([""], 2, "inputs is empty"),
        (["--shard", "0/2"], 2, "--shard"),
        (["--out", "in/g00.fasta"], 1, "cannot be made"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_touched(options, status, words):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    ended = run("batch", "in", "--out", "out", *options)
    assert ended.exit_code == status
    assert words in ended.stderr
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_a_later_format_and_a_strangers_files_are_left_alone():
    manifest = Path("out/batch.json")
    assert json.loads(manifest.read_bytes())["phylosel_batch_format"] == 1
    manifest.write_text('{"phylosel_batch_format": 2}')
    assert "has format 2" in run("batch", "in", "--out", "out").stderr
    assert "has format 2" in run("report", "out").stderr
    manifest.unlink()
    assert "not its own" in run("batch", "in", "--out", "out").stderr
    assert "no batch.json" in run("report", "out").stderr


def test_a_shard_that_read_early_and_writes_last_loses_no_row(monkeypatch):
    folder, write = Folder("out"), folder_module.write_atomically
    os.rename("out/records/g00.json", "late")

    def let_another_shard_finish_first(path, data):
        if path.endswith("summary.tsv") and os.path.exists("late"):
            os.rename("late", "out/records/g00.json")
            folder.merge(folder.manifest(), {})
        write(path, data)

    monkeypatch.setattr(folder_module, "write_atomically", let_another_shard_finish_first)
    folder.merge(folder.manifest(), {})
    assert len(summary("out")) == 6


def test_the_overview(loci):
    wins = phylosel.read_batch("out").wins()
    lines = [line.split()[:2] for line in run("report", "out").stdout.splitlines()]
    assert all([model, str(count)] in lines for model, count in wins)
    assert sum(count for _, count in wins) == 6
    assert run("report", "out", "--tsv", "-").stdout_bytes == Path("out/summary.tsv").read_bytes()
    by_aic = phylosel.read_batch("out", criterion="aic")
    assert [row.model for row in by_aic.rows] == [row["best_aic"] for row in summary("out").values()]
    assert "Best by AIC" in run("report", "out", "--criterion", "aic").stdout
    assert run("report", "out", "--json", "x").exit_code == 2
    assert {run("report", "out", "--html", path).exit_code for path in (loci[0], "out/loci/g00.json")} == {1}
    shutil.rmtree("out/loci")
    assert "6 not done yet" in run("report", "out", "--html", "-").stdout


def test_the_overview_in_a_browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    run("report", "out", "--html", "page.html")
    with playwright.sync_playwright() as driver:
        page, messages = driver.chromium.launch(executable_path=chromium).new_page(offline=True), []
        page.on("console", messages.append)
        page.goto(Path("page.html").resolve().as_uri())
        page.dblclick("th:has-text('Sites') button")
        assert (page.inner_text("#table td"), messages) == ("g05", [])


def test_kernels_are_compiled_before_any_worker_needs_them(loci, monkeypatch):
    events, run_tasks = [], run_module.run_tasks
    monkeypatch.setattr(kernel_cache, "compile_missing", lambda variants: events.append(set(variants)))
    monkeypatch.setattr(run_module, "run_tasks", lambda *arguments: events.append("run") or run_tasks(*arguments))
    phylosel.batch(loci[0], out="out", tree="bionj", schemes=3, threads=1)
    kernels = (records.ASCEND, records.NUMBER_ROWS, records.JOIN_CLOSEST)
    assert events[0] >= {kernel.variant(4) for kernel in kernels} and events[1:] == ["run"]
    phylosel.batch(loci[0], out="out", tree="bionj", schemes=3, threads=1)
    assert events[2:] == []  # nothing is left to fit
