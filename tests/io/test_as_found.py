"""Files as other programs and their users write them."""

import pytest
from batches import run
from schemes import FAST, SLOW, loci

import phylosel
from phylosel import InputError, PartitionOptions
from phylosel.io.alignment import parse_alignment
from phylosel.io.newick import read_tree
from phylosel.io.partitioned import read_partitioned
from phylosel.models.names import parse_model

NAMES = ("Ab_c", "De", "Fg", "Hi")
TREE = "((Ab_c:1,De:2):3,Fg:4,Hi:5);"
HEAD = "#NEXUS\nbegin data; dimensions ntax=3 nchar=4; format datatype=dna;\n"
ROWS = dict.fromkeys("xyz", "ACGT" * 75)


def lengths(text, warnings=None):
    tree = read_tree(text, NAMES, warnings).canonical(range(4))
    return dict(zip(tree.bipartitions(), tree.lengths.tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        TREE.upper(),
        "((Ab_c{Test}:1,de #1:2){Test}:3,Fg:4 #2,Hi$1:5);",
        "((Ab_c:1,De:2):0.9500:3,Fg:4,Hi:5);",
        f"{TREE}\n// end [\n((Ab_c,Fg),De,Hi);",
        f"{TREE}\nIt's from an earlier run; see the paper.",
        f"{TREE}\n(Hi,Fg,(De,Ab_c)0.9);",
    ],
)
def test_trees(text):
    assert lengths(text) == lengths(TREE)


def test_a_species_tree_is_pruned():
    assert lengths("(((Ab_c:1,De:2):1,(U:1,V:1):1):2,(Fg:3,W:1):1,Hi:5);", warnings := []) == lengths(TREE)
    assert "'U', 'V', 'W'" in warnings[0]


@pytest.mark.parametrize("second", ["((Ab_c,Fg),De,Hi);", "other = ((Ab_c,Fg),De,Hi);", "((Ab_c,De),Fg,Zz);"])
def test_a_second_tree_is_no_note(second):
    with pytest.raises(InputError, match="one tree"):
        lengths(TREE + second)


@pytest.mark.parametrize(
    "text",
    [
        "3 4\n>a_b\nACGT\n>c\nACGA\n>d\nACGC\n",
        ">a_b\nACGT\n>c\nACGA\n>d\nACGC\n\n(a_b:1,\nc:1,d:1);\n",
        HEAD + "# it's a note; [\nmatrix a_b ACGT c ACGA d ACGC; end;",
        HEAD + "[pasted\0] matrix\na_b AC\nc AC\nd AC\n\n'A b' GT\nc GA\nd GC\n; end;",
    ],
)
def test_alignments(text):
    clean = parse_alignment(b">a_b\nACGT\n>c\nACGA\n>d\nACGC\n", "clean")
    assert parse_alignment(text.encode(), "file").content_hash() == clean.content_hash()


def test_select_mentions_charsets():
    text = HEAD + "matrix a ACGT c ACGA d ACGC; end; begin sets; charset p = 1-2; charset q = 3-4; end;"
    assert "2 charsets" in parse_alignment(text.encode(), "file").warnings[0]


@pytest.mark.parametrize(("name", "ours"), [("GTR+FO+I+I+R3", "GTR+I+R3"), ("TPM2ef", "TPM2"), ("TPM3ef+IC", "TPM3+I")])
def test_model_names(name, ours):
    assert parse_model(name).name == ours


def sizes(partitions, **options):
    _, charsets = read_partitioned(ROWS, PartitionOptions(partitions=partitions, **options))
    return {charset.name: charset.sites for charset in charsets}


def test_genes_that_share_a_few_columns_keep_their_frames():
    genes = {"a": "1-120", "b": "114-299"}
    assert sizes(genes) == {"a": 120, "b": 179}
    _, charsets = read_partitioned(ROWS, PartitionOptions(partitions=genes, codons="b"))
    assert [charset.spans[0][0] for charset in charsets] == [1, 123, 121, 122]
    assert sizes("a = 1-150, 148-300\n") == {"a": 300}
    with pytest.raises(InputError, match="overlap"):
        sizes({"motif": "1-9", "all": "1-300"})


def test_wildcards_and_exclusion():
    sets = {"cox1": "1-50", "cox2": "51-100", "it's nd": "101-300"}
    assert list(sizes(sets, charsets="COX?")) == ["cox1", "cox2"]
    assert list(sizes(sets, charsets="*,-cox1")) == list(sizes(sets, charsets="-cox1")) == ["cox2", "it's nd"]
    with pytest.raises(InputError, match="leaves no charset"):
        sizes(sets, charsets="-*")


@pytest.fixture
def configuration(tmp_path):
    data = loci([SLOW, SLOW, FAST], sites=200)
    data.save(tmp_path / "my genes.phy")
    (path := tmp_path / "partition_finder.cfg").write_text(
        "## a; note ##\nalignment = my genes.phy;\nbranchlengths = unlinked;\nmodels = JC, HKY+X,\n GTR+I+G;\n"
        "model_selection = AICc;\n[data_blocks]\na = 1-200; b = 201-400; # two\ncharset c = 401-600;\n"
        "[schemes]\nsearch = greedy;\n"
    )
    return path


def test_a_configuration_runs_alone(configuration):
    result = phylosel.partition(configuration.parent, threads=1)
    options = result.options
    assert (options.branches, options.criterion, options.models) == ("separate", "aicc", "JC,HKY,GTR+I+G")
    assert [subset.names for subset in result.subsets] == [("a", "b"), ("c",)]
    assert "Best scheme by BIC" in run("partition", configuration, "--criterion", "bic").stdout


def test_unsupported_settings_are_named(configuration):
    text = configuration.read_text()
    configuration.write_text(text.replace("search = greedy;", "search = user;\nmine = (a, b) (c);"))
    assert "search = user is not supported" in phylosel.partition(configuration, threads=1).warnings[0]
    configuration.write_text(text.replace("unlinked", "loose"))
    with pytest.raises(InputError, match=r"line 3: .*linked, unlinked"):
        phylosel.partition(configuration)
