"""The options of `select`, shared by the command line, the Python API and every verb built on them."""

import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

from phylosel.data.alphabet import ALPHABETS, GENETIC_CODES, Alphabet
from phylosel.data.clades import is_phylo_tree, phylo_newick
from phylosel.errors import OptionError
from phylosel.models.candidates import DEFAULT_RATES, DEFAULT_SCHEMES, Candidates, candidates, rate_models
from phylosel.models.criteria import CRITERIA
from phylosel.models.discrete import ORDERED
from phylosel.models.gtr import SET_SIZES
from phylosel.models.names import split_list

TREE_METHODS = ("ml", "parsimony", "bionj", "ml-each")
FREQUENCIES = ("equal", "ml", "counted", "model")
PROGRAMS = ("iqtree", "raxml-ng", "raxml", "phyml", "mrbayes", "paup", "beast2")
SCHEME_PROGRAMS = ("iqtree", "raxml-ng", "mrbayes", "paup", "beast2")  # those that a partitioning scheme is exported to
SCHEME_CRITERIA = tuple(name for name, criterion in CRITERIA.items() if criterion.score)
FEW_SUBSETS = 20  # up to here, the automatic search is greedy
HYPOTHESES = ("freq", "titv", "2ti", "2tv", "4tv", "gamma", "pinv")  # in the default order of the forward tests
PARTS = (
    "intervals",
    "stability",
    "trees",
    "cross-validation",
    "adequacy",
    "design",
)  # of `assess`, as --skip takes them
KINDS = ("dna", "codon-positions", "charsets", "mixture", "codon", "protein")  # of `compare`
SCREENS = ("composition", "symmetry", "adequacy")
BAYES_PARTS = ("dic", "waic", "mdl")
DEFAULT_REPLICATES, DEFAULT_FOLDS, DEFAULT_LEVEL, DEFAULT_ERROR = 200, 5, 0.95, 0.1

_LARGEST = 2**63 - 1
_PROGRAM_SPELLINGS = {
    **dict.fromkeys(("iq-tree", "iqtree2", "iqtree3"), "iqtree"),
    **dict.fromkeys(("raxml8", "raxml-8", "raxmlhpc"), "raxml"),
    "raxmlng": "raxml-ng",
    "paup*": "paup",
    "beast": "beast2",
}


def program_name(text: str) -> str:
    """The entry of PROGRAMS that a spelling such as IQ-TREE or raxml8 stands for."""
    return _checked("The program", _program, text)


def whole_number(flag: str, value: Any, least: int, most: int = _LARGEST) -> int:
    """The check of an option that is no field of `Options`, as is `real_number`."""
    return _checked(flag, partial(_whole, least, most), value)


def real_number(flag: str, value: Any, least: float, most: float, kind: str) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise OptionError(f"{flag} must be {kind} from {least} to {most}, not {value!r}.")
    return float(value)


def skipped_parts(value: str | Iterable[str], parts: Sequence[str]) -> frozenset[str]:
    """What --skip names."""
    texts = [value] if isinstance(value, str) else map(str, value or ())
    skipped = frozenset(part.lower().replace("_", "-") for text in texts for part in split_list(text))
    if unknown := skipped - set(parts):
        raise OptionError(f"--skip: {min(unknown)!r} is unknown. Choose from {', '.join(parts)}.")
    return skipped


def _checked[Value](subject: str, check: Callable[[Any], Value], value: Any) -> Value:
    try:
        return check(value)
    except _Expected as expected:
        raise OptionError(f"{subject} must be {expected}, not {value!r}.") from None


class _Expected(Exception):
    """A check failed; the message says what would pass."""


def _word(value: Any) -> str:
    if not isinstance(value, str):
        raise _Expected("a word")
    return value.strip().lower()


def _choice(allowed: Sequence[Any], value: Any) -> Any:
    for choice in allowed:
        if str(choice) == str(value).strip().lower():
            return choice
    raise _Expected("one of " + ", ".join(map(str, allowed)))


def _program(value: Any) -> str:
    return _choice(PROGRAMS, _PROGRAM_SPELLINGS.get(str(value).lower(), value))


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise _Expected("True or False")
    return bool(value)


