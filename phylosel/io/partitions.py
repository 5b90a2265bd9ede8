"""The syntax of partition files: RAxML's lines, and the sets of NEXUS as IQ-TREE, PAUP* and MrBayes write them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from phylosel.data.charset import Charset
from phylosel.errors import InputError
from phylosel.io.nexus import DATATYPES, Command, commands
from phylosel.io.sets import Assignment, ColumnSets, Group, assignment, check_ranges
from phylosel.io.text import excerpt, reading
from phylosel.models.empirical import MATRICES

_NEXUS = re.compile(r"\s*(#\s?nexus|\[[^\]]*\]\s*[^,\s]|(begin|charset|charpartition)\s)", re.I)
_TYPES = (
    DATATYPES
    | dict.fromkeys(("nt", "dnax"), "dna")
    | dict.fromkeys(("aa", "prot", *(name.lower() + suffix for name in MATRICES for suffix in ("", "f"))), "protein")
)
_OTHER_TYPES = re.compile(r"(asc_)?(binx?|multi.*|morph|mk|codon\d*|standard|restriction)")


class Definitions(Struct):
    """All that a file defines. Names are looked up in lower case, as NEXUS ignores case."""

    charsets: dict[str, Charset] = field(default_factory=dict)
    charpartitions: dict[str, list[Charset]] = field(default_factory=dict)  # by name as written
    active: str | None = None  # the charpartition that has a star, or that MrBayes is told to use

    def add(self, charset: Charset) -> None:
        """A file may repeat a charset, as for each of two programs."""
        if self.charsets.setdefault(charset.name.lower(), charset).spans != charset.spans:
            raise InputError(f"the name {charset.name!r} is used twice. Give every charset a name of its own.")


def parse_partitions(text: str, sites: int) -> Definitions:
    """`sites` is the alignment's length, which "." stands for."""
    if _NEXUS.match(text):
        return nexus_sets(nexus_commands(text), sites)
    found = Definitions()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with reading(f"line {number}"):
                found.add(_raxml_line(line, sites))
    return found


def nexus_commands(text: str) -> list[Command]:
    """Those of a file of partitions; a RAxML-style file has none."""
    return list(commands(text)) if _NEXUS.match(text) else []


def nexus_sets(source: Sequence[Command], sites: int) -> Definitions:
    found, sets = Definitions(), ColumnSets(sites, source)
    numbered: list[str] = []  # MrBayes's own partitions
    for command in sorted(source, key=lambda command: command.name != "charset"):
        with reading(f"line {command.line}"):
            if command.name == "charset":
                found.add(charset := read_charset(assignment(command), sets))
                sets.charsets.setdefault(charset.name.lower(), charset)
            elif command.name in ("charpartition", "partition"):
                written = assignment(command)
                if command.name == "partition":  # it starts with the number of subsets
                    written = written._replace(text=re.sub(r"^\s*[0-9]+\s*:", "", written.text))
                    numbered.append(written.name)
                found.charpartitions[written.name] = list(_subsets(sets.groups(written)))
                if written.starred:
                    found.active = written.name
            elif command.name in ("set", "se") and command.block in ("mrbayes", ""):
                for key, value in command.settings().items():
                    if len(key) > 2 and "partition".startswith(key):
                        found.active = _set_partition(value, found, numbered)
    return found


def mixed_ranges(source: Sequence[Command], sites: int) -> list[Charset]:
    """The typed ranges of MrBayes's DATATYPE=MIXED(dna:1-300, protein:301-400)."""
    for command in source:
        if command.name == "format" and (mixed := re.search(r"mixed\s*\((.*?)\)", command.text, re.I | re.S)):
            groups = ColumnSets(sites).groups(Assignment("datatype", False, False, mixed[1]))
            groups = [group for group in groups if group.spans]
            check_ranges((span for group in groups for span in group.spans), "DATATYPE", sites)
            pairs = zip(_subsets(groups), groups, strict=True)
            return [replace(subset, datatype=DATATYPES.get(group.label.lower(), "auto")) for subset, group in pairs]
    return []


def _set_partition(value: str, found: Definitions, numbered: list[str]) -> str | None:
    """MrBayes numbers its partitions from 2. The first is its default, which divides only by data type."""
    known: dict[str, str | None] = {"default": None, "1": None}
    known |= {str(number): name for number, name in enumerate(numbered, 2)}
    known |= {name.lower(): name for name in found.charpartitions}
    if value.lower() not in known:
        raise InputError(f"SET names the partition {value!r}, which is not defined before it. Correct the name.")
    return known[value.lower()]


def _raxml_line(line: str, sites: int) -> Charset:
    heading, _, members = line.rpartition("=")
    model, _, name = (part.strip() for part in heading.rpartition(","))
    if not name:
        raise InputError(f"{excerpt(line.strip())} is not a partition line. Write it like: DNA, gene1 = 1-300")
    return Charset(name, ColumnSets(sites).spans(members, name), _datatype(model, name))


def read_charset(written: Assignment, sets: ColumnSets) -> Charset:
    name, words = written.name, written.words()
    if ":" in words:
        raise InputError(
            f"charset {name!r} names an alignment file of its own. Concatenate the files and give column ranges, "
            "or run `phylosel batch` on them."
        )
    typed = words[1:2] == [","] and words[0][0].isalpha() and words[0].lower() not in sets.charsets
    datatype = _datatype(words[0], name) if typed else "auto"
    members = words if datatype == "auto" else words[2:]
    return Charset(name, sets.listed(written._replace(text=" ".join(members)), is_charset=True), datatype)


def _subsets(groups: list[Group]) -> Iterator[Charset]:
    """A label may be a name, a number or a model. So it says nothing of the type, and charsets lend their own names."""
    uses = Counter(group.label for group in groups)
    for number, (label, spans, parts) in enumerate(groups, 1):
        name = "+".join(part.name for part in parts) or label or f"subset{number}"
        if label and not parts and uses[label] > 1:
            name = f"{name}_{number}"
        yield Charset(name, spans, next((part.datatype for part in parts if part.datatype != "auto"), "auto"))


def _datatype(model: str, name: str) -> str:
    """A file's models say what the data are, and nothing more: choosing them is the job in hand."""
    if _OTHER_TYPES.fullmatch(word := re.split(r"[+{]", model)[0].strip().lower()):
        raise InputError(f"{name!r} is of the type {model}, but only DNA and protein are supported. Leave it out.")
    return _TYPES.get(word, "auto")
