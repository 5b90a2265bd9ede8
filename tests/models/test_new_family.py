"""A family that the program has never seen works wherever its own do."""

import pytest
from msgspec import Struct
from schemes import loci

import phylosel
from phylosel.data.alphabet import DNA
from phylosel.models import names
from phylosel.models.family import Design, Family
from phylosel.models.parameters import Block, Log


class RootKappa(Family, Struct, frozen=True):
    """HKY in other terms: the transitions' rate is the square of its parameter."""

    name: str = "ROOT"

    alphabet = DNA
    frequency_modes = ("ml",)
    design = Design((1.0,) * 6, ((1, 0, 2.0), (4, 0, 2.0)))
    block = Block(name="root", label="root", transform=Log(), bounds=(0.01, 100), interior=(0.03, 30), typical=(2.0,))

    @classmethod
    def parse(cls, word):
        return (cls(), "ml") if word == "ROOT" else None


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(names, "FAMILIES", (*names.FAMILIES, RootKappa))


def test_it_is_simulated():
    ours, known = (phylosel.simulate(f"{base}+FO{{.3,.2,.2,.3}}+G4", sites=200) for base in ("ROOT{3}", "HKY{9}"))
    assert ours.fasta == known.fasta


def test_it_is_assessed(simulated):
    data = simulated(taxa=6).path
    ours, known = (
        phylosel.assess(data, models=f"JC,{name}+G4", compare=f"JC,{name}", replicates=5, folds=2).assessment
        for name in ("ROOT", "HKY")
    )
    root, kappa = (one.intervals.parameters[4] for one in (ours, known))
    assert (root.parameter, ours.stability.wins[0].model) == ("root", "ROOT+G4")
    assert (root.lower**2, root.upper**2) == pytest.approx((kappa.lower, kappa.upper), rel=0.01)
    assert ours.cross_validation.models[0].lnl == pytest.approx(known.cross_validation.models[0].lnl, abs=0.1)
    assert ours.adequacy[0].observed == pytest.approx(known.adequacy[0].observed, abs=0.02)
    assert ours.comparisons[0].statistic == pytest.approx(known.comparisons[0].statistic, abs=0.02)


@pytest.mark.parametrize("search", ["greedy", "rcluster"])
def test_it_is_partitioned_and_resumed(tmp_path, search):
    data, options = loci([("HKY{8}", 1), ("JC", 2)] * 2, taxa=6), {"merge": True, "search": search}
    known = data.partition(models="JC,HKY", **options)
    for _ in range(2):
        ours = data.partition(models="JC,ROOT", checkpoint=tmp_path, **options)
        assert [subset.model for subset in ours.subsets] == ["ROOT", "JC"]
        assert (ours.lnl, ours.k) == pytest.approx((known.lnl, known.k), abs=0.01)
