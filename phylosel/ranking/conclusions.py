"""Put a set of fits in order and draw every conclusion from them."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree
from phylosel.errors import OptionError
from phylosel.io.newick import read_own_tree
from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.ranking.averaging import averages
from phylosel.ranking.branches import OwnTopologies, SharedTopology
from phylosel.ranking.decision import risks
from phylosel.ranking.lrt import ratio_paths
from phylosel.ranking.weights import bayes_factor, ranking, weights_of
from phylosel.results.selection import AlignmentInfo, Best, RankedFit, Ranking, Run, Selection

RANKING_OPTIONS = ("criterion", "dt_loss", "confidence", "lrt_level", "lrt_direction", "lrt_order")
_fit_values = attrgetter(*Fit.__struct_fields__)

_SATURATED = 3  # substitutions per column


def rank(fits: Iterable[Fit], *, alignment: AlignmentInfo, tree: Tree, run: Run, warnings: Iterable[str]) -> Selection:
    """The result does not depend on the order of `fits`. `tree` numbers its tips as in `alignment.names`."""
    options = run.options
    candidates = sorted(fits, key=lambda fit: (fit.k, fit.name))  # the order that breaks ties
    topologies = OwnTopologies if any(fit.tree for fit in candidates) else SharedTopology
    branches = topologies(candidates, tree, alignment.names)
    scored = _scored(candidates, alignment.sample_size, branches.lengths, options.dt_loss)
    rankings, weights = _rankings(scored, options.confidence)
    criterion = options.criterion if rankings[options.criterion].models else "bic"
    by_name = {fit.name: fit for fit in scored}
    # Models for which the criterion is undefined come last.
    models = tuple([by_name[name] for name in dict.fromkeys(rankings[criterion].models + rankings["bic"].models)])
    hlrt, dlrt = ratio_paths(candidates, rankings["bic"].models, options)
    winners = {name: next(iter(order.models), None) for name, order in rankings.items()}
    return Selection(
        alignment=alignment,
        criterion=criterion,
        tree=branches.newick(models[0]),
        models=models,
        best=Best(winners | {"hlrt": hlrt.model, "dlrt": dlrt.model}),
        rankings=rankings,
        bayes_factor=bayes_factor(rankings["bic"]),
        hlrt=hlrt,
        dlrt=dlrt,
        averages=averages(candidates, weights[criterion]),
        averaged_tree=branches.averaged(weights[criterion]),
        warnings=tuple(dict.fromkeys([*warnings, *_warnings(models, alignment.sample_size, options.criterion)])),
        run=run,
    )


def rerank(selection: Selection, **options: Any) -> Selection:
    """The same fits under other RANKING_OPTIONS, such as `criterion="aic"`."""
    if unknown := [name for name in options if name not in RANKING_OPTIONS]:
        raise OptionError(f"{unknown[0]} cannot change without refitting; these can: {', '.join(RANKING_OPTIONS)}")
    alignment, run = selection.alignment, selection.run
    stale = _warnings(selection.models, alignment.sample_size, run.options.criterion)
    ranked = rank(
        selection.models,
        alignment=alignment,
        tree=read_own_tree(selection.tree, alignment.names),
        run=replace(run, options=run.options.changed(**options)),
        warnings=[warning for warning in selection.warnings if warning not in stale],
    )
    # The bounds hold under every criterion, and an assessment names the model and the criterion that it is about.
    return replace(
        ranked, **{name: getattr(selection, name) for name in ("bounded", "screened", "assessment", "bayes")}
    )


def _scored(fits: Sequence[Fit], sites: int, lengths: Floats, loss: str) -> list[RankedFit]:
    sizes = [(fit.lnl, fit.k, sites) for fit in fits]
    columns: dict[str, list[Any]] = {}
    for name, criterion in CRITERIA.items():
        if criterion.score:
            columns[name] = list(starmap(criterion.score, sizes))
        else:
            columns[name] = risks(lengths, weights_of(np.array(columns[criterion.weighted_by])), loss).tolist()
    rows = zip(fits, *columns.values(), strict=True)
    return [RankedFit(*_fit_values(fit), scores=dict(zip(columns, scores, strict=True))) for fit, *scores in rows]


def _rankings(fits: Sequence[RankedFit], confidence: float) -> tuple[dict[str, Ranking], dict[str, Floats]]:
    """Each criterion's ranking, and its weights in the order of `fits`."""
    names = [fit.name for fit in fits]
    rankings: dict[str, Ranking] = {}
    weights: dict[str, Floats] = {}
    for name, criterion in CRITERIA.items():
        scores = np.array([np.inf if fit.scores[name] is None else fit.scores[name] for fit in fits])
        if np.isinf(scores).all():
            rankings[name] = Ranking((), (), (), ())
            continue
        weights[name] = weights[criterion.weighted_by] if criterion.weighted_by else weights_of(scores)
        rankings[name] = ranking(names, scores, weights[name], confidence)
    return rankings, weights


def _warnings(models: Sequence[RankedFit], sites: int, criterion: str) -> list[str]:
    """Keep their wording: `rerank` knows them by it in stored results."""
    warnings = []
    for name in models[0].scores:
        label, reason = CRITERIA[name].label, f"it needs {CRITERIA[name].needs}, and there are {sites}"
        undefined = sum(fit.scores[name] is None for fit in models)
        if undefined == len(models):
            instead = " BIC is used instead." if name == criterion else ""
            warnings.append(f"{label} is undefined for every model: {reason}.{instead}")
        elif undefined:
            share = f"{undefined} of the {len(models)} models"
            warnings.append(f"{label} is undefined for {share} and leaves them out: {reason}.")
    if bounded := models[0].on_bound:
        warnings.append(
            f"In {models[0].name}, these estimates stopped at a limit of their range and should not be interpreted: "
            f"{', '.join(bounded)}."
        )
    longest = _SATURATED * models[0].model.alphabet.width
    if saturated := sum(length > longest for length in models[0].branch_lengths):
        warnings.append(
            f"In {models[0].name}, {saturated} of the {len(models[0].branch_lengths)} branches exceed {longest} "
            "substitutions per site, which is saturation: their lengths mean little. Check that the sequences are "
            "homologous, aligned and on the same strand, or use slower sites or proteins."
        )
    return warnings
