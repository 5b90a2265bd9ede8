"""Tell the type of data by its letters. A grid is [taxon, site] in upper-case ASCII."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

BASES = "ACGTUN"

_AMINO_ACIDS_ONLY = "EFILPQ"  # a third of a typical protein, and no IUPAC nucleotide code
_RARE_IN_DNA = "DHV"  # codes for three bases, which no diploid genotype needs
_COMMON = b"ACGT-"
_CHUNK = 1 << 20
_SHORTEST_DNA = 30  # columns; A, C, G and T make up under a quarter of a typical protein
_SHORTEST_PROTEIN = 5  # columns with a letter that DNA lacks


def count_letters(cells: bytes) -> NDArray[np.intp]:
    """How often each ASCII code occurs. bincount is slow and copies to int64, so it counts only the rarer letters."""
    counts = np.zeros(128, np.intp)
    for at in range(0, len(cells), _CHUNK):
        chunk = cells[at : at + _CHUNK]
        counts += np.bincount(np.frombuffer(chunk.translate(None, _COMMON), np.uint8), minlength=128)
        counts[list(_COMMON)] += [np.count_nonzero(np.frombuffer(chunk, np.uint8) == byte) for byte in _COMMON]
    return counts


def share(counts: NDArray[np.intp], letters: str) -> float:
    """The share of `letters` among all letters but X, which is unknown in either alphabet."""
    total = counts[ord("A") : ord("Z") + 1].sum() - counts[ord("X")]
    return float(counts[list(letters.encode())].sum() / total) if total else 0.0


def looks_like_dna(counts: NDArray[np.intp]) -> bool:
    """Protein needs plenty of letters that DNA lacks: neither a typo nor heterozygous SNPs may tip the balance."""
    if share(counts, BASES) < 0.5:
        return share(counts, _AMINO_ACIDS_ONLY + _RARE_IN_DNA) < 0.05
    return share(counts, _AMINO_ACIDS_ONLY) < 0.05 or share(counts, BASES) > 0.8


def guess_datatype(counts: NDArray[np.intp]) -> str:
    digits, others = counts[ord("0") : ord("9") + 1], counts[ord("A") : ord("Z") + 1].sum()
    if digits.sum() > others:
        return "morphology" if digits[2:].any() or others else "binary"
    return "dna" if looks_like_dna(counts) else "protein"


def guess_datatypes(grids: Iterable[NDArray[np.uint8]], declared: Sequence[str]) -> list[str]:
    """The type of each charset: as declared, or else by its letters. Beside a protein, doubtful DNA is protein too."""
    guesses, doubtful = [], []
    for kind, grid in zip(declared, grids, strict=True):
        counts = count_letters(grid.tobytes())
        guesses.append(guess_datatype(counts) if kind == "auto" else kind)
        guessed_dna = kind == "auto" and guesses[-1] == "dna"
        doubtful.append(guessed_dna and share(counts, BASES) <= 0.9 and dna_columns(grid).mean() < 0.5)
    proteins = "protein" in guesses
    return ["protein" if proteins and doubt else guess for guess, doubt in zip(guesses, doubtful, strict=True)]


def dna_columns(grid: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The long runs of columns that hold mostly bases and no letter that DNA lacks.

    A run must have all four bases, which the repeats of silk and of other plain proteins do not.
    """
    suspects = np.flatnonzero(~_among(grid, _AMINO_ACIDS_ONLY).any(axis=0))
    letters = grid.take(suspects, axis=1)
    bases, codes = (_among(letters, symbols).sum(axis=0) for symbols in ("ACGTU", "RYSWKMBDHVJZO"))
    is_dna, has_data = np.zeros(grid.shape[1], bool), np.ones(grid.shape[1], bool)
    is_dna[suspects], has_data[suspects] = bases >= codes, bases + codes > 0
    columns = np.flatnonzero(has_data)  # empty columns neither break a run nor lengthen it
    mostly_bases = is_dna[columns]
    # Nor does a single column of ambiguity codes break one.
    mostly_bases[1:-1] |= mostly_bases[:-2] & mostly_bases[2:] & np.isin(columns[1:-1], suspects)
    runs = np.flatnonzero(np.diff(mostly_bases, prepend=False, append=False)).reshape(-1, 2)
    found = np.zeros(grid.shape[1], bool)
    for start, end in runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_DNA]:
        run = slice(columns[start], columns[end - 1] + 1)
        counts = count_letters(grid[:, run].tobytes().replace(b"N", b""))
        rarest = min(share(counts, base) for base in ("A", "C", "G", "TU"))
        found[run] = rarest >= 0.01 and share(counts, BASES) > 0.8
    return found


def holds_protein(grid: NDArray[np.uint8]) -> bool:
    """Whether the letters are those of a protein, and in more columns than typing errors would explain."""
    telling = _among(grid, _AMINO_ACIDS_ONLY).any(axis=0).sum()
    return bool(telling >= _SHORTEST_PROTEIN) and not looks_like_dna(count_letters(grid.tobytes()))


def _among(grid: NDArray[np.uint8], letters: str) -> NDArray[np.bool_]:
    table = bytes(chr(byte) in letters for byte in range(256))
    return np.frombuffer(grid.tobytes().translate(table), bool).reshape(grid.shape)
