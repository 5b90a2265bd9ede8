"""Choose the substitution model for a sequence alignment: `phylosel.select("gene.fasta").best.bic`."""

import importlib
from typing import TYPE_CHECKING, Any

from phylosel.errors import InputError, OptionError, PhyloselError
from phylosel.version import __version__

if TYPE_CHECKING:
    from phylosel.api import assess, batch, bayes, check, export, fit, partition, report, select
    from phylosel.batching.folder import read_batch
    from phylosel.options import Options, PartitionOptions
    from phylosel.reports import to_html, to_text
    from phylosel.reports.tsv import to_tsv
    from phylosel.results.json import to_json
    from phylosel.results.partitioning import Partitioning
    from phylosel.results.selection import Selection
    from phylosel.simulation import simulate

# Each name is imported on first use, so that the command line and saved results load only what they need.
# Those that are not listed here come from `api`.
_HOMES = {
    "read_batch": "batching.folder",
    "simulate": "simulation",
    "to_json": "results.json",
    "to_tsv": "reports.tsv",
    "to_html": "reports",
    "to_text": "reports",
    "Options": "options",
    "Partitioning": "results.partitioning",
    "PartitionOptions": "options",
}

__all__ = [
    "InputError",
    "OptionError",
    "Options",
    "PartitionOptions",
    "Partitioning",
    "PhyloselError",
    "Selection",
    "__version__",
    "assess",
    "batch",
    "bayes",
    "check",
    "export",
    "fit",
    "partition",
    "read_batch",
    "report",
    "select",
    "simulate",
    "to_html",
    "to_json",
    "to_text",
    "to_tsv",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'phylosel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"phylosel.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
