"""Alignments in the plainest form of each format, which every other program reads."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec.structs import replace
lazy from anyascii import anyascii

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import PROTEIN
from phylosel.data.charset import Charset, spans_text
from phylosel.io.fasta import letters_of, write_fasta
from phylosel.io.text import first_few

_NEXUS_TYPES = {"codon": "dna", "binary": "restriction", "morphology": "standard"}
_LONGEST_NAME = 90  # MrBayes and PhyML stop at about 100
_LONGEST_WORD = 10_000  # columns without a space; MrBayes stops at 99,990 characters


def plain_names(names: Sequence[str]) -> list[str]:
    """Distinct names of ASCII letters, digits, dots and underscores. Those that are so already stay as they are."""
    cleaned = [_plain_name(name) for name in names]
    plain = [""] * len(names)
    taken: set[str] = set()  # in lower case, since NEXUS ignores case
    copies: dict[str, int] = {}  # the last number given to each stem, so that no search starts over
    for index in sorted(range(len(names)), key=lambda index: cleaned[index] != names[index]):
        name, stem = cleaned[index], cleaned[index][: _LONGEST_NAME - 8]
        while name.lower() in taken:
            copies[stem.lower()] = copies.get(stem.lower(), 1) + 1
            name = f"{stem}_{copies[stem.lower()]}"
        taken.add(name.lower())
        plain[index] = name
    return plain


def renamings(names: Sequence[str]) -> list[str]:
    """A sentence on the names that `plain_names` changes, if it changes any."""
    changes = [f"{old!r} is now {new}" for old, new in zip(names, plain_names(names), strict=True) if old != new]
    sentence = f"Names were simplified for the next program, in the same order: {first_few(changes)}."
    return [sentence] if changes else []


def plain_rows(alignment: Alignment) -> list[tuple[str, str]]:
    """Each sequence's plain name and its letters."""
    return list(zip(plain_names(alignment.names), letters_of(alignment), strict=True))


def plain_fasta(alignment: Alignment) -> str:
    return write_fasta(replace(alignment, names=tuple(plain_names(alignment.names))))


def plain_phylip(alignment: Alignment) -> str:
    rows = [(name, letters.replace("J", "X")) for name, letters in plain_rows(alignment)]  # PhyML and RAxML lack J
    return f"{alignment.taxa} {alignment.sites}\n" + "".join(_padded(rows))


def plain_nexus(alignment: Alignment, datatypes: Sequence[str] = ()) -> str:
    """For mixed data, `datatypes` gives the type of each column."""
    runs, end = [], 0
    for kind, columns in groupby(
        datatypes or [alignment.alphabet.name] * alignment.sites, lambda kind: _NEXUS_TYPES.get(kind, kind)
    ):
        runs.append((kind, end, end := end + len(list(columns))))
    datatype = f"mixed({','.join(f'{kind}:{a + 1}-{b}' for kind, a, b in runs)})" if runs[1:] else runs[0][0]
    polymorphisms = {ord(symbol): f"{{{''.join(own)}}}" for symbol, own in alignment.alphabet.polymorphisms.items()}
    # MrBayes lacks the amino-acid codes B, Z and J.
    sets = str.maketrans({symbol: f"{{{states}}}" for symbol, states in PROTEIN.ambiguities.items()})
    words = [(kind, at, min(at + _LONGEST_WORD, b)) for kind, a, b in runs for at in range(a, b, _LONGEST_WORD)]
    rows = [
        (
            name,
            " ".join(letters[a:b].translate(sets if kind == PROTEIN.name else polymorphisms) for kind, a, b in words),
        )
        for name, letters in zip(plain_names(alignment.names), letters_of(alignment, polymorphic=True), strict=True)
    ]
    return (
        f"#NEXUS\nbegin data;\n    dimensions ntax={alignment.taxa} nchar={alignment.sites};\n"
        f"    format datatype={datatype} missing=? gap=-;\n    matrix\n"
        + "".join(f"    {line}" for line in _padded(rows))
        + "    ;\nend;\n"
    )


def plain_sets(charsets: Sequence[Charset]) -> str:
    named = zip(plain_names([charset.name for charset in charsets]), charsets, strict=True)
    return (
        "begin sets;\n" + "".join(f"    charset {name} = {spans_text(own.spans)};\n" for name, own in named) + "end;\n"
    )


WRITERS: dict[str, Callable[[Alignment], str]] = {"fasta": plain_fasta, "phylip": plain_phylip, "nexus": plain_nexus}


def _plain_name(name: str) -> str:
    if not name.isascii():
        name = anyascii(unicodedata.normalize("NFC", name))
    name = re.sub(r"[^\w.]", "_", name, flags=re.A)
    # NEXUS reads a number as a taxon's position.
    return ("t" + name if re.fullmatch(r"[\d.]*", name) else name)[:_LONGEST_NAME]


def _padded(rows: list[tuple[str, str]]) -> list[str]:
    width = max(9, *(len(name) for name, _ in rows))  # short names then suit strict PHYLIP too
    return [f"{name:<{width}} {letters}\n" for name, letters in rows]
