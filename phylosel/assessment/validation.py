"""Cross-validation: fit every candidate without a fold of the sites, and score it on that fold."""

import math

import numpy as np
from msgspec.structs import replace

from phylosel.assessment import meanings
from phylosel.assessment.study import Study
from phylosel.data.arrays import Floats
from phylosel.engine.fitter import Fitter
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.results.assessment import CrossValidation, HeldOut

# Substitutions that every branch is granted when it predicts. One held-out change on a branch fitted as 0 would
# otherwise cost whatever the optimiser's lower bound happens to make it.
_LEAST_SUBSTITUTIONS = 0.1


def cross_validation(study: Study, folds: int) -> CrossValidation:
    sites = study.alignment.sites
    fold_of, shortest = study.random("folds").permutation(sites) % folds, _LEAST_SUBSTITUTIONS / sites

    def train(fold: int) -> dict[Model, Fit]:
        def progress(done: int, total: int) -> None:
            study.progress("Cross-validating", fold * total + done, folds * total)

        codes = study.alignment.codes[:, fold_of != fold]
        fits = study.fit_afresh(codes, study.models, progress=progress)
        return {fit.model: replace(fit, branch_lengths=tuple(np.maximum(fit.branch_lengths, shortest))) for fit in fits}

    trained = [train(fold) for fold in range(folds)]
    fitters = [Fitter(study.coordinates(study.alignment.codes[:, fold_of == fold])) for fold in range(folds)]
    weights = np.concatenate([fitter.coordinates.table.patterns.weights for fitter in fitters])

    def scores(model: Model) -> Floats:
        return np.concatenate([fitter.pattern_lnl(fits[model]) for fitter, fits in zip(fitters, trained, strict=True)])

    def total_and_error(values: Floats) -> tuple[float, float]:
        total = float((weights * values).sum())
        return total, math.sqrt((weights * (values - total / sites) ** 2).sum() * sites / (sites - 1))

    # Scoring twice costs little beside the fits, and spares a table of every model by every site.
    totals = {model: total_and_error(scores(model)) for model in study.models}
    best = scores(max(totals, key=lambda model: totals[model][0]))
    rows = [HeldOut(model.name, *totals[model], *total_and_error(best - scores(model))) for model in totals]
    simplest = next(row.model for row in rows if row.delta <= row.delta_standard_error)
    ranked = tuple(sorted(rows, key=lambda row: -row.lnl))
    return CrossValidation(folds, ranked, simplest, meanings.cross_validation(study.selection.winner.name, ranked))
