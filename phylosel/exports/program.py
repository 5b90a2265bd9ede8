"""What the writers for all programs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.exports.source import Source, shell_line
from phylosel.io.plain import plain_nexus, renamings
from phylosel.models.empirical import Empirical
from phylosel.models.estimates import Fit
from phylosel.models.family import Family
from phylosel.models.gtr import Gtr
from phylosel.models.model import Model
from phylosel.options import Options
lazy from phylosel.exports.partitioning import PartitionedJob

Written = tuple[str, list[str]]  # a text, and notes on its use


class Job(NamedTuple):
    fit: Fit
    fixed: bool
    source: Source
    alignment: Alignment | None  # the sequences, where they go into the text; without the counted constant sites

    @property
    def options(self) -> Options:
        return self.source.run.options

    def setting(self, estimate: float | None, word: str) -> str:
        """0 for a parameter that the model lacks; else its value, or the `word` that has the program estimate it."""
        return "0" if estimate is None else number(estimate) if self.fixed else word


class Run(NamedTuple):
    """How a script runs a program on one locus."""

    prefix: str  # of the paths of its files
    steps: list[str]  # shell commands
    tree: str = ""  # where the best tree is written, if the program gives one


class Program(ABC):
    label: str
    limits = "it lacks their kind"  # what it cannot express, for the message that no model is left
    families: tuple[type[Family], ...] = (Gtr, Empirical)
    fixes_values = True
    embeds_data = False
    launcher = suffix = ""  # if it does: the command that runs such a file, and how the file's name ends

    def can_express(self, model: Model, *, fixed: bool) -> bool:
        """No program is taken to know a kind of model until its writer says so."""
        return self._knows(model) and self.allows(model, fixed)

    def _knows(self, model: Model) -> bool:
        return isinstance(model.family, self.families) and (not model.is_mixture or self.mixes(model))

    def why_not(self, model: Model) -> str:
        return self.limits if self._knows(model) else Program.limits

    def mixes(self, model: Model) -> bool:
        """Whether it has this mixture."""
        return False

    def allows(self, model: Model, fixed: bool) -> bool:
        """Of the models in its `families`."""
        return True

    @abstractmethod
    def model(self, job: Job) -> str:
        """The model alone, in the program's words."""

    @abstractmethod
    def whole(self, job: Job) -> Written:
        """The command or block."""

    def run(self, job: Job, export: str, *, must_copy: bool = False) -> Run:
        """`export` is the command that prints the whole input file."""
        prefix = job.source.prefix((self.label, self.model(job)))
        return Run(prefix, [f"{export} > {prefix}{self.suffix}", f"{self.launcher} {prefix}{self.suffix}"])

    def can_link(self, model: Model, branches: str) -> bool:
        """Whether a subset may have this model, when the subsets' branch lengths are linked in this way."""
        return True

    def partitioned(self, job: PartitionedJob) -> Written:
        """The partition file or block, for the programs that take one."""
        raise NotImplementedError

    def caveats(self, job: Job) -> list[str]:
        """Where the program's model is not quite ours."""
        return []

    def counts_constant_sites(self, job: Job) -> bool:
        """Whether the counts of --constant-sites can stand in for the columns themselves."""
        return False

    def conversion_flags(self, job: Job) -> list[str]:
        """The options with which `phylosel convert` gives the columns that were fitted."""
        if job.fit.model.rates.ascertainment:
            return ["--drop-constant"]
        if job.options.constant_sites and not self.counts_constant_sites(job):
            return ["--constant-sites", job.options.constant_sites]
        return []


class CommandProgram(Program):
    """A program that takes its model on the command line."""

    writes_beside_input = False  # then it always gets a copy, in PHYLIP

    @abstractmethod
    def command(self, job: Job, path: str, prefix: str) -> str:
        """`prefix` starts the paths of its outputs."""

    def tree_file(self, job: Job, path: str, prefix: str) -> str:
        """Where the command leaves its best tree."""
        return ""

    def whole(self, job: Job) -> Written:
        return shell_line(self.run(job).steps), job.source.notes

    def run(self, job: Job, export: str = "", *, must_copy: bool = False) -> Run:
        source, prefix = job.source, job.source.prefix(self.model(job))
        flags = self.conversion_flags(job)
        flags += state_flags(job, groups) if (groups := job.fit.model.alphabet.groups) else []
        # A file has the fitted number of columns, or is not readable as it is. Of a pipe nothing is known.
        is_edited = "--constant-sites" in flags or (flags and not source.is_file)
        format = "phylip" if self.writes_beside_input else "fasta"
        must_copy = must_copy or self.writes_beside_input or bool(is_edited)
        path, conversions = source.input(prefix, [*flags, "--drop-empty"], format, must_copy=must_copy)
        return Run(prefix, [*conversions, self.command(job, path, prefix)], self.tree_file(job, path, prefix))


class NexusProgram(Program):
    """A program that takes its model from a block of a NEXUS file."""

    embeds_data = True
    suffix = ".nex"
    block: str  # the block's name
    setup: tuple[str, ...] = ()  # the commands before the model
    analysis: tuple[str, ...]  # and those after it, in a whole file

    @abstractmethod
    def commands(self, job: Job) -> list[str]: ...

    def model(self, job: Job) -> str:
        return " ".join(f"{command};" for command in self.commands(job))

    def whole(self, job: Job) -> Written:
        if not job.alignment:
            note = job.source.block_note(self.conversion_flags(job))
            return self.file(job.fit.name, self.commands(job), None), [note]
        alignment = job.alignment.with_constant_sites(job.options.constant_counts).expanded()
        return self.file(job.fit.name, self.commands(job), alignment), renamings(alignment.names)

    def file(self, title: str, model: list[str], alignment: Alignment | None, datatypes: Sequence[str] = ()) -> str:
        """The block around the model's commands, after the sequences if they are given."""
        commands = [*self.setup, *model, *(self.analysis if alignment else ())]
        lines = "".join(f"    {command};\n" for command in commands)
        block = f"begin {self.block};\n    [{title}]\n{lines}end;"
        return f"{plain_nexus(alignment, datatypes)}\n{block}" if alignment else block


def state_flags(job: Job, counts: Sequence[int]) -> list[str]:
    """With which `phylosel convert` gives the characters that have so many states."""
    return ["--states", ",".join(map(str, counts)), *(["--ordered"] if job.options.ordered else [])]


def is_dna(model: Model) -> bool:
    return model.alphabet == DNA


def number(value: float) -> str:
    """Nine significant digits and no exponent, which not every program reads."""
    return np.format_float_positional(value, precision=9, fractional=False, trim="-")


def numbers(values: Iterable[float], separator: str = ",") -> str:
    return separator.join(map(number, values))


def positive(exchangeabilities: tuple[float, ...]) -> list[float]:
    """Zeros raised to a negligible rate, for programs that divide by an exchangeability or refuse a zero."""
    floor = max(exchangeabilities) * 1e-9
    return [max(rate, floor) for rate in exchangeabilities]
