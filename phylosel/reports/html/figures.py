"""The numbers behind the report's figures."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from phylosel.models.estimates import Fit
from phylosel.models.family import FrequencyMode
from phylosel.models.gtr import NAMES
from phylosel.models.rates import Rates
from phylosel.reports import wording
from phylosel.results.partitioning import Subset
from phylosel.results.selection import LABELS, Selection

MAP_WIDTH = 300  # cells in the picture of where a subset lies
SHADE_LIMITS = (2, 6, 10, 30, 100, 1000)
_FREQUENCY_ORDER: tuple[FrequencyMode, ...] = ("equal", "model", "ml", "counted")


class Cell(NamedTuple):
    name: str
    delta: float
    shade: int  # how many of SHADE_LIMITS it exceeds
    best: bool


class HeatMap(NamedTuple):
    criterion: str
    modes: dict[FrequencyMode, list[Rates]]  # the columns
    rows: list[tuple[str, str, list[Cell | None]]]  # the scheme's names, its code, a cell per column


def heat_map(selection: Selection) -> HeatMap:
    """Named DNA schemes run from simple to rich; longer lists start with the best."""
    criterion = selection.weighting
    ranking = selection.rankings[criterion]
    models = {fit.name: fit.model for fit in selection.models}
    cells = {
        (models[name].scheme, models[name].frequency_mode, models[name].rates): Cell(
            name, delta, bisect_left(SHADE_LIMITS, delta), name == ranking.models[0]
        )
        for name, delta in zip(ranking.models, ranking.deltas, strict=True)
        if not models[name].is_mixture
    }
    modes = {
        mode: sorted(used, key=lambda rates: (rates.kind, rates.categories, rates.median, rates.invariant))
        for mode in _FREQUENCY_ORDER
        if (used := {rates for _, other, rates in cells if other == mode})
    }
    schemes = list(dict.fromkeys(scheme for scheme, _, _ in cells))
    if set(schemes) <= set(NAMES):
        schemes.sort(key=list(NAMES).index)
    rows = [
        (
            " / ".join(NAMES.get(scheme, ())),
            scheme,
            [cells.get((scheme, mode, r)) for mode in modes for r in modes[mode]],
        )
        for scheme in schemes
    ]
    return HeatMap(criterion, modes, rows)


def agreement(selection: Selection) -> str:
    """Whether the methods agree, in a sentence or two."""
    picks = {method: name for method, name in selection.best.items() if name}
    others = {method: name for method, name in picks.items() if name != selection.winner.name}
    if not others:
        methods = "methods" if all(selection.best.values()) else "methods that apply"
        return f"All {len(picks)} {methods} choose this model."
    members = selection.rankings[selection.criterion].confidence_set
    rivals = []
    for name in dict.fromkeys(others.values()):
        backers = [LABELS[method] for method in others if others[method] == name]
        place = "" if name in members else f", which lies outside the {LABELS[selection.criterion]} confidence set"
        rivals.append(f"{wording.listing(backers)} {'prefers' if len(backers) == 1 else 'prefer'} {name}{place}")
    agreeing = len(picks) - len(others)
    verb = "chooses" if agreeing == 1 else "choose"
    return f"{agreeing} of the {len(picks)} methods {verb} this model. {'; '.join(rivals)}."


class SiteClass(NamedTuple):
    start: float  # the share of slower sites
    share: float
    rate: float


def site_classes(fit: Fit) -> list[SiteClass]:
    """From slow to fast, the invariant sites first, at rates whose overall mean is 1."""
    variable = fit.site_classes()
    classes = [(fit.pinv, 0.0)] if fit.pinv else []
    rates, of_class = np.unique(variable.rate, return_inverse=True)  # a mixture's components share theirs
    classes += zip(np.bincount(of_class, variable.weight).tolist(), rates.tolist(), strict=True)
    starts = accumulate((share for share, _ in classes), initial=0.0)
    return [SiteClass(start, *values) for start, values in zip(starts, classes, strict=False)]


def rate_matrix(fit: Fit) -> list[list[float]]:
    """Of a mixture, the mean over the sites that are in each state."""
    classes = fit.site_classes()
    flow = np.einsum(
        "c,ci,cij->ij", classes.weight * classes.rate, classes.root[classes.component], classes.q[classes.component]
    )
    return (flow / np.array(fit.frequencies)[:, None]).tolist()


def favoured(fit: Fit, component: int) -> list[tuple[str, float]]:
    """The states that a class holds most of."""
    return sorted(zip(fit.model.alphabet.states, fit.profiles[component], strict=True), key=lambda pair: -pair[1])[:4]


def subset_map(subset: Subset, sites: int) -> str:
    """An SVG path through the cells of the alignment in which the subset has columns."""
    covered = np.zeros(MAP_WIDTH, np.int8)
    for first, last, _ in subset.spans:
        covered[(first - 1) * MAP_WIDTH // sites : -(-last * MAP_WIDTH // sites)] = 1
    runs = np.flatnonzero(np.diff(covered, prepend=0, append=0)).reshape(-1, 2)
    return "".join(f"M{start} 0H{end}V1H{start}z" for start, end in runs.tolist())
