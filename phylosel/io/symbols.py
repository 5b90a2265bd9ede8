"""From rows of text to a checked alignment: names, lengths, data type and symbols."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import BINARY, DNA, INVALID, MORPHOLOGY, PROTEIN, Alphabet, letters
from phylosel.data.charset import spans_excerpt, spans_of
from phylosel.errors import InputError
from phylosel.io.datatypes import BASES, count_letters, dna_columns, guess_datatype, holds_protein, share
from phylosel.io.limits import check_size
from phylosel.io.raw import RawAlignment, Row, repeated_name, stray_symbol, usual_length

_MARKS = {"*": "a stop codon or a deletion", "!": "a frameshift"}
_GAP_LIKE = "~.*!"
_ESCAPED_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")


def to_alignment(raw: RawAlignment, label: str, datatype: str, dots: str) -> Alignment:
    """Check and encode the rows. The user's `datatype` and `dots` override what the file declares."""
    rows = raw.rows
    cells = _cells(raw, dots)
    counts = count_letters(cells)
    declared = raw.datatype if datatype == "auto" else datatype
    if declared == "mixed":
        raise InputError(
            "it mixes types of data. Choose a model for each with `phylosel partition`, or take out one, as with "
            "`phylosel convert FILE --dna-columns FIRST-LAST --to fasta`."
        )
    alphabet = letters(guess_datatype(counts) if declared == "auto" else declared, raw.polymorphisms)
    table = bytearray(alphabet.byte_codes)
    for symbol in _GAP_LIKE:
        table[ord(symbol)] = alphabet.missing
    present = {chr(byte): table[byte] for byte in np.flatnonzero(counts).tolist()}
    unknown = "".join(symbol for symbol, code in present.items() if code == INVALID)
    if datatype == "auto" and (alphabet is PROTEIN or unknown):
        _refuse_hidden_dna(np.frombuffer(cells, np.uint8).reshape(len(rows), -1), alphabet is PROTEIN)
    if declared == "auto" and alphabet is PROTEIN:
        _refuse_dna_rows(rows)
    if (
        datatype == "auto"
        and alphabet == MORPHOLOGY
        and dna_columns(np.frombuffer(cells, np.uint8).reshape(len(rows), -1)).any()
    ):
        raise InputError("it mixes DNA and digits. Give each a charset, and run `phylosel partition`.")
    if unknown:
        raise _unknown_symbol(rows, f"[{re.escape(unknown)}]", alphabet)
    if set(present.values()) == {alphabet.missing}:
        raise InputError("every site of every sequence is a gap or missing data. Check the step that wrote the file.")
    codes = np.frombuffer(cells.translate(table), np.uint8).reshape(len(rows), -1)
    warnings = (*raw.warnings, *_interpretations(rows, counts, alphabet, guessed=declared == "auto"))
    return Alignment(tuple(row.name for row in rows), codes, alphabet, label, warnings)


def letter_grid(raw: RawAlignment, dots: str) -> NDArray[np.uint8]:
    """[taxon, site] in upper-case ASCII. Names and lengths are checked, but not yet the symbols."""
    return np.frombuffer(_cells(raw, dots), np.uint8).reshape(len(raw.rows), -1)


def masked(raw: RawAlignment, grid: NDArray[np.uint8], kept: NDArray[np.bool_]) -> RawAlignment:
    """With the letters of `grid`, and "?" outside the kept columns, so that messages still give a symbol's place."""
    shown = np.where(kept, grid, np.uint8(ord("?")))
    rows = [row._replace(symbols=line.tobytes().decode()) for row, line in zip(raw.rows, shown, strict=True)]
    return replace(raw, rows=rows)


def _refuse_hidden_dna(grid: NDArray[np.uint8], as_protein: bool) -> None:
    """Every base is also an amino acid's letter, so nothing else would stop DNA from being fitted as protein."""
    if not (is_dna := dna_columns(grid)).any():
        return
    if holds_protein(grid.compress(~is_dna, axis=1)):
        raise InputError(
            f"it mixes DNA (about columns {spans_excerpt(spans_of(np.flatnonzero(is_dna)))}) and protein, and no one "
            "model fits both. List the columns of each in a file, in lines such as 'DNA, gene1 = 1-300' and "
            "'PROT, gene2 = 301-400', and run `phylosel partition` with --partitions FILE. "
            "If all are amino acids, use --datatype protein."
        )
    if as_protein:
        raise InputError(
            f"it would be read as protein, but columns {spans_excerpt(spans_of(np.flatnonzero(is_dna)))} look like "
            "DNA. Say which it is with --datatype dna or --datatype protein, or, if it holds both, "
            "run `phylosel partition` with a charset for each."
        )


def _check_names(rows: Sequence[Row], fewest: int) -> None:
    seen: dict[str, int] = {}
    for number, (name, _, line) in enumerate(rows, 1):
        if not name.strip():
            raise InputError(f"sequence {number}{f' (line {line})' if line else ''} has no name. Give it one.")
        if "\n" in name or "\r" in name:
            raise InputError(f"the name {name!r} holds a line break, which no tree file can. Remove it.")
        if name in seen:
            raise repeated_name(name, seen[name], line)
        seen[name] = line
    if len(rows) < fewest:
        held = {0: "no sequence", 1: "only 1 sequence", 2: "only 2 sequences"}[len(rows)]
        raise InputError(f"it holds {held}; a tree needs at least 3. Add sequences.")


