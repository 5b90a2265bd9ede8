"""The sequences and columns that a NEXUS file declares active, found by following its commands in order."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import ALPHABETS
from phylosel.data.charset import spans_excerpt, spans_of
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.io.datatypes import guess_datatypes
from phylosel.io.limits import check_size
from phylosel.io.nexus import Command
from phylosel.io.partitions import mixed_ranges, read_charset
from phylosel.io.raw import RawAlignment
from phylosel.io.sets import Assignment, ColumnSets, Mask, TaxonSets, assignment, checked
from phylosel.io.symbols import letter_grid, masked, to_alignment
from phylosel.io.text import excerpt, first_few, reading

_PROGRAM_BLOCKS = ("", "paup", "mrbayes")  # where commands may be abbreviated
_BLOCKS = (*_PROGRAM_BLOCKS, "taxa", "data", "characters", "sets", "assumptions", "codons")
_ORDERS = ("exclude", "include", "eliminate", "delete", "undelete", "restore", "weights", "wts", "reweight", "assume")
_DEFINITIONS = ("charset", "taxset", "exset", "wtset", "codonposset")
_OPTIONS = re.compile(r"/\s*+((?:(?:no)?(?:only|cleartrees|prune|condense)(?:\s*+=\s*+\w++)?\s*+)++)$", re.I)
_MAX_WEIGHT = 1000
_PASSED_OVER_SHOWN = 3
_OR_IGNORE = "To have the command ignored, put it in [square brackets]."
WEIGHTED_CODONS = f"it weights columns, which cannot be applied to codons. {_OR_IGNORE}"


def restricts(commands: Sequence[Command]) -> bool:
    """Whether any of the commands could change which data are used."""
    return any(_full_name(command) in (*_ORDERS, "exset", "wtset") for command in commands)


def restricted_alignment(raw: RawAlignment, label: str, datatype: str, dots: str) -> Alignment:
    """Only the active sequences and columns, then the extra copies of weighted columns.

    Among codons, excluded columns stay as missing data, since they count in the reading frame.
    """
    with reading(label):
        grid = letter_grid(raw, dots)
    active = Active(raw, grid)
    active.follow(raw.commands, label)
    (raw, grid), used = active.sequences(), active.used
    with reading(label):
        ranges = mixed_ranges(raw.commands, len(used))
        if len(kinds := {part.datatype for part in ranges if used[part.columns()].any()}) == 1:
            raw = replace(raw, datatype=kinds.pop())
        alignment = to_alignment(masked(raw, grid, used), label, datatype, "gap")
        if datatype == "codon" and len(active.copies()):
            raise InputError(WEIGHTED_CODONS)
    codes = alignment.codes.take(np.append(np.flatnonzero(used | (datatype == "codon")), active.copies()), axis=1)
    return replace(alignment, codes=codes, warnings=(*active.warnings(), *alignment.warnings))


class Active:
    """The state that the commands so far have left. `grid` has the letters of every sequence in the file."""

    def __init__(self, raw: RawAlignment, grid: NDArray[np.uint8]) -> None:
        self._raw, self._grid = raw, grid
        self._names = [row.name for row in raw.rows]
        taxa, sites = grid.shape
        self._deleted = np.zeros(taxa, bool)
        self._excluded, self._eliminated, self._inherited = np.zeros((3, sites), bool)
        self._weights = np.ones(sites)
        self._taxa, self._columns = TaxonSets(self._names, raw.labels), ColumnSets(sites)
        self._columns.predefined |= {"gapped": self._gapped, "missambig": self._ambiguous}
        self._sets: dict[str, dict[str, Any]] = {kind: {} for kind in _DEFINITIONS}
        self._sets |= {"charset": self._columns.charsets, "taxset": self._taxa.taxsets}
        self._frame: tuple[NDArray[np.int8] | InputError, str] | None = None  # with the file that gave it
        self._frame_is_starred = False
        self._causes: dict[str, list[str]] = {"taxa": [], "columns": [], "weights": []}
        self._passed_over: list[str] = []
        self._label = self._in_file = ""

    @property
    def used(self) -> Mask:
        return ~self._excluded & ~self._eliminated & (self._weights > 0)

    def sequences(self) -> tuple[RawAlignment, NDArray[np.uint8]]:
        """The rows and the grid without the deleted sequences."""
        kept = ~self._deleted
        return replace(self._raw, rows=list(compress(self._raw.rows, kept))), self._grid[kept]

    def copies(self) -> NDArray[np.intp]:
        """Each column of weight w, listed w - 1 times."""
        used = np.flatnonzero(self.used)
        return np.repeat(used, self._weights[used].astype(np.intp) - 1)

    def codon_positions(self) -> NDArray[np.int8] | None:
        """The codon position of each column, with 0 for non-coding; None if no CODONPOSSET gives any."""
        if not self._frame:
            return None
        with reading(self._frame[1]):
            positions = checked(self._frame[0])
        return positions if positions.any() else None

    def follow(self, commands: Sequence[Command], label: str) -> None:
        """Apply a file's commands: first the alignment's, then those of any partition file."""
        self._in_file = f" of {label}" if self._label else ""
        self._label, self._columns.commands, self._frame_is_starred = label, commands, False
        self._inherited = self._excluded.copy()  # a second file's EXSET adds to what the first left out
        with reading(label):
            for command in commands:
                command = command._replace(name=_full_name(command))
                try:
                    self._follow(command)
                except InputError as error:
                    raise InputError(f"line {command.line}: {error} {_OR_IGNORE}") from None
            self._check()

    def warnings(self) -> list[str]:
        sentences = []
        taxa, sites = self._grid.shape
        if deleted := [self._names[row] for row in np.flatnonzero(self._deleted)]:
            cause = self._cause("taxa")
            sentences.append(f"{cause}, {len(deleted)} of {taxa} sequences were left out: {listing(deleted)}.")
        if len(left := np.flatnonzero(~self.used)):
            cause = self._cause("columns", "weights") if (self._weights == 0).any() else self._cause("columns")
            sentences.append(f"{cause}, {len(left)} of {sites} columns were left out: {spans_excerpt(spans_of(left))}.")
        if len(copies := self.copies()):
            sentences.append(
                f"{self._cause('weights')}, columns count as often as their weights say, which adds {len(copies)} "
                f"sites: {spans_excerpt(spans_of(np.unique(copies)))}."
            )
        return sentences + self._passed_over[:_PASSED_OVER_SHOWN]

    def _cause(self, *kinds: str) -> str:
        return f"As declared ({first_few([cause for kind in kinds for cause in self._causes[kind]])})"

    def _place(self, command: Command) -> str:
        return f"{command.name.upper()} at line {command.line}{self._in_file}"

    def _follow(self, command: Command) -> None:
        if command.block not in _BLOCKS and restricts([command]):
            self._passed_over.append(
                f"{self._place(command)} was not applied, as its block, {excerpt(command.block)}, is another "
                "program's. To apply it, move it to a PAUP block."
            )
        elif command.name in _DEFINITIONS:
            self._define(command)
        elif command.name in _ORDERS:
            self._obey(command)

    def _define(self, command: Command) -> None:
        is_default = command.name in ("exset", "wtset") and command.text.lstrip().startswith("*")
        try:
            written = assignment(command)
        except InputError as error:
            if is_default:
                raise
            if command.name == "codonposset":
                self._frame = InputError(f"line {command.line}: {error}"), self._label
            return
        readers: dict[str, Callable[[Assignment], Any]] = {
            "charset": partial(read_charset, sets=self._columns),
            "taxset": self._taxa.listed,
            "exset": self._mask,
            "wtset": partial(self._weighted, np.ones(self._columns.sites)),
            "codonposset": self._positions,
        }
        try:
            value = readers[command.name](written)
        except InputError as error:
            if is_default:
                raise
            value = InputError(f"{command.name} {written.name!r} (line {command.line}): {error}")
        self._sets[command.name][written.name.lower()] = value
        if is_default:
            self._assume(command.name, written.name, command)
        elif command.name == "codonposset" and (written.starred or not self._frame_is_starred):
            self._frame, self._frame_is_starred = (value, self._label), written.starred
            for position, name in enumerate(("noncoding", "pos1", "pos2", "pos3")):
                self._columns.predefined[name] = partial(_at_position, value, position)

    def _assume(self, kind: str, name: str, command: Command) -> None:
        if name.lower() not in self._sets[kind]:
            raise InputError(f"there is no {kind} {name!r} before it.")
        value = checked(self._sets[kind][name.lower()])
        if kind == "exset":
            self._excluded = value | (self._excluded & self._inherited)
        else:
            self._weights = value
        self._causes["columns" if kind == "exset" else "weights"].append(self._place(command))

    def _obey(self, command: Command) -> None:
        name = command.name
        if not command.closed:
            raise InputError(f"{name.upper()} has no closing ';'. Add it.")
        if name == "reweight":
            raise InputError("REWEIGHT takes its weights from parsimony trees, so it cannot be followed.")
        if name == "assume":
            for kind, chosen in command.settings().items():
                if kind in ("exset", "wtset"):
                    self._assume(kind, chosen, command)
            return
        text, *options = _OPTIONS.split(command.text)
        only = command._replace(text="".join(options)).settings().get("only", "no").lower() != "no"
        written = Assignment(name, False, False, text)
        if name in ("weights", "wts"):
            kind, self._weights = "weights", self._weighted(self._weights, written)
        elif name == "eliminate":
            kind, self._eliminated = "columns", self._eliminated | self._mask(written)
        elif name in ("exclude", "include"):
            kind, self._excluded = "columns", _switched(self._excluded, self._mask(written), name == "exclude", only)
        else:
            kind, self._deleted = "taxa", _switched(self._deleted, self._taxa.listed(written), name == "delete", only)
        self._causes[kind].append(self._place(command))

    def _mask(self, written: Assignment) -> Mask:
        return self._columns.mask(self._columns.listed(written), repr(written.name))

    def _weighted(self, before: NDArray[np.float64], written: Assignment) -> NDArray[np.float64]:
        weights = before.copy()
        for label, spans, _ in self._columns.groups(written, is_partition=False):
            weight = np.nan
            with suppress(ValueError):
                weight = float(label)
            if not weight >= 0:
                raise InputError(f"{excerpt(label)} is not a weight. Write weights like 0: 1-30, 2: 31-60.")
            weights[self._columns.mask(spans, repr(written.name))] = weight
        return weights

    def _positions(self, written: Assignment) -> NDArray[np.int8]:
        positions = np.zeros(self._columns.sites, np.int8)
        for label, spans, _ in self._columns.groups(written, is_partition=False):
            if label.upper() not in ("1", "2", "3", "N", "?"):
                raise InputError(f"{excerpt(label)} is not a codon position. Write 1, 2, 3, or N for non-coding.")
            positions[self._columns.mask(spans, repr(written.name))] = int(label) if label.isdigit() else 0
        return positions

    def _gapped(self) -> Mask:
        return (self._grid[~self._deleted] == ord("-")).any(axis=0)

    def _ambiguous(self) -> Mask:
        """The columns with anything but plain states."""
        if self._raw.datatype == "mixed":
            raise InputError("MISSAMBIG is not read in mixed data. List the columns.")
        letters = self._grid[~self._deleted]
        alphabet = ALPHABETS[guess_datatypes([letters], [self._raw.datatype])[0]]
        return np.frombuffer(alphabet.byte_codes, np.uint8)[letters].max(axis=0, initial=0) >= alphabet.size

    def _check(self) -> None:
        if (taxa := int((~self._deleted).sum())) < 3:
            raise InputError(f"{self._causes['taxa'][-1]} leaves {taxa} sequences; a tree needs 3. {_OR_IGNORE}")
        if not self.used.any():
            cause = self._causes["columns" if self._weights.any() and self._causes["columns"] else "weights"][-1]
            raise InputError(f"{cause} leaves no column. {_OR_IGNORE}")
        # The criteria count sites, so rounding or rescaling the weights would decide the winner.
        weights = np.where(self.used, self._weights, 0)
        if len(odd := np.flatnonzero((weights != weights.round()) | (weights > _MAX_WEIGHT))):
            raise InputError(
                f"after {self._causes['weights'][-1]}, column {odd[0] + 1} has the weight {weights[odd[0]]:g}. In a "
                f"likelihood a weight is a count of sites: use whole numbers up to {_MAX_WEIGHT}. {_OR_IGNORE}"
            )
        check_size(taxa, int(weights.sum()))


def _full_name(command: Command) -> str:
    if command.block in _PROGRAM_BLOCKS and len(command.name) >= 3:
        return next((name for name in _ORDERS if name.startswith(command.name)), command.name)
    return command.name


def _switched(off: Mask, listed: Mask, switch_off: bool, only: bool) -> Mask:
    """With PAUP*'s /ONLY, all that is not listed gets the opposite state."""
    if only:
        return listed if switch_off else ~listed
    return off | listed if switch_off else off & ~listed


def _at_position(positions: NDArray[np.int8] | InputError, position: int) -> Mask:
    return checked(positions) == position
