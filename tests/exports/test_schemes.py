"""Schemes in BEAST 2 and PAUP*, and exports of sequences in memory."""

import pytest
from peers import beast_start, needs
from schemes import FAST, PEPTIDE, SKEWED, SLOW, loci

import phylosel


@needs("beast2-mcmc")
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        ([SLOW, SKEWED, FAST], {}),
        ([SLOW, SKEWED], {"branches": "shared", "partitions": {"a": "1-250", "b": "301-600"}}),
        ([SKEWED, PEPTIDE], {"branches": "separate", "matrices": "WAG"}),
    ],
)
def test_beast_starts_at_the_likelihood_of_the_scheme(classes, options, tmp_path):
    data = loci(classes, absent=[(0, 2), (0, 5)])
    data = data._replace(rows=dict(sorted(data.rows.items(), key=lambda row: row[1][-50:])))
    result = data.partition(gamma_median=True, program="beast2", **options)
    text = phylosel.export(result, "beast2", alignment=data.rows).text
    assert beast_start(text, tmp_path) == pytest.approx(result.lnl, abs=0.01)


def test_paup_gets_a_model_for_each_subset():
    data = loci([SLOW, FAST])
    text = phylosel.export(data.partition(partitions={"a": "1-290", "b": "301-600"}), "paup").text
    assert "model name=s2_b nst=1 basefreq=equal rates=equal pinvar=0;" in text
    assert "exclude 291-300;\n    charpartition phylosel = s1_a: 1-290 291-300, s2_b: 301-600;" in text
    with pytest.raises(phylosel.InputError, match="linked branch lengths"):
        phylosel.export(data.partition(branches="separate"), "paup")


def test_paup_takes_a_protein_that_is_no_subset():
    rows = loci([PEPTIDE], sites=50).rows
    assert phylosel.select(rows, program="paup", matrices="WAG,FLU", rates="E").matrices.keys() == {"WAG"}


def test_sequences_in_memory_must_be_those_that_were_fitted(simulated):
    rows = simulated().sequences
    result = phylosel.fit(rows, "JC")
    assert rows[min(rows)] in phylosel.export(result, "mrbayes", with_data=True, alignment=rows).text
    with pytest.raises(phylosel.InputError, match="alignment= in Python"):
        phylosel.export(result, "beast2")
    with pytest.raises(phylosel.InputError, match="has changed"):
        phylosel.export(result, "beast2", alignment=simulated(seed=2).sequences)
