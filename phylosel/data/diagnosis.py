"""What is degenerate in the data, as far as that shows without a fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, PROTEIN
from phylosel.data.patterns import Patterns

_MAX_TAXA_FOR_OVERLAP = 2000  # every pair is compared


def data_warnings(alignment: Alignment, patterns: Patterns) -> list[str]:
    """Sentences that say what is wrong and what to do about it."""
    return [
        *sequence_warnings(alignment.names, patterns),
        *_site_warnings(patterns),
        *_state_warnings(patterns),
    ]


def identical_groups(patterns: Patterns) -> list[list[int]]:
    """The taxa that share one sequence, for each sequence that occurs more than once."""
    groups: dict[bytes, list[int]] = {}
    for taxon, row in enumerate(patterns.codes):
        groups.setdefault(row.tobytes(), []).append(taxon)
    return [group for group in groups.values() if len(group) > 1]


def repeated_sequences(patterns: Patterns) -> int:
    return sum(len(group) - 1 for group in identical_groups(patterns))


def listing(names: Sequence[object], separator: str = ", ", most: int = 10) -> str:
    """The first few names, quoted, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (separator.join(map(repr, names[:most])) or "none") + more


def sequence_warnings(names: Sequence[str], patterns: Patterns) -> Iterator[str]:
    if len(names) == 3:
        yield (
            "Three sequences have only one tree and say little about rate variation among sites. "
            "Add sequences before trusting +I or +G."
        )
    observed = patterns.codes != patterns.alphabet.missing
    has_data = patterns.has_data
    if not has_data.all():
        empty = listing([names[taxon] for taxon in np.flatnonzero(~has_data).tolist()])
        yield (
            f"There are only gaps or missing data in {empty}. Such a sequence has an arbitrary place in the tree, "
            "on a branch of length 0: remove it."
        )
    # Two sequences that each cover more than half of the patterns must overlap.
    sparse = np.flatnonzero(has_data & (2 * np.count_nonzero(observed, axis=1) <= patterns.count))
    if len(sparse) and len(names) <= _MAX_TAXA_FOR_OVERLAP:
        bits = [int.from_bytes(row.tobytes()) for row in np.packbits(observed, axis=1)]
        pairs = ((a, b) for a in sparse.tolist() for b, other in enumerate(bits) if other and not bits[a] & other)
        if pair := next(pairs, None):
            yield (
                f"Some sequences have no site in common, such as {names[pair[0]]!r} and {names[pair[1]]!r}, so their "
                "distance rests on the others alone. Check the tree, or give one with --tree."
            )


def _site_warnings(patterns: Patterns) -> Iterator[str]:
    if patterns.weights.sum() == 1:
        yield "There is only one site, so ln(n) is 0 and BIC has no penalty. No model can be chosen: add sites."
    if patterns.shared_states.all():
        yield (
            "No site is variable, so the data hold no signal about the tree or the substitution process, and the "
            "ranking reflects only state frequencies and penalties. Use a more variable locus."
        )


def _state_warnings(patterns: Patterns) -> Iterator[str]:
    alphabet = patterns.alphabet
    absent = [state for code, state in enumerate(alphabet.states) if code not in patterns.tallies]
    if absent and alphabet in (DNA, PROTEIN):
        remedy = (
            "Check that the data are not recoded or filtered, and do not use the fitted values on other data."
            if alphabet == DNA
            else "Prefer a matrix's own frequencies to +F."
        )
        yield (
            f"{', '.join(absent)} never occur{'s' * (len(absent) == 1)} in the alignment, so frequencies and rates "
            f"that involve {'it' if len(absent) == 1 else 'them'} cannot be estimated. {remedy}"
        )
