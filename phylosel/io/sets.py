"""The lists of NEXUS: columns by number, range or charset, and sequences by name, number, range or taxset."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylosel.data.charset import Charset, Span, spans_of
from phylosel.errors import InputError
from phylosel.io.nexus import QUOTED, Command, split_tokens, taxon_key, unquote
from phylosel.io.text import excerpt

Mask = NDArray[np.bool_]

_HEADING = re.compile(
    rf"\s*+(\*?+)\s*+({QUOTED}|[^\s=(]*+)\s*+(\((?:{QUOTED}|[^()])*+\)|vector|standard|)\s*+=(.*)", re.I | re.S
)
_VALUES = re.compile(rf"({QUOTED})|\{{[^{{}}]*\}}")  # IQ-TREE's fixed parameters, as in GTR{1,2,1,1,2}
_NUMBER = "[0-9]{1,18}"
_MEMBER = re.compile(
    rf"({_NUMBER}|\.)(?:\s*-\s*({_NUMBER}|\.))?(?:\s*[\\/]\s*({_NUMBER}))?(?![^\s,])|({QUOTED}|[^\s,]+)"
)
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")


class Assignment(NamedTuple):
    """COMMAND * name (qualifiers) = text"""

    name: str
    starred: bool  # the file's default
    vector: bool  # the text has a value for every column
    text: str

    def words(self) -> list[str]:
        return split_tokens(_VALUES.sub(lambda found: found[1] or " ", self.text))


class Group(NamedTuple):
    """label: members"""

    label: str
    spans: tuple[Span, ...]
    charsets: list[Charset]  # the members, if all are charsets


def assignment(command: Command) -> Assignment:
    """A qualifier such as (CHARACTERS = title) can only name the file's one matrix, so it is passed over."""
    found = _HEADING.fullmatch(command.text)
    if not (found and (found[1] or found[2]) and command.closed) or "=" in split_tokens(found[4]):
        raise InputError(f"write this as: {command.name} NAME = ...; and check that it ends with ';'.")
    star, name, qualifiers, text = found.groups()
    vector = re.search(r"(?<![\w=])vector\b", re.sub(rf"=\s*({QUOTED}|\S+)", "", qualifiers), re.I)
    return Assignment(unquote(name), bool(star), bool(vector), text)


def checked[T](value: T | InputError) -> T:
    """A faulty set is kept as its error, which matters only if the set is used."""
    if isinstance(value, InputError):
        raise value
    return value


def check_ranges(spans: Iterable[Span], owner: str, sites: int) -> None:
    for first, last, stride in spans:
        place = f"the range {first}-{last} of {owner}"
        if first < 1 or max(first, last) > sites:
            raise InputError(f"{place} lies outside the alignment, whose columns are 1 to {sites}. Correct it.")
        if first > last or not 0 < stride <= max(sites, 3):
            fault = "runs backwards, so it is empty" if first > last else f"cannot have the stride {stride}"
            raise InputError(f"{place} {fault}. Correct it.")


