"""Newick trees, bare or in a NEXUS file. Nothing here recurses."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from phylosel.data.diagnosis import listing
from phylosel.data.tree import Tree
from phylosel.errors import InputError
from phylosel.io import limits
from phylosel.io.nexus import QUOTED, commands, statements, unquote
from phylosel.io.text import FilePath, decode, excerpt, read_text, reading

_TOKEN = re.compile(rf"[(),]|:[^(),:]*|{QUOTED}|[^\s(),:][^(),:\n]*")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")
_NEXUS = re.compile(r"\s*#\s?nexus", re.I)
_TREE_NAME = re.compile(rf"(?:{QUOTED}|[^=])*+=")
_COUNTS = re.compile(r"\A[\d\s]+(?=\()")  # PAML and PHYLIP put the number of trees first

_NOTES = re.compile(r"^[ \t]*//.*", re.M | re.S)  # PAML reads no further
_ENDS_LIKE_TREE = re.compile(r"\([^,]*+,.*\)[^\s(),]*+$", re.S)
_MARK = re.compile(r"\s*+(\{[^{}]*+\}|[#$] ?[0-9]++)\s*+$")  # a branch's class, for HyPhy or PAML

# How an alignment's name may be spelt in a tree, from the strictest. Tree programs cut a FASTA header at its first
# space, and some replace its punctuation or change its case.
_SPELLINGS: list[Callable[[str], str]] = [
    lambda name: name,
    lambda name: unicodedata.normalize("NFC", name).replace(" ", "_"),
    lambda name: re.sub(r"\W", "_", name),
    lambda name: re.sub(r"\W", "_", _MARK.sub("", name)),
    lambda name: re.sub(r"\W", "_", _MARK.sub("", name)).casefold(),
]


def read_tree(source: FilePath, names: Sequence[str], warnings: list[str] | None = None) -> Tree:
    """The one tree of a file or of Newick text, with its tips numbered by `names`. Other tips are pruned."""
    tree, tips, label = _load(source)
    with reading(label):
        taxa = _match(tips, names)
    tree = replace(tree, taxa=np.array([*taxa, -1])[tree.taxa])
    if not (pruned := [tip for tip, taxon in zip(tips, taxa, strict=True) if taxon < 0]):
        return tree
    if warnings is not None:
        warnings.append(f"The tree was pruned of the tips that the alignment lacks: {listing(pruned)}.")
    return tree.canonical(range(len(names)))


def read_own_tree(newick: str, names: Sequence[str]) -> Tree:
    """A tree that phylosel wrote, with its tips numbered as in `names`."""
    tree, tips = parse_newick(newick)
    number = {name: taxon for taxon, name in enumerate(names)}
    return replace(tree, taxa=np.array([*(number[tip] for tip in tips), -1])[tree.taxa])


def read_named_tree(source: FilePath) -> tuple[Tree, tuple[str, ...]]:
    """The one tree of a file or of Newick text, and the names that its tips are numbered by."""
    return _load(source)[:2]


def _load(source: FilePath) -> tuple[Tree, tuple[str, ...], str]:
    if isinstance(source, str) and re.match(r"\s*[(\[#]", source) and "(" in source and not os.path.exists(source):
        text, label = decode(source.encode(errors="backslashreplace")), "tree"
    else:
        text, label = read_text(source)
    with reading(label):
        return *parse_newick(text), label


def parse_newick(text: str) -> tuple[Tree, tuple[str, ...]]:
    """The tree and its tips' names from left to right. Inner labels are dropped; missing lengths are NaN."""
    trees = (_named(*found) for found in (_nexus_trees(text) if _NEXUS.match(text) else _bare_trees(text)))
    if not (first := next(trees, None)):
        raise InputError("it holds no tree. Give a Newick file, or a NEXUS file with a TREES block.")
    if any(_splits(*other) != _splits(*first) for other in trees):  # MrBayes writes its consensus twice
        raise InputError("it holds more than one tree. Save the one to use (the best, or a consensus) on its own.")
    return first


def _splits(tree: Tree, names: tuple[str, ...]) -> tuple[list[str], set[int]]:
    ranks = np.argsort(np.argsort(np.array(names, object)))
    return sorted(names), set(replace(tree, taxa=np.append(ranks, -1)[tree.taxa]).bipartitions())


def _named(newick: str, translation: dict[str, str]) -> tuple[Tree, tuple[str, ...]]:
    tree, tips = _parse(newick)
    names = tuple(translation.get(tip, tip) for tip in tips)
    if not all(map(str.strip, names)):
        raise InputError("a tip of the tree has no name. Give it one, or prune it.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the tree has more than one tip named {listing(repeated)}. Every tip needs its own name.")
    return tree, names


