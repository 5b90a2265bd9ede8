"""Empirical amino-acid matrices: those that ship in `matrices/`, and users' files in the same (PAML) format."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import combinations, islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from phylosel.data.alphabet import PROTEIN
from phylosel.errors import InputError, OptionError
from phylosel.models.family import Design, Family, FrequencyMode
from phylosel.models.parameters import Values

# ModelFinder's default set, general matrices first. ProtTest's spelling where it has the matrix.
MATRICES = (
    *("LG", "WAG", "JTT", "Q.pfam", "JTT-DCMut", "DCMut", "VT", "PMB", "Blosum62", "Dayhoff"),
    *("Q.bird", "Q.mammal", "Q.insect", "Q.plant", "Q.yeast"),
    *("MtREV", "MtArt", "MtZoa", "MtMam", "mtMet", "mtVer", "mtInv", "CpREV"),
    *("HIVb", "HIVw", "FLU", "FLAVI", "RtREV"),
)
POISSON = "POISSON"  # one rate and equal frequencies: the matrix for which the profile mixtures were made
_SPELLINGS = {name.lower(): name for name in (*MATRICES, POISSON)} | {
    "jttdcmut": "JTT-DCMut",
    "jones": "JTT",
    "blosum": "Blosum62",
    "mtrev24": "MtREV",
}
_STATES = 20
_PAIRS = _STATES * (_STATES - 1) // 2
_FORMAT = f"A PAML matrix file starts with {_PAIRS} exchangeabilities (the lower triangle) and {_STATES} frequencies."


class Empirical(Family, Struct, frozen=True, dict=True, cache_hash=True):
    """An empirical amino-acid replacement matrix."""

    name: str
    exchangeabilities: Values  # the upper triangle, row by row
    frequencies: Values
    citation: str = ""

    alphabet = PROTEIN
    frequency_modes = ("model", "counted")

    @classmethod
    def parse(cls, word: str) -> tuple[Empirical, FrequencyMode] | None:
        """A published matrix in any spelling, or else the one in that file."""
        matrix = cls.published(word) or (read_matrix(word) if is_matrix_file(word) else None)
        return (matrix, "model") if matrix else None

    @classmethod
    def published(cls, word: str) -> Empirical | None:
        return published_matrix(_SPELLINGS[word.lower()]) if word.lower() in _SPELLINGS else None

    @classmethod
    def spellings(cls) -> str:
        return f"a PAML file or one of {', '.join(MATRICES)}"

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return matrices or matrix_list(None)

    @cached_property
    def design(self) -> Design:
        return Design(self.exchangeabilities)

    @property
    def own_frequencies(self) -> Values:
        return self.frequencies


def is_matrix_file(text: str) -> bool:
    return text.lower() not in _SPELLINGS and os.path.isfile(text)


def matrix_list(text: str | None) -> tuple[Empirical, ...]:
    """The matrices of a comma-separated list of names and paths; all published ones by default."""
    matrices: dict[str, Empirical] = {}
    for item in text.split(",") if text else MATRICES:
        if not (found := Empirical.parse(item)):
            raise OptionError(f"--matrices: {item!r} is neither a file nor one of {', '.join(MATRICES)}.")
        if matrices.setdefault((matrix := found[0]).name, matrix) != matrix:
            raise OptionError(f"--matrices: two matrices would be called {matrix.name}. Rename one of the files.")
    return tuple(matrices.values())


@cache
def published_matrix(name: str) -> Empirical:
    if name == POISSON:
        return Empirical(name, (1.0,) * _PAIRS, (1 / _STATES,) * _STATES)
    text = (Path(__file__).with_name("matrices") / f"{name}.dat").read_text("ascii")
    return replace(parse_matrix(text, name, name), citation=text.partition("Citation: ")[2].splitlines()[0])


def read_matrix(path: str) -> Empirical:
    return parse_matrix(read_table(path), own_name(path), path)


def read_table(path: str) -> str:
    try:
        return Path(path).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def own_name(path: str) -> str:
    """What models call a user's matrix: the file's name, made fit for a model name and unlike any published one."""
    name = re.sub(r"[^\w.-]", "_", Path(path).name)
    return name if "." in name and name.lower() not in _SPELLINGS else f"{name}.dat"


def own_path(name: str, *lists: str | None) -> str:
    """The path behind `own_name`, from the lists of matrices or models that a run was given."""
    classes = (item for text in lists if text for item in re.sub(r"(?i)MIX\{(.*?)\}", _without_rates, text).split(","))
    items = (item.partition("+")[0].strip() for item in classes)
    return next((item for item in items if item.lower() not in _SPELLINGS and own_name(item) == name), name)


def _without_rates(classes: re.Match[str]) -> str:
    return re.sub(r":[\d.eE+-]+", "", classes[1])


def parse_matrix(text: str, name: str, source: str) -> Empirical:
    words = ((number, word) for number, line in enumerate(text.splitlines(), 1) for word in line.split())
    values = [_number(word, f"{source}, line {number}") for number, word in islice(words, _PAIRS + _STATES)]
    if len(values) < _PAIRS + _STATES:
        raise InputError(f"{source}: the file ends after {len(values)} numbers. {_FORMAT}")
    lower, frequencies = values[:_PAIRS], values[_PAIRS:]
    total = math.fsum(frequencies)
    if abs(total - 1) > 0.01:
        raise InputError(f"{source}: the frequencies (numbers 191 to 210) sum to {total:.6g}, not 1. {_FORMAT}")
    if not all(frequencies):
        raise InputError(f"{source}: frequency {frequencies.index(0) + 1} is zero; each must be positive.")
    upper = {(i, j): lower[j * (j - 1) // 2 + i] for i, j in combinations(range(_STATES), 2)}
    if not _connected([pair for pair, rate in upper.items() if rate]):
        raise InputError(f"{source}: so many exchangeabilities are zero that some amino acids never reach the others.")
    return Empirical(name, tuple(upper.values()), tuple(frequency / total for frequency in frequencies))


def _number(word: str, place: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{place}: expected a number that is not negative, but found {word[:20]!r}. {_FORMAT}")
    return value


def _connected(pairs: list[tuple[int, int]]) -> bool:
    reached = {0}
    while crossing := [pair for pair in pairs if (pair[0] in reached) != (pair[1] in reached)]:
        reached.update(*crossing)
    return len(reached) == _STATES
