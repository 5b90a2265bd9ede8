"""What a batch will do, worked out before anything is written."""

from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import Struct

from phylosel.batching.folder import FORMAT, Entry, Folder, Manifest
from phylosel.batching.job import Settings
from phylosel.batching.loci import Locus, survey
from phylosel.batching.naming import name_files
from phylosel.errors import OptionError
from phylosel.io.folders import find_files
from phylosel.io.text import FilePath, label_of
from phylosel.models.candidates import Candidates
from phylosel.options import Options
from phylosel.parallel.resources import memory_for
from phylosel.version import __version__


class Plan(Struct, frozen=True, dict=True):
    folder: Folder
    settings: Settings
    loci: list[Locus]  # of all shards
    models: dict[str, Candidates]  # per data type
    owners: dict[str, str]
    passed_over: list[str]  # what tree programs left among the inputs

    @cached_property
    def manifest(self) -> Manifest:
        entries = {locus.name: Entry(label_of(locus.path), self.settings.key(locus.digest)) for locus in self.loci}
        options = self.settings.options
        texts = {
            name: label_of(text)
            for name in ("tree", "matrices", "models", "definitions")
            if (text := getattr(options, name))
        }
        return Manifest(FORMAT, __version__, options.changed(**texts), entries, self.owners)

    def key(self, locus: Locus) -> str:
        return self.manifest.loci[locus.name].key

    def is_finished(self, locus: Locus) -> bool:
        row = self.folder.store.get(locus.name, self.key(locus))
        return row is not None and row.status == "ok"

    def memory(self, locus: Locus, threads: int) -> int:
        """On the safe side: every site counts as a pattern."""
        needed = self._estimators.get(locus.datatype) or next(iter(self._estimators.values()))
        return needed(
            locus.taxa, locus.sites, locus.sites, threads=threads, searches=self.settings.options.searches(threads)
        )

    @cached_property
    def _estimators(self) -> dict[str, Callable[..., int]]:
        return {name: memory_for(found) for name, found in self.models.items()}

    def threads(self, locus: Locus, total_cost: int, cpus: int, memory: float) -> int:
        """Usually one. A locus that is a large share of the work, or of the memory, gets that share of the CPUs."""
        share = max(locus.cost / total_cost, self.memory(locus, 1) / max(memory, 1))
        threads = max(1, min(cpus, int(share * cpus)))
        while threads > 1 and self.memory(locus, threads) > memory:
            threads -= 1
        return threads


def make_plan(
    inputs: Sequence[FilePath], lists: Sequence[FilePath], out: FilePath, options: Options, adequacy: bool = False
) -> Plan:
    if not out:
        raise OptionError("--out is empty. Name a folder.")
    settings, folder = Settings.of(options, adequacy), Folder(out)
    models = settings.check()
    files, passed_over = find_files(inputs, lists, settings.files)
    names, owners = name_files(files, folder.path, folder.owners())
    loci = [survey(names[file], given, options.datatype) for file, given in files.items()]
    return Plan(folder, settings, loci, models, owners, passed_over)