class ColumnSets:
    """Reads lists of columns, knowing the charsets so far.

    IQ-TREE lets a charset be called 12, and a 12 in a list may then be either. The rest of the file must tell which.
    """

    def __init__(self, sites: int, commands: Sequence[Command] = (), files: Mapping[str, Span] = {}) -> None:
        self.sites = sites
        self.files = files  # the columns that came from each file
        self.commands = commands
        self.charsets: dict[str, Charset | InputError] = {}  # by name in lower case
        self.predefined: dict[str, Callable[[], Mask]] = {"all": lambda: np.ones(sites, bool)}

    @cached_property
    def files_by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.files:
            paths.setdefault(os.path.basename(path), []).append(path)
        return paths

    def listed(self, written: Assignment, is_charset: bool = False) -> tuple[Span, ...]:
        if not written.vector:
            return self.spans(written.text, written.name, self._means_names(written.text, is_charset))
        marks = self._vector(written)
        if marks.keys() - {"0", "1"}:
            raise InputError(f"the VECTOR of {written.name!r} must be made of 0 and 1. Correct it.")
        return marks.get("1", ())

    def groups(self, written: Assignment, is_partition: bool = True) -> list[Group]:
        if written.vector:
            return [Group(label, spans, []) for label, spans in self._vector(written).items()]
        entries = [list(entry) for comma, entry in groupby(written.words(), ",".__eq__) if not comma]
        labels = [unquote(entry[0]) if ":" in entry else "" for entry in entries]
        lists = [" ".join(entry[entry.index(":") + 1 :] if ":" in entry else entry) for entry in entries]
        verdict = True if is_partition and all(map(self._only_names, lists)) else self._dividing_reading(lists)
        groups: list[Group] = []
        for label, text in zip(labels, lists, strict=True):
            if text.lower() == "remainder" and "remainder" not in self.charsets:
                taken = self.mask((span for group in groups for span in group.spans), repr(written.name))
                groups.append(Group(label, spans_of(np.flatnonzero(~taken)), []))
                continue
            as_names = verdict
            if as_names is None:
                as_names = (is_partition and self._only_names(text)) or self._means_names(text)
            named = [self._charset(member, as_names) for member in _MEMBER.finditer(text)]
            charsets = list(filter(None, named)) if all(named) else []
            groups.append(Group(label, self.spans(text, label or written.name, as_names), charsets))
        return groups

    def spans(self, text: str, owner: str, as_names: bool = False) -> tuple[Span, ...]:
        """`as_names` says what to make of numbers that are also the names of charsets."""
        spans: list[Span] = []
        for member in _MEMBER.finditer(text):
            if charset := self._charset(member, as_names):
                spans += charset.spans
            elif not (word := member[4]):
                spans.append(self._range(member))
            elif word.lower() in self.predefined:
                spans += spans_of(np.flatnonzero(self.predefined[word.lower()]()))
            else:
                raise InputError(
                    f"{excerpt(word)} in {owner!r} is neither a range, such as 1-300 or 3-300\\3, "
                    "nor an earlier charset."
                )
        return tuple(dict.fromkeys(spans))

    def mask(self, spans: Iterable[Span], owner: str) -> Mask:
        check_ranges(spans := list(spans), owner, self.sites)
        return self._tally(spans) > 0

    def _tally(self, spans: Iterable[Span]) -> NDArray[np.int32]:
        """How often each column is listed."""
        counts = np.zeros(self.sites, np.int32)
        for first, last, stride in spans:
            counts[max(first, 1) - 1 : last : stride or 1] += 1
        return counts

    def _range(self, member: re.Match[str]) -> Span:
        first, last = (self.sites if end == "." else int(end) for end in (member[1], member[2] or member[1]))
        return first, last, int(member[3] or 1)

    def _charset(self, member: re.Match[str], as_names: bool) -> Charset | None:
        found = self.charsets.get(unquote(member[0]).lower())
        return checked(found) if found and (member[4] or as_names) else None

    def _vector(self, written: Assignment) -> dict[str, tuple[Span, ...]]:
        """The columns of each value. Values of one character need no spaces between them."""
        values = [unquote(word) for word in _WORD.findall(written.text)]
        if len(values) != self.sites:
            values = list("".join(values))
        if len(values) != self.sites:
            raise InputError(f"the VECTOR of {written.name!r} needs one value for each of the {self.sites} columns.")
        columns: dict[str, list[int]] = {}
        for column, value in enumerate(values):
            columns.setdefault(value, []).append(column)
        return {value: spans_of(np.array(own)) for value, own in columns.items()}

    def _only_names(self, text: str) -> bool:
        return all(member[4] or member[0] in self.charsets for member in _MEMBER.finditer(text))

    def _doubtful(self, text: str) -> list[re.Match[str]]:
        """The members that read both as columns and as charsets."""
        return [member for member in _MEMBER.finditer(text) if not member[4] and member[0] in self.charsets]

    def _means_names(self, text: str, is_charset: bool = False) -> bool:
        if not (doubtful := self._doubtful(text)):
            return False
        members, ranges = list(_MEMBER.finditer(text)), list(map(self._range, doubtful))
        if not all(1 <= first <= last <= self.sites for first, last, _ in ranges):
            return True
        if any(member[0].isdigit() and member[0] not in self.charsets for member in members):
            return False
        if is_charset:
            only_names = self._only_names(text)
            fills_a_gap = (self._written_out[self._tally(ranges) > 0] == 1).all()
            if fills_a_gap and (not only_names or self._written_out.all()):
                return False
            if only_names and len(members) > 1:
                return True
        name = doubtful[0][0]
        column = f"{name}-{name}" if name.isdigit() else "a range with spaces"
        raise InputError(
            f"{name} may be a column or the charset of that name. Write '{name}' in quotes for the charset, "
            f"or {column} for the column."
        )

    @cached_property
    def _written_out(self) -> NDArray[np.int32]:
        """How many of the file's charsets list each column, if every number is taken for a column."""
        lists = {
            found[2].lower(): found[4]
            for command in self.commands
            if command.name == "charset" and (found := _HEADING.fullmatch(command.text))
        }
        members = (member for text in lists.values() for member in _MEMBER.finditer(text))
        return self._tally(self._range(member) for member in members if not member[4])

    def _dividing_reading(self, lists: list[str]) -> bool | None:
        """Whether numbers name charsets, judged by which reading avoids overlaps, then gaps. None if they tie."""
        if not any(map(self._doubtful, lists)):
            return None
        merits = []
        for as_names in (False, True):
            spans = [span for text in lists if text.lower() != "remainder" for span in self.spans(text, text, as_names)]
            counts = self._tally(spans)
            disjoint = counts.max() <= 1 and all(1 <= first <= last <= self.sites for first, last, _ in spans)
            merits.append((bool(disjoint), bool(disjoint and counts.all())))
        return None if merits[0] == merits[1] else merits[1] > merits[0]


