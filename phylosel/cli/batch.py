"""`phylosel batch`"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
lazy from tqdm import tqdm

from phylosel.cli.options import PATH, combine, select_options
from phylosel.cli.outputs import Outputs
from phylosel.cli.process import printable, warn
from phylosel.errors import OptionError
from phylosel.options import named_paths
lazy from phylosel.api import batch
lazy from phylosel.batching import overview
lazy from phylosel.batching.folder import Folder, read_batch
lazy from phylosel.batching.overview import to_text

batch_options = combine(
    click.argument("inputs", nargs=-1, type=PATH, metavar="INPUT..."),
    click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder for the results."),
    click.option("--list", "lists", multiple=True, type=PATH, help="A file that lists inputs, one per line."),
    click.option("--adequacy", is_flag=True, help="Also test whether each winner fits at all, as `assess` does."),
)


@click.command("batch")
@batch_options
@click.option("--shard", default="1/1", metavar="I/N", help="Do the Ith of N parts of equal cost; I starts at 1.")
@click.option("--workers", type=int, help="At most this many loci at once.  [default: one per CPU]")
@click.option("--dask", metavar="ADDRESS|FILE", help="Run on the Dask cluster with this scheduler or scheduler file.")
@select_options
def command(**options: Any) -> None:
    """Run `select` on many loci. An INPUT is an alignment, a folder of them or a quoted pattern.

    DIR gets summary.tsv and loci/LOCUS.json. The same command again does only what is missing, failed or changed.
    --threads counts the CPUs of all workers together.
    """
    with _stopped_by_scheduler(), _progress_bar() as progress:
        result = batch(progress=progress, **options)
    for warning in result.warnings:
        warn(warning)
    summary = os.path.join(result.folder, "summary.tsv")
    click.echo(printable(f"{to_text(result)}\nLoci worked on in this run: {len(result.ran):,}. Summary: {summary}"))
    if any(row.locus in result.ran for row in result.failed):  # another shard answers for its own
        raise click.ClickException(printable(f"Not every locus succeeded. {summary} gives the reasons."))


def report_folder(path: str, outputs: Outputs, ranking: dict[str, Any]) -> None:
    """`phylosel report` for a batch folder."""
    if unfit := outputs.unfit(("tsv", "html")):
        raise OptionError(f"--{unfit} needs one result, such as {os.path.join(path, 'loci', 'LOCUS.json')}.")
    batch = read_batch(path, **ranking)
    outputs.check([*Folder(path).files(), *(row.input for row in batch.rows), *named_paths(vars(batch.options))])
    page = outputs.paths.get("html", "-")
    outputs.write(batch, overview, html={"page_folder": os.curdir if page == "-" else os.path.dirname(page)})


@contextmanager
def _stopped_by_scheduler() -> Iterator[None]:
    """SIGTERM ends a batch as Ctrl-C does."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the summary short
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Stopped. Finished loci are kept, and the same command does the rest.", err=True)
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int, float], None] | None]:
    """The bar and the time left follow the estimated work. A count of loci would mislead: the largest go first."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    layout = "{desc} {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"
    with tqdm(desc="Reading the inputs", total=1, leave=False, bar_format=layout, miniters=0, smoothing=0.05) as bar:

        def show(done: int, total: int, share: float) -> None:
            bar.set_description_str(f"{done:,}/{total:,} loci", refresh=not done)
            bar.update(min(share, 0.9999) - bar.n)  # rounding must not carry it past the end

        yield show
