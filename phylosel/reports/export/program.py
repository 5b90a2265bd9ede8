"""What the writers for all programs have in common."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from phylosel.data.alignment import Alignment
from phylosel.formats.plain import plain_nexus, renamings
from phylosel.models.model import Model
from phylosel.options import Options
from phylosel.reports.export.source import readable_input
from phylosel.results import AlignmentInfo, Fit

Written = tuple[str, list[str]]  # a text, and notes on its use


@dataclass(frozen=True)
class Job:
    fit: Fit
    fixed: bool
    source: AlignmentInfo
    options: Options
    alignment: Alignment | None  # the sequences, where they go into the text


class Program(ABC):
    label: str
    limits = ""  # what it cannot express, for the message that no model is left
    fixes_values = True
    embeds_data = False

    def can_express(self, model: Model, *, fixed: bool) -> bool:
        return True

    @abstractmethod
    def model(self, job: Job) -> str:
        """The model alone, in the program's words."""

    @abstractmethod
    def whole(self, job: Job) -> Written:
        """The command or block."""

    def caveats(self, job: Job) -> list[str]:
        """Where the program's model is not quite ours."""
        return []


class CommandProgram(Program):
    """A program that takes its model on the command line."""

    reads: tuple[str, ...]  # alignment formats; others are converted to the first

    @abstractmethod
    def arguments(self, job: Job, path: str) -> list[str]: ...

    def whole(self, job: Job) -> Written:
        path, conversion = readable_input(job.source, job.options, self.reads)
        command = shlex.join(self.arguments(job, path))
        if not conversion:
            return command, []
        note = f"The command first writes {path}, since {self.label} may not read the alignment as it is."
        return f"{shlex.join(conversion)} && {command}", [note]


class NexusProgram(Program):
    """A program that takes its model from a block of a NEXUS file."""

    embeds_data = True
    block: str  # the block's name
    setup: tuple[str, ...] = ()  # the commands before the model
    analysis: tuple[str, ...]  # and those after it, in a whole file

    @abstractmethod
    def commands(self, job: Job) -> list[str]: ...

    def model(self, job: Job) -> str:
        return " ".join(f"{command};" for command in self.commands(job))

    def whole(self, job: Job) -> Written:
        return self.file(job.fit.name, self.commands(job), job.alignment)

    def file(self, title: str, model: list[str], alignment: Alignment | None, datatypes: Sequence[str] = ()) -> Written:
        """The block around the model's commands, after the sequences if they are given."""
        commands = [*self.setup, *model, *(self.analysis if alignment else ())]
        lines = "".join(f"    {command};\n" for command in commands)
        block = f"begin {self.block};\n    [{title}]\n{lines}end;"
        if alignment:
            return f"{plain_nexus(alignment, datatypes)}\n{block}", renamings(alignment.names)
        return block, ["Put this block after the data in a NEXUS file, or export the whole file with --with-data."]


def number(value: float) -> str:
    """Nine significant digits and no exponent, which not every program reads."""
    return format(Decimal(f"{value:.9g}"), "f")


def numbers(values: Iterable[float], separator: str = ",") -> str:
    return separator.join(map(number, values))


def positive(exchangeabilities: tuple[float, ...]) -> list[float]:
    """Zeros raised to a negligible rate, for programs that divide by an exchangeability or refuse a zero."""
    floor = max(exchangeabilities) * 1e-9
    return [max(rate, floor) for rate in exchangeabilities]