class TaxonSets:
    """Reads lists of sequences, knowing the taxsets so far. A number is a position, as in MrBayes, if it can be."""

    def __init__(self, names: Sequence[str], labels: Sequence[str]) -> None:
        """`labels`, from TAXLABELS, number the taxa if they are the matrix's names in another order."""
        self.rows = {taxon_key(name): row for row, name in enumerate(names)} | {n: row for row, n in enumerate(names)}
        order = [self.rows.get(label, self.rows.get(taxon_key(label), -1)) for label in labels]
        self.order = order if sorted(order) == list(range(len(names))) else list(range(len(names)))
        self.positions = {row: position for position, row in enumerate(self.order)}
        self.taxsets: dict[str, Mask | InputError] = {"all": np.ones(len(names), bool)}

    def listed(self, written: Assignment) -> Mask:
        chosen = np.zeros(len(self.order), bool)
        if written.vector:
            for first, last, stride in ColumnSets(len(chosen)).listed(written):
                chosen[self.order[first - 1 : last : stride]] = True
            return chosen
        # Spaces beside a hyphen or a backslash do not end a range.
        text = re.sub(rf"({QUOTED})|\s*+([-\\])\s*+|\s+", lambda found: found[1] or found[2] or " ", written.text)
        for word in re.findall(rf"(?:{QUOTED}|[^\s,])+", text):
            if (position := self._position(word)) is not None:
                chosen[self.order[position]] = True
            elif (taxset := self.taxsets.get(unquote(word).lower())) is not None:
                chosen |= checked(taxset)
            else:
                chosen[self.order[self._range(word, written.name)]] = True
        return chosen

    def _position(self, word: str) -> int | None:
        if word == ".":
            return len(self.order) - 1
        if re.fullmatch(_NUMBER, word) and 1 <= int(word) <= len(self.order):
            return int(word) - 1
        name = unquote(word)
        return self.positions.get(self.rows.get(name, self.rows.get(taxon_key(name), -1)))

    def _range(self, word: str, owner: str) -> slice:
        ends, _, stride = word.partition("\\")
        if re.fullmatch(r"([1-9][0-9]{0,8})?", stride):
            for hyphen in re.finditer("-", ends[:1000]):  # names may hold hyphens too
                first, last = self._position(ends[: hyphen.start()]), self._position(ends[hyphen.end() :])
                if first is not None and last is not None and first <= last:
                    return slice(first, last + 1, int(stride or 1))
        raise InputError(
            f"{excerpt(word)} in {owner!r} is not a sequence's name, a number or range from 1 to {len(self.order)}, "
            "or an earlier taxset."
        )
