"""The sites that the models are fitted to, and whether those models have Lewis's correction."""

from typing import NamedTuple

from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.data.ascertainment import could_be_constant, lacks_constant_sites, variable_sites
from phylosel.data.recoding import recoded
from phylosel.errors import InputError, OptionError
from phylosel.models.candidates import Candidates
from phylosel.options import Options, PartitionOptions
lazy from phylosel.exports import can_express

CORRECTED = (
    "The alignment holds variable sites only, as SNP data do, so every model has Lewis's correction (+ASC). "
    "--no-asc fits the data as they are."
)
SCORED = (
    "Only variable characters seem to have been scored, so every model has Lewis's correction (+ASC). "
    "--no-asc fits the data as they are."
)
UNCORRECTED = (
    "The alignment holds variable sites only, as SNP data do, but these models assume that no site was left out, so "
    "their branches are far too long. `select` and `partition` add +ASC unless they are given --models or --no-asc."
)
UNDECIDED = (
    "No site is constant, but the data are too few or too saturated to show whether constant sites were removed. "
    "If they were, use --asc."
)


class Sample(NamedTuple):
    alignment: Alignment  # in the models' states. Only columns that hold data, so its length is the n of BIC and AICc
    sites: int  # with the empty columns
    candidates: Candidates


def sample_of(alignment: Alignment, options: Options) -> Sample:
    alignment = recoded(alignment, options.datatype, options.code, options.ordered)
    if options.constant_sites and alignment.alphabet != DNA:
        raise OptionError(f"--constant-sites counts A, C, G and T, but the alignment holds {alignment.alphabet.name}.")
    alignment = alignment.with_constant_sites(options.constant_counts)
    filtered = not options.constant_sites and lacks_constant_sites(alignment)
    automatic = filtered and options.asc is None and not options.models
    candidates = corrected_candidates(alignment, options) if automatic else candidates_for(alignment, options)
    if candidates.ascertainment:
        alignment, notes = variable_sites(alignment, drop=options.drop_constant or filtered), []
    elif filtered:
        notes = [UNCORRECTED]
    else:
        notes = [UNDECIDED] if options.asc is None and _every_site_varies(alignment) else []
    if automatic:
        notes = [SCORED if alignment.alphabet.name in ("binary", "morphology") else CORRECTED]
    warnings = (*notes, *alignment.warnings, *candidates.warnings)
    return Sample(replace(alignment.without_empty_columns(), warnings=warnings), alignment.length, candidates)


def candidates_for(alignment: Alignment, options: Options) -> Candidates:
    found = options.candidates(alignment.alphabet)
    if not options.program:
        return found
    branches = options.branches if isinstance(options, PartitionOptions) else None
    models = tuple(model for model in found.models if can_express(options.program, model, branches))
    if not models:
        raise OptionError(f"--for {options.program} leaves no model: the program can express none of the candidates.")
    kept = {model.rates for model in models}
    if found.mixtures is not None and options.program != "iqtree":
        raise OptionError(f"--for {options.program} cannot go with --mixtures, which only IQ-TREE can express.")
    return found._replace(models=models, growing=tuple(rates for rates in found.growing if rates in kept))


def corrected_candidates(alignment: Alignment, options: Options) -> Candidates:
    """With +ASC, which the data call for although the options did not."""
    candidates_for(alignment, options)  # a fault in the options themselves comes first
    try:
        return candidates_for(alignment, options.changed(asc=True))
    except OptionError as error:
        raise InputError(
            f"{alignment.source}: it holds variable sites only, which need +ASC, but {error} "
            "Leave that option out, or add --no-asc to fit the data as they are."
        ) from None


def _every_site_varies(alignment: Alignment) -> bool:
    codes = alignment.codes
    if any(alignment.constant_sites) or ((codes == codes[0]).all(axis=0) & (codes[0] < alignment.alphabet.size)).any():
        return False  # nearly every alignment is spared the sorting of its columns
    return not could_be_constant(alignment.without_empty_columns()).any()
