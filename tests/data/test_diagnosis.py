import pytest

from phylosel.data.diagnosis import data_warnings
from phylosel.data.patterns import compress
from phylosel.io.alignment import read_alignment

SOUND = ["ACGTAC", "ACGTAT", "ACGAAC", "ACCTAC"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (SOUND, []),
        (SOUND[:3], ["Three sequences"]),
        ([*SOUND, SOUND[1]], []),
        ([*SOUND, "--NN??"], ["only gaps or missing data in 'e'"]),
        ([*SOUND, "ACG---", "---TAC"], ["no site in common, such as 'e' and 'f'"]),
        ([row + "-N" for row in SOUND], []),
        (["ACGT", "ACG-", "RCGT", "A-GT"], ["No site is variable"]),
        ([row.replace("G", "T") for row in SOUND], ["G never occurs"]),
        (["A", "C", "G", "T"], ["only one site"]),
    ],
)
def test_warnings(rows, expected):
    alignment = read_alignment(dict(zip("abcdef", rows, strict=False)))
    warnings = data_warnings(alignment, compress(alignment))
    assert len(warnings) == len(expected)
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))
