"""Fit one subset on the shared tree. The functions here are pure, so any worker or a checkpoint can answer them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.patterns import compress
from phylosel.data.tree import Tree, tree_from_edges
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import TOLERANCE, Fitter
from phylosel.engine.rows import RowTable, build_rows
from phylosel.exports import can_express
from phylosel.models.candidates import Candidates
from phylosel.models.estimates import Fit
from phylosel.options import SCHEME_PROGRAMS
from phylosel.partitioning.linked_lengths import FixedLengths
from phylosel.partitioning.matrix_screen import screened
from phylosel.selection.fitting import fit_in

_KEPT = 5  # models per subset that are always kept
LENGTHS_WORTH = 7  # in the score: the most that a runner-up may gain from branch lengths fitted to it (6 was seen)
OTHER_OPTIMUM = 0.02  # in lnL; a smaller gain is within the precision of a rough fit
_SCREEN_TOLERANCE = 0.01
_AS_HIGH = 0.5  # in lnL


class SubsetData(Struct, frozen=True, eq=False, dict=True):
    """A subset's columns, with the shared tree and how the subset's branch lengths are linked to it."""

    alignment: Alignment
    tree: Tree
    branches: str  # proportional, shared or separate

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return (self.alignment.codes != self.alignment.alphabet.missing).any(axis=1)

    @cached_property
    def own_tree(self) -> Tree:
        """Without the taxa that have no data here, but for the three that any tree needs."""
        tips, taxa = self.tree.tips, self.alignment.taxa
        kept = set(tips[np.argsort(~self.present[tips], kind="stable")[: max(self.present.sum(), 3)]].tolist())
        # `tree_from_edges` prunes a leaf whose number is no taxon's.
        past = taxa + len(self.tree.parents)
        edges = [(a if a >= taxa or a in kept else a + past, b, length) for a, b, length in self.tree.edges()]
        return tree_from_edges(edges, np.argsort(tips))

    @property
    def length_parameters(self) -> int:
        """What the subset adds to K besides its model."""
        if self.branches != "separate":
            return int(self.branches == "proportional")
        taxa = int(self.present.sum())
        return self.own_tree.branches if taxa > 2 else taxa - 1

    def table(self) -> RowTable:
        tree = self.own_tree if self.branches == "separate" else self.tree
        return build_rows(compress(self.alignment, self.tree.tips), tree)

    def coordinates(self) -> Coordinates:
        if self.branches == "separate":
            return Coordinates(self.table())
        return FixedLengths(self.table(), self.tree.lengths, scaled=self.branches == "proportional")

    def joined(self, other: SubsetData) -> SubsetData:
        codes = np.hstack([self.alignment.codes, other.alignment.codes])
        return SubsetData(replace(self.alignment, codes=codes), self.tree, self.branches)


class Shortlist(Struct, frozen=True):
    """What is kept of a subset's candidates."""

    fits: tuple[Fit, ...]  # the best first
    richest: Fit  # of the bases that contain the best's, under the rate model that fits best
    length_parameters: int

    @property
    def k(self) -> int:
        return self.best.model.free_parameters + self.length_parameters

    @property
    def best(self) -> Fit:
        return self.fits[0]


class Screening(Struct, frozen=True):
    lnl: float
    length_parameters: int


Side = tuple[SubsetData, Fit]  # one subset of a pair, and its richest fit


def ranked(fits: Iterable[Fit], penalty: float) -> list[Fit]:
    """`penalty` is what one more parameter adds to the partitioning's score."""
    return sorted(fits, key=lambda fit: (penalty * fit.model.free_parameters - 2 * fit.lnl, fit.k, fit.name))


def select(subset: SubsetData, candidates: Candidates, penalty: float, threads: int) -> Shortlist:
    fits = ranked(_fit_all(subset, candidates, penalty, threads=threads, restarts=False), penalty)
    containing = [fit for fit in fits if fits[0].model.with_rates(fit.model.rates).nested_in(fit.model)]
    highest = max(fit.lnl for fit in containing)
    richest = max(
        (fit for fit in containing if fit.lnl > highest - _AS_HIGH), key=lambda fit: fit.model.free_parameters
    )
    return Shortlist(tuple(_shortlist(subset, fits, penalty)), richest, subset.length_parameters)


def rechoose(subset: SubsetData, known: Sequence[Fit], candidates: Candidates | None, penalty: float) -> list[Fit]:
    """After the branch lengths changed: the current model, then the best of the other `known` and all `candidates`."""
    fits = [known[0], *refit(subset, known[1:])]
    if candidates:
        fits += _fit_all(subset, candidates, penalty, restarts=subset.branches == "separate")
    best = {fit.model: fit for fit in sorted(fits, key=lambda fit: fit.lnl)}
    current = best[known[0].model]
    if current.lnl < known[0].lnl + OTHER_OPTIMUM:
        current = best[current.model] = known[0]
    return [
        current,
        *(fit for fit in _shortlist(subset, ranked(best.values(), penalty), penalty) if fit is not current),
    ]


def _fit_all(subset: SubsetData, candidates: Candidates, penalty: float, **settings: Any) -> list[Fit]:
    candidates = screened(coordinates := subset.coordinates(), candidates, penalty)
    return fit_in(coordinates, candidates, penalties=[lambda k: penalty * k], **settings).fits


def _shortlist(subset: SubsetData, fits: Sequence[Fit], penalty: float) -> list[Fit]:
    """Of ranked fits: the best few, any that could win on other branch lengths, and the best for each program."""
    scores = [penalty * fit.model.free_parameters - 2 * fit.lnl for fit in fits]
    close = max(_KEPT, sum(score < scores[0] + LENGTHS_WORTH for score in scores))
    exportable = (
        next((fit for fit in fits if can_express(program, fit.model, subset.branches)), fits[0])
        for program in SCHEME_PROGRAMS
    )
    return list({fit.model: fit for fit in (*fits[:close], *exportable)}.values())


def screen(pairs: Sequence[tuple[Side, Side]]) -> list[Screening]:
    """Fit each merged pair under each side's richest model. If both have the same, start from the longer side's."""
    found = []
    for pair in pairs:
        subset = pair[0][0].joined(pair[1][0])
        starts = list({fit.model: fit for _, fit in sorted(pair, key=lambda side: side[0].alignment.sites)}.values())
        if subset.branches == "separate":
            starts = [replace(fit, branch_lengths=_rescaled_lengths(subset, fit)) for fit in starts]
        lnl = max(fit.lnl for fit in refit(subset, starts, _SCREEN_TOLERANCE))
        found.append(Screening(lnl, subset.length_parameters))
    return found


def refit(subset: SubsetData, fits: Iterable[Fit], tolerance: float = TOLERANCE) -> list[Fit]:
    """Each model again, from its estimates on other data or other lengths."""
    coordinates = subset.coordinates()
    fitter = Fitter(coordinates)
    return [coordinates.fit(fitter.maximise(fit.model, coordinates.point(fit), None, tolerance)) for fit in fits]


def _rescaled_lengths(subset: SubsetData, fit: Fit) -> tuple[float, ...]:
    """Starting lengths for a union, whose taxa may be more than the fit's: the tree's, at about the fit's rate."""
    lengths = subset.own_tree.lengths
    return tuple((lengths * min(float(np.mean(fit.branch_lengths)), 1.0) / lengths.mean()).clip(1e-4).tolist())
