import io
import math

import numpy as np
import pytest
from Bio import Phylo
from hypothesis import given, settings
from hypothesis import strategies as st

from phylosel.data.tree import Tree
from phylosel.errors import InputError
from phylosel.io import limits
from phylosel.io.newick import parse_newick, read_tree, write_newick
from phylosel.io.nexus import commands

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@st.composite
def trees(draw, name):
    """Any shape, polytomies included, grown in postorder."""
    names = draw(st.lists(name, min_size=2, max_size=12, unique=True))
    parents, taxa, roots = [], [], []
    for count, taxon in enumerate(draw(st.permutations(range(len(names)))), 1):
        roots.append(len(parents))
        parents.append(-1)
        taxa.append(taxon)
        while len(roots) > 1 and (count == len(names) or draw(st.booleans())):
            for _ in range(draw(st.integers(2, len(roots)))):
                parents[roots.pop()] = len(parents)
            roots.append(len(parents))
            parents.append(-1)
            taxa.append(-1)
    lengths = [draw(st.floats(0, 1e3) | st.just(math.nan)) for _ in parents[1:]]
    return Tree(np.array(parents), np.array(taxa), np.array(lengths)), names


@seeded
@given(trees(st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1).filter(str.strip)))
def test_round_trip(drawn):
    tree, names = drawn
    newick = write_newick(tree, names)
    for text in (newick, f"#NEXUS\nbegin trees; tree 'a=b' = [&U] {newick} end;"):
        again = read_tree(text, names)
        for field in ("parents", "taxa", "lengths"):
            np.testing.assert_array_equal(getattr(again, field), getattr(tree, field))


@seeded
@given(trees(st.text("ab (),:;[]_", min_size=1).map("x{}x".format)))
def test_biopython_reads_what_is_written(drawn):
    tree, names = drawn
    theirs = Phylo.read(io.StringIO(write_newick(tree, names)), "newick")
    assert [tip.name for tip in theirs.get_terminals()] == [names[taxon] for taxon in tree.tips]
    assert theirs.total_branch_length() == pytest.approx(np.nansum(tree.lengths))


@pytest.mark.parametrize(
    "text",
    [
        "((a:1,b:2):0.5,c:3,d);",
        "[&R] ( (a[&x={1,2}]:1 ,\n 'b':[c]2e0)95/0.9:.5, c : 3, d)root:0.0",
        " 4 1\n((a:1,b:2)'x y':0.5,c:3,d);\n",
        "#NEXUS\nbegin trees; translate 1 c, 2 'b', 3 a, 4 d; tree t [&lnP=-1] = ((3:1,2:2):0.5,1:3,4); end;",
        "#NEXUS\nbegin taxa; taxlabels d c b a; end; begin trees; tree * t = ((4:1,3:2):0.5,c:3,1); end;",
    ],
)
def test_dialects(text):
    assert write_newick(*parse_newick(text)) == "((a:1.0,b:2.0):0.5,c:3.0,d);"


def test_inner_labels():
    assert write_newick(*parse_newick("((a,b),(c,d),e);"), [None, None, "0.9", None, None, "x y", None]) == (
        "((a,b)0.9,(c,d)'x y',e);"
    )


@pytest.mark.parametrize(
    ("newick", "names"),
    [
        ("(c,Homo_sapiens,'Pan paniscus');", ["Homo sapiens", "Pan_paniscus", "c"]),
        ("(c,a_b,'a b');", ["a_b", "a b", "c"]),
        ("(c,AB1,AB2);", ["AB1 Homo sapiens", "AB2 Pan", "c"]),
        ("(c,x_1_,O'Hara);", ["x(1)", "O'Hara", "c"]),
        ("(c,Peru\u0301,b);", ["Per\xfa", "b", "c"]),
    ],
)
def test_tips_match_names(newick, names):
    assert read_tree(newick, names).tips.tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a,b,x);", "Only in the tree: 'x'. Only in the alignment: 'c 1', 'c 2'"),
        ("(a,b,c);", "Only in the tree: 'c'"),
        ("((a,b),c,d);((a,c),b,d);", "more than one tree"),
        ("#NEXUS begin trees; tree a=(a,b,c); tree b=(a,b,d); end;", "more than one tree"),
        ("(a,b,c)\n(a,c,b)", "'(' is out of place"),
        ("(a,a,c);", "more than one tip named 'a'"),
        ("((a,b,c);", "never closed"),
        ("(a,b,c));", "')' is out of place, at character 8"),
        ("(a,'',c);", "has no name"),
        ("(a,,c);", "a tip has no name"),
        ("(a:x,b,c);", "'x' is not a branch length"),
        ("(a:nan,b,c);", "'nan' is not a branch length"),
        (">a\nACGT", "starts with '('"),
        ("", "no tree"),
        ("(" * 101 + "a,b" + ")" * 101, "deeper than the limit"),
    ],
)
def test_refusal(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(limits, "MAX_TAXA", 100)
    (path := tmp_path / "t.nwk").write_text(text)
    with pytest.raises(InputError, match=r"t\.nwk: ") as refusal:
        read_tree(path, ["a", "b", "c 1", "c 2"])
    assert message in str(refusal.value)


def test_a_deep_ladder():
    newick = "(" * 9999 + "t0" + "".join(f",t{taxon})" for taxon in range(1, 10000)) + ";"
    assert write_newick(*parse_newick(newick)) == newick


def test_nexus_commands():
    text = "#NEXUS\nBEGIN Sets; [a; b]\n charset 5'UTR = 1-30\\3 40;\n charpartition p = HKY:'a; b', GTR:c;\nend;"
    assert [(command.block, command.name, command.line, command.tokens()) for command in commands(text)] == [
        ("sets", "charset", 3, ["5'UTR", "=", "1-30\\3", "40"]),
        ("sets", "charpartition", 4, ["p", "=", "HKY", ":", "'a; b'", ",", "GTR", ":", "c"]),
    ]
