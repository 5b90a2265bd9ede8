"""Hand a scheme to the next program: a partition file for IQ-TREE or RAxML-NG, or a block for MrBayes."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.charset import Span, spans_text
from phylosel.errors import InputError, OptionError
from phylosel.formats.plain import plain_fasta, plain_names
from phylosel.options import SCHEME_PROGRAMS, program_name
from phylosel.partition_results import Partitioning, Rival, Subset
from phylosel.reports import wording
from phylosel.reports.export import Export
from phylosel.reports.export.iqtree import IqTree
from phylosel.reports.export.mrbayes import MrBayes
from phylosel.reports.export.program import CommandProgram, Job, Program, Written
from phylosel.reports.export.raxml import RaxmlNg
from phylosel.reports.export.source import readable_input
from phylosel.results import LABELS

_IQTREE, _RAXML_NG, _MRBAYES = IqTree(), RaxmlNg(), MrBayes()
_LONGEST_NAME, _SUBSTITUTIONS_SHOWN = 40, 5


class _Part(NamedTuple):
    name: str  # safe in every program
    spans: tuple[Span, ...]
    job: Job


def export_scheme(
    result: Partitioning,
    program: str,
    *,
    fixed: bool = False,
    model_only: bool = False,
    alignment: Alignment | None = None,
) -> Export:
    """Each subset with the best model that the program can express. The arguments are those of `export`."""
    if (program := program_name(program)) not in SCHEME_PROGRAMS:
        raise OptionError(f"A partitioning scheme can be exported to {wording.listing(SCHEME_PROGRAMS, 'or')}.")
    writer, write = _WRITERS[program]
    if alignment and (model_only or not writer.embeds_data):
        raise OptionError("Of a scheme's exports, only a whole input file for MrBayes can hold the sequences.")
    picks = [_expressible(subset, writer, fixed) for subset in result.subsets]
    parts = [
        _Part(_name(number, subset), subset.spans, Job(pick.fit, fixed, result.alignment, result.options, alignment))
        for number, (subset, pick) in enumerate(zip(result.subsets, picks, strict=True), 1)
    ]
    models = "\n".join(f"{part.name}\t{writer.model(part.job)}" for part in parts)
    text, use = (models, []) if model_only else write(result, parts)
    caveats = dict.fromkeys(note for part in parts for note in writer.caveats(part.job))
    notes = (*_substitutions(result, picks, writer), *caveats, *use)
    return Export(text, notes, ",".join(pick.fit.name for pick in picks))


def _expressible(subset: Subset, writer: Program, fixed: bool) -> Rival:
    for rival in (Rival(subset.fit, 0.0), *subset.rivals):
        if writer.can_express(rival.fit.model, fixed=fixed):
            return rival
    raise InputError(f"{writer.label} can express none of the models for {subset.names[0]!r}: {writer.limits}.")


def _substitutions(result: Partitioning, picks: Sequence[Rival], writer: Program) -> list[str]:
    changes = [
        f"{pick.fit.name} for {subset.model} in subset {number}"
        for number, (subset, pick) in enumerate(zip(result.subsets, picks, strict=True), 1)
        if pick.fit is not subset.fit
    ]
    more = f", and {len(changes) - _SUBSTITUTIONS_SHOWN} more" * (len(changes) > _SUBSTITUTIONS_SHOWN)
    sentence = (
        f"{writer.label} cannot express every model. Exported the best that it can: "
        f"{', '.join(changes[:_SUBSTITUTIONS_SHOWN])}{more}. {LABELS[result.criterion]} is worse by about "
        f"{sum(pick.delta for pick in picks):.2f}."
    )
    return [sentence] if changes else []


def _name(number: int, subset: Subset) -> str:
    """The number makes it distinct, and keeps it from being read as a column or a keyword."""
    [name] = plain_names([f"s{number}_" + "_".join(subset.names)])
    return name.replace(".", "_")[:_LONGEST_NAME]


def scheme_sequences(result: Partitioning, alignment: Alignment, datatype: str) -> str:
    """FASTA in which the columns of any other type are gaps, so that all keep their numbers. "all" keeps every type."""
    kept = (np.array(_column_types(result)) == datatype) | (datatype == "all")
    if not kept.any():
        raise InputError(f"The scheme has no {datatype} subset.")
    return plain_fasta(replace(alignment, codes=np.where(kept, alignment.codes, np.uint8(alignment.alphabet.missing))))


def _iqtree(result: Partitioning, parts: Sequence[_Part]) -> Written:
    mixed = result.alignment.datatype == "mixed"  # it reads one data type from a file, so each type gets its own
    places = ["scheme.dna.fasta:DNA, " if p.job.fit.model.is_dna else "scheme.protein.fasta:AA, " for p in parts]
    charsets = "".join(
        f"    charset {part.name} = {place * mixed}{spans_text(part.spans)};\n"
        for part, place in zip(parts, places, strict=True)
    )
    models = ",\n".join(f"        {_IQTREE.model(part.job)}: {part.name}" for part in parts)
    flags = [{"proportional": "-p", "shared": "-q", "separate": "-Q"}[result.options.branches], "scheme.nex"]
    flags += ["--gamma-median"] * any(part.job.fit.model.rates.median for part in parts)
    if mixed:
        before = [_write_sequences("iqtree", datatype) for datatype in ("dna", "protein")]
    else:
        path, before = _input(result, _IQTREE)
        flags = ["-s", path, *flags, "-st", "DNA" if result.alignment.datatype == "dna" else "AA"]
    text = f"#nexus\nbegin sets;\n{charsets}    charpartition phylosel =\n{models};\nend;"
    return text, [_use("scheme.nex", before, ["iqtree2", *flags])]


def _raxml_ng(result: Partitioning, parts: Sequence[_Part]) -> Written:
    lines = [f"{_RAXML_NG.model(part.job)}, {part.name} = {spans_text(part.spans, ', ')}" for part in parts]
    linkage = {"proportional": "scaled", "shared": "linked", "separate": "unlinked"}[result.options.branches]
    if result.alignment.datatype == "mixed":
        path, before = "scheme.all.fasta", [_write_sequences("raxml-ng", "all")]
    else:
        path, before = _input(result, _RAXML_NG)
    left = "Some columns are in no subset. If RAxML-NG refuses that, give them a line of their own."
    use = _use("scheme.txt", before, ["raxml-ng", "--msa", path, "--model", "scheme.txt", "--brlen", linkage])
    return "\n".join(lines), [*[left] * bool(result.unassigned), use]


def _input(result: Partitioning, writer: CommandProgram) -> tuple[str, list[str]]:
    path, conversion = readable_input(result.alignment, result.options, writer.reads)
    return path, [shlex.join(conversion)] * bool(conversion)


def _write_sequences(program: str, datatype: str) -> str:
    return f"phylosel export RESULT.json --to {program} --sequences {datatype} > scheme.{datatype}.fasta"


def _use(file: str, before: list[str], command: list[str]) -> str:
    return f"Save this as {file} and run: {' && '.join([*before, shlex.join(command)])}"


def _mrbayes(result: Partitioning, parts: Sequence[_Part]) -> Written:
    commands = [f"charset {part.name} = {spans_text(part.spans)}" for part in parts]
    divisions, left = [part.name for part in parts], result.unassigned
    if left:  # a partition must cover every column, and no division may be excluded whole
        commands.append(f"charset unassigned = {spans_text(left)}")
        divisions[0] += " unassigned"
    commands += [f"partition phylosel = {len(parts)}: {', '.join(divisions)}", "set partition=phylosel"]
    commands += ["exclude unassigned"] * bool(left)
    for number, part in enumerate(parts, 1):
        commands += [command.replace(" ", f" applyto=({number}) ", 1) for command in _MRBAYES.commands(part.job)]
    commands.append("unlink statefreq=(all) revmat=(all) tratio=(all) shape=(all) pinvar=(all)")
    if len(parts) > 1 and result.options.branches != "shared":
        proportional = result.options.branches == "proportional"
        commands.append("prset applyto=(all) ratepr=variable" if proportional else "unlink brlens=(all)")
    return _MRBAYES.file(wording.count(len(parts), "subset"), commands, parts[0].job.alignment, _column_types(result))


def _column_types(result: Partitioning) -> list[str]:
    """Unassigned columns go with the first subset's type."""
    types = np.full(result.alignment.sites, result.subsets[0].datatype, object)
    for charset in result.charsets:
        types[charset.columns()] = charset.datatype
    return types.tolist()


_WRITERS = {"iqtree": (_IQTREE, _iqtree), "raxml-ng": (_RAXML_NG, _raxml_ng), "mrbayes": (_MRBAYES, _mrbayes)}
