"""From the weighed models to the record of the result."""

import numpy as np

from phylosel.bayesian.averaging import averages
from phylosel.bayesian.evidence import Weighed, log_evidences, probabilities_of
from phylosel.bayesian.sensitivity import sensitivity
from phylosel.bayesian.settings import Settings
from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree
from phylosel.io.newick import write_newick
from phylosel.ranking.decision import risks
from phylosel.ranking.weights import factor_between, ranking
from phylosel.reports import wording
from phylosel.results.bayes import Bayes, Evidence
from phylosel.results.selection import Selection

_MOST_FACTORS = 5


def conclude(
    models: list[Weighed],
    names: list[str],
    scores: list[dict[str, float]],
    tree: Tree,
    selection: Selection,
    settings: Settings,
) -> Bayes:
    options, evidence = selection.run.options, log_evidences(models)
    probabilities = probabilities_of(evidence)
    errors = np.array([model.sampled.se if model.sampled else 0.0 for model in models])
    risk = risks(np.array([model.fit.branch_lengths for model in models]), probabilities, options.dt_loss)
    entries = [
        Evidence(
            name=names[i],
            log_evidence=float(evidence[i]),
            se=sampled.se if (sampled := models[i].sampled) else None,
            probability=float(probabilities[i]),
            probability_se=_probability_error(probabilities, errors, i) if sampled else None,
            laplace=models[i].laplace,
            risk=float(risk[i]),
            convergence=sampled.convergence if sampled else None,
            **scores[i],
        )
        for i in np.argsort(-evidence, kind="stable").tolist()
    ]
    best = {"posterior": entries[0].name, "dt": min(entries, key=lambda entry: entry.risk).name}
    for method in ("dic", "waic", "mdl"):
        if scored := [(score, entry.name) for entry in entries if (score := getattr(entry, method)) is not None]:
            best[method] = min(scored)[1]
    parameters, branches = averages(models, probabilities, settings.level)
    winner, *rivals = entries[: 1 + _MOST_FACTORS]
    return Bayes(
        priors=settings.priors,
        error=settings.error,
        level=settings.level,
        confidence=options.confidence,
        best=best,
        models=tuple(entries),
        credible_set=ranking(names, -2 * evidence, probabilities, options.confidence).confidence_set,
        bayes_factors=tuple(
            factor_between(winner.name, rival.name, winner.log_evidence - rival.log_evidence) for rival in rivals
        ),
        sensitivity=sensitivity(models, names, evidence) if rivals else (),
        averages=parameters,
        branches=branches,
        averaged_tree=write_newick(tree.with_lengths([branch.mean for branch in branches]), selection.alignment.names),
    )


def _probability_error(probabilities: Floats, errors: Floats, i: int) -> float:
    """The slope of p_i by model j's log evidence is p_i (1 if j is i, else 0) - p_i p_j."""
    return float(probabilities[i] * np.linalg.norm(((np.arange(len(errors)) == i) - probabilities) * errors))


def warnings_of(bayes: Bayes) -> list[str]:
    warnings = []
    if names := bayes.unconverged:
        warnings.append(
            f"The chains did not converge for {wording.listing(names)}, so the evidence and all that rests on it may "
            "be wrong by more than the stated errors. Compare a run with another --seed."
        )
    if rough := [entry.name for entry in bayes.models if (entry.se or 0) > bayes.error]:
        warnings.append(f"The draws ran out before the error fell to {bayes.error:g} for {wording.listing(rough)}.")
    return warnings
