"""PartitionFinder's configuration: its data blocks, and its settings as options of `partition`."""

import os
import re
from collections.abc import Iterator
from typing import Any

from phylosel.errors import InputError
from phylosel.io.text import excerpt, read_text, reading
from phylosel.models.candidates import CLASSIC_RATES

FILE_NAME = "partition_finder.cfg"

_SECTION = re.compile(r"^[ \t]*\[(data_blocks|partitions|schemes)\]", re.I | re.M)
_STATEMENT = re.compile(r"\s*+(?:\[(\w+)\]|([^;]+);?)")
_CHOICES: dict[str, dict[str, dict[str, Any]]] = {
    "branchlengths": {"linked": {"branches": "proportional"}, "unlinked": {"branches": "separate"}},
    "model_selection": {name: {"criterion": name} for name in ("aic", "aicc", "bic")},
    "search": {
        "greedy": {"merge": True, "search": "greedy"},
        **{name: {"merge": True, "search": "rcluster"} for name in ("rcluster", "rclusterf")},
    },
    "models": {
        **{name: {"rates": CLASSIC_RATES} for name in ("all", "allx", "all_protein")},
        **{name: {"rates": "G"} for name in ("gamma", "all_protein_gamma")},
        **{name: {"rates": "I+G"} for name in ("gammai", "all_protein_gammai")},
        "mrbayes": {"program": "mrbayes"},
        "beast": {"program": "beast2"},
        "raxml": {"models": "GTR+G,GTR+I+G"},
    },
}
_OTHER_SEARCHES = ("all", "hcluster", "kmeans")


def is_configuration(text: str) -> bool:
    return bool(_SECTION.search(text))


def data_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line number."""
    for section, line, statement in _statements(text):
        if section in ("data_blocks", "partitions"):
            yield line, re.sub(r"^charset\s+", "", statement, flags=re.I)


def configuration_at(source: object) -> str | None:
    """The path of a configuration, given as that or, as PartitionFinder takes it, as its folder."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = os.fsdecode(source)
    path = os.path.join(path, FILE_NAME) if os.path.isdir(path) else path
    return path if path.lower().endswith(".cfg") and os.path.isfile(path) else None


def read_configuration(path: str) -> tuple[str, dict[str, Any], list[str]]:
    """The alignment's path, the options, and sentences on the settings that are not supported."""
    text, label = read_text(path)
    alignment, options, warnings = None, dict[str, Any](partitions=path), []
    for section, line, statement in _statements(text):
        key, _, value = (part.strip() for part in statement.partition("="))
        key, word = key.lower(), value.lower()
        if section in ("data_blocks", "partitions"):
            continue
        if key == "alignment":
            alignment = os.path.join(os.path.dirname(path), value)
        elif key == "user_tree_topology":
            options["tree"] = os.path.join(os.path.dirname(path) or os.curdir, value)
        elif word in _CHOICES.get(key, {}):
            options |= _CHOICES[key][word]
        elif key == "models":
            options["models"] = ",".join(map(_model, value.split(",")))
        elif key == "search" and word in _OTHER_SEARCHES:
            options["merge"] = True
            warnings.append(f"{label}: search = {word} is not supported. The data blocks were merged as by --merge.")
        elif key == "search" and word == "user":
            warnings.append(f"{label}: search = user is not supported. Each data block is a subset of its own.")
        elif section != "schemes" or key == "search":
            known = f" Use one of {', '.join(_CHOICES[key])}." if key in _CHOICES else " Correct it, or remove it."
            raise InputError(f"{label}: line {line}: {excerpt(statement, 50)} is not a setting.{known}")
    if not alignment:
        with reading(label):
            raise InputError("it names no alignment. Add a line such as: alignment = genes.phy;")
    return alignment, options, warnings


def _statements(text: str) -> Iterator[tuple[str, int, str]]:
    """Each with its section and its line."""
    section, line = "", 1
    for found in _STATEMENT.finditer(re.sub("#.*", "", text).rstrip()):
        if found[1]:
            section = found[1].lower()
        else:
            yield section, line + found[0][: found.start(2) - found.start()].count("\n"), " ".join(found[2].split())
        line += found[0].count("\n")


def _model(name: str) -> str:
    """Its +X means estimated frequencies, as our DNA models have by default."""
    return re.sub(r"\+X\b", "", name.strip(), flags=re.I)
