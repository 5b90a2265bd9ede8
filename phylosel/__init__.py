"""Choose the substitution model for a sequence alignment: `phylosel.select("gene.fasta").best.bic`."""

import importlib
from typing import TYPE_CHECKING, Any

from phylosel.errors import InputError, OptionError, PhyloselError
from phylosel.version import __version__

if TYPE_CHECKING:
    from phylosel.api import fit, select
    from phylosel.batching.folder import read_batch
    from phylosel.batching.run import batch
    from phylosel.inspection import check
    from phylosel.options import Options
    from phylosel.ranking.selection import rerank
    from phylosel.report.html import to_html
    from phylosel.report.json import read_result, to_json
    from phylosel.report.terminal import to_text
    from phylosel.report.tsv import to_tsv
    from phylosel.results import Selection
    from phylosel.simulation import simulate

# Each name is imported on first use, so that the command line and saved results need not wait for numba.
_HOMES = {
    "select": "api",
    "fit": "api",
    "batch": "batching.run",
    "read_batch": "batching.folder",
    "check": "inspection",
    "simulate": "simulation",
    "rerank": "ranking.selection",
    "read_result": "report.json",
    "to_json": "report.json",
    "to_tsv": "report.tsv",
    "to_html": "report.html",
    "to_text": "report.terminal",
    "Options": "options",
    "Selection": "results",
}

__all__ = [
    "InputError",
    "OptionError",
    "Options",
    "PhyloselError",
    "Selection",
    "__version__",
    "batch",
    "check",
    "fit",
    "read_batch",
    "read_result",
    "rerank",
    "select",
    "simulate",
    "to_html",
    "to_json",
    "to_text",
    "to_tsv",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phylosel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"phylosel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
