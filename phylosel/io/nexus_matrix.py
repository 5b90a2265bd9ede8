"""The character matrix of a NEXUS file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched, islice

from msgspec import Struct, field

from phylosel.data.alphabet import ALPHABETS, DNA, MORPHOLOGY, PROTEIN
from phylosel.errors import InputError
from phylosel.io.limits import check_size
from phylosel.io.nexus import DATATYPES, QUOTED, Command, commands, taxon_key, unquote, whole_number
from phylosel.io.raw import (
    SET_SYMBOLS,
    RawAlignment,
    Row,
    disagreement,
    fitness,
    join_blocks,
    mostly_digits,
    respell,
    several_alignments,
    squeeze,
)

_NAME = re.compile(rf"({QUOTED}|\S+)")
_STATE_SET = re.compile(r"\{[^{}()]*+\}|\([^{}()]*+\)")
_EQUATE = re.compile(r"(\S)\s*=\s*(\{[^{}]*+\}|\([^()]*+\)|\S)")
_RANGE = re.compile(r"(\w)\s*~\s*(\w)")
_TYPINGS = ("typeset", "ctype", "options")
_MEANINGS = {"matchchar": ".", "gap": "-", "missing": "?"}


class _Declarations(Struct):
    """What the commands before MATRIX say about it."""

    settings: dict[str, str] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)

    def is_on(self, key: str) -> bool:
        return self.settings.get(key, "no").lower() not in ("no", "false")

    @property
    def symbols(self) -> str:
        return _spelled_out(self.settings.get("symbols", ""))


def parse_nexus(text: str) -> RawAlignment:
    declared, raw, others = _Declarations(), None, []
    for command in commands(text):
        if command.name not in ("matrix", "tree"):
            others.append(command)
        if command.block not in ("taxa", "data", "characters"):
            continue
        if command.name in ("dimensions", "format"):
            declared.settings |= command.settings()
        elif command.name == "taxlabels":
            declared.labels = [unquote(word) for word in _NAME.findall(command.text)]
        elif command.name == "matrix":
            if raw:
                raise several_alignments(command.line)
            raw = _read_matrix(command, declared)
    if raw is None:
        raise InputError(
            "this NEXUS file has no MATRIX in a DATA or CHARACTERS block. Give the file with the sequences "
            "(a tree goes with --tree), or check that the command before MATRIX ends with ';'."
        )
    if any(command.name in _TYPINGS and re.search(r"(?i)\bord", command.text) for command in others):
        raw.warnings.append(
            "The file marks some characters as ordered, which is not applied. --models ORDERED orders them all."
        )
    raw.commands, raw.labels = others, declared.labels
    return raw


def _read_matrix(command: Command, declared: _Declarations) -> RawAlignment:
    settings = declared.settings
    if not command.closed:
        raise InputError(f"the MATRIX at line {command.line} has no closing ';'. Was the file cut short?")
    taxa, sites = whole_number(settings, "ntax") or len(declared.labels), whole_number(settings, "nchar")
    if not sites:
        raise InputError(f"the MATRIX at line {command.line} lacks its size. Add DIMENSIONS NTAX=... NCHAR=...;")
    check_size(taxa, sites)
    datatype = _datatype(settings)
    if datatype in ("auto", "morphology"):  # STANDARD is also the default, so the symbols decide
        start = "".join(line.split(None, 1)[-1] for line, _ in islice(_lines(command), 20))
        datatype = "morphology" if mostly_digits(start) or _in_own_symbols(start, declared.symbols) else "auto"
    sets = _StateSets(datatype, _lettered_states(declared) if datatype == "morphology" else {})
    is_unlabelled = declared.is_on("nolabels") or ("labels" in settings and not declared.is_on("labels"))
    if (is_unlabelled or declared.is_on("transpose")) and not declared.labels:
        raise InputError("a matrix with NOLABELS or TRANSPOSE takes its names from TAXLABELS. Add that command.")
    if declared.is_on("transpose"):
        rows = _transposed(command, declared, sets)
    elif is_unlabelled:
        rows = _unlabelled(command, declared, sets, sites)
    else:
        rows = _labelled(command, sets, taxa, sites, declared.is_on("interleave"))
    if fault := disagreement(rows, taxa or len(rows), sites):
        raise InputError(
            f"DIMENSIONS declares NTAX={taxa} and NCHAR={sites}, but {fault}. Correct the dimensions or the matrix; "
            "a name with spaces needs single quotes."
        )
    meanings = {own: sets.collapse(states) for own, states in _EQUATE.findall(settings.get("equate", ""))}
    meanings |= {settings[key]: usual for key, usual in _MEANINGS.items() if key in settings}
    rows = respell(rows, meanings)
    if sets.lettered:
        rows = [row._replace(symbols=row.symbols.translate(sets.lettered)) for row in rows]
    dots = "match" if "matchchar" in settings else "auto"
    polymorphisms = {symbol: own for own, symbol in sets.symbols.items()}
    return RawAlignment(rows, dots, datatype, sets.warnings(), polymorphisms=polymorphisms)


def _spelled_out(states: str) -> str:
    """0~3 is 0123."""
    return _RANGE.sub(lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), states)


def _in_own_symbols(text: str, symbols: str) -> bool:
    """Whether it is written in the declared symbols, and those are no bases or amino acids."""
    own, cells = set(symbols.upper()), [cell for cell in text[:20_000].upper() if cell.isalnum()]
    return not set("ACGT") <= own and not set("ACGU") <= own and sum(map(own.__contains__, cells)) > 0.9 * len(cells)


def _lettered_states(declared: _Declarations) -> dict[int, str]:
    """The states that the declared letters stand for: in their order, those after the last digit."""
    exact, symbols = declared.is_on("respectcase"), declared.symbols
    letters = dict.fromkeys(filter(str.isalpha, symbols if exact else symbols.upper()))
    first = max((int(digit) + 1 for digit in re.findall("[0-9]", symbols)), default=0)
    pairs = zip(letters, MORPHOLOGY.states[first:], strict=False)
    return {ord(case): state for letter, state in pairs for case in letter + ("" if exact else letter.lower())}


def _datatype(settings: dict[str, str]) -> str:
    declared = settings.get("datatype", "auto").lower()
    if declared == "mixed":  # MrBayes lists each range's type, and they may all be the same
        kinds = [kind for kind in (*DATATYPES, "continuous") if kind in settings]
        if "continuous" not in kinds and len({DATATYPES[kind] for kind in kinds}) > 1:
            return declared
        declared = kinds[-1] if kinds else declared
    if declared not in DATATYPES:
        raise InputError(f"DATATYPE={declared} is not supported. Export the other characters alone to a new file.")
    return DATATYPES[declared]


class _StateSets:
    """Turns {AG} and (AG) into the one symbol that stands for those states."""

    def __init__(self, datatype: str, lettered: dict[int, str]) -> None:
        self.datatype, self.lettered = datatype, lettered
        self.without_symbol: set[str] = set()
        self.symbols: dict[Sequence[str], str] = {}  # for the sets of a character's states
        self._known_symbol = cache(self._symbol)

    def collapse(self, text: str) -> str:
        has_sets = "{" in text or "(" in text
        return _STATE_SET.sub(lambda found: self._known_symbol(found[0]), text) if has_sets else text

    def _symbol(self, written: str) -> str:
        members = re.sub(r"[\s,/]", "", written[1:-1]).encode(errors="replace")
        if self.datatype in ("morphology", "binary") or members[:1].isdigit():
            states = set(_spelled_out(members.decode()))
            if len(states) == 1:
                return states.pop()
            return self._polymorphism(
                "".join(sorted({one.translate(self.lettered).upper() for one in states})), written
            )
        is_dna = max(members.translate(DNA.byte_codes), default=0) < len(DNA.symbols)
        alphabet = ALPHABETS.get(self.datatype, DNA if is_dna else PROTEIN)
        codes = list(members.translate(alphabet.byte_codes))
        if not codes or max(codes) >= len(alphabet.symbols):
            return written[0]  # counts as one site, and is refused with its place
        same = (alphabet.allowed == alphabet.allowed[codes].any(axis=0)).all(axis=1)
        if same.any():
            return alphabet.symbols[same.argmax()]
        self.without_symbol.add(written)
        return "?"

    def _polymorphism(self, states: str, written: str) -> str:
        if not states or not set(states) <= set(MORPHOLOGY.states):
            return written[0]
        if states[1:] and states not in self.symbols and len(self.symbols) == len(SET_SYMBOLS):
            self.without_symbol.add(written)
            return "?"
        return (
            self.symbols.setdefault(states, SET_SYMBOLS[len(self.symbols) % len(SET_SYMBOLS)]) if states[1:] else states
        )

    def warnings(self) -> list[str]:
        if not self.without_symbol:
            return []
        kind = f"states beyond the first {len(SET_SYMBOLS)} sets" if self.symbols else "amino acids without a code"
        return [
            f"Sets of {kind}, such as {min(self.without_symbol)}, were read as missing data. "
            "Write one state where it is known."
        ]


def _lines(command: Command) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(command.text.split("\n"), command.line):
        if line := line.strip():
            yield line, number


def _pieces(lines: Iterator[tuple[str, int]], sets: _StateSets) -> Iterator[tuple[str, str, int]]:
    """Each line as a name, its symbols and its number."""
    for line, number in lines:
        _, name, rest = _NAME.split(line, 1)
        yield unquote(name), sets.collapse(rest), number


def _labelled(command: Command, sets: _StateSets, taxa: int, sites: int, interleaved: bool) -> list[Row]:
    """The declared layout if it has the declared size. Files often declare the wrong one, so the other comes next."""
    readings = []
    for by_blocks in (interleaved, not interleaved):
        try:
            rows = join_blocks(_pieces(_lines(command), sets)) if by_blocks else list(_sequential(command, sets, sites))
        except InputError:
            if interleaved:
                raise
            continue
        if not disagreement(rows, taxa or len(rows), sites):
            return rows
        readings.append(rows)
    for read in (_respelled_blocks, _word_by_word):
        with suppress(InputError):
            if not disagreement(rows := read(command, sets, sites), taxa or len(rows), sites):
                return rows
    return max(readings, key=lambda rows: fitness(rows, sites))


def _respelled_blocks(command: Command, sets: _StateSets, sites: int) -> list[Row]:
    """To NEXUS, 'a b' in one block and A_b in the next are one taxon."""
    first: dict[str, str] = {}
    pieces = _pieces(_lines(command), sets)
    return join_blocks((first.setdefault(taxon_key(name), name), symbols, line) for name, symbols, line in pieces)


def _word_by_word(command: Command, sets: _StateSets, sites: int) -> list[Row]:
    """A matrix with several sequences on a line. Each is one word, or else a name could slip in among the states."""
    words = [(word, number) for line, number in _lines(command) for word in _NAME.findall(sets.collapse(line))]
    if len(words) % 2:
        raise InputError("a name has no sequence.")
    return [Row(unquote(name), symbols, line) for (name, line), (symbols, _) in batched(words, 2, strict=True)]


def _sequential(command: Command, sets: _StateSets, sites: int) -> Iterator[Row]:
    lines = _lines(command)
    for name, first, number in _pieces(lines, sets):
        parts = [squeeze(first)]
        length = len(parts[0])
        while length < sites and (following := next(lines, None)):
            parts.append(squeeze(sets.collapse(following[0])))
            length += len(parts[-1])
        yield Row(name, "".join(parts), number)


def _unlabelled(command: Command, declared: _Declarations, sets: _StateSets, sites: int) -> list[Row]:
    names = declared.labels
    lines = [squeeze(sets.collapse(line)) for line, _ in _lines(command)]
    each, spare = divmod(len(lines), len(names))
    if declared.is_on("interleave") or (each == 1 and not spare):
        return [Row(name, "".join(lines[taxon :: len(names)])) for taxon, name in enumerate(names)]
    cells = "".join(lines)
    ends = [*range(0, len(names) * sites, sites), None]  # any surplus goes to the last row, which is then refused
    return [Row(name, cells[ends[taxon] : ends[taxon + 1]]) for taxon, name in enumerate(names)]


def _transposed(command: Command, declared: _Declarations, sets: _StateSets) -> list[Row]:
    names = declared.labels
    if declared.is_on("nolabels"):
        columns = [Row("", squeeze(sets.collapse(line)), number) for line, number in _lines(command)]
    else:
        columns = join_blocks(_pieces(_lines(command), sets))
    if odd := next((column for column in columns if len(column.symbols) != len(names)), None):
        raise InputError(
            f"line {odd.line}: this site of a transposed matrix has {len(odd.symbols)} states for {len(names)} taxa. "
            "Correct it."
        )
    cells = "".join(column.symbols for column in columns)
    return [Row(name, cells[taxon :: len(names)]) for taxon, name in enumerate(names)]
