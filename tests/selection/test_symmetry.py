"""The matched-pairs tests of symmetry."""

from pathlib import Path

import pytest
from scipy.stats import chi2

import phylosel
from phylosel.selection import symmetry

EXAMPLE = Path("/usr/share/doc/iqtree/examples/example.phy")


def pair(**counts):
    """Two sequences with so many columns of each pair of states."""
    return ("".join(states[side] * count for states, count in counts.items()) for side in (0, 1))


@pytest.mark.skipif(not EXAMPLE.exists(), reason="Debian's IQ-TREE examples are not installed")
def test_the_values_of_iqtree():
    found = phylosel.check(EXAMPLE).symmetry
    tests = (found.overall, found.marginal, found.internal)
    assert found.pairs == (("LngfishAf", "Lizard"),)
    assert [test.statistic for test in tests] == pytest.approx([18.9133, 13.8114, 5.1019], abs=1e-4)
    assert [test.p_value for test in tests] == pytest.approx([0.004313, 0.003173, 0.164487], abs=1e-6)


def test_empty_cells_do_not_count_and_a_singular_covariance_is_undefined():
    a, b = pair(AA=50, CC=50, AC=9, CA=1, GT=2, TG=2)
    found = phylosel.check({"a": a, "b": b, "c": a[:100] + "-" * 14}).symmetry
    assert (found.overall.statistic, found.overall.df) == (6.4, 2)
    assert found.overall.p_value == pytest.approx(chi2.sf(6.4, 2))
    assert (found.marginal, found.internal, found.tested_pairs, found.rejected_pairs) == (None, None, 1, 1)


def test_ties_multiply_p_and_a_short_overlap_does_not_count():
    a, b = pair(AA=50, CC=50, AC=9, CA=1)
    found = phylosel.check({"a": a, "b": b, "twin": b, "scrap": "GG" + "-" * 108}).symmetry
    assert found.pairs == (("a", "b"), ("a", "twin"))
    assert found.overall.p_value == pytest.approx(2 * chi2.sf(6.4, 1))


def test_identical_sequences_have_no_test():
    assert phylosel.check(dict.fromkeys("abc", "ACGT" * 9)).symmetry is None


def test_a_large_alignment_keeps_its_most_divergent_sequences(simulated, monkeypatch):
    rows = simulated("JC", taxa=12, depth=0.05).sequences
    rows = rows | {"odd": "A" * 300, "odder": "C" * 300}
    whole = phylosel.check(rows).symmetry
    monkeypatch.setattr(symmetry, "_MOST_ROWS", 16)
    part = phylosel.check(rows).symmetry
    assert (part.pairs, part.overall, part.tested_pairs) == (whole.pairs, whole.overall, 6)