def _bare_trees(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Notes may follow the first tree."""
    pieces = (_COUNTS.sub("", statement.text).strip() for statement in statements(_without_notes(text)))
    for number, newick in enumerate(filter(None, pieces)):
        if newick.startswith("("):
            yield newick, {}
        elif not number or _ENDS_LIKE_TREE.search(newick):
            raise InputError(f"a Newick tree starts with '(', not with {excerpt(newick)}. Give one tree alone.")


def _without_notes(text: str) -> str:
    notes = _NOTES.search(text, text.find(";") + 1) if ";" in text else None
    return text[: notes.start()] if notes else text


def _nexus_trees(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    translation: dict[str, str] = {}
    for command in commands(text):
        if command.name == "taxlabels":  # without a table, a tip may be a taxon's number
            labels = [unquote(token) for token in command.tokens()]
            translation = {str(number): label for number, label in enumerate(labels, 1)}
            translation |= {label: label for label in labels}
        elif command.block == "trees" and command.name == "translate":
            words = [unquote(token) for token in command.tokens() if token != ","]
            if len(words) % 2:
                raise InputError(
                    f"line {command.line}: TRANSLATE needs pairs of key and name. Quote names with spaces."
                )
            translation = dict(zip(words[::2], words[1::2], strict=True))
        elif command.block == "trees" and command.name in ("tree", "utree"):
            name = _TREE_NAME.match(command.text)
            yield command.text[name.end() if name else 0 :], translation


def _parse(newick: str) -> tuple[Tree, list[str]]:
    parents: list[int] = []
    taxa: list[int] = []
    lengths: list[float] = []
    tips: list[str] = []
    unclosed: list[list[int]] = []  # the children so far of each open parenthesis
    previous = ","  # the last token: one of ( ) , : or "name"
    for found in _TOKEN.finditer(newick):
        token = found[0]
        kind = token[0] if token[0] in "(),:" else "name"
        expects_node = previous in "(,"
        if kind == "(" and expects_node:
            unclosed.append([])
            if len(unclosed) > limits.MAX_TAXA:
                raise InputError(f"the tree is nested deeper than the limit of {limits.MAX_TAXA:,}.")
        elif kind == "name" and expects_node:
            taxa.append(len(tips))
            tips.append(unquote(token.rstrip()))
        elif kind == ":" and (previous in ("name", ")") or (previous == ":" and taxa[-1] < 0)):
            # jModelTest writes a clade's support between colons, before its length.
            lengths[-1] = _length(_MARK.sub("", token[1:]), newick, found.start())
        elif kind in ",)" and unclosed and not expects_node:
            unclosed[-1].append(len(parents) - 1)
            if kind == ")":
                for child in unclosed.pop():
                    parents[child] = len(parents)
                taxa.append(-1)
        elif not (kind == "name" and previous == ")"):
            cause = "a tip has no name" if expects_node else f"{excerpt(token)} is out of place"
            raise _syntax_error(cause, newick, found.start())
        if len(taxa) > len(parents):
            parents.append(-1)
            lengths.append(math.nan)
        previous = kind
    if unclosed or len(tips) < 2:
        raise _syntax_error("a '(' is never closed" if unclosed else "it has fewer than 2 tips", newick, len(newick))
    return Tree(np.array(parents), np.array(taxa), np.array(lengths[:-1], float)), tips


def _length(text: str, newick: str, position: int) -> float:
    try:
        if math.isfinite(length := float(text)) and "_" not in text:
            return length
    except ValueError:
        pass
    raise _syntax_error(f"{excerpt(text)} is not a branch length", newick, position)


def _syntax_error(cause: str, newick: str, position: int) -> InputError:
    return InputError(
        f"the tree is not valid Newick: {cause}, at character {position + 1}, "
        f"after {newick[max(position - 30, 0) : position]!r}. Check that it is complete, and that names "
        "with ( ) , : or ; are in single quotes."
    )


def _match(tips: Sequence[str], names: Sequence[str]) -> list[int]:
    """Each tip's index in `names`, or -1. A looser spelling counts only where it leaves one candidate on each side."""
    matched: dict[int, int] = {}
    free_tips, free_names = dict(enumerate(tips)), dict(enumerate(names))
    for cut in (False, True):
        for spell in _SPELLINGS:
            tip_of = _unique({tip: spell(name) for tip, name in free_tips.items()})
            spelt = {taxon: spell(name.split()[0] if cut else name) for taxon, name in free_names.items()}
            for spelling, taxon in _unique(spelt).items():
                if spelling in tip_of:
                    matched[tip_of[spelling]] = taxon
                    del free_tips[tip_of[spelling]], free_names[taxon]
    if free_names:
        raise InputError(
            f"the tree's tips and the alignment's names differ. Only in the tree: {listing([*free_tips.values()])}. "
            f"Only in the alignment: {listing([*free_names.values()])}. Rename them, or add the missing tips."
        )
    return [matched.get(tip, -1) for tip in range(len(tips))]


def _unique(spellings: dict[int, str]) -> dict[str, int]:
    counts = Counter(spellings.values())
    return {spelling: index for index, spelling in spellings.items() if counts[spelling] == 1}


def quote(name: str) -> str:
    """The name as one Newick token."""
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name


def write_newick(tree: Tree, names: Sequence[str], labels: Sequence[str | None] | None = None) -> str:
    """Lengths appear at full precision in the order of the tree's branches; NaN is left out.

    `labels` has an entry per branch, which is written at the inner node below that branch.
    """
    parents, taxa, depths = tree.parents.tolist(), tree.taxa.tolist(), [0] * len(tree.parents)
    for node in reversed(range(tree.branches)):
        depths[node] = depths[parents[node]] + 1
    closings = [")"] * tree.branches if labels is None else [")" + quote(label or "") for label in labels]
    # In postorder, a tip opens one parenthesis for each level by which it lies deeper than the node before it.
    parts = [
        (closings[node] if taxa[node] < 0 else "(" * (depths[node] - depths[node - 1]) + quote(names[taxa[node]]))
        + ("" if math.isnan(length) else f":{length!r}")
        + ("," if parents[node] > node + 1 else "")
        for node, length in enumerate(tree.lengths.tolist())
    ]
    return "".join(parts) + (");" if parts else quote(names[taxa[0]]) + ";")
