"""What every part of an assessment shares: the data, the topology, the threads and the random numbers."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.patterns import compress
from phylosel.data.tree import Tree
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.io.newick import read_own_tree
from phylosel.models.candidates import Candidates
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.parallel.threads import Threads
from phylosel.results.selection import Selection
from phylosel.selection.fitting import fit_in
from phylosel.selection.pipeline import Progress, usable_threads
from phylosel.selection.sample import sample_of
from phylosel.simulation.evolution import Codes

REFIT_TOLERANCE = 5e-3  # of lnL, which varies by whole units between replicates


class Study(Struct, frozen=True, eq=False):
    alignment: Alignment
    tree: Tree
    selection: Selection
    threads: int
    progress: Progress

    @classmethod
    def of(cls, alignment: Alignment, selection: Selection, progress: Progress | None = None) -> Study:
        alignment = sample_of(alignment, selection.run.options).alignment.expanded()
        models = Candidates(tuple(fit.model for fit in selection.models))
        tree = read_own_tree(selection.tree, alignment.names)
        threads = usable_threads(alignment, models, selection.run.options)
        return cls(alignment, tree, selection, threads, progress or (lambda stage, done, total: None))

    @property
    def models(self) -> list[Model]:
        """The candidates in the order that breaks ties: simplest first."""
        models = (fit.model for fit in self.selection.models)
        return sorted(models, key=lambda model: (model.free_parameters, model.name))

    def random(self, purpose: str, index: int = 0) -> np.random.Generator:
        """A stream for each task, so that none depends on which others run, or in what order."""
        return np.random.default_rng([self.selection.run.options.seed, zlib.crc32(purpose.encode()), index])

    def coordinates(self, codes: Codes) -> Coordinates:
        """For other columns of the same taxa, on the same topology."""
        patterns = compress(replace(self.alignment, codes=codes), self.tree.tips)
        return Coordinates(build_rows(patterns, self.tree))

    def each[Result](self, stage: str, task: Callable[[Fitter, Any], Result], items: Iterable[Any]) -> list[Result]:
        """`task(fitter, item)` for each item, in order. The fitter is the thread's own, on the user's alignment."""
        categories = self.selection.winner.model.rates.categories
        with Threads(partial(Fitter, self.coordinates(self.alignment.codes), categories), self.threads) as threads:
            tasks, results = [threads.submit(task, item) for item in items], list[Result]()
            for pending in tasks:
                self.progress(stage, len(results), len(tasks))
                results.append(pending.result())
        self.progress(stage, len(tasks), len(tasks))
        return results

    def fit_afresh(
        self, codes: Codes, models: Sequence[Model], within: Fitter | None = None, **settings: Any
    ) -> list[Fit]:
        """The search of `select` but for its random restarts: on all threads, or `within` a task of `each`."""
        settings |= {"progress": lambda done, total: within.check()} if within else {"threads": self.threads}
        candidates = Candidates(tuple(models))
        fits = fit_in(self.coordinates(codes), candidates, restarts=False, **settings).fits
        by_model = {fit.model: fit for fit in fits}
        return [by_model[model] for model in models]
