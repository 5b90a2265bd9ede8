"""The advice on further data, against simulations of that many sites."""

import numpy as np
import pytest

import phylosel
from phylosel.options import PARTS

SKIP = [part for part in PARTS if part != "design"]


@pytest.mark.parametrize(("truth", "models"), [("K80{1.8}", "JC,K80"), ("K80{4}+G4{.6}", "K80,K80+G4")])
def test_the_advised_sites_give_the_promised_power(truth, models):
    simulation = phylosel.simulate(truth, taxa=5, sites=300, depth=0.15, seed=2)
    result = phylosel.assess(simulation.alignment, models=models, skip=SKIP)
    [advice] = result.assessment.design.rivals
    assert advice.assumed == models.split(",")[1]
    replicates = (
        phylosel.simulate(advice.assumed, result=result, sites=advice.sites, seed=seed) for seed in range(150)
    )
    winners = [phylosel.select(own.alignment, models=models, tree=result.tree).best.bic for own in replicates]
    assert np.mean([winner == advice.assumed for winner in winners]) == pytest.approx(0.8, abs=0.1)


def test_the_fast_charset_tells_the_most(tmp_path):
    fast, slow = (phylosel.simulate("HKY{3}", taxa=6, sites=400, depth=depth).sequences for depth in (0.3, 0.01))
    (path := tmp_path / "sets.txt").write_text("DNA, slow = 1-400\nDNA, fast = 401-800\n")
    result = phylosel.assess(
        {name: slow[name] + fast[name] for name in fast}, models="K80,JC", skip=SKIP, partitions=path
    )
    slow, fast = result.assessment.design.charsets
    assert fast.discrimination > 1.5 > 0.5 > slow.discrimination and fast.precision > slow.precision
    assert "Site for site, fast tells the winner from JC best." in " ".join(phylosel.to_text(result).split())
