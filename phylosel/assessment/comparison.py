"""A likelihood-ratio test of any two models, whose null distribution is simulated (Goldman 1993)."""

import numpy as np
from msgspec.structs import replace

from phylosel.assessment import meanings
from phylosel.assessment.bootstrap import comparable_codes, replicate, tail
from phylosel.assessment.study import Study
from phylosel.engine.fitter import Fitter
from phylosel.errors import InputError
from phylosel.models.model import Model
from phylosel.results.assessment import TEST_LEVEL, Comparison
from phylosel.simulation.evolution import Codes

_TIE = 0.01  # a null on a boundary makes many statistics 0, give or take where their fits stopped


def comparison(study: Study, null: Model, alternative: Model, replicates: int) -> Comparison:
    codes = comparable_codes(study)
    if not codes.size:
        raise InputError(f"{study.alignment.source}: --compare needs a column that varies without ambiguity codes.")

    def statistic(fitter: Fitter, codes: Codes) -> float:
        # The whole search, since under the null the alternative's optimum is often on a bound or one of several.
        null_fit, alternative_fit = study.fit_afresh(codes, (null, alternative), fitter)
        return 2 * (alternative_fit.lnl - null_fit.lnl)

    null_fit, alternative_fit = study.fit_afresh(codes, (null, alternative))
    observed = 2 * (alternative_fit.lnl - null_fit.lnl)
    stage = f"Testing {null.name} against {alternative.name}"
    simulated = np.array(replicate(study, stage, null_fit, codes, replicates, statistic))
    p_value = tail(simulated >= observed - _TIE)
    test = Comparison(
        null=null.name,
        alternative=alternative.name,
        nested=null.nested_in(alternative),
        statistic=observed,
        critical=float(np.quantile(simulated, 1 - TEST_LEVEL)),
        replicates=replicates,
        p_value=p_value,
        rejected=p_value <= TEST_LEVEL,
        meaning="",
    )
    return replace(test, meaning=meanings.comparison(test))
