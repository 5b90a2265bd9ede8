"""DNA that codes for a protein: its reading frame, its codons and its translation."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, GENETIC_CODES, PROTEIN, TRIPLETS, amino_acids, codons
from phylosel.errors import InputError

_UNKNOWN = len(TRIPLETS)  # a triplet with any gap or ambiguity
_USUAL_STOPS = ("TAA", "TAG")  # in all but a few codes. With these, most runs need not load the tables.
# Columns with a stop in the other two frames. If stops fell on frames at random, 15 would spare one in 0.7% of cases.
CLEARLY, POSSIBLY = 15, 6


class Frame(Struct, frozen=True):
    start: int  # the first column of the first codon: 1, 2 or 3
    codes: tuple[int, ...]  # the genetic codes under which it has no inner stop

    def __str__(self) -> str:
        codes = ", ".join(map(str, self.codes))
        return f"from column {self.start} under " + (
            f"the genetic codes {codes}" if self.codes[1:] else f"genetic code {codes}"
        )


def reading_frame(dna: Alignment, code: int = 1, evidence: int = CLEARLY) -> int | None:
    """The first column of the first codon, if one frame alone is free of inner stops."""
    stops = _USUAL_STOPS if code == 1 else [triplet for triplet in TRIPLETS if triplet not in amino_acids(code)]
    is_stop = np.array([triplet in stops for triplet in (*TRIPLETS, "")])
    counts = [int(is_stop.take(_inner(_triplets(dna, start))).any(axis=0).sum()) for start in (1, 2, 3)]
    return counts.index(0) + 1 if counts.count(0) == 1 and sum(counts) >= evidence else None


def open_frame(dna: Alignment, start: int) -> Frame:
    seen = {TRIPLETS[number] for number in np.unique(_inner(_triplets(dna, start))) if number != _UNKNOWN}
    return Frame(start, tuple(code for code in GENETIC_CODES if seen <= amino_acids(code).keys()))


def to_codons(dna: Alignment, code: int, *, ends: bool = True) -> Alignment:
    """A stop that ends a sequence becomes missing data. Any other is refused, unless there are no `ends` to go by."""
    if dna.sites < 3:
        raise InputError(f"{dna.source}: it has {dna.sites} columns, and a codon takes 3.")
    alphabet, triplets, warnings = codons(code), _triplets(dna, 1), list(dna.warnings)
    places = {codon: number for number, codon in enumerate(alphabet.states)}
    is_stop = np.array([triplet not in places for triplet in TRIPLETS] + [False])
    if ends and len(inner := np.argwhere(is_stop[_inner(triplets)])):
        raise _inner_stop(dna, code, TRIPLETS[triplets[*inner[0]]], *inner[0].tolist())
    if spare := dna.sites % 3:
        warnings.append(f"The last {'column makes' if spare == 1 else 'two columns make'} no codon, and went unused.")
    table = np.array([places.get(triplet, alphabet.missing) for triplet in (*TRIPLETS, "")], np.uint8)
    if (table[triplets] == alphabet.missing).all():
        raise InputError(
            f"{dna.source}: no codon is free of gaps and ambiguity. Check the frame, or use --datatype dna."
        )
    return Alignment(dna.names, table[triplets], alphabet, dna.source, tuple(warnings))


def to_bases(coded: Alignment) -> Alignment:
    table = np.array(
        [[*map(DNA.states.index, codon)] for codon in coded.alphabet.states] + [[DNA.missing] * 3], np.uint8
    )
    return replace(coded, codes=table[coded.codes].reshape(coded.taxa, -1), alphabet=DNA)


def translated(coded: Alignment) -> Alignment:
    table = np.array([*map(PROTEIN.states.index, amino_acids(coded.alphabet.code).values()), PROTEIN.missing], np.uint8)
    return replace(coded, codes=table[coded.codes], alphabet=PROTEIN)


def _triplets(dna: Alignment, start: int) -> NDArray[np.uint8]:
    """[taxon, codon]: each one's place in TRIPLETS."""
    count = max(dna.sites - start + 1, 0) // 3
    first, second, third = (dna.codes[:, start - 1 + position :: 3][:, :count] for position in range(3))
    return np.where((first | second | third) < 4, first << 4 | second << 2 | third, np.uint8(_UNKNOWN))


def _inner(triplets: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Without each sequence's last whole codon."""
    inner = triplets.copy()
    if inner.size:
        inner[np.arange(len(inner)), -1 - (triplets[:, ::-1] != _UNKNOWN).argmax(axis=1)] = _UNKNOWN
    return inner


def _inner_stop(dna: Alignment, code: int, stop: str, taxon: int, codon: int) -> InputError:
    fitting = [frame for start in (1, 2, 3) if (frame := open_frame(dna, start)).codes]
    remedy = (
        "No frame is free of stops under any genetic code. If joined genes end in them, `phylosel convert FILE "
        f"--dna-columns 1-{dna.sites} --datatype codon --code {code} --to fasta` makes them gaps. Or use --datatype dna"
    )
    if fitting:
        first = fitting[0]
        steps = [f"give --code {first.codes[0]}"] if code not in first.codes else []
        if first.start > 1:
            steps.insert(
                0, f"start it there, as `phylosel convert FILE --dna-columns {first.start}-{dna.sites} --to fasta` does"
            )
        remedy = f"It has none {', or '.join(map(str, fitting))}. If the first of those is right, {' and '.join(steps)}"
    return InputError(
        f"{dna.source}: sequence {dna.names[taxon]!r} has {stop} at site {3 * codon + 1} (codon {codon + 1}), which is "
        f"a stop in genetic code {code}. {remedy}."
    )
