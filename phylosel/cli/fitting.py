"""The commands that fit models to one alignment: `select`, `fit`, `partition`, `compare`, `assess` and `bayes`."""

from collections.abc import Iterable
from typing import Any

import click

import phylosel
from phylosel.cli.options import PATH, compare_options, fit_options, partition_options, select_options, typed
from phylosel.cli.outputs import (
    SCHEME_OUTPUTS,
    Outputs,
    comparison_output_options,
    output_options,
    scheme_output_options,
)
from phylosel.cli.progress import progress_bar
from phylosel.errors import OptionError
from phylosel.options import (
    BAYES_PARTS,
    DEFAULT_ERROR,
    DEFAULT_FOLDS,
    DEFAULT_LEVEL,
    DEFAULT_REPLICATES,
    KINDS,
    PARTS,
    named_paths,
)


@click.command()
@click.argument("alignment", type=PATH)
@select_options
@output_options
def select(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Fit the candidate models to ALIGNMENT, rank them and name the winners."""
    _run("select", outputs, alignment, options)


@click.command()
@click.argument("alignment", type=PATH)
@click.option("--model", required=True, metavar="MODEL", help="Such as HKY+G4 or LG+F+R3, in any program's spelling.")
@fit_options
@output_options
def fit(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Fit one model to ALIGNMENT."""
    _run("fit", outputs, alignment, options)


@click.command()
@click.argument("alignment", type=PATH)
@partition_options
@scheme_output_options
def partition(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Choose a model for each gene or codon position of ALIGNMENT, and with --merge the best way to group them.

    ALIGNMENT may also be a folder of loci, a partition_finder.cfg, or IQ-TREE's NEXUS file that names alignments.
    """
    _run("partition", outputs, alignment, typed(options))


@click.command()
@click.argument("alignment", type=PATH)
@click.option("--replicates", default=DEFAULT_REPLICATES, show_default=True, help="Of each bootstrap.")
@click.option("--folds", default=DEFAULT_FOLDS, show_default=True, help="Of the cross-validation.")
@click.option("--level", default=DEFAULT_LEVEL, show_default=True, help="Of the confidence intervals.")
@click.option(
    "--compare",
    multiple=True,
    metavar="NULL,ALTERNATIVE",
    help="Test any two models by a parametric bootstrap. May be repeated.",
)
@click.option("--skip", multiple=True, metavar="LIST", help=f"Leave out some of {', '.join(PARTS)}.")
@click.option("--partitions", type=PATH, help="Say which of this file's charsets tell the most per site.")
@click.option("--codons", metavar="LIST|all", help="The same for the codon positions of these charsets, or of all.")
@select_options
@output_options
def assess(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Select a model for ALIGNMENT, then ask how sure the choice is and whether the winner fits at all.

    Given a scheme that `partition --json` saved, it assesses the model of each subset.
    """
    if alignment.lower().endswith(".json") and (unfit := outputs.unfit(SCHEME_OUTPUTS)):
        raise OptionError(f"--{unfit} does not apply to a partitioning scheme.")
    _run("assess", outputs, alignment, typed(options), named_paths({"models": ",".join(options["compare"])}))


@click.command()
@click.argument("alignment", type=PATH)
@click.option(
    "--prior",
    "priors",
    multiple=True,
    metavar="NAME=NUMBERS",
    help="Change a prior. May be repeated.  [default: tree-length=1,0.1 alpha=1,1 (gamma shape and rate), pinv=1,1 "
    "(beta), branch-shares=1 frequencies=1 exchangeabilities=1 (Dirichlet)]",
)
@click.option("--error", default=DEFAULT_ERROR, show_default=True, help="The Monte Carlo error of a log evidence.")
@click.option("--level", default=DEFAULT_LEVEL, show_default=True, help="Of the credible intervals.")
@click.option("--skip", multiple=True, metavar="LIST", help=f"Leave out some of {', '.join(BAYES_PARTS)}.")
@select_options
@output_options
def bayes(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Fit the candidates to ALIGNMENT, but for FreeRate, and give each one's evidence and posterior probability."""
    _run("bayes", outputs, alignment, options)


@click.command()
@click.argument("alignment", type=PATH)
@click.option("--skip", multiple=True, metavar="LIST", help=f"Leave out some of {', '.join(KINDS)}.")
@compare_options
@comparison_output_options
def compare(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Find the best model of each kind that ALIGNMENT allows, and rank them on one scale."""
    _run("compare", outputs, alignment, options)


def _run(verb: str, outputs: Outputs, alignment: str, options: dict[str, Any], inputs: Iterable[str] = ()) -> None:
    """The outputs are checked before the verb is even imported. `inputs` are further files that they must spare."""
    outputs.check([alignment, *named_paths(options), *inputs])
    with progress_bar() as progress:
        result = getattr(phylosel, verb)(alignment, progress=progress, **options)
    outputs.write(result)
