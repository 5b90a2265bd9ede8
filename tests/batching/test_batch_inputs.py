"""Finding, naming and sharing out loci. Nothing is fitted."""

import gzip
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phylosel import InputError, OptionError, Options
from phylosel.batching.loci import Locus, parse_shard, shard_of, survey
from phylosel.batching.naming import name_files
from phylosel.batching.plan import make_plan
from phylosel.io.folders import find_files
from phylosel.parallel.resources import memory_needed


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(path))


def found(*inputs, **options):
    return sorted(find_files(inputs, **options)[0].values())


def names(*paths, owners=None):
    files, _ = find_files(paths)
    named, owners = name_files(files, "out", owners or {})
    return [named[os.path.abspath(path)] for path in paths], owners


def test_files_folders_patterns_and_lists():
    touch("a/x.fa", "a/deep/y", "a/.DS_Store", "a/.git/z", "a/phylosel-12_3.log", "b/p.phy", "b/q.nex", "c/[1].fa")
    os.symlink("..", "a/deep/loop")
    assert found("a") == ["a/deep/y", "a/x.fa"]
    assert found("**/*.phy", "c/[1].fa", "b/p.phy", "./b/../b/p.phy") == ["b/p.phy", "c/[1].fa"]
    Path("b/list").write_bytes("# mine\r\nb\r\n\r\n a/x.fa \r\nabsent\r\n".encode("utf-16"))
    assert found(lists=["b/list"], skip=["b/q.nex"]) == ["a/x.fa", "absent", "b/p.phy"]


def test_what_tree_programs_leave_is_passed_over():
    suffixes = """.iqtree .log .treefile .ckp.gz .mldist .bionj .raxml.bestTree .raxml.log .raxml.rba _phyml_tree.txt
        _phyml_stats.txt .run1.p .run1.t .con.tre .mcmc .parts .out .tree .topos .phylosel.fasta.log"""
    reports = [f"in/g.phy{suffix}" for suffix in suffixes.split()]
    reports += ["in/RAxML_info.g", "in/run.iqtree", "in/run.log"]
    copies = [f"in/g.phy{suffix}" for suffix in (".reduced", ".uniqueseq.phy", ".raxml.reduced.phy", ".phylosel.fasta")]
    copies += ["in/g.uniqueseq.phy", "in/phylosel-trees/g-1.phy"]
    loci = ["in/g.phy", "in/g.out", "in/g.reduced", "in/alone.uniqueseq.phy", "in/h.raxml.phy", "in/RAxML_input.fa"]
    touch(*reports, *copies, *loci, "in/failed.out")
    for path in (*copies, *loci):
        Path(path).write_text("3 2\na AC\nb AC\nc AG\n")
    Path("in/g.phy.run1.t").write_text("#NEXUS\nbegin trees;\nend;\n")
    for inputs in (["in"], ["in/*"]):
        files, passed_over = find_files(inputs)
        assert sorted(files.values()) == sorted([*loci, "in/failed.out"])
        assert sorted(passed_over) == sorted(reports + copies)
    assert "in/g.phy.reduced" in found("in", "in/g.phy.reduced")


def test_no_batchs_output_is_an_input():
    own = ["batch.json", "summary.tsv", "loci/x.json", "records/x.json", "outdated/x.json"]
    touch("loci/x.fa", *own, *(f"older/{path}" for path in own))
    os.symlink("older", "link")
    assert found(".") == ["./loci/x.fa"]
    assert found("loci/*", "link/loci/x.json", "summary.tsv") == ["loci/x.fa"]


@pytest.mark.parametrize(
    ("inputs", "words"), [(["typo"], "typo: no alignment"), (["*.x"], "no file matches"), (["."], "no al")]
)
def test_nothing_to_do_is_an_error(inputs, words):
    with pytest.raises(InputError, match=words):
        found(*inputs)


@pytest.mark.parametrize(
    "expected",
    [
        {"a/x.fasta": "x", "a/y.phy.gz": "y", "a/z.v2.fa": "z.v2", "a/OG.1": "OG.1", "a/w": "w"},
        {"a/x.fa": "a_x", "b/c/x.phy": "b_c_x", "a/y.fa": "y"},
        {"x.fa": "x.fa", "x.phy": "x.phy"},
        {"a/x.fa": "a_x-2", "b/x.fa": "b_x", "a_x.fa": "a_x"},
        {"a/COI.fa": "a_COI", "b/coi.fa": "b_coi"},
        {"tab\there.fa": "tab_here", "caf\udce9.fa": "caf_", "é" * 125 + ".fa": "é" * 115},
    ],
)
def test_names(expected):
    touch(*expected)
    named, owners = names(*expected)
    assert named == list(expected.values())
    assert names(*expected, owners=owners) == (named, owners)


def test_a_name_stays_with_its_file_from_run_to_run():
    touch("a/x.fa", "b/x.fa")
    _, owners = names("a/x.fa")
    assert names("b/x.fa", owners=owners)[0] == ["x-2"]
    assert names("a/x.fa", "b/x.fa", owners=owners)[0] == ["x", "b_x"]
    Path("b/x.fa").write_bytes(Path("a/x.fa").read_bytes())
    assert names("b/x.fa", owners=owners)[0] == ["x"]
    os.rename("a", "moved")
    assert names("moved/x.fa", owners=owners)[0] == ["x"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=40), st.integers(1, 12))
def test_shards_cover_each_locus_once_and_balance_the_cost(sizes, count):
    loci = [Locus(str(number), "", sites=size) for number, size in enumerate(sizes)]
    shards = [shard_of(loci, index, count) for index in range(1, count + 1)]
    assert sorted(locus.name for shard in shards for locus in shard) == sorted(locus.name for locus in loci)
    loads = [sum(locus.cost for locus in shard) for shard in shards]
    assert max(loads) - min(loads) <= max(locus.cost for locus in loci)
    assert shards[0] == shard_of(loci[::-1], 1, count)


@pytest.mark.parametrize("text", ["0/3", "4/3", "1", "a/b", "/3", "1/0"])
def test_bad_shards(text):
    with pytest.raises(OptionError, match="from 1 to N"):
        parse_shard(text)


def test_the_cost_sees_through_compression_and_knows_proteins(simulated):
    dna, protein = simulated(taxa=20).path, simulated("LG", taxa=20).path
    Path("packed").write_bytes(gzip.compress(dna.read_bytes()))
    plain, packed, amino = (survey("x", str(path), "auto") for path in (dna, "packed", protein))
    assert (plain.taxa, plain.sites) == (20, pytest.approx(300, rel=0.1))
    assert packed.cost == plain.cost < amino.cost / 10


def test_a_locus_gets_cpus_by_its_share_of_the_work_or_the_memory(simulated):
    plan = make_plan([simulated().path], [], "out", Options(rates="E,I,G,I+G", tree="parsimony"))
    large = Locus("large", "", taxa=500, sites=10**5)
    needed = memory_needed(500, 10**5, 10**5, 4, 4, 88, 1)
    assert [plan.threads(large, share * large.cost, 8, 1e15) for share in (1, 2, 100)] == [8, 4, 1]
    assert plan.threads(large, 100 * large.cost, 8, 4 * needed) == 2
    assert plan.threads(large, large.cost, 8, needed) == 1