def _whole(least: int, most: int, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise _Expected(f"a whole number from {least} to " + ("2**63 - 1" if most == _LARGEST else f"{most:,}"))
    return int(value)


def _fraction(value: Any, *, up_to_one: bool) -> float:
    if not isinstance(value, numbers.Real) or not (0 < float(value) < 1 or (up_to_one and value == 1)):
        raise _Expected("a fraction above 0 and " + ("at most 1" if up_to_one else "below 1"))
    return float(value)


def _tree(value: Any) -> str:
    if is_phylo_tree(value):
        return phylo_newick(value)
    if isinstance(value, os.PathLike):
        path = os.fsdecode(value)
        return os.path.join(os.curdir, path) if path.lower() in TREE_METHODS else path  # a file called "ml" is a file
    if not isinstance(value, str) or not value.strip():
        raise _Expected(f"one of {', '.join(TREE_METHODS)}, the path of a tree file, Newick text, or a Bio.Phylo tree")
    return value.lower() if value.lower() in TREE_METHODS else value


def _text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise _Expected("a name or a path")
    return os.fsdecode(value)


def _partitions(value: Any) -> str:
    if not isinstance(value, Mapping):
        return _text(value)
    if not value or not all(isinstance(text, str) and re.fullmatch(r"[-\d\s,.\\/]+", text) for text in value.values()):
        raise _Expected("a path, or a mapping from name to columns counted from 1, as in {'gene': '1-300'}")
    quoted = {" ".join(str(name).split()).replace("'", "''"): columns for name, columns in value.items()}
    return (
        "#nexus\nbegin sets;\n" + "".join(f"charset '{name}' = {text};\n" for name, text in quoted.items()) + "end;\n"
    )


def _list(value: Any, normalise: Callable[[str], str] = str) -> str:
    if isinstance(value, str):
        items = split_list(value)
    else:
        members = value if isinstance(value, Iterable) else [value]
        items = [os.fsdecode(item) if isinstance(item, os.PathLike) else item for item in members]
        if any(isinstance(item, str) and len(split_list(item)) != 1 for item in items):
            raise _Expected("a list whose items are not empty and hold no comma")
    if not items or not all(isinstance(item, str) for item in items):
        raise _Expected("a list of one or more names")
    return ",".join(normalise(item.strip()) for item in items)


def _base_counts(value: Any) -> str:
    words = value.replace(",", " ").split() if isinstance(value, str) else value
    counts = list(map(str, words)) if isinstance(words, Iterable) else []
    if len(counts) != 4 or not all(re.fullmatch("[0-9]{1,10}", count) for count in counts):
        raise _Expected("four whole numbers of at most ten digits, for A, C, G and T, as in 7580,14490,14440,7590")
    return ",".join(str(int(count)) for count in counts)


def _hypotheses(value: Any) -> str:
    order = _list(value, partial(_choice, (*HYPOTHESES, "2ti4tv")))  # the last stands for 2ti, 2tv and 4tv together
    if len(set(order.split(","))) <= order.count(","):
        raise _Expected("a list that names each hypothesis at most once")
    return order


def _option(default: Any, check: Callable[..., Any], *limits: Any) -> Any:
    """`check(*limits, value)` returns the value in its normal form."""
    return field(default=default, metadata={"check": partial(check, *limits)})


def _one_of(*choices: str) -> Any:
    """The first is the default."""
    return field(default=choices[0], metadata={"check": partial(_choice, choices), "choices": choices})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked and normalised on creation. Lists may be sequences and paths PathLike; both are kept as strings."""

    # Reading
    format: str = _option("auto", _word)
    datatype: str = _one_of("auto", *ALPHABETS)
    code: int = _option(1, _choice, GENETIC_CODES)
    dots: str = _one_of("auto", "match", "gap")  # what "." means in a sequence: the first sequence's state, or a gap
    # The tree: one of TREE_METHODS, the path of a Newick file, or Newick text, which a Bio.Phylo tree becomes
    tree: str = _option("ml", _tree)
    seed: int = _option(1, _whole, 0, _LARGEST)
    # Candidates; lists are comma-separated
    schemes: int = _option(DEFAULT_SCHEMES, _choice, SET_SIZES)
    rates: str = _option(DEFAULT_RATES, partial(_list, normalise=str.upper))
    frequencies: str | None = _option(None, partial(_list, normalise=partial(_choice, FREQUENCIES)))
    models: str | None = _option(None, _list)
    matrices: str | None = _option(None, _list)  # protein matrices, by name or as paths of PAML files
    mixtures: bool = _option(False, _switch)
    definitions: str | None = _option(None, _text)  # the path of the user's own mixtures, in IQ-TREE's format
    gamma_median: bool = _option(False, _switch)
    asc: bool | None = _option(None, _switch)  # None lets the data decide
    drop_constant: bool = _option(False, _switch)
    constant_sites: str | None = _option(None, _base_counts)  # how many constant columns of A, C, G and T were left out
    program: str | None = _option(None, _program)  # keep to the models that this program can express
    # Ranking
    criterion: str = _one_of(*CRITERIA)
    dt_loss: str = _one_of("squared", "euclidean")
    confidence: float = _option(0.95, partial(_fraction, up_to_one=True))
    lrt_level: float = _option(0.01, partial(_fraction, up_to_one=False))
    lrt_direction: str = _one_of("forward", "backward")
    lrt_order: str | None = _option(None, _hypotheses)
    threads: int | None = _option(None, _whole, 1, _LARGEST)  # None means the CPUs that the job was granted

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is not option.default:
                object.__setattr__(self, option.name, _checked(flag_of(option.name), option.metadata["check"], value))
        if self.rates != DEFAULT_RATES:
            rate_models(self.rates, self.gamma_median, bool(self.asc))
        named_asc = "+ASC" in (self.models or "").upper()
        if self.constant_sites and (self.asc or named_asc):
            raise OptionError("--constant-sites puts the constant sites back, so it cannot go with +ASC. Use one.")
        if self.drop_constant and not (self.asc or named_asc):
            raise OptionError("--drop-constant needs --asc: without the correction, the estimates would be biased.")

    def changed(self, **values: Any) -> Self:
        return replace(self, **values)

    @property
    def reading(self) -> dict[str, Any]:
        """The keyword arguments of `read_alignment`."""
        return {"format": self.format, "datatype": self.datatype, "dots": self.dots}

    @property
    def constant_counts(self) -> tuple[int, ...]:
        return tuple(map(int, self.constant_sites.split(","))) if self.constant_sites else ()

    @property
    def ordered(self) -> bool:
        """Whether a model needs the order of a character's states. All then have the same states, to be comparable."""
        return any(name.upper().startswith(ORDERED) for name in split_list(self.models or ""))

    def searches(self, threads: int) -> int:
        """How many ML tree searches run at once."""
        return {"ml": 1, "ml-each": threads}.get(self.tree, 0)

    def candidates(self, alphabet: Alphabet) -> Candidates:
        """The models that these options ask for, before `program` narrows them."""
        names = ("schemes", "rates", "frequencies", "models", "matrices", "mixtures", "definitions", "gamma_median")
        return candidates(alphabet, asc=bool(self.asc), **{name: getattr(self, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class PartitionOptions(Options):
    """The options of `partition`."""

    # A path, or the lines of such a file, which a mapping becomes; None means the alignment's own charsets
    partitions: str | None = _option(None, _partitions)
    charpartition: str | None = _option(None, _text)
    charsets: str | None = _option(None, _list)
    codons: str | None = _option(None, _list)  # the charsets to split by codon position, or "all"
    branches: str = _one_of("proportional", "shared", "separate")
    merge: bool = _option(False, _switch)
    search: str = _one_of("auto", "greedy", "rcluster")
    checkpoint: str | None = _option(None, _text)  # a directory

    def __post_init__(self) -> None:
        super().__post_init__()
        scored = f"{', '.join(SCHEME_CRITERIA[:-1])} or {SCHEME_CRITERIA[-1]}"
        refusals = {
            "Choose with --charpartition or with --charsets, not both.": self.charpartition and self.charsets,
            "Each subset gets one class. For mixtures, use `select`.": self.mixtures or self.definitions,
            "--search needs --merge.": self.search != "auto" and not self.merge,
            f"A scheme is scored by {scored}, not {self.criterion}.": self.criterion not in SCHEME_CRITERIA,
            "All subsets share one topology, so --tree cannot be ml-each.": self.tree == "ml-each",
            "--constant-sites cannot be shared out among subsets. Put the columns back.": self.constant_sites,
            f"--for must be one of {', '.join(SCHEME_PROGRAMS)}.": self.program not in (None, *SCHEME_PROGRAMS),
        }
        if refusal := next((message for message, applies in refusals.items() if applies), None):
            raise OptionError(refusal)


def flag_of(name: str) -> str:
    return "--for" if name == "program" else "--" + name.replace("_", "-")


def changed_flags(options: Options, names: Iterable[str]) -> list[str]:
    """For a command that repeats those of these options that do not have their defaults."""
    values = ((flag_of(name), getattr(options, name), getattr(type(options), name)) for name in names)
    return [flag if value is True else f"{flag}={value}" for flag, value, default in values if value != default]


def with_paths(values: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, str]:
    """Those of these options that can name files, with `change` applied to each word that may be a path.

    A model may start with one, as in my.dat+G4.
    """
    whole = ["partitions", "definitions", *([] if values.get("tree") in TREE_METHODS else ["tree"])]
    changed = {name: change(values[name]) for name in whole if values.get(name)}
    for name, end in (("matrices", ","), ("models", "+"), ("model", "+")):
        if values.get(name):
            items = (item.partition(end) for item in split_list(values[name]))
            changed[name] = ",".join(change(head.strip()) + plus + rest for head, plus, rest in items)
    return changed


def named_paths(values: Mapping[str, Any]) -> list[str]:
    """The words in these options that may be paths of files to read."""
    paths: list[str] = []

    def note(path: str) -> str:
        paths.append(path)
        return path

    with_paths(values, note)
    return paths
