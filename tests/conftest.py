import itertools
from pathlib import Path

import pytest
from msgspec.structs import asdict

import phylosel
from phylosel.simulation import Simulation


class SimulatedFiles(Simulation, frozen=True):
    path: Path  # FASTA
    tree_path: Path  # Newick


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """`phylosel.simulate` with small defaults, whose result is also on disk as `.path` and `.tree_path`."""
    folder, numbers = tmp_path_factory.mktemp("simulated"), itertools.count(1)

    def simulate(model="HKY{4}+F{.3,.2,.2,.3}+G4{.5}", **options):
        small = {"sites": 300} | ({} if "tree" in options else {"taxa": 8})
        simulation = phylosel.simulate(model, **small | options)
        path = folder / f"gene{next(numbers)}.fasta"
        path.write_text(simulation.fasta, "utf-8")
        path.with_suffix(".nwk").write_text(simulation.newick + "\n", "utf-8")
        return SimulatedFiles(**asdict(simulation), path=path, tree_path=path.with_suffix(".nwk"))

    return simulate
