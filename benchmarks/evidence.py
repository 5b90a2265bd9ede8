"""Whether `bayes` is right, and how fast: against MrBayes, against its own errors, and on data from the prior.

python benchmarks/evidence.py mrbayes FILE...   stepping-stone evidence, and the time at equal error
python benchmarks/evidence.py schemes FILE...   the probabilities of the 203 schemes, against nst=mixed
python benchmarks/evidence.py seeds FILE...     stated errors against the spread over seeds
python benchmarks/evidence.py prior             calibration on simulated data
"""

import math
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np
import scenarios
from measure import FILES, header, row

import phylosel
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import letters_of
from phylosel.io.newick import read_own_tree, write_newick
from phylosel.models.quantities import comparable

MODELS = {"F81+G4": "nst=1 rates=gamma", "GTR+G4": "nst=6 rates=gamma", "GTR+I+G4": "nst=6 rates=invgamma"}
# The two moves between schemes should give one posterior. In MrBayes 3.2.7 the second gives another.
SPLITS = {
    "both": "",
    "first": "propset Splitmerge1(Revmat)$prob=30 Splitmerge2(Revmat)$prob=0 Dirichlet(Revmat)$prob=10;",
    "second": "propset Splitmerge1(Revmat)$prob=0 Splitmerge2(Revmat)$prob=30 Dirichlet(Revmat)$prob=10;",
}
QUICK = {"skip": "dic,waic,mdl", "threads": 1}


def run_mrbayes(alignment, newick: str, settings: str, analysis: str, seed: int, folder: Path) -> str:
    """On the fixed topology, with one chain and BEAGLE, which triples its speed. Returns what it printed."""
    names = [f"t{number}" for number in range(alignment.taxa)]
    matrix = "\n".join(f"{name} {letters}" for name, letters in zip(names, letters_of(alignment), strict=True))
    topology = re.sub(r":[^,)]+", "", write_newick(read_own_tree(newick, alignment.names), names))
    (folder / "run.nex").write_text(
        f"#NEXUS\nbegin data; dimensions ntax={alignment.taxa} nchar={alignment.sites};\n"
        f"format datatype=dna gap=- missing=?; matrix\n{matrix}\n; end;\n"
        f"begin trees; tree given = [&U] {topology} end;\n"
        f"begin mrbayes; set autoclose=yes nowarn=yes seed={seed} swapseed={seed};\n"
        "set usebeagle=yes beagleprecision=double beaglesse=yes beaglescaling=dynamic;\n"
        f"lset {settings}; prset topologypr=fixed(given);\n"
        "mcmcp nruns=1 nchains=1 printfreq=100000000 checkpoint=no;\n"  # first, since it resets the moves
        f"{analysis}; end;\n"
    )
    return subprocess.run(["mb", "run.nex"], cwd=folder, capture_output=True, text=True, check=True).stdout


def stepping_stone(alignment, newick: str, model: str, generations: int, seed: int) -> float:
    """The chain lags behind the steps, which biases the estimate. So every other run starts from the prior's end."""
    with tempfile.TemporaryDirectory() as folder:
        analysis = f"ss ngen={generations} samplefreq=20 fromprior={'yes' if seed % 2 else 'no'}"
        output = run_mrbayes(alignment, newick, MODELS[model], analysis, seed, Path(folder))
    return float(re.search(r"(?s)Marginal likelihood \(ln\).*?\s1\s+(-[\d.]+)", output)[1])


