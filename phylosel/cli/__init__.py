"""The command line: the only code that prints or exits."""

import importlib
from typing import Any

import click
from click.shell_completion import CompletionItem

from phylosel.cli.process import console_process, reported_errors, shown_notices
from phylosel.version import __version__

# A command is in fitting.py, or else is `command` in NAME.py. It is imported only when it runs, so its summary is here.
COMMANDS = {
    "select": "Fit the candidate models, rank them and name the winners.",
    "fit": "Fit one model.",
    "partition": "Choose a model per gene or codon position, and the best way to merge them.",
    "compare": "Say which kind of model the data need: DNA, by position, mixture, codon or protein.",
    "check": "Say what an alignment holds, what looks wrong and the memory a run needs.",
    "batch": "Run `select` on many loci, on one machine or a cluster.",
    "sbatch": "Print a SLURM script that runs a batch as a job array.",
    "screen": "List the loci of a batch that are fit for tree building.",
    "report": "Print or convert a saved result.",
    "export": "Give the selected model to the next program.",
    "sites": "List each site's rate and class, or write PMSF profiles.",
    "convert": "Write an alignment in a form that other programs read.",
    "assess": "Select, then ask how sure the choice is and whether the winner fits.",
    "bayes": "Select, then give each model's evidence and posterior probability.",
    "simulate": "Simulate an alignment under a model or a saved result.",
    "jmodeltest": "Run `select` with jModelTest 2's flags.",
    "compile": "Fill the cache of compiled kernels, as for a container image.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in ("select", "fit", "partition", "compare", "assess", "bayes"):
            return getattr(importlib.import_module(f"{__name__}.fitting"), name)
        return importlib.import_module(f"{__name__}.{name}").command if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        with reported_errors(), shown_notices():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="phylosel", message="%(prog)s %(version)s")
def main() -> None:
    """Choose the substitution model for a sequence alignment.

    Start with `phylosel select gene.fasta`.
    """


def run() -> None:
    """The console entry."""
    with console_process():
        main(prog_name="phylosel")
