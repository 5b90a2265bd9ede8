"""What to do about an assessment's findings: each piece of advice is a command."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from phylosel.exports.source import Source, shell_line
from phylosel.models.empirical import MATRICES
from phylosel.options import changed_flags
from phylosel.results.selection import Selection

_READING = ("format", "datatype", "code", "dots")
_CANDIDATES = ("schemes", "rates", "frequencies", "models", "matrices", "mixtures", "definitions")


class Advice(NamedTuple):
    purpose: str
    command: str


def advice(selection: Selection) -> Iterator[Advice]:
    if not (found := selection.assessment):
        return
    source, options = Source(selection.alignment, selection.run), selection.run.options
    rejected = {test.statistic: test for test in found.adequacy or () if test.rejected}

    def command(verb: str, *words: str, path: str = source.path, keep: tuple[str, ...] = _READING) -> str:
        return shlex.join(["phylosel", verb, path, *words, *changed_flags(options, keep)])

    rivals = (part.rival(found.model) for part in (found.stability, found.cross_validation) if part)
    for rival in dict.fromkeys(filter(None, rivals)):
        if selection.alignment.datatype != "protein" or selection.model(rival).scheme in (
            *MATRICES,
            *selection.mixtures,
        ):
            fit = command("fit", "--model", rival, keep=(*_READING, "constant_sites", "definitions"))
            yield Advice(f"Build the tree under {rival} too; this prints the commands", fit)
    if rejected and selection.alignment.datatype == "dna" and not options.constant_sites:
        split = command("partition", "--codons", "all", "--merge")
        yield Advice("If it codes for a protein, give each codon position its own model", split)
    unmixed = selection.alignment.datatype in ("dna", "protein") and not options.mixtures
    if rejected.keys() - {"composition"} and unmixed and not selection.winner.model.is_mixture:
        mixing = command("select", "--mixtures", keep=(*_READING, "constant_sites", "matrices"))
        yield Advice("Let sites differ in more than their rate", mixing)
    if (test := rejected.get("composition")) and test.deviant and selection.alignment.taxa > 3:
        fewer = source.prefix(("without", test.deviant)) + ".fasta"
        copy = command("convert", f"--drop-sequence={test.deviant}", "--to", "fasta", "--out", fewer)
        again = command("assess", path=fewer, keep=("datatype", "code", "constant_sites", *_CANDIDATES))
        yield Advice("See whether the model fits without the most deviant sequence", shell_line([copy, again]))
    if rejected:
        yield Advice("Look for sequences with odd composition or many gaps", command("check", "--sequences"))
