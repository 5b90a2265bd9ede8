"""Pearson's test of each sequence's composition against the whole alignment's."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from phylosel.data.diagnosis import listing
from phylosel.data.patterns import Patterns
from phylosel.ranking.chisquare import log_p_value

_OUTLIER_LEVEL = 0.05  # for the whole alignment, so it is divided among the sequences
_MIN_EXPECTED = 5  # rarer states are pooled, or the chi-square approximation fails


def symbol_counts(patterns: Patterns) -> NDArray[np.float64]:
    """[taxon, code]"""
    return np.array([np.bincount(row, patterns.weights, len(patterns.alphabet.allowed)) for row in patterns.codes])


def composition_p_values(states: NDArray[np.float64]) -> list[float | None]:
    """From the counts of each taxon's states. None where there are too few to test."""
    overall = states.sum(axis=0) / max(states.sum(), 1)
    order = np.argsort(overall)
    expected = np.outer(states.sum(axis=1), overall[order])
    return list(map(_p_value, states[:, order].tolist(), expected.tolist(), strict=True))


def is_outlier(p_value: float | None, taxa: int) -> bool:
    return p_value is not None and p_value < _OUTLIER_LEVEL / taxa


def composition_outliers(patterns: Patterns) -> list[int]:
    if patterns.alphabet.name == "morphology":  # a symbol means something else in every character
        return []
    p_values = composition_p_values(symbol_counts(patterns)[:, : patterns.alphabet.size])
    return [taxon for taxon, p_value in enumerate(p_values) if is_outlier(p_value, len(p_values))]


def composition_warnings(names: Sequence[str], patterns: Patterns) -> Iterator[str]:
    if outliers := [names[taxon] for taxon in composition_outliers(patterns)]:
        yield (
            f"The composition of {listing(outliers)} differs from the whole alignment's, but every model assumes one "
            "composition for all. Look for contamination or a reversed strand, and compare runs with and without them."
        )


def _p_value(observed: list[float], expected: list[float]) -> float | None:
    """The states come rarest first. The first class takes the rare ones, and as many more as make it common."""
    rare = sum(count < _MIN_EXPECTED for count in expected)
    pooled = max(rare, 1 + sum(total < _MIN_EXPECTED for total in accumulate(expected)))
    if pooled >= len(expected):
        return None
    classes = [
        (sum(observed[:pooled]), sum(expected[:pooled])),
        *zip(observed[pooled:], expected[pooled:], strict=True),
    ]
    statistic = sum((count - mean) ** 2 / mean for count, mean in classes)
    return math.exp(log_p_value(statistic, len(classes) - 1, boundary=False))