def scheme_shares(alignment, newick: str, generations: int, seed: int, moves: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        analysis = f"{SPLITS[moves]}mcmc ngen={generations} samplefreq=20"
        run_mrbayes(alignment, newick, "nst=mixed rates=gamma", analysis, seed, Path(folder))
        _, heading, *samples = Path(folder, "run.nex.p").read_text().splitlines()
    first = heading.split().index("r(A<->C)")
    rates = [line.split()[first : first + 6] for line in samples[len(samples) // 10 :]]
    codes = ["".join(str([*dict.fromkeys(own)].index(rate)) for rate in own) for own in rates]
    counts = Counter(codes)
    return Counter({code: count / len(codes) for code, count in counts.items()})


@click.group(help=__doc__, context_settings={"show_default": True})
def main() -> None:
    pass


@main.command()
@FILES
@click.option("--generations", default=2_000_000)
@click.option("--runs", default=4)
def mrbayes(files: tuple[Path, ...], generations: int, runs: int) -> None:
    header(
        "Alignment", "Model", "phylosel", "Seconds", "MrBayes", "Seconds", "Difference / SE", "Faster at equal error"
    )
    for file in files:
        alignment, tree = read_alignment(file), phylosel.fit(file, "GTR+G4").tree
        for model in MODELS:
            start = time.perf_counter()
            ours = phylosel.bayes(alignment, tree=tree, models=model, **QUICK).bayes.winner
            middle = time.perf_counter()
            theirs = [stepping_stone(alignment, tree, model, generations, seed + 1) for seed in range(runs)]
            seconds = middle - start, time.perf_counter() - middle
            mean, se = statistics.mean(theirs), statistics.stdev(theirs) / math.sqrt(runs)
            figures = f"{ours.log_evidence:.2f} ± {ours.se:.2f}", f"{seconds[0]:.2f}", f"{mean:.2f} ± {se:.2f}"
            gap = (ours.log_evidence - mean) / math.hypot(ours.se, se)
            speed = seconds[1] * se**2 / (seconds[0] * ours.se**2)  # an error falls as the root of the time
            row(file.stem, model, *figures, f"{seconds[1]:.0f}", f"{gap:+.1f}", f"{speed:,.0f}x")


@main.command()
@FILES
@click.option("--generations", default=2_000_000)
@click.option("--moves", default="first", type=click.Choice(SPLITS), help="MrBayes's moves that split and merge rates.")
def schemes(files: tuple[Path, ...], generations: int, moves: str) -> None:
    header("Alignment", "Most probable", "phylosel", "MrBayes", "Largest difference")
    for file in files:
        result = phylosel.bayes(file, schemes=203, rates="G", frequencies="ml", **QUICK)
        ours = {result.model(entry.name).scheme: entry.probability for entry in result.bayes.models}
        theirs, top = scheme_shares(read_alignment(file), result.tree, generations, 1, moves), next(iter(ours))
        worst = max(abs(ours[code] - theirs[code]) for code in ours)
        row(file.stem, top, f"{ours[top]:.3f}", f"{theirs[top]:.3f}", f"{worst:.3f}")


@main.command()
@FILES
@click.option("--count", default=30)
def seeds(files: tuple[Path, ...], count: int) -> None:
    header("Alignment", "Model", "Stated error", "Spread")
    for file in files:
        tree = phylosel.fit(file, "GTR+G4").tree
        runs = [phylosel.bayes(file, tree=tree, models=list(MODELS), seed=seed, **QUICK) for seed in range(count)]
        for model in MODELS:
            entries = [run.bayes.model(model) for run in runs]
            stated = math.sqrt(statistics.mean(entry.se**2 for entry in entries))
            row(file.stem, model, f"{stated:.3f}", f"{statistics.stdev(e.log_evidence for e in entries):.3f}")


@main.command()
@click.option("--sets", default=400)
@click.option("--taxa", default=5)
@click.option("--sites", default=300)
@click.option("--seed", default=1)
def prior(sets: int, taxa: int, sites: int, seed: int) -> None:
    """Models, lengths and parameters come from the default priors. The topology is the true one."""
    names = [base + rates for base in ("JC", "F81", "K80", "HKY", "SYM", "GTR") for rates in ("", "+I", "+G4", "+I+G4")]
    outcomes, covered, unconverged = [], defaultdict(list), 0
    for index in range(sets):
        random = np.random.default_rng([seed, index])
        truth, simulation = scenarios.from_prior(str(random.choice(names)), taxa, sites, random)
        result = phylosel.bayes(simulation.alignment, tree=simulation.newick, schemes=3, asc=False, **QUICK)
        found, unconverged = result.bayes, unconverged + bool(result.bayes.unconverged)
        outcomes += [(entry.probability, entry.name == truth.name) for entry in found.models]
        values = {quantity.name: quantity.value(truth) for quantity in comparable(truth.model)}
        values["tree length"] = sum(truth.branch_lengths)
        for one in (one for one in found.averages if one.parameter in values):
            covered[one.parameter.split()[0]].append(one.lower <= values[one.parameter] <= one.upper)
        true_lengths = dict(zip(simulation.tree.bipartitions(), truth.branch_lengths, strict=True))
        splits = read_own_tree(result.tree, simulation.alignment.names).bipartitions()
        covered["branches"] += [
            b.lower <= true_lengths[s] <= b.upper for s, b in zip(splits, found.branches, strict=True)
        ]
    header("Probability", "Models", "Its mean", "Share that is true")
    given, true = np.array(outcomes).T
    for low, high in ((0, 0.02), (0.02, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)):
        if (own := (low <= given) & (given < high)).any():
            row(f"{low} to {min(high, 1)}", own.sum(), f"{given[own].mean():.3f}", f"{true[own].mean():.3f}")
    header("95% intervals", "Count", "Cover")
    for name, flags in [*covered.items(), ("all", np.concatenate(list(covered.values())))]:
        row(name, len(flags), f"{np.mean(flags):.1%}")
    print(f"\n{unconverged} of {sets} data sets had a chain that did not converge.")


if __name__ == "__main__":
    main()
