"""How often each criterion recovers the generating model, and how good the branch lengths of its choice are.

    python benchmarks/recovery.py

All data are simulated. IQ-TREE (`iqtree2`) runs on the same alignments unless --no-iqtree is given.
"""

import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import scenarios
from measure import CLASSIC

import phylosel
from phylosel.data.alphabet import DNA
from phylosel.io.newick import read_own_tree
from phylosel.models.candidates import candidates
from phylosel.models.names import parse_model
from phylosel.results.bayes import METHODS
from phylosel.results.selection import LABELS
from phylosel.simulation import Simulation

MODELS = candidates(DNA).models
RICHER = {
    "Near-continuous gamma": scenarios.fine_gamma,
    "Three processes": scenarios.three_processes,
    "Composition shift": scenarios.composition_shift,
}
_IQTREE = "iqtree2 -s data.fasta -m TESTONLY -st DNA --keep-ident -nt 1 -seed 1"
_IQTREE_CRITERIA = {"BIC": "Bayesian", "AIC": "Akaike", "AICc": "Corrected Akaike"}
_NOT_IN_IQTREE = ("TPM2", "TPM3")  # version 2.0 gives these unequal frequencies, so it cannot recover them
_SAME_LIST = "BIC among IQ-TREE's 80"


@dataclass(frozen=True)
class Outcome:
    truth: str
    choices: dict[str, str]  # by method
    errors: dict[str, float]  # by method, and for two fixed choices


def analyse(simulation: Simulation, iqtree: bool, bayes: bool) -> Outcome:
    selection = (phylosel.bayes if bayes else phylosel.select)(simulation.alignment, threads=1, **CLASSIC)
    choices = {LABELS[method]: name for method, name in selection.best.items()}
    if bayes:
        choices |= {
            "Posterior DT" if method == "dt" else METHODS[method]: name for method, name in selection.bayes.best.items()
        }
    choices[_SAME_LIST] = next(name for name in selection.rankings["bic"].models if _in_iqtree(name))
    if iqtree:
        choices |= iqtree_choices(simulation)
    # Every choice is judged by phylosel's fit of it, so that only the choice differs.
    truth = dict(zip(simulation.tree.bipartitions(), simulation.tree.lengths, strict=True))
    splits = read_own_tree(selection.tree, simulation.alignment.names).bipartitions()
    errors = {
        method: length_error(dict(zip(splits, selection.model(name).branch_lengths, strict=True)), truth)
        for method, name in (choices | {"Always GTR+I+G4": "GTR+I+G4", "Always JC": "JC"}).items()
    }
    return Outcome(simulation.process.model.name, choices, errors)


def _in_iqtree(name: str) -> bool:
    return name.partition("+")[0] not in _NOT_IN_IQTREE


def length_error(found: dict[int, float], truth: dict[int, float]) -> float:
    """The branch-score distance from the true tree, relative to that tree's own size."""
    return math.hypot(*(found.get(split, 0) - truth.get(split, 0) for split in found | truth)) / math.hypot(
        *truth.values()
    )


