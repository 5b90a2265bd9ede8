"""Run what a batch has missing, failed or changed, and merge its summary."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from phylosel.batching.job import select_locus
from phylosel.batching.loci import Locus, read_locus, shard_of
from phylosel.batching.plan import Plan
from phylosel.batching.summary import Batch, Row, failed_row
from phylosel.data.alphabet import ALPHABETS, MAX_STATES, PROTEIN
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.io.text import FilePath, label_of
from phylosel.parallel import resources
from phylosel.parallel.cluster import DaskCluster
from phylosel.parallel.processes import LocalPool
from phylosel.parallel.tasks import Engine, Failure, Task, run_tasks
from phylosel.reports import wording
lazy from phylosel.engine import kernel_cache, records

BatchProgress = Callable[[int, int, float], None]  # loci done, of how many, and their share of the estimated work


def run_batch(
    plan: Plan,
    shard: tuple[int, int],
    threads: int | None,
    workers: int | None,
    dask: FilePath | None,
    progress: BatchProgress | None,
) -> Batch:
    missing = [locus for locus in shard_of(plan.loci, *shard) if not plan.is_finished(locus)]
    cpus, warnings = _cpus(threads)
    memory = resources.available_memory()
    with DaskCluster(os.fspath(dask)) if dask and missing else LocalPool(cpus, memory, workers) as engine:
        plan.folder.begin(plan.manifest)
        run = _Run(plan, missing, progress)
        try:
            if missing and not dask:
                _compile_kernels(missing, plan.settings.options.tree)
            if missing:
                run.work(engine, 1 if dask else cpus, memory)
        except BaseException:
            with suppress(InputError):  # the first cause matters more
                plan.folder.merge(plan.manifest, run.unsaved)
            raise
    merged = plan.folder.merge(plan.manifest, run.unsaved)
    return replace(merged, ran=frozenset(locus.name for locus in missing), warnings=(*warnings, *_warnings(plan)))


class _Run:
    def __init__(self, plan: Plan, loci: list[Locus], progress: BatchProgress | None) -> None:
        self._plan, self._loci, self._progress = plan, {locus.name: locus for locus in loci}, progress
        self._total_cost = sum(locus.cost for locus in loci)
        self._done = self._done_cost = 0
        self.unsaved: dict[str, Row] = {}  # failures that could not be written down

    def work(self, engine: Engine, cpus: int, memory: float) -> None:
        self._plan.folder.withdraw(self._loci)
        self._report()
        for task, outcome in run_tasks(engine, self._tasks(cpus, memory)):
            self._finish(self._loci[task.name], outcome)

    def _tasks(self, cpus: int, memory: float) -> Iterator[Task]:
        plan = self._plan
        for locus in self._loci.values():
            try:
                data = read_locus(locus, memory)
            except InputError as error:
                self._finish(locus, Failure(str(error)))
                continue
            threads = plan.threads(locus, self._total_cost, cpus, memory)
            call = partial(select_locus, locus.name, label_of(locus.path), data, plan.settings, threads)
            yield Task(locus.name, call, threads, plan.memory(locus, threads))

    def _finish(self, locus: Locus, outcome: tuple[Row, bytes] | Failure) -> None:
        save = partial(self._plan.folder.save, self._plan.key(locus))
        if not isinstance(outcome, Failure):
            try:
                save(*outcome)
            except InputError as error:
                outcome = Failure(str(error))
        if isinstance(outcome, Failure):
            row = failed_row(locus.name, outcome.reason)
            try:
                save(row)
            except InputError:
                self.unsaved[locus.name] = row
        self._done += 1
        self._done_cost += locus.cost
        self._report()

    def _report(self) -> None:
        if self._progress:
            self._progress(self._done, len(self._loci), self._done_cost / self._total_cost)


def _compile_kernels(loci: list[Locus], tree: str) -> None:
    """Once, before there are workers: on a cold cache, each of them would compile the same kernels."""
    kernels = [kernel for kernel in records.Kernel.all.values() if kernel.usual]
    if tree == "bionj":
        kernels.append(records.JOIN_CLOSEST)
    datatypes = {locus.datatype for locus in loci}
    sizes = sorted({min(ALPHABETS[datatype].size, PROTEIN.size) for datatype in datatypes})
    codon = [records.ASCEND.variant(MAX_STATES)] if "codon" in datatypes else []
    kernel_cache.compile_missing([*codon, *(kernel.variant(states) for states in sizes for kernel in kernels)])


def _cpus(asked: int | None) -> tuple[int, list[str]]:
    origin, granted = min(resources.cpu_limits().items(), key=lambda limit: limit[1])
    if asked and asked > granted:
        return granted, [f"--threads {asked} is more than {origin} grants, so the batch used {granted}."]
    return asked or granted, []


def _warnings(plan: Plan) -> Iterator[str]:
    if plan.passed_over:
        yield (
            f"Passed over {wording.count(len(plan.passed_over), 'file')} from tree programs: "
            f"{listing(list(map(label_of, plan.passed_over)), most=3)}. To make one a locus, name it as an input."
        )
    others = plan.owners.keys() - plan.manifest.loci.keys()
    if kept := sum(os.path.exists(plan.folder.store.path(name)) for name in others):
        yield (
            f"The summary leaves out {kept} of the results in the folder, whose inputs were not given this time. "
            "Give them too to have them listed; they will not be fitted again unless something has changed."
        )
