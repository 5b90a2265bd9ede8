"""The syntax of partition files: RAxML's lines, and the sets of NEXUS as IQ-TREE, PAUP* and MrBayes write them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from phylosel.data.charset import Charset, Span
from phylosel.errors import InputError
from phylosel.formats.nexus import DATATYPES, QUOTED, Command, commands, unquote
from phylosel.formats.text import excerpt
from phylosel.models.proteins import MATRICES

_NEXUS = re.compile(r"\s*(#\s?nexus|\[[^\]]*\]\s*[^,\s]|(begin|charset|charpartition)\s)", re.I)
_END = r"([0-9]{1,18}|\.)"
_MEMBER = re.compile(rf"{_END}(?:\s*-\s*{_END})?(?:\s*[\\/]\s*([0-9]{{1,18}}))?(?![^\s,])|({QUOTED}|[^\s,]+)")
_VALUES = re.compile(rf"({QUOTED})|\{{[^{{}}]*\}}")  # IQ-TREE's fixed parameters, as in GTR{1,2,1,1,2}
_TYPES = (
    DATATYPES
    | dict.fromkeys(("nt", "dnax"), "dna")
    | dict.fromkeys(("aa", "prot", *(name.lower() + suffix for name in MATRICES for suffix in ("", "f"))), "protein")
)
_OTHER_TYPES = re.compile(r"(asc_)?(binx?|multi.*|morph|mk|codon\d*|standard|restriction)")


@dataclass
class Definitions:
    """All that a file defines. Names are looked up in lower case, as NEXUS ignores case."""

    charsets: dict[str, Charset] = field(default_factory=dict)
    charpartitions: dict[str, list[Charset]] = field(default_factory=dict)  # by name as written
    datatypes: list[Charset] = field(default_factory=list)  # from MrBayes's DATATYPE=MIXED(...)

    def add(self, charset: Charset) -> None:
        """A file may repeat a charset, as for each of two programs."""
        if self.charsets.setdefault(charset.name.lower(), charset).spans != charset.spans:
            raise InputError(f"the name {charset.name!r} is used twice. Give every charset a name of its own.")


def parse_partitions(text: str, sites: int) -> Definitions:
    """`sites` is the alignment's length, which "." stands for."""
    if _NEXUS.match(text):
        return nexus_sets(commands(text), sites)
    found = Definitions()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                found.add(_raxml_line(line, sites))
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
    return found


def nexus_sets(source: Iterable[Command], sites: int) -> Definitions:
    found = Definitions()
    for command in source:
        try:
            if command.name == "charset":
                found.add(_charset(*_assignment(command), found, sites))
            elif command.name in ("charpartition", "partition"):
                name, words = _assignment(command)
                counted = command.name == "partition"  # MrBayes starts with the number of subsets and a colon
                found.charpartitions[name] = list(_subsets(words[2 * counted :], found, sites))
            elif command.name == "format" and (mixed := re.search(r"mixed\s*\((.*?)\)", command.text, re.I | re.S)):
                found.datatypes = list(_subsets(command._replace(text=mixed[1]).tokens(), found, sites))
        except InputError as error:
            raise InputError(f"line {command.line}: {error}") from None
    return found


def _raxml_line(line: str, sites: int) -> Charset:
    heading, _, members = line.rpartition("=")
    model, _, name = (part.strip() for part in heading.rpartition(","))
    if not name:
        raise InputError(f"{excerpt(line.strip())} is not a partition line. Write it like: DNA, gene1 = 1-300")
    return Charset(name, _spans(members, name, Definitions(), sites), _datatype(model, name))


def _assignment(command: Command) -> tuple[str, list[str]]:
    """The name before "=" and the words after it."""
    words = command._replace(text=_VALUES.sub(lambda found: found[1] or " ", command.text)).tokens()
    words = words[1:] if words[:1] == ["*"] else words
    if words[1:2] == ["("] and ")" in words:
        if "vector" in map(str.lower, words[: words.index(")")]):
            raise InputError("sets in VECTOR format are not supported. List the columns as ranges, such as 1-300.")
        del words[1 : words.index(")") + 1]
    if words[1:2] != ["="] or "=" in words[2:] or not command.closed:
        raise InputError(f"write this as: {command.name} NAME = ...; and check that it ends with ';'.")
    return unquote(words[0]), words[2:]


def _charset(name: str, words: list[str], known: Definitions, sites: int) -> Charset:
    if ":" in words:
        raise InputError(
            f"charset {name!r} names an alignment file of its own. Concatenate the files and give column ranges, "
            "or run `phylosel batch` on them."
        )
    typed = words[1:2] == [","] and words[0][0].isalpha() and words[0].lower() not in known.charsets
    datatype = _datatype(words[0], name) if typed else "auto"
    return Charset(name, _spans(" ".join(words[2 * (datatype != "auto") :]), name, known, sites), datatype)


def _subsets(words: list[str], known: Definitions, sites: int) -> Iterator[Charset]:
    """Each is `label: members`. The label may be a name, a number or a model, so charsets lend their own names."""
    entries = [list(entry) for comma, entry in groupby(words, ",".__eq__) if not comma]
    for number, entry in enumerate(entries, 1):
        label, members = (unquote(entry[0]), entry[entry.index(":") + 1 :]) if ":" in entry else ("", entry)
        named = [known.charsets.get(unquote(word).lower()) for word in members]
        parts = [charset for charset in named if charset] if all(named) else []
        name = "+".join(part.name for part in parts) or label or f"subset{number}"
        if not parts and sum(other[0] == entry[0] for other in entries) > 1:
            name = f"{name}_{number}"
        declared = (part.datatype for part in parts if part.datatype != "auto")
        datatype = next(declared, _TYPES.get(_model_word(label), "auto"))
        yield Charset(name, _spans(" ".join(members), name, known, sites), datatype)


def _spans(text: str, name: str, known: Definitions, sites: int) -> tuple[Span, ...]:
    spans: list[Span] = []
    for found in _MEMBER.finditer(text):
        first, last, stride, word = found.groups()
        if not word:
            start, end = (sites if number == "." else int(number) for number in (first, last or first))
            spans.append((start, end, int(stride or 1)))
        elif other := known.charsets.get(unquote(word).lower()):
            spans += other.spans
        elif word.lower() == "all":
            spans.append((1, sites, 1))
        else:
            raise InputError(
                f"{excerpt(word)} in {name!r} is neither a range, such as 1-300 or 3-300\\3, nor an earlier charset."
            )
    return tuple(dict.fromkeys(spans))


def _model_word(model: str) -> str:
    return re.split(r"[+{]", model)[0].strip().lower()


def _datatype(model: str, name: str) -> str:
    """A file's models say what the data are, and nothing more: choosing them is the job in hand."""
    if _OTHER_TYPES.fullmatch(word := _model_word(model)):
        raise InputError(f"{name!r} is of the type {model}, but only DNA and protein are supported. Leave it out.")
    return _TYPES.get(word, "auto")
