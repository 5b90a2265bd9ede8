"""The candidate models for each data type of a partitioning, and the columns that they are fitted to."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import ALPHABETS
from phylosel.data.ascertainment import could_be_constant, lacks_constant_sites
from phylosel.data.charset import Charset
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError, OptionError
from phylosel.models.candidates import DEFAULT_SCHEMES, frequency_modes
from phylosel.models.empirical import matrix_list
from phylosel.models.names import Known, parse_model, split_list
from phylosel.options import Options
from phylosel.partitioning.subset_fitter import Supermatrix
from phylosel.selection.sample import candidates_for, sample_of


def prepare_supermatrix(alignment: Alignment, charsets: Sequence[Charset], options: Options) -> Supermatrix:
    datatypes = sorted({charset.datatype for charset in charsets})
    own = {kind: _options_for(options, kind) if len(datatypes) > 1 or options.models else options for kind in datatypes}
    if len(datatypes) == 1:
        sample = sample_of(alignment, own[datatypes[0]])
        alignment = replace(alignment, warnings=sample.alignment.warnings)
        candidates = {datatypes[0]: sample.candidates}
        if sample.candidates.ascertainment:
            return Supermatrix(*_variable_columns(alignment, charsets), candidates)
    else:
        candidates = {kind: candidates_for(replace(alignment, alphabet=ALPHABETS[kind]), own[kind]) for kind in own}
        if any(found.ascertainment for found in candidates.values()):
            raise OptionError("+ASC needs one data type. Fit the DNA and the protein apart, with --charsets.")
    supermatrix = Supermatrix(alignment, charsets, candidates)
    if options.asc is None and not options.models:
        _refuse_filtered_charsets(supermatrix)
    return supermatrix


def _variable_columns(alignment: Alignment, charsets: Sequence[Charset]) -> tuple[Alignment, list[Charset]]:
    """The columns that could be constant become unassigned."""
    variable = ~could_be_constant(alignment)
    blanked = replace(alignment, codes=np.where(variable, alignment.codes, np.uint8(alignment.alphabet.missing)))
    return blanked, [kept for charset in charsets if (kept := charset.within(variable)).spans]


def _refuse_filtered_charsets(supermatrix: Supermatrix) -> None:
    named = zip(supermatrix.charsets, supermatrix.unmerged, strict=True)
    if filtered := [charset.name for charset, group in named if lacks_constant_sites(supermatrix.columns(group))]:
        raise InputError(
            f"{supermatrix.alignment.source}: there are only variable sites in {listing(filtered)}, which needs +ASC, "
            "but all subsets have that correction or none. Fit those charsets and the others apart, with --charsets, "
            "or add --no-asc to fit the data as they are."
        )


def _options_for(options: Options, datatype: str) -> Options:
    """With mixed data, each type takes what applies to it."""
    alphabet, is_dna = ALPHABETS[datatype], datatype == "dna"
    modes = [mode for mode in split_list(options.frequencies or "") if mode in frequency_modes(alphabet)]
    matrices, names = matrix_list(options.matrices) if options.matrices else (), split_list(options.models or "")
    models = [name for name in names if parse_model(name, known=Known(matrices)).alphabet == alphabet]
    if mixed := [name for name in models if parse_model(name, known=Known(matrices)).is_mixture]:
        raise OptionError(f"Each subset gets one class, and {mixed[0]} is a mixture. Fit it with `select` or `fit`.")
    if options.models and not models:
        raise OptionError(f"--models names no model for the {alphabet.label} subsets. Add one.")
    return options.changed(
        frequencies=",".join(modes) or None,
        models=",".join(models) or None,
        schemes=options.schemes if is_dna else DEFAULT_SCHEMES,
        matrices=None if is_dna else options.matrices,
    )
