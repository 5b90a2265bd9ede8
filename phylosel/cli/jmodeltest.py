"""`phylosel jmodeltest`: jModelTest 2's command line, translated onto `select`."""

from pathlib import Path
from typing import Any

import click

from phylosel.cli.options import PATH
from phylosel.cli.outputs import deliver, force_option
from phylosel.cli.process import warn
from phylosel.cli.progress import progress_bar
from phylosel.errors import OptionError
from phylosel.models.gtr import SET_SIZES
from phylosel.models.names import MAX_CATEGORIES
lazy from phylosel import api
lazy from phylosel.io.replacing import JMODELTEST, OutputFile
lazy from phylosel.reports.jmodeltest import SECTIONS, jmodeltest_text

_EXHAUSTIVE = "Every candidate is fitted, so there is no heuristic to tune."
_UNSUPPORTED = {
    "-S": "There is one tree search.",
    "-G": _EXHAUSTIVE,
    "-H": _EXHAUSTIVE,
    "-z": "The averaged tree of -a is a majority-rule consensus.",
    "-n": "No log files are written; -o names the output.",
    "-ckp": "`phylosel batch` resumes a run of many loci.",
    "-machinesfile": "`phylosel batch` spreads loci over machines.",
    "-getPhylip": "`phylosel convert ALIGNMENT --to phylip` does that.",
    "-uLnL": "`phylosel assess` tests whether the model fits.",
    "-sims": "`phylosel batch` runs many alignments.",
}
_TREES = {"ML": "ml-each", "fixed": "bionj", "BIONJ": "bionj"}
_HYPOTHESES = {"f": "freq", "t": "titv", "v": "2ti", "w": "2tv", "x": "4tv", "g": "gamma", "p": "pinv"}


class _WholeFlags(click.Command):
    """Click would read an unknown -foo as -f -o o, and -uLnL as -u LnL."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            flag: not getattr(option, "is_flag", False) for option in self.get_params(ctx) for flag in option.opts
        }
        words = iter(() if ctx.resilient_parsing else args)
        for word in words:
            if word not in takes_value:
                advice = _UNSUPPORTED.get(word, "`phylosel jmodeltest -help` lists the flags that are.")
                raise OptionError(f"{word} is not supported. {advice}")
            if takes_value[word]:
                next(words, None)
        ctx.meta["arguments"] = " ".join(args)
        return super().parse_args(ctx, args)


@click.command("jmodeltest", cls=_WholeFlags, context_settings={"help_option_names": ["-help", "--help"]})
@click.option("-d", "alignment", type=PATH, required=True, help="The DNA alignment.")
@click.option("-o", "output", type=PATH, default="-", help="The output file.  [default: standard output]")
@click.option("-s", "schemes", type=click.Choice(SET_SIZES), default=3, show_default=True, help="Substitution schemes.")
@click.option("-f", "unequal", is_flag=True, help="Add models with unequal frequencies.")
@click.option("-i", "invariant", is_flag=True, help="Add models with invariable sites.")
@click.option("-g", "categories", type=click.IntRange(2, MAX_CATEGORIES), help="Add gamma models with so many rates.")
@click.option(
    "-t",
    "tree_method",
    type=click.Choice(list(_TREES), case_sensitive=False),
    help="ml: an ML tree per model (default). fixed, bionj: one BIONJ tree.",
)
@click.option("-u", "tree_file", type=PATH, help="A tree whose topology all models keep.")
@click.option("-AIC", "aic", is_flag=True, help="Select by AIC.")
@click.option("-AICc", "aicc", is_flag=True, help="Select by AICc.")
@click.option("-BIC", "bic", is_flag=True, help="Select by BIC, as when no criterion is given.")
@click.option("-DT", "dt", is_flag=True, help="Select by decision theory, with the Euclidean distance.")
@click.option("-hLRT", "hlrt", is_flag=True, help="Hierarchical likelihood-ratio tests.")
@click.option("-dLRT", "dlrt", is_flag=True, help="Dynamic likelihood-ratio tests.")
@click.option("-h", "level", type=click.FloatRange(0, 1, True, True), default=0.01, help="The tests' level (0.01).")
@click.option("-r", "backward", is_flag=True, help="Test from the richest model down.")
@click.option("-O", "order", metavar="LETTERS", help="The forward order of the hypotheses (ftvwxgp).")
@click.option(
    "-c", "confidence", type=click.FloatRange(0, 1, True), default=1.0, help="The confidence set's weight (1)."
)
@click.option("-p", "importances", is_flag=True, help="Print parameter importances.")
@click.option("-v", "averages", is_flag=True, help="Print importances and model-averaged estimates.")
@click.option("-a", "averaged_tree", is_flag=True, help="Print the model-averaged tree.")
@click.option("-w", "paup", is_flag=True, help="Print a PAUP* block.")
@click.option("-tr", "threads", type=click.IntRange(1), help="Threads.  [default: the CPUs that the job was granted]")
@click.option("-seed", "seed", type=click.IntRange(0), default=12345, help="Seeds the tree search (12345).")
@force_option
def command(alignment: str, output: str, force: bool, **flags: Any) -> None:
    """Run `select` with the flags and defaults of jModelTest 2, and print its ::Best Models:: block."""
    options = _select_options(flags)
    file = OutputFile(output, JMODELTEST, force)
    file.check(filter(None, [alignment, flags["tree_file"]]))
    if flags["tree_method"] == "BIONJ":
        warn("-t BIONJ uses one BIONJ tree for all models, as -t fixed does.")
    with progress_bar() as progress:
        selection = api.select(alignment, progress=progress, **options)
    arguments = click.get_current_context().meta["arguments"]
    text = jmodeltest_text(selection, arguments, {section for section in SECTIONS if flags[section]})
    deliver(file, text, selection.warnings)


def _select_options(flags: dict[str, Any]) -> dict[str, Any]:
    rates = ["E", "I"] if flags["invariant"] else ["E"]
    if count := flags["categories"]:
        rates += [f"G{count}", f"I+G{count}"] if flags["invariant"] else [f"G{count}"]
    return {
        "datatype": "dna",
        "asc": False,
        "tree": _tree(flags),
        "rates": rates,
        "frequencies": "equal,ml" if flags["unequal"] else "equal",
        "dt_loss": "euclidean",
        "lrt_level": flags["level"],
        "lrt_direction": "backward" if flags["backward"] else "forward",
        "lrt_order": None if flags["order"] is None else _order(flags["order"]),
        **{name: flags[name] for name in ("schemes", "confidence", "threads", "seed")},
    }


def _tree(flags: dict[str, Any]) -> str | Path:
    method = flags["tree_method"]
    if flags["tree_file"]:
        if method not in (None, "fixed"):
            raise OptionError(f"-u fixes the topology, so it cannot go with -t {method}.")
        return Path(flags["tree_file"])
    tree = _TREES[method or "ML"]
    if tree == "ml-each" and (flags["hlrt"] or flags["dlrt"]):
        raise OptionError("-hLRT and -dLRT need one topology for all models: add -t fixed, or -u and a tree.")
    return tree


def _order(letters: str) -> list[str]:
    if sorted(letters) not in map(sorted, ("ftvgp", "ftvwgp", "ftvwxgp")):
        raise OptionError(f"-O must be a reordering of ftvgp, ftvwgp or ftvwxgp, not {letters!r}.")
    # The shorter forms are for smaller scheme sets, where one test does the work of several.
    letters = letters if "w" in letters else letters.replace("v", "vw")
    letters = letters if "x" in letters else letters.replace("w", "wx")
    return [_HYPOTHESES[letter] for letter in letters]
