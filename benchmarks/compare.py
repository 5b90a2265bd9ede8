"""phylosel beside the installed peers: one thread, the whole process, and each program's own tree.

python benchmarks/compare.py [FILE|FOLDER]...

IQ-TREE runs -m MF beside the default work, and -m TESTONLY beside the others.
"""

import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
from measure import CLASSIC, PHYLOSEL, geometric_mean, header, measure, measure_once, row
from peers import Answer, Job, Peer, installed_peers

import phylosel

WORK = {"default": {}, "classic": CLASSIC, "203": CLASSIC | {"schemes": 203}}
SIMULATED = [(12, 400), (40, 1200), (200, 1000), (40, 10_000)]  # taxa and sites
SIMULATED_MODEL = "GTR{1.2,4,0.8,1.1,6}+F{.3,.2,.22,.28}+I{.2}+G4{.7}"
_API = "import json, sys, phylosel; phylosel.select(sys.argv[1], threads=1, **json.loads(sys.argv[2]))"


@click.command(help=__doc__)
@click.argument("inputs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--work", "works", type=click.Choice(list(WORK)), multiple=True, default=["default"])
@click.option("--batch", is_flag=True, help="Time `phylosel batch` against a loop of each peer.")
@click.option("--peer", "chosen", multiple=True, help="Only this peer.")
@click.option("--piqtree-python", help="Another Python that has piqtree.")
@click.option("--limit", default=1e6, help="Stop a peer after this many seconds; its ratio is then a lower bound.")
def main(
    inputs: tuple[Path, ...], works: list[str], batch: bool, chosen: list[str], piqtree_python: str | None, limit: float
) -> None:
    peers = [peer for peer in installed_peers(piqtree_python) if not chosen or peer.name in chosen]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        files = [file for path in inputs for file in (sorted(path.glob("*.fa*")) if path.is_dir() else [path])]
        files = files or _simulate(scratch)
        phylosel.select(files[0], threads=1)  # compiles, if this is the first run
        if batch:
            for work in works:
                _compare_batch(files, work, peers, scratch)
        else:
            _compare(files, works, peers, scratch, limit)


def _flags(work: str) -> list[str]:
    return [f"--{option}={value}" for option, value in WORK[work].items()]


def _simulate(folder: Path) -> list[Path]:
    files = [folder / f"simulated_{taxa}x{sites}.fasta" for taxa, sites in SIMULATED]
    for file, (taxa, sites) in zip(files, SIMULATED, strict=True):
        file.write_text(phylosel.simulate(SIMULATED_MODEL, taxa=taxa, sites=sites).fasta)
    return files


def _compare(files: list[Path], works: list[str], peers: list[Peer], scratch: Path, limit: float) -> None:
    ratios: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    header("Alignment", "Work", "Program", "Models", "Seconds", "MB", "Ratio", "BIC winner", "On its tree")
    for file in files:
        theirs = {}  # a peer's run without FreeRate serves two kinds of work
        for work in works:
            cli = measure([PHYLOSEL, "select", file, "--threads", 1, *_flags(work)])
            cold = measure([sys.executable, "-c", _API, file, json.dumps(WORK[work])])
            selection, warm = _warm(file, WORK[work])
            ours = {"CLI": cli.seconds, "API, new process": cold.seconds, "API, warm": warm}
            for way, memory in zip(ours, (f"{cli.megabytes:.0f}", f"{cold.megabytes:.0f}", ""), strict=True):
                cells = len(selection.models), f"{ours[way]:.3f}", memory, "", selection.best.bic, ""
                row(file.stem, work, f"phylosel {way}", *cells)
            for peer in peers:
                prefix = Path(tempfile.mkdtemp(dir=scratch), "run")  # or ModelTest-NG would resume another run
                job = Job(file, selection.alignment.datatype, work == "default", prefix)
                if (peer.name, job.free_rates) not in theirs:
                    run = measure(peer.command(job), limit)
                    answer = peer.answer(job, run.output) if run.finished else Answer("")
                    theirs[peer.name, job.free_rates] = run, answer, _shortfalls(file, answer, WORK[work])
                run, answer, shortfalls = theirs[peer.name, job.free_rates]
                over = "" if run.finished else "over "
                cells = f"{over}{run.seconds:.2f}", f"{run.megabytes:.0f}", f"{over}{run.seconds / cli.seconds:.1f}x"
                row(file.stem, work, peer.name, len(answer.lnl) or "", *cells, answer.winner, shortfalls)
                for way, seconds in ours.items():
                    ratios[work, peer.name, way].append(run.seconds / seconds)
    header("Work", "Against", "phylosel", "Geometric mean")
    for key, values in ratios.items():
        row(*key, geometric_mean(values))


def _warm(file: Path, options: dict[str, object]) -> tuple[phylosel.Selection, float]:
    times: list[float] = []
    while sum(times) < 1 and len(times) < 5:
        start = time.perf_counter()
        selection = phylosel.select(file, threads=1, **options)
        times.append(time.perf_counter() - start)
    return selection, statistics.median(times)


def _shortfalls(file: Path, answer: Answer, options: dict[str, object]) -> str:
    """On the peer's tree: how far either program ends below the other at worst, and our winner's BIC less theirs."""
    if not answer.lnl:
        return ""
    same = phylosel.select(file, tree=answer.tree, models=answer.lnl, threads=1).models
    gaps = [fit.lnl - answer.lnl[fit.name] for fit in same]
    theirs = min(fit.bic + 2 * gap for fit, gap in zip(same, gaps, strict=True))
    ours = phylosel.select(file, **options | {"tree": answer.tree}, threads=1).winner.bic
    return f"lnL short by {max(*gaps, 0):.2f} (theirs), {max(0, -min(gaps)):.2f} (ours); BIC {ours - theirs:+.2f}"


def _compare_batch(files: list[Path], work: str, peers: list[Peer], scratch: Path) -> None:
    header(f"Program ({work})", "Loci", "Seconds", "ms per locus", "Ratio")

    def ours(workers: int) -> float:
        runs = []
        for _ in range(3):
            command = [PHYLOSEL, "batch", *files, "--out", tempfile.mkdtemp(dir=scratch), "--threads", workers]
            runs.append(measure_once([*command, *_flags(work)]).seconds)
        return statistics.median(runs)

    times = {"phylosel, one worker": ours(1), "phylosel, two workers": ours(2)}
    for peer in peers:
        prefixes = {file: Path(tempfile.mkdtemp(dir=scratch), "run") for file in files}
        jobs = [Job(file, phylosel.check(file).datatype, work == "default", prefixes[file]) for file in files]
        times[f"a loop of {peer.name}"] = sum(measure_once(peer.command(job)).seconds for job in jobs)
    for name, seconds in times.items():
        ratio = seconds / times["phylosel, one worker"]
        row(name, len(files), f"{seconds:.2f}", f"{1000 * seconds / len(files):.1f}", f"{ratio:.3g}")


if __name__ == "__main__":
    main()
