"""What every program's export of a partitioning needs: the subsets' names, models and columns."""

import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import ALPHABETS
from phylosel.data.charset import Charset, Span, spans_of, spans_text
from phylosel.errors import InputError
from phylosel.exports.program import Job, Program
from phylosel.exports.source import Source, shell_line
from phylosel.io.plain import plain_fasta, plain_names
from phylosel.io.text import first_few
from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.options import program_name
from phylosel.results.partitioning import Partitioning, Rival, Subset

_LONGEST_NAME = 40


class PartitionedJob(Struct, frozen=True, dict=True):
    result: Partitioning
    jobs: Sequence[Job]  # one per subset
    models: Sequence[str]  # theirs, in the program's words
    source: Source
    alignment: Alignment | None  # as in `Job`

    @cached_property
    def names(self) -> list[str]:
        """Safe in every program. A number makes each distinct, and keeps it from being read as a column or keyword."""
        names = (f"s{number}_" + "_".join(subset.names) for number, subset in enumerate(self.result.subsets, 1))
        return [name.replace(".", "_")[:_LONGEST_NAME] for name in plain_names(list(names))]

    @property
    def title(self) -> str:
        return "1 subset" if len(self.jobs) == 1 else f"{len(self.jobs):,} subsets"

    def table(self) -> str:
        return "\n".join(f"{name}\t{model}" for name, model in zip(self.names, self.models, strict=True))

    def prefix(self, writer: Program) -> str:
        subsets = [(subset.spans, model) for subset, model in zip(self.result.subsets, self.models, strict=True)]
        return self.source.prefix((writer.label, self.result.options.branches, subsets))

    def usage(self, file: str, conversions: Sequence[str], command: Sequence[str]) -> str:
        return f"Save this as {file} and run: {shell_line([*conversions, shlex.join(command)])}"

    def column_flags(
        self, datatypes: Sequence[str] = ("dna", "protein", "binary", "morphology"), subset: Subset | None = None
    ) -> list[str]:
        """The options with which `phylosel convert` gives the data of these types, in all subsets or in one."""
        flags = self.source.restriction_flags(self.result.options.partitions or "")
        charsets = subset.charsets if subset else self.result.charsets
        for datatype in datatypes:
            if own := [charset for charset in charsets if ALPHABETS[charset.datatype].name == datatype]:
                flags += [f"--{datatype}-columns", spans_text(spans_of(assigned(own)), ",")]
        return flags

    def spans_without_unassigned(self) -> list[tuple[Span, ...]]:
        """Each subset's columns, numbered as in an alignment that lacks the unassigned ones."""
        if not self.result.unassigned:
            return [subset.spans for subset in self.result.subsets]
        kept = assigned(self.result.charsets)

        def renumbered(first: int, last: int, stride: int) -> tuple[Span, ...]:
            return spans_of(np.searchsorted(kept, np.arange(first - 1, last, stride)))

        return [tuple(new for old in subset.spans for new in renumbered(*old)) for subset in self.result.subsets]


def expressible_fits(result: Partitioning, writer: Program, fixed: bool) -> tuple[list[Fit], list[str]]:
    """For each subset, the best fit that the program can express; with a note, if any is not the winner."""
    fits, changes, cost = [], [], 0.0
    for number, subset in enumerate(result.subsets, 1):
        ranked = (Rival(subset.fit, 0.0), *subset.rivals)
        linked = (one for one in ranked if writer.can_link(one.fit.model, result.options.branches))
        if not (best := next((one for one in linked if writer.can_express(one.fit.model, fixed=fixed)), None)):
            cause = writer.why_not(subset.fit.model)
            raise InputError(f"{writer.label} can express none of the models for {subset.names[0]!r}: {cause}.")
        fits.append(best.fit)
        if best.fit is not subset.fit:
            changes.append(f"{best.fit.name} for {subset.model} in subset {number}")
            cost += best.delta
    note = (
        f"{writer.label} cannot express every model. Exported the best that it can: {first_few(changes, 5)}. "
        f"{CRITERIA[result.criterion].label} is worse by about {cost:.2f}."
    )
    return fits, [note] if changes else []


def assigned(charsets: Iterable[Charset]) -> NDArray[np.intp]:
    """Their columns in the file's order, counted from 0."""
    return np.unique(np.concatenate([charset.columns() for charset in charsets]))


def column_types(result: Partitioning) -> list[str]:
    """Unassigned columns go with the first subset's type."""
    types = np.full(result.alignment.sites, result.subsets[0].datatype, object)
    for charset in result.charsets:
        types[charset.columns()] = charset.datatype
    return types.tolist()


def subset_sequences(result: Partitioning, alignment: Alignment, datatype: str, program: str) -> str:
    """FASTA in which the columns of any other type are gaps, numbered as for the program. "all" keeps every type."""
    kept = (np.array(column_types(result)) == datatype) | (datatype == "all")
    if not kept.any():
        raise InputError(f"The scheme has no {datatype} subset.")
    codes = np.where(kept, alignment.codes, np.uint8(alignment.alphabet.missing))
    if program_name(program) == "raxml-ng":
        codes = codes.take(assigned(result.charsets), axis=1)
    return plain_fasta(replace(alignment, codes=codes))
