"""What a NEXUS file declares active: exclusions, deletions, weights and codon positions."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phylosel
from phylosel.data.charset import Charset, spans_of
from phylosel.errors import InputError
from phylosel.io.alignment import parse_alignment, read_alignment
from phylosel.io.partitioned import read_partitioned
from phylosel.options import PartitionOptions

# No two columns are alike, so that the letters show which were kept.
ROWS = {
    "a": "AAAACCCCGGGG",
    "b_c": "ACGTACGTACGT",
    "HIV-1": "ACGTACGAAC-T",
    "d": "ACRTACGAACTT",
    "e": "TCATACGAACTT",
    "f": "TCATACGTTCTT",
}
EVERY = range(1, 13)
SETS = "begin sets; charset head = 1-4; charset tail = 5-.; taxset out = e f; end;"


def nexus(after, rows=ROWS, format="datatype=dna", before=""):
    matrix = "".join(f"{name} {row}\n" for name, row in rows.items())
    return (
        f"#NEXUS\nbegin data; dimensions ntax={len(rows)} nchar=12; format {format}; {before} matrix\n"
        f"{matrix};\nend;\n{after}"
    )


def read(text):
    return parse_alignment(text.encode(), "data.nex")


def paup(commands):
    return nexus(f"{SETS}\nbegin paup; {commands} end;")


def by_hand(columns, names=ROWS):
    return read_alignment({name: "".join(ROWS[name][c - 1] for c in columns) for name in names}, datatype="dna")


@pytest.fixture
def partitioned(tmp_path):
    def read_both(text, **options):
        """Also checks that the charsets, once saved, lead to the same alignment."""
        (path := tmp_path / "data.nex").write_text(text)
        alignment, charsets = read_partitioned(path, chosen := PartitionOptions(**options))
        assert read_partitioned(path, chosen, charsets)[0].content_hash() == alignment.content_hash()
        return alignment, {charset.name: sorted(charset.columns() + 1) for charset in charsets}

    return read_both


@pytest.mark.parametrize(
    ("commands", "columns"),
    [
        ("exset * bad = 1-9;", [10, 11, 12]),
        ("EXSET *bad (CHARACTERS = 'Matrix = one') = tail 2;", [1, 3, 4]),
        ("exset * bad (vector) = 1111 1111 0010;", [9, 10, 12]),
        ("exset * one = head; exset * two = tail; exset three = all;", [1, 2, 3, 4]),
        ("exset one = tail; assume exset=ONE;", [1, 2, 3, 4]),
        ("exclude 1-.\\3 2 - 12 / 3;", [3, 6, 9, 12]),
        ("exclude all; include head; excl 2;", [1, 3, 4]),
        ("exclude 1; exclude tail / only;", [1, 2, 3, 4]),
        ("include head /only;", [1, 2, 3, 4]),
        ("exclude 4-8 gapped;", [1, 2, 3, 9, 10, 12]),
        ("exclude 4-8 missambig;", [1, 2, 9, 10, 12]),
        ("delete HIV-1; exclude 1-9 gapped; undelete all;", [10, 11, 12]),
        ("codonposset * c = 1: 2-.\\3, 2: 3-.\\3, 3: 4-.\\3; exclude pos1 pos2 noncoding;", [4, 7, 10]),
        ("wtset * w = 0: tail, 3: 2, 2.0: 4;", [1, 2, 3, 4, 2, 2, 4]),
        ("wtset * w (VECTOR) = 1 2 0 0 0 0 0 0 0 0 0 1;", [1, 2, 12, 2]),
        ("wtset * w = 0.5: tail; exclude tail; weights 2: 1;", [1, 2, 3, 4, 1]),
    ],
)
def test_only_active_columns_are_read(commands, columns):
    alignment = read(paup(commands))
    assert alignment.content_hash() == by_hand(columns).content_hash()
    assert "at line 12" in alignment.warnings[0]


@pytest.mark.parametrize(
    "commands",
    [
        "EXSET * UNTITLED = ; WTSET * UNTITLED = 1: all;",
        "exset unused = nonsense; charset past = 1-99; taxset lost = nobody; wtset half = 0.5: all;",
        "exclude head; delete out; include all; restore all; [exclude 1;]",
    ],
)
def test_what_changes_nothing_says_nothing(commands):
    alignment = read(paup(commands))
    assert alignment.content_hash() == by_hand(EVERY).content_hash()
    assert all("`phylosel partition` gives each" in warning for warning in alignment.warnings)


def test_eliminated_columns_keep_their_numbers_and_stay_out():
    alignment = read(nexus("begin paup; include all; exclude 12; end;", before="eliminate 1-8;"))
    assert alignment.content_hash() == by_hand([9, 10, 11]).content_hash()


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        ("delete A 'b c' hiv-1;", "d e f"),
        ("delete 2 5 - .;", "a HIV-1 d"),
        ("delete HIV-1-e / cleartrees;", "a b_c f"),
        ("delete 1-6\\2;", "b_c d f"),
        ("del out 1; undelete f;", "b_c HIV-1 d f"),
        ("delete all; restore out a;", "a e f"),
        ("taxset v (vector) = 110001; undelete v /only;", "a b_c f"),
    ],
)
def test_only_active_sequences_are_read(commands, names):
    alignment = read(paup(commands))
    assert alignment.content_hash() == by_hand(EVERY, names.split()).content_hash()
    assert "of 6 sequences were left out" in alignment.warnings[0]


def test_taxa_are_numbered_by_their_labels():
    assert "f" not in read(nexus("begin paup; delete 1; end;", before="taxlabels f e d HIV-1 b_c a;")).names


def test_a_deleted_first_sequence_still_fills_in_the_dots():
    text = nexus("begin paup; delete a; end;", ROWS | {"b_c": ".CGTA.GTAC.T"}, "matchchar=.")
    assert read(text).content_hash() == by_hand(EVERY, list(ROWS)[1:]).content_hash()


def test_only_active_columns_are_checked_and_under_their_own_numbers():
    rows = {name: "MKLEFP" + row[6:] for name, row in ROWS.items()}
    text = nexus("begin mrbayes; exclude 1-6; end;", rows, "datatype=mixed(protein:1-6,dna:7-12)")
    assert read(text).content_hash() == by_hand(range(7, 13)).content_hash()
    with pytest.raises(InputError, match="'P' at site 6"):
        read(nexus("begin mrbayes; exclude 1-5; end;", rows))


def test_another_programs_block_is_reported():
    alignment = read(nexus("begin old_mrbayes; exclude 1-6; end;"))
    assert alignment.sites == 12
    assert "EXCLUDE at line 11 was not applied" in alignment.warnings[0]


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("exclude uninf;", "line 12: 'uninf' in 'exclude' is neither"),
        ("exclude 10-13;", "lies outside"),
        ("exclude 1-3 /sometimes;", "'/sometimes'"),
        ("charset bad = 1..3; exclude bad;", "charset 'bad' .*'1..3'"),
        ("exset * bad 1-3;", "exset NAME = "),
        ("assume exset=lost;", "no exset 'lost'"),
        ("delete nobody;", "'nobody' in 'delete' is not a sequence's name"),
        ("delete 7;", "from 1 to 6"),
        ("delete 1-4;", "leaves 2 sequences"),
        ("exclude all;", "EXCLUDE at line 12 leaves no column"),
        ("wtset * w = 0: all;", "WTSET at line 12 leaves no column"),
        ("wtset * w = 0.5: 3;", "column 3 has the weight 0.5"),
        ("weights 1e30: 3;", "whole numbers up to 1000"),
        ("weights -1: 3;", "'-1' is not a weight"),
        ("reweight index=rc;", "cannot be followed"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_advice_that_works(commands, message):
    with pytest.raises(InputError, match=f"^data.nex: .*{message}.*square brackets"):
        read(paup(commands))
    assert read(paup(f"[{commands}]")).sites == 12


def test_weights_multiply_the_likelihood(tmp_path):
    (path := tmp_path / "data.nex").write_text(paup("weights 3: all;"))
    tree = "((a,b_c),(HIV-1,d),(e,f));"
    weighted, plain = (phylosel.fit(data, "JC", tree=tree).models[0].lnl for data in (path, ROWS))
    assert weighted == pytest.approx(3 * plain, abs=0.02)


def test_charsets_lose_excluded_columns_and_gain_copies(partitioned):
    alignment, columns = partitioned(paup("charset bad = 4-6; exclude bad; delete a; weights 2: 1 5 12, 3: 7;"))
    assert columns == {"head": [1, 2, 3, 13], "tail": [7, 8, 9, 10, 11, 12, 14, 15, 16]}
    assert np.array_equal(alignment.codes[:, 12:], by_hand([1, 7, 7, 12], list(ROWS)[1:]).codes)
    assert not any("no charset" in warning for warning in alignment.warnings)


def test_the_exclusions_of_both_files_count(partitioned):
    text = paup("exclude 1; delete a;")
    assert partitioned(text, partitions="DNA, x = 1-3\n")[1] == {"x": [2, 3]}
    alignment, columns = partitioned(text, partitions="charset x = 1-4; exset * e = 2; delete out; weights 2: 3;\n")
    assert (alignment.names, columns) == (("b_c", "HIV-1", "d"), {"x": [3, 4, 13]})


def test_saved_charsets_outlive_their_file():
    saved = [Charset("x", ((1, 12, 1),), "dna")]
    assert read_partitioned(ROWS, PartitionOptions(partitions="moved.txt"), saved)[1] == saved


def test_excluded_columns_count_in_the_reading_frame(partitioned):
    alignment, columns = partitioned(nexus("begin paup; exclude 1 3-.\\3; end;"), codons="all")
    assert columns == {"gene_pos1": [4, 7, 10], "gene_pos2": [2, 5, 8, 11]}
    assert "'gene_pos3', whose columns are all excluded" in alignment.warnings[-1]


@pytest.mark.parametrize(
    "frame", ["* c = N: 1-4, 2: 5-.\\3, 3: 6-.\\3, 1: 7-.\\3; codonposset other = 1: all", "c (vector) = NNNN23123123"]
)
def test_codon_positions_are_the_declared_ones(partitioned, frame):
    block = f"begin codons; codonposset {frame}; end;"
    coding = {"pos1": [7, 10], "pos2": [5, 8, 11], "pos3": [6, 9, 12]}
    whole = {f"gene_{name}": own for name, own in coding.items()} | {"gene_noncoding": [1, 2, 3, 4]}
    assert partitioned(nexus(block), codons="all")[1] == partitioned(nexus(block))[1] == whole
    genes = {"head": [1, 2, 3, 4]} | {f"tail_{name}": own for name, own in coding.items()}
    assert partitioned(nexus(SETS + block), codons="all")[1] == genes
    assert partitioned(nexus(block), partitions="head = 1-4\ntail = 5-12\n", codons="all")[1] == genes


RANGES = st.lists(st.tuples(st.integers(1, 12), st.integers(0, 11), st.integers(1, 4)), min_size=1, max_size=3)
STEPS = st.tuples(st.sampled_from(["exclude", "include", "exset", "wtset", "weights"]), RANGES, st.integers(0, 3))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(STEPS, st.booleans()), max_size=5))
def test_commands_agree_with_plain_sets(steps):
    excluded, weights, commands = set(), {}, []
    for number, ((verb, ranges, weight), by_name) in enumerate(steps):
        spans = [(first, min(first + more, 12), stride) for first, more, stride in ranges]
        columns = {column for first, last, stride in spans for column in range(first, last + 1, stride)}
        text = " ".join(f"{first}-{'.' if last == 12 else last}\\{stride}" for first, last, stride in spans)
        if by_name:
            commands.append(f"charset c{number} (vector) = {''.join(str(int(c in columns)) for c in EVERY)};")
            text = f"C{number}"
        opening = {"exset": "exset * e =", "wtset": f"wtset * w = {weight}:", "weights": f"weights {weight}:"}
        commands.append(f"{opening.get(verb, verb)} {text};")
        excluded = {"exclude": excluded | columns, "include": excluded - columns, "exset": columns}.get(verb, excluded)
        if verb in ("wtset", "weights"):
            weights = (weights if verb == "weights" else {}) | dict.fromkeys(columns, weight)
    kept = [column for column in EVERY if column not in excluded and weights.get(column, 1)]
    copies = [column for column in kept for _ in range(weights.get(column, 1) - 1)]
    if not kept:
        with pytest.raises(InputError, match="leaves no column"):
            read(paup(" ".join(commands)))
        return
    assert read(paup(" ".join(commands))).content_hash() == by_hand(kept + copies).content_hash()
    options = PartitionOptions(partitions=f"charset x = all; {' '.join(commands)}\n", charsets="x")
    alignment, [charset] = read_partitioned(ROWS, options)
    assert np.array_equal(alignment.codes[:, np.sort(charset.columns())], by_hand(kept + copies).codes)


@settings(derandomize=True, database=None)
@given(st.sets(st.integers(0, 40), min_size=1))
def test_spans_hold_their_columns(columns):
    assert sorted(Charset("x", spans_of(np.array([*columns]))).columns()) == sorted(columns)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.data())
def test_any_command_is_followed_or_refused(data):
    verbs = ["exclude", "delete", "exset * e =", "wtset * w =", "weights", "assume", "taxset t =", "charset 2 ="]
    words = ["head", "out", "all", "remainder", "/only", "exset", "(vector)", "a", "0", "2", "12", "1-6", *"=,:'*.-\\"]
    command = st.tuples(st.sampled_from(verbs), st.lists(st.sampled_from(words), max_size=5).map(" ".join))
    commands = data.draw(st.lists(command.map(" ".join), max_size=3))
    with suppress(InputError):
        alignment = read(paup("; ".join(commands) + ";"))
        assert alignment.taxa >= 3 and alignment.sites >= 1
