"""Whether the winner holds under other priors. The evidence changes by the posterior mean of the priors' ratio."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from phylosel.bayesian.evidence import Weighed, probabilities_of
from phylosel.data.arrays import Floats
from phylosel.models.priors import Priors, simplices
from phylosel.results.bayes import TIGHTER, WIDER, Sensitivity

_OUT_OF_REACH = 40  # below the best log evidence


def sensitivity(models: Sequence[Weighed], names: Sequence[str], evidence: Floats) -> tuple[Sensitivity, ...]:
    """A model that was not sampled takes the ratio at its mode."""
    priors, winner = models[0].posterior.priors, int(evidence.argmax())
    near = (evidence > evidence.max() - _OUT_OF_REACH).tolist()
    shifts = {}
    for name in _in_use(models):
        for change, factor in (("tighter", TIGHTER), ("wider", WIDER)):
            other = priors.concentrated(name, factor)
            shifts[name, change] = [
                _shift(model, other) if own else 0.0 for model, own in zip(models, near, strict=True)
            ]
    classes = [sum(len(s.classes) for s in simplices(m.fit.model) if s.prior == "exchangeabilities") for m in models]
    if len(counts := Counter(classes)) > 1:
        shifts["models", "even over the number of rates"] = [-math.log(counts[number]) for number in classes]
    found = {key: probabilities_of(evidence + shift) for key, shift in shifts.items()}
    return tuple(Sensitivity(*key, names[int(own.argmax())], float(own[winner])) for key, own in found.items())


def _in_use(models: Sequence[Weighed]) -> list[str]:
    """The branches' shares are left out: in so many dimensions, the draws say nothing of another prior."""
    used = {"tree_length"}
    for model in (model.fit.model for model in models):
        used |= {simplex.prior for simplex in simplices(model)} | {block.name for block in model.rates.blocks}
    return [name for name in Priors.__struct_fields__ if name in used]


def _shift(model: Weighed, priors: Priors) -> float:
    posterior = model.posterior
    (powers, constant), (old_powers, old_constant) = map(posterior.prior_terms, (priors, posterior.priors))
    figures = np.concatenate(model.sampled.draws.figures) if model.sampled else model.figures[None]
    logs = figures @ (powers - old_powers)
    return float(np.logaddexp.reduce(logs)) - math.log(len(logs)) + constant - old_constant