def _check_lengths(rows: Sequence[Row]) -> None:
    if empty := next((row for row in rows if not row.symbols), None):
        raise InputError(f"{empty} is empty. Add its data or remove it.")
    usual, agreeing = usual_length(rows)
    if agreeing < len(rows):
        _refuse_stray_symbols([row for row in rows if len(row.symbols) != usual])
        aligned = 2 * agreeing > len(rows)
        model = next(row for row in rows if len(row.symbols) == usual) if aligned else rows[0]
        odd = next(row for row in rows if len(row.symbols) != len(model.symbols))
        remedy = (
            "Mend or remove it" if aligned else "The sequences seem not to be aligned: align them (with MAFFT, say)"
        )
        if aligned and odd is rows[-1] and len(odd.symbols) < usual:
            remedy = "The file may have been cut short: copy it again"
        raise InputError(f"{odd} has {len(odd.symbols)} sites, but {model.name!r} has {len(model.symbols)}. {remedy}.")
    check_size(len(rows), usual)


def _refuse_stray_symbols(rows: Sequence[Row]) -> None:
    """Stray text makes a row too long, and is the better thing to report."""
    if any(re.search(pattern := stray_symbol(rows), row.symbols) for row in rows):
        raise _unknown_symbol(rows, pattern, None)


def _cells(raw: RawAlignment, dots: str) -> bytes:
    """All rows, checked and end to end, in upper case, with any dots that stand for the first row filled in."""
    rows, dots = raw.rows, raw.dots if dots == "auto" else dots
    _check_names(rows, raw.fewest_rows)
    _check_lengths(rows)
    if not all(row.symbols.isascii() for row in rows):
        _refuse_stray_symbols(rows)
    cells = "".join(row.symbols for row in rows).encode().upper()
    if dots == "gap" or b"." not in cells:
        return cells
    if dots == "auto":
        row, site = _find(rows, r"\.")
        raise InputError(
            f"{row} has '.' at site {site + 1}, which may mean a match with the first sequence or a gap. "
            "Say which with --dots match or --dots gap."
        )
    if "." in rows[0].symbols:
        raise InputError(
            f"{rows[0]} has '.' at site {rows[0].symbols.index('.') + 1}, but as the first it has nothing to match. "
            "If dots are gaps, use --dots gap."
        )
    grid = np.frombuffer(cells, np.uint8).reshape(len(rows), -1)
    return np.where(grid == ord("."), grid[0], grid).tobytes()


def _refuse_dna_rows(rows: Sequence[Row]) -> None:
    for row in rows:
        if (
            re.fullmatch(f"[-?{_GAP_LIKE}{BASES}]*+", row.symbols, re.I)
            and len(re.findall("[ACGTU]", row.symbols, re.I)) > 30
        ):
            raise InputError(
                f"{row} looks like DNA, but others look like protein. Remove or translate it, "
                "or use --datatype protein if it is one."
            )


def _find(rows: Sequence[Row], pattern: str) -> tuple[Row, int]:
    search = re.compile(pattern, re.I | re.A).search
    return next((row, found.start()) for row in rows if (found := search(row.symbols)))


def _unknown_symbol(rows: Sequence[Row], pattern: str, alphabet: Alphabet | None) -> InputError:
    row, site = _find(rows, pattern)
    symbol = row.symbols[site]
    remedy = "Correct it, or write ? for an unknown state"
    if _ESCAPED_BYTE.match(row.symbols, site):
        symbol = row.symbols[site : site + 4]
        remedy = "That byte is not UTF-8: remove it, or save the file as UTF-8"
    elif alphabet == BINARY:
        remedy = "Correct it, or use --datatype morphology"
    elif symbol.isdigit():
        remedy = (
            "Remove any position numbers. If these are characters, give them a charset and use `phylosel partition`"
        )
    elif symbol in "\u2013\u2014\u2212":
        remedy = "A word processor may have changed the gaps: write them as plain hyphens"
    elif alphabet is DNA and symbol.isalpha():
        remedy = "Correct it, or use --datatype protein if these are amino acids"
    kind = alphabet.label if alphabet else "sequence"
    return InputError(f"{row} has {symbol!r} at site {site + 1}, which is not a {kind} symbol. {remedy}.")


def _interpretations(rows: Sequence[Row], counts: NDArray[np.intp], alphabet: Alphabet, guessed: bool) -> list[str]:
    warnings = []
    for mark, meaning in _MARKS.items():
        if count := counts[ord(mark)]:
            row, site = _find(rows, re.escape(mark))
            warnings.append(
                f"'{mark}' ({meaning}) was read as missing data in {count} {'places' if count > 1 else 'place'}, "
                f"first in {row.name!r} at site {site + 1}. Check the alignment there."
            )
    bases = share(counts, BASES)
    if alphabet is PROTEIN and bases > 0.9:
        warnings.append("The data were read as protein, as declared, but look like DNA. If so, use --datatype dna.")
    if alphabet is DNA and guessed and bases < 0.5:
        warnings.append(
            "The data were read as DNA, although most letters are ambiguity codes. "
            "If they are amino acids, use --datatype protein."
        )
    if alphabet == MORPHOLOGY and guessed:
        warnings.append("The digits were read as morphological characters. There is no model for 0/1/2 genotypes.")
    if escaped := next((row for row in rows if _ESCAPED_BYTE.search(row.name)), None):
        warnings.append(
            f"Some names are not UTF-8 and are shown with escapes, as in {escaped.name}. "
            "Save the file as UTF-8 to keep their accents."
        )
    return warnings
