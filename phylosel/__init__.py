"""Choose the substitution model for a sequence alignment: `phylosel.select("gene.fasta").best.bic`."""

from phylosel.errors import InputError, OptionError, PhyloselError
from phylosel.version import __version__
lazy from phylosel.api import (
    assess,
    batch,
    bayes,
    check,
    compare,
    export,
    fit,
    partition,
    report,
    screen,
    select,
    sites,
)
lazy from phylosel.batching.folder import read_batch
lazy from phylosel.options import Options, PartitionOptions
lazy from phylosel.reports import to_html, to_text
lazy from phylosel.reports.tsv import to_tsv
lazy from phylosel.results.json import to_json
lazy from phylosel.results.partitioning import Partitioning
lazy from phylosel.results.selection import Selection
lazy from phylosel.simulation import simulate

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
    "compare",
    "export",
    "fit",
    "partition",
    "read_batch",
    "report",
    "screen",
    "select",
    "simulate",
    "sites",
    "to_html",
    "to_json",
    "to_text",
    "to_tsv",
]