def iqtree_choices(simulation: Simulation) -> dict[str, str]:
    """ModelFinder as it runs by default among jModelTest's candidates."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.fasta").write_text(simulation.fasta)
        command = _IQTREE.split()
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    names = {
        label: re.search(rf"^{word} Information Criterion: +(\S+)", log, re.M)
        for label, word in _IQTREE_CRITERIA.items()
    }
    # It counts the unequal frequencies that phylosel estimates; either is the same choice.
    return {f"IQ-TREE {label}": parse_model(found[1].replace("+F", "+FO")).name for label, found in names.items()}


def among_candidates(sets: int, taxa: int, sites: int, seed: int, iqtree: bool, bayes: bool = False) -> list[Outcome]:
    """The 88 models take turns, in a random order."""
    order = np.random.default_rng(seed).permutation(len(MODELS))
    names = [MODELS[order[index % len(order)]].name for index in range(sets)]
    randoms = (np.random.default_rng([seed, 0, index]) for index in range(sets))
    return [
        analyse(scenarios.plain(name, taxa, sites, random), iqtree, bayes)
        for name, random in zip(names, randoms, strict=True)
    ]


def recovered(outcomes: Sequence[Outcome], method: str, part: Callable[[str], object] = str) -> np.ndarray:
    return np.array([part(outcome.choices[method]) == part(outcome.truth) for outcome in outcomes], float)


def _mean(values: Sequence[float] | np.ndarray, style: str = ".1f") -> str:
    """In per cent, with its standard error."""
    return (
        f"{100 * np.mean(values):{style}} ± {100 * np.std(values, ddof=1) / math.sqrt(len(values)):{style.lstrip('+')}}"
    )


def _print_recovery(outcomes: Sequence[Outcome]) -> None:
    print("| Method | Whole model, % | Scheme and frequencies, % | Rate model, % | Parameters beyond the truth |")
    print("|---|--:|--:|--:|--:|")
    for method in outcomes[0].choices:
        base = recovered(outcomes, method, lambda name: name.partition("+")[0]).mean()
        rates = recovered(outcomes, method, lambda name: name.partition("+")[2]).mean()
        extra = [
            parse_model(o.choices[method]).free_parameters - parse_model(o.truth).free_parameters for o in outcomes
        ]
        whole = _mean(recovered(outcomes, method))
        print(f"| {method} | {whole} | {100 * base:.1f} | {100 * rates:.1f} | {np.mean(extra):+.2f} |")
    shared = [outcome for outcome in outcomes if _in_iqtree(outcome.truth)]
    for method, label, some in (("BIC", "all", outcomes), ("BIC", "the 80", shared), (_SAME_LIST, "the 80", shared)):
        ours = recovered(some, method)
        print(f"\n{method} on the {len(some)} data sets from {label} models: {ours.mean():.1%}")
        if "IQ-TREE BIC" in some[0].choices:
            theirs = recovered(some, "IQ-TREE BIC")
            print(f"  IQ-TREE: {theirs.mean():.1%}; paired difference {_mean(ours - theirs, '+.1f')} points")


def _print_errors(studies: dict[str, list[Outcome]]) -> None:
    print("\nBranch-length error in %: BIC's, then each other choice's paired difference from it\n")
    print(f"| Method | {' | '.join(f'{name} ({len(outcomes)})' for name, outcomes in studies.items())} |")
    print("|---|" + "--:|" * len(studies))
    for method in next(iter(studies.values()))[0].errors:
        cells = [
            _mean([o.errors[method] for o in outcomes], ".2f")
            if method == "BIC"
            else _mean([o.errors[method] - o.errors["BIC"] for o in outcomes], "+.2f")
            for outcomes in studies.values()
        ]
        print(f"| {method} | {' | '.join(cells)} |")


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--sets", default=500, type=click.IntRange(2), help="Data sets under the 88 candidates.")
@click.option("--richer", default=30, type=click.IntRange(0), help="Data sets under each richer process.")
@click.option("--taxa", default=8, type=click.IntRange(4))
@click.option("--sites", default=500, type=click.IntRange(30))
@click.option("--seed", default=1, type=click.IntRange(0))
@click.option("--iqtree/--no-iqtree", default=True)
@click.option("--bayes", is_flag=True, help="Add the criteria of `bayes`, at a few seconds per data set.")
def main(sets: int, richer: int, taxa: int, sites: int, seed: int, iqtree: bool, bayes: bool) -> None:
    print(f"{taxa} taxa x {sites} sites, seed {seed}\n")
    studies = {"The 88 candidates": among_candidates(sets, taxa, sites, seed, iqtree, bayes)}
    _print_recovery(studies["The 88 candidates"])
    for number, (name, scenario) in enumerate(RICHER.items() if richer > 1 else (), 1):
        randoms = (np.random.default_rng([seed, number, index]) for index in range(richer))
        studies[name] = [analyse(scenario(taxa, sites, random), iqtree, bayes) for random in randoms]
    _print_errors(studies)


if __name__ == "__main__":
    main()
