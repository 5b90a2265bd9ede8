"""The scheme's branch lengths: first those that the search holds fixed, and last those of the joint fit."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from phylosel.data.patterns import compress
from phylosel.data.tree import Tree
from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.fitter import Fitter
from phylosel.likelihood.rows import build_rows
from phylosel.models.model import Rates
from phylosel.partitioning.joint import Joint, fit_jointly
from phylosel.partitioning.labour import Labour
from phylosel.partitioning.scoring import Scoring
from phylosel.partitioning.subsets import Choice, Piece, refit
from phylosel.partitioning.workshop import Group, Layout, Workshop
from phylosel.results import Fit
from phylosel.search.starts import plain_start

_PILOT_TOLERANCE, _TOLERANCE = 0.05, 5e-4
_WORTH_A_CHANGE = 2e-3  # in the score; any less is within the precision of a fit

Fits = dict[Group, list[Fit]]  # each subset's model, and then its runners-up


def pilot_lengths(layout: Layout, labour: Labour, tree: Tree, branches: str) -> Tree:
    """The tree with the lengths of a joint fit in which every charset has its own copy of one general model."""

    def fit() -> Joint:
        rough = {kind: _concatenated_fit(layout, kind, tree) for kind in layout.candidates}
        start = tree.with_lengths(next(iter(rough.values())).branch_lengths)
        linkage = "proportional" if branches == "separate" else branches
        pieces = [Piece(layout.columns(group), start, linkage) for group in layout.singles]
        starts = [rough[charset.datatype] for charset in layout.charsets]
        return fit_jointly(pieces, starts, _PILOT_TOLERANCE, labour.map)

    [joint] = labour.run("Fitting branch lengths", ["pilot"], lambda _: fit, Joint)
    return tree.with_lengths(joint.lengths)


def _concatenated_fit(layout: Layout, datatype: str, tree: Tree) -> Fit:
    models = layout.candidates[datatype].models
    model = max(models, key=lambda model: model.free_parameters)
    model = replace(model, rates=Rates("G", 4)) if model.rates.free_parameters else model
    columns = layout.columns(tuple(n for n, charset in enumerate(layout.charsets) if charset.datatype == datatype))
    coordinates = Coordinates(build_rows(compress(columns, tree.tips), tree))
    optimum = Fitter(coordinates, model.rates.categories).maximise(model, plain_start(coordinates, model), None, 1.0)
    return coordinates.fit(model, optimum.point, optimum.lnl, optimum.categories)


def settle(workshop: Workshop, score: Scoring, scheme: Mapping[Group, Choice]) -> tuple[Tree, Fits]:
    """Fit the scheme jointly, try each subset's runners-up on the new lengths, and repeat while one of them wins."""
    tree, fits = workshop.tree, {group: list(choice.fits) for group, choice in scheme.items()}
    lengths = sum(choice.length_parameters for choice in scheme.values())
    for turn in count():
        if workshop.branches != "separate":
            tree, fits = _joint_turn(replace(workshop, tree=tree), fits, turn)
        if not _promote(fits, score, lengths):
            break
    return tree, fits


def _joint_turn(workshop: Workshop, fits: Fits, turn: int) -> tuple[Tree, Fits]:
    labour, pieces = workshop.labour, [workshop.piece(group) for group in fits]
    winners, rivals = [own[0] for own in fits.values()], [own[1:] for own in fits.values()]
    occasion = hashlib.sha256(repr((list(fits), turn)).encode()).hexdigest()
    call = partial(fit_jointly, pieces, winners, _TOLERANCE, labour.map)
    [joint] = labour.run("Fitting the scheme jointly", [occasion], lambda _: call, Joint)
    tree = workshop.tree.with_lengths(joint.lengths)

    def prepare(key: tuple[str, int]) -> Callable[[], list[Fit]]:
        return partial(refit, replace(pieces[key[1]], tree=tree), rivals[key[1]])

    rivals = labour.run("Checking the runners-up", [(occasion, i) for i in range(len(pieces))], prepare, list[Fit])
    return tree, {group: [fit, *others] for group, fit, others in zip(fits, joint.fits, rivals, strict=True)}


def _promote(fits: Fits, score: Scoring, length_parameters: int) -> bool:
    """Put first, subset by subset, the model that gives the whole scheme its best score. Return whether any changed."""
    k, changed = length_parameters + sum(own[0].model.free_parameters for own in fits.values()), False
    for own in fits.values():
        k -= own[0].model.free_parameters
        scores = [score(fit.lnl, k + fit.model.free_parameters) for fit in own]
        if min(scores) < scores[0] - _WORTH_A_CHANGE:
            own.insert(0, own.pop(scores.index(min(scores))))
            changed = True
        k += own[0].model.free_parameters
    return changed
