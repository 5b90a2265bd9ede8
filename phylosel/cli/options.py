"""The fields of `Options` as groups of command-line options. Their values are checked there, not here."""

from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from phylosel.options import (
    HYPOTHESES,
    PROGRAMS,
    SCHEME_CRITERIA,
    SCHEME_PROGRAMS,
    TREE_METHODS,
    PartitionOptions,
    flag_of,
)

Decorator = Callable[[Any], Any]
PATH = click.Path(readable=False)  # completes file names; the readers and writers report what is wrong with a file


def combine(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that only have their default."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}


def _option(field: str, text: str, **settings: Any) -> Decorator:
    option = PartitionOptions.__dataclass_fields__[field]  # it has every field of `Options`
    if choices := settings.pop("choices", option.metadata.get("choices")):
        settings["type"] = click.Choice(choices, case_sensitive=False)
    settings |= {"default": option.default, "is_flag": option.default is False or None}
    return click.option(flag_of(field), field, show_default=True, help=text, **settings)


def _completion(words: Sequence[str], *, or_file: bool = False) -> Callable[..., list[CompletionItem]]:
    """For an option that takes more than these words, so that `click.Choice` cannot serve."""

    def complete(ctx: click.Context, parameter: click.Parameter, incomplete: str) -> list[CompletionItem]:
        matches = [CompletionItem(word) for word in words if word.startswith(incomplete)]
        return [CompletionItem(incomplete, type="file")] if or_file and not matches else matches

    return complete


code_option = _option("code", "NCBI's number of the genetic code, such as 2 for vertebrate mitochondria.", metavar="N")
reading_options = combine(
    _option("format", "The alignment's file format; auto recognises it by content.", metavar="NAME"),
    _option("datatype", "The kind of data. Codon reads DNA in threes, from its first column."),
    code_option,
    _option("dots", "What . means in a sequence: the first one's state, or a gap."),
)
tree_options = combine(
    _option(
        "tree",
        f"{', '.join(TREE_METHODS)}, or a tree file whose topology is kept.",
        metavar="METHOD|FILE",
        shell_complete=_completion(TREE_METHODS, or_file=True),
    ),
    _option("seed", "Seeds the tree search."),
)
_subset_model_options = combine(
    _option("matrices", "Protein matrices, by name or as paths of PAML files.", metavar="LIST"),
    _option("gamma_median", "Represent each gamma category by its median, not its mean."),
    click.option(
        "--asc/--no-asc",
        default=None,
        help="Correct for an alignment of variable sites only (Lewis).  [default: where the data show it]",
    ),
    _option("drop_constant", "Drop the columns that could be constant, as --asc needs."),
)
definitions_option = _option("definitions", "Your own protein mixtures, as for IQ-TREE's -mdef.", type=PATH)
model_options = combine(
    definitions_option,
    _subset_model_options,
    _option("constant_sites", "How many constant columns of each base were left out.", metavar="A,C,G,T"),
)
_schemes_option = _option("schemes", "How many DNA substitution schemes.", metavar="[3|5|7|11|203]")
_rates_option = _option(
    "rates", "Rate models: E (equal), I, G, I+G, G8, R3, I+R3; R and I+R choose the count.", metavar="LIST"
)


def _candidate_options(programs: Sequence[str]) -> Decorator:
    return combine(
        _schemes_option,
        _rates_option,
        _option("frequencies", "DNA: equal,ml (default), counted. Protein: model,counted (default).", metavar="LIST"),
        _option("models", "Exactly these models, such as HKY+G4,GTR+I+G4, in any program's spelling.", metavar="LIST"),
        _option(
            "program",
            f"Only what one of {', '.join(programs)} can express.",
            metavar="PROGRAM",
            shell_complete=_completion(programs),
        ),
    )


ranking_options = combine(
    _option("criterion", "Sorts the table and picks the model that is exported."),
    _option("dt_loss", "The distance between branch lengths for DT."),
    _option("confidence", "The weight that a confidence set must reach."),
    _option("lrt_level", "The significance level of each likelihood-ratio test."),
    _option("lrt_direction", "Test from the simplest or the richest model."),
    _option("lrt_order", f"The forward order of the hLRT.  [default: {','.join(HYPOTHESES)}]", metavar="LIST"),
)
threads_option = _option("threads", "[default: the CPUs that the job was granted]", type=int)

select_options = combine(
    _candidate_options(PROGRAMS),
    _option("mixtures", "Also try mixtures of profiles, matrices or DNA schemes."),
    model_options,
    tree_options,
    ranking_options,
    reading_options,
    threads_option,
)
fit_options = combine(model_options, tree_options, reading_options, threads_option)
_charset_options = combine(
    _option("partitions", "A RAxML, NEXUS or PartitionFinder file.  [default: the charsets in ALIGNMENT]", type=PATH),
    _option("charpartition", "Use this charpartition of the file.", metavar="NAME"),
    _option("charsets", "Use only these charsets. * and ? are wildcards, and -NAME leaves some out.", metavar="LIST"),
)
compare_options = combine(
    _charset_options,
    _option("criterion", "The scale, unless charsets call for the marginal AIC.", choices=SCHEME_CRITERIA),
    _schemes_option,
    _rates_option,
    tree_options,
    reading_options,
    threads_option,
)
partition_options = combine(
    _charset_options,
    _option("codons", "Split these charsets, or all, by codon position.", metavar="LIST|all"),
    _option("branches", "How the subsets' branch lengths relate."),
    _option("merge", "Merge subsets while the score improves."),
    _option("search", "Try every pair, or only similar ones; auto goes by their number."),
    _option("checkpoint", "Keep finished fits here, so that the same command resumes.", type=PATH, metavar="DIR"),
    _option("criterion", "Scores the whole scheme.", choices=SCHEME_CRITERIA),
    _candidate_options(SCHEME_PROGRAMS),
    _subset_model_options,
    tree_options,
    reading_options,
    threads_option,
)
