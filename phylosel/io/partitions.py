"""The syntax of partition files: RAxML's lines, which PartitionFinder's resemble, and the sets of NEXUS."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from phylosel.data.alphabet import GENETIC_CODES
from phylosel.data.charset import Charset, Span
from phylosel.errors import InputError
from phylosel.io.nexus import DATATYPES, QUOTED, Command, commands, unquote
from phylosel.io.partitionfinder import data_blocks, is_configuration
from phylosel.io.sets import Assignment, ColumnSets, Group, assignment, check_ranges
from phylosel.io.text import excerpt, first_few, reading
from phylosel.models.empirical import MATRICES

_NEXUS = re.compile(r"\s*(#\s?nexus|\[[^\]]*\]\s*[^,\s]|(begin|charset|charpartition)\s)", re.I)
_FILE = re.compile(rf"\s*+({QUOTED}|[^:]++):(.*)", re.S)  # IQ-TREE's charset gene = gene.phy: 1-300
_TYPES = (
    DATATYPES
    | dict.fromkeys(("nt", "dnax"), "dna")
    | dict.fromkeys(("aa", "prot", *(name.lower() + suffix for name in MATRICES for suffix in ("", "f"))), "protein")
)
_OTHER_TYPES = {
    "binary": r"(asc_)?bin(x|ary)?|jc2|gtr2",
    "morphology": r"(asc_)?multi.*|morph(ology)?|mk",
    "codon": r"codon\d*",
}


class Definitions(Struct):
    """All that a file defines. Names are looked up in lower case, as NEXUS ignores case."""

    charsets: dict[str, Charset] = field(default_factory=dict)
    charpartitions: dict[str, list[Charset]] = field(default_factory=dict)  # by name as written
    active: str | None = None  # the charpartition that has a star, or that MrBayes is told to use

    def add(self, charset: Charset) -> None:
        """A file may repeat a charset, as for each of two programs."""
        if self.charsets.setdefault(charset.name.lower(), charset).spans != charset.spans:
            raise InputError(f"the name {charset.name!r} is used twice. Give every charset a name of its own.")


def parse_partitions(text: str, sites: int, files: Mapping[str, Span] = {}) -> Definitions:
    """`sites` is the alignment's length, which "." stands for, and `files` has the columns that each file gave."""
    if not is_configuration(text) and _NEXUS.match(text):
        return nexus_sets(nexus_commands(text), sites, files)
    found = Definitions()
    for number, line in data_blocks(text) if is_configuration(text) else enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with reading(f"line {number}"):
                found.add(_raxml_line(line, sites))
    return found


def nexus_commands(text: str) -> list[Command]:
    """Those of a file of partitions; a RAxML-style file has none."""
    return list(commands(text)) if _NEXUS.match(text) and not is_configuration(text) else []


def charset_files(text: str, path: str) -> list[str]:
    """The alignments that the charsets of the NEXUS file at `path` name, unless it has a matrix of its own."""
    source = nexus_commands(text) if _NEXUS.match(text) and not re.search(r"(?i)\smatrix\s", text) else []
    lists = (command.text.partition("=")[2] for command in source if command.name == "charset")
    names = dict.fromkeys(unquote(found[1].strip()) for members in lists if (found := _FILE.match(members)))
    # IQ-TREE looks in the working directory.
    beside = {name: os.path.join(os.path.dirname(path), name) for name in names}
    return [place if os.path.exists(place) else name for name, place in beside.items()]


def nexus_sets(source: Sequence[Command], sites: int, files: Mapping[str, Span] = {}) -> Definitions:
    found, sets = Definitions(), ColumnSets(sites, source, files)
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
    heading, _, members = re.sub(r";\s*(#.*)?$", "", line).rpartition("=")
    model, _, name = (part.strip() for part in heading.rpartition(","))
    if not name:
        raise InputError(f"{excerpt(line.strip())} is not a partition line. Write it like: DNA, gene1 = 1-300")
    return Charset(name, ColumnSets(sites).spans(members, name), *_datatype(model, name))


def read_charset(written: Assignment, sets: ColumnSets) -> Charset:
    if found := _FILE.fullmatch(written.text):
        return _in_file(written._replace(text=found[2]), _file_columns(unquote(found[1].strip()), written.name, sets))
    name, words = written.name, written.words()
    typed = words[1:2] == [","] and words[0][0].isalpha() and words[0].lower() not in sets.charsets
    datatype, code = _datatype(words[0], name) if typed else ("auto", 0)
    members = words if datatype == "auto" else words[2:]
    return Charset(name, sets.listed(written._replace(text=" ".join(members)), is_charset=True), datatype, code)


def _file_columns(file: str, owner: str, sets: ColumnSets) -> Span:
    """A file is known by the end of its path, since the two paths may start from different folders."""
    steps = [step for step in os.path.normpath(file).split(os.sep) if step not in ("", "..")]
    found = sets.files_by_name.get(steps[-1] if steps else "", [])
    if len(found) > 1:
        found = [path for path in found if os.path.normpath(path).split(os.sep)[-len(steps) :] == steps]
    if len(found) != 1:
        raise InputError(
            f"charset {owner!r} is in the file {file!r}, but the alignment is {first_few(list(sets.files))}. "
            "To read the files that the charsets name, give the partition file alone, in the alignment's place."
        )
    return sets.files[found[0]]


def _in_file(written: Assignment, columns: Span) -> Charset:
    """Its columns count from the start of its file, and * stands for all of them."""
    before, sites = columns[0] - 1, columns[1] - columns[0] + 1
    text = re.sub(r"\*\s*$", "all", written.text)
    own = read_charset(written._replace(text=text), ColumnSets(sites))
    check_ranges(own.spans, f"charset {own.name!r}", sites)
    return replace(own, spans=tuple((before + first, before + last, stride) for first, last, stride in own.spans))


def _subsets(groups: list[Group]) -> Iterator[Charset]:
    """A label may be a name, a number or a model. So it says nothing of the type, and charsets lend their own names."""
    uses = Counter(group.label for group in groups)
    for number, (label, spans, parts) in enumerate(groups, 1):
        name = "+".join(part.name for part in parts) or label or f"subset{number}"
        if label and not parts and uses[label] > 1:
            name = f"{name}_{number}"
        yield Charset(
            name, spans, *next(((part.datatype, part.code) for part in parts if part.datatype != "auto"), ("auto", 0))
        )


def _datatype(model: str, name: str) -> tuple[str, int]:
    """With the genetic code of CODON2. A file's models say no more than that: choosing them is the job in hand."""
    word = re.split(r"[+{]", model)[0].strip().lower()
    datatype = next(
        (kind for kind, pattern in _OTHER_TYPES.items() if re.fullmatch(pattern, word)), _TYPES.get(word, "auto")
    )
    if (code := int(word[5:9] or 0) if datatype == "codon" else 0) not in (0, *GENETIC_CODES):
        raise InputError(
            f"{name!r} is of the type {model}, but the genetic codes are {', '.join(map(str, GENETIC_CODES))}."
        )
    return datatype, code
