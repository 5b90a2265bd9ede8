"""Mixture models: their speed beside IQ-TREE, and whether the search for DNA classes finds the true number.

python benchmarks/mixtures.py protein FILE...   named mixtures on one tree, against iqtree2
python benchmarks/mixtures.py dna FILE...       --mixtures against IQ-TREE 3's -m MIX+MF
python benchmarks/mixtures.py classes           simulated data with one class and with two
"""

import json
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np
import scenarios
from measure import FILES, PHYLOSEL, geometric_mean, header, measure, row

import phylosel

ONE_CLASS = ("JC", "K80+G4", "HKY+G4", "TrN+I", "TIM2+G4", "SYM+G4", "GTR+G4", "GTR+I+G4")


def compared(
    file: Path, ours: list[object], program: str, theirs: list[object], folder: Path
) -> tuple[float, list[str]]:
    """The ratio of the times, and the cells of a row."""
    own = measure([PHYLOSEL, *ours, "--threads", 1, "--json", folder / "result.json"])
    peer = measure(
        [program, "-s", file, *theirs, "-nt", 1, "-seed", 1, "-keep-ident", "-redo", "--prefix", folder / "run"]
    )
    fit, report = json.loads((folder / "result.json").read_text())["models"][0], (folder / "run.iqtree").read_text()
    lnl, k, bic = (
        re.search(rf"{words}: (\S+)", report)[1] for words in ("of the tree", r"parameters\)", r"\(BIC\) score")
    )
    scores = [
        fit["name"],
        f"{fit['lnl']:.2f} / {float(lnl):.2f}",
        f"{fit['k']} / {k}",
        f"{fit['bic']:.1f} / {float(bic):.1f}",
    ]
    costs = [f"{own.seconds:.2f} / {peer.seconds:.1f}", f"{own.megabytes:.0f} / {peer.megabytes:.0f}"]
    return peer.seconds / own.seconds, [file.stem, *scores, *costs, f"{peer.seconds / own.seconds:.1f}"]


@click.group(help=__doc__, context_settings={"show_default": True})
def main() -> None:
    pass


@main.command()
@FILES
@click.option("--model", "models", multiple=True, default=["LG4X", "LG+C20+F+G4", "LG+C60+F+G4"])
def protein(files: tuple[Path, ...], models: tuple[str, ...]) -> None:
    header("Alignment", "Model", "lnL, ours / theirs", "K", "BIC", "Seconds", "MB", "Ratio")
    ratios = defaultdict(list)
    for file in files:
        with tempfile.TemporaryDirectory() as name:
            (tree := Path(name, "tree.nwk")).write_text(phylosel.fit(file, "LG+G4", tree="parsimony").tree)
            for model in models:
                ours = ["fit", file, "--model", model, "--tree", tree]
                ratio, cells = compared(file, ours, "iqtree2", ["-te", tree, "-m", model], Path(name))
                ratios[model].append(ratio)
                row(*cells)
    for model, own in ratios.items():
        print(f"\n{model}: {geometric_mean(own)}")


@main.command()
@FILES
def dna(files: tuple[Path, ...]) -> None:
    header("Alignment", "Our winner", "lnL, ours / theirs", "K", "BIC", "Seconds", "MB", "Ratio")
    for file in files:
        with tempfile.TemporaryDirectory() as name:
            row(*compared(file, ["select", file, "--mixtures"], "iqtree3", ["-m", "MIX+MF"], Path(name))[1])


def two_classes(taxa: int, sites: int, random: np.random.Generator) -> phylosel.simulation.Simulation:
    """One class is rich in A and T and the other in C and G, and they differ in kappa."""
    rich, weight, kappas = random.uniform(0.33, 0.42), random.uniform(0.3, 0.7), random.permutation([1.5, 8])
    profiles = [f"{a},{0.5 - a},{0.5 - a},{a}" for a in (rich, 0.5 - rich)]
    classes = (f"HKY{{{k}}}+F{{{f}}}:1:{w}" for k, f, w in zip(kappas, profiles, (weight, 1 - weight), strict=True))
    model = f"MIX{{{','.join(classes)}}}+G4{{{random.uniform(0.5, 2)}}}"
    return phylosel.simulate(model, taxa=taxa, sites=sites, depth=0.4, seed=int(random.integers(2**32)))


@main.command()
@click.option("--sets", default=100)
@click.option("--taxa", default=16)
@click.option("--sites", default=1000)
@click.option("--seed", default=1)
def classes(sets: int, taxa: int, sites: int, seed: int) -> None:
    header("True classes", "Data sets", "Found one", "Two", "More", "Most that a mixture lies below a model in it")
    for truth in (1, 2):
        found, worst = Counter[int](), 0.0
        for index in range(sets):
            random, name = np.random.default_rng([seed, truth, index]), ONE_CLASS[index % len(ONE_CLASS)]
            data = scenarios.plain(name, taxa, sites, random) if truth == 1 else two_classes(taxa, sites, random)
            fits = phylosel.select(data.alignment, mixtures=True, threads=1).models
            found[min(len(fits[0].model.components), 3)] += 1
            # At the largest alpha, +G only comes near to equal rates.
            mixtures = [fit for fit in fits if fit.model.is_mixture and "alpha" not in fit.on_bound]
            worst = max([worst, *(a.lnl - b.lnl for b in mixtures for a in fits if a.model.nested_in(b.model))])
        row(truth, sets, found[1], found[2], found[3], f"{worst:.3f}")


if __name__ == "__main__":
    main()
