"""Which sites count: SNP data, counted constant sites and empty columns."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import phylosel
from phylosel.cli import main
from phylosel.data.ascertainment import lacks_constant_sites
from phylosel.results.json import from_json
from phylosel.selection.sample import CORRECTED, UNCORRECTED, UNDECIDED

FEW = {"schemes": 3, "threads": 1}
SNPS = phylosel.simulate("K80{4}+ASC", taxa=12, sites=200, depth=0.001).sequences
HETEROZYGOTES = dict(zip(("AC", "AG", "AT", "CG", "CT", "GT"), "MRWSYK", strict=True))


def appended(sequences, columns):
    return {name: letters + columns for name, letters in sequences.items()}


def masked(sequences, sites):
    """The first sites keep only the commonest allele, and so look constant."""
    columns = list(zip(*sequences.values(), strict=True))
    for site in range(sites):
        major = max(sorted(set(columns[site])), key=columns[site].count)
        columns[site] = [base if base == major else "N" for base in columns[site]]
    return dict(zip(sequences, map("".join, zip(*columns, strict=True)), strict=True))


def diploids(sequences):
    rows = sorted(sequences.values())  # relatives mate, so some minor alleles are homozygous
    genotypes = (zip(mother, father, strict=True) for mother, father in zip(rows[::2], rows[1::2], strict=True))
    return {
        f"d{number}": "".join(a if a == b else HETEROZYGOTES[min(a, b) + max(a, b)] for a, b in genotype)
        for number, genotype in enumerate(genotypes)
    }


@pytest.mark.parametrize(
    "sequences", [SNPS, appended(SNPS, "A"), appended(SNPS, "ACGT-N"), masked(SNPS, 8), diploids(SNPS)]
)
def test_snp_data_are_corrected_by_default(sequences):
    result = phylosel.select(sequences, **FEW)
    asked = phylosel.select(sequences, asc=True, drop_constant=True, **FEW)
    assert all(fit.name.endswith("+ASC") for fit in result.models)
    assert result.models == asked.models
    assert CORRECTED in result.warnings and not any("--asc" in warning for warning in asked.warnings)
    assert "variable sites only" in phylosel.to_text(result).splitlines()[0]
    assert "variable sites only" not in phylosel.to_text(asked).splitlines()[0]
    assert CORRECTED in phylosel.check(sequences).warnings


@pytest.mark.parametrize("options", [{"asc": False}, {"models": "JC,K80"}])
def test_named_models_and_no_asc_stay_as_written(options):
    result = phylosel.select(SNPS, **FEW | options)
    assert not any("ASC" in fit.name for fit in result.models)
    assert UNCORRECTED in result.warnings


def test_the_flags(tmp_path):
    path = tmp_path / "snps.fasta"
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in SNPS.items()))
    for flags, corrected in (([], True), (["--asc"], True), (["--no-asc"], False)):
        run = CliRunner().invoke(main, ["select", str(path), "--schemes", "3", "--json", "-", *flags])
        assert ("+ASC" in json.loads(run.stdout)["best"]["bic"]) == corrected


@pytest.mark.parametrize("options", [{"rates": "I,I+G"}, {"program": "mrbayes"}])
def test_options_that_rule_out_the_correction_are_refused_with_advice_that_works(options):
    with pytest.raises(phylosel.InputError, match=r"variable sites only.*--no-asc"):
        phylosel.select(SNPS, **FEW | options)
    assert "ASC" not in phylosel.select(SNPS, asc=False, **FEW | options).winner.name


def test_too_few_snps_to_tell():
    few = {name: letters[:8] for name, letters in SNPS.items()}
    assert UNDECIDED in phylosel.select(few, **FEW).warnings
    assert UNDECIDED not in phylosel.select(few, asc=True, **FEW).warnings


@settings(derandomize=True, deadline=None)
@given(
    model=st.sampled_from(["JC", "K80{30}", "HKY{5}+F{.45,.05,.05,.45}", "GTR+G4", "LG"]),
    lengths=st.lists(st.sampled_from([0.001, 0.03, 0.3, 1, 10]), min_size=3, max_size=12),
    sites=st.sampled_from([5, 20, 100, 3000]),
)
def test_neither_saturation_nor_few_sites_pass_for_snps(model, lengths, sites):
    tree = "(" + ",".join(f"t{taxon}:{length}" for taxon, length in enumerate(lengths)) + ");"
    assert not lacks_constant_sites(phylosel.simulate(model, tree=tree, sites=sites).alignment)


def test_many_ambiguity_codes_do_not_pass_for_snps():
    alignment = phylosel.simulate("HKY{4}", taxa=300, sites=1000, depth=0.002).alignment
    noisy = np.random.default_rng(1).random(alignment.codes.shape) < 0.01
    codes = [alignment.alphabet.symbols.index(symbol) for symbol in "RYRY"]
    alignment.codes[noisy] = np.take(codes, alignment.codes[noisy])
    assert not lacks_constant_sites(alignment)


@pytest.mark.parametrize("tree", ["parsimony", "bionj", "ml"])
def test_constant_sites_equal_the_expanded_alignment(tree):
    options = FEW | {"tree": tree, "frequencies": "equal,ml,counted"}
    sequences = appended(SNPS, "C")
    counted = phylosel.select(sequences, constant_sites="1000,2000,0,4000", **options)
    expanded = phylosel.select(appended(sequences, "A" * 1000 + "C" * 2000 + "T" * 4000), **options)
    assert counted.alignment == expanded.alignment and counted.alignment.sample_size == 7201
    assert (counted.models, counted.tree, counted.warnings) == (expanded.models, expanded.tree, expanded.warnings)


def test_a_genome_of_constant_sites_gives_lengths_per_genome_site():
    result = phylosel.fit(SNPS, "JC", constant_sites=[250_000_000] * 4)
    assert sum(result.winner.branch_lengths) == pytest.approx(200 / 1e9, rel=0.05)


def test_assess_takes_the_constant_sites():
    quick = {"models": "JC,K80", "replicates": 3}
    counted = phylosel.assess(SNPS, constant_sites=(100, 100, 100, 100), **quick)
    expanded = phylosel.assess(appended(SNPS, "".join(base * 100 for base in "ACGT")), **quick)
    assert counted.assessment == expanded.assessment


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constant_sites": "1,2,3"}, "four whole numbers"),
        ({"constant_sites": "1,2,3,-4"}, "four whole numbers"),
        ({"constant_sites": "1,2,3,4", "asc": True}, "cannot go with"),
        ({"constant_sites": "1,2,3,4", "datatype": "protein"}, "holds protein"),
    ],
)
def test_bad_constant_sites(options, message):
    with pytest.raises(phylosel.OptionError, match=message):
        phylosel.select(SNPS, **options)


def test_empty_columns_change_nothing(simulated):
    sequences = simulated().sequences
    plain, padded = (phylosel.select(appended(sequences, gaps), **FEW) for gaps in ("", "-N?" * 300))
    assert (padded.alignment.sites, padded.alignment.sample_size) == (1200, 300)
    assert (padded.models, padded.warnings) == (plain.models, plain.warnings)


def test_empty_columns_change_no_partitioning(simulated):
    sequences = simulated().sequences
    plain, padded = (phylosel.partition(appended(sequences, gaps), codons="all", **FEW) for gaps in ("", "-" * 900))
    assert (padded.sites, padded.alignment.sample_size, padded.bic) == (1200, 300, plain.bic)


def test_a_stored_result_keeps_the_n_that_it_was_scored_with(simulated):
    result = phylosel.select(simulated().sequences, **FEW)
    document = json.loads(phylosel.to_json(result))
    del document["alignment"]["sample_size"]
    assert phylosel.report(from_json(json.dumps(document)), criterion="bic").models == result.models


def test_partitioned_snps_are_corrected_too(tmp_path):
    path, halves = tmp_path / "snps.fasta", "DNA, a = 1-100\nDNA, b = 101-201\n"
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in appended(SNPS, "A").items()))
    scheme = phylosel.partition(path, partitions=halves, branches="shared", merge=True, **FEW)
    whole = phylosel.select(path, **FEW).winner
    assert [subset.model for subset in scheme.subsets] == [whole.name]
    assert scheme.bic == pytest.approx(whole.bic, abs=0.05) and scheme.unassigned == ((201, 201, 1),)
    assert "variable sites only" in phylosel.to_text(scheme).splitlines()[0]
    assert "+ASC" in phylosel.export(scheme, "iqtree").text


def test_snps_beside_a_gene_have_their_own_correction():
    gene = phylosel.simulate("JC", taxa=12, sites=600, depth=0.02).sequences
    both, parts = {name: SNPS[name] + gene[name] for name in SNPS}, "DNA, snps = 1-200\nDNA, gene = 201-800\n"
    result = phylosel.partition(both, partitions=parts, merge=True, **FEW)
    assert [subset.model.endswith("+ASC") for subset in result.subsets] == [True, False]
    assert any("only variable sites in 'snps'" in warning for warning in result.warnings)
    assert phylosel.partition(both, partitions=parts, charsets="snps", **FEW).subsets[0].model.endswith("+ASC")
    assert len(phylosel.partition(both, partitions=parts, asc=False, **FEW).subsets) == 2
