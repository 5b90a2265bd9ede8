"""The candidate models for each data type of a partitioning, and the columns that they are fitted to."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import Alphabet
from phylosel.data.ascertainment import could_be_constant, lacks_constant_sites
from phylosel.data.charset import Charset
from phylosel.data.diagnosis import listing
from phylosel.data.recoding import subset_states
from phylosel.errors import OptionError
from phylosel.models.candidates import DEFAULT_SCHEMES, Candidates, frequency_modes
from phylosel.models.empirical import matrix_list
from phylosel.models.names import Known, parse_model, split_list
from phylosel.options import Options
from phylosel.partitioning.subset_fitter import Supermatrix
from phylosel.selection.sample import corrected_candidates, sample_of


def prepare_supermatrix(alignment: Alignment, charsets: Sequence[Charset], options: Options) -> Supermatrix:
    """Each charset gets +ASC by itself, and all do if the data as a whole need it, as a short one cannot show."""
    by_type: dict[str, list[Charset]] = {}
    for number, charset in enumerate(charsets):
        by_type.setdefault(_type_of(charset, number, options), []).append(charset)
    kinds, candidates, warnings = dict[str, str](), dict[str, Candidates](), list(alignment.warnings)
    used, filtered = np.ones(alignment.sites, bool), []
    for name, own in by_type.items():
        code = own[0].code or options.code
        whole = subset_states(alignment, own, code, options.ordered)
        chosen = _options_for(options, whole.alphabet) if len(by_type) > 1 or options.models else options
        sample = sample_of(whole, chosen)
        warnings += sample.alignment.warnings
        for charset in own:
            found, states = sample.candidates, subset_states(alignment, [charset], code, options.ordered)
            if options.asc is None and not options.models and not found.ascertainment and lacks_constant_sites(states):
                found = corrected_candidates(states, chosen)
                filtered.append(charset.name)
            if found.ascertainment:  # the columns that could be constant become unassigned
                constant = could_be_constant(states).repeat(states.alphabet.width)
                used[charset.columns()[: len(constant)][constant]] = False
            kinds[charset.name] = kind = name + ("+ASC" if found.ascertainment else "")
            candidates[kind] = found
    if filtered:
        warnings.append(f"There are only variable sites in {listing(filtered)}, so the models there have +ASC.")
    codes = np.where(used, alignment.codes, np.uint8(alignment.alphabet.missing))
    kept = [within for charset in charsets if (within := charset.within(used)).spans]
    alignment = replace(alignment, codes=codes, warnings=tuple(dict.fromkeys(warnings)))
    used_kinds = [kinds[charset.name] for charset in kept]
    candidates = {kind: candidates[kind] for kind in sorted(set(used_kinds))}
    return Supermatrix(alignment, kept, used_kinds, candidates, options.ordered)


def _type_of(charset: Charset, number: int, options: Options) -> str:
    """The states of morphology depend on its characters, so each such charset stands alone."""
    if charset.datatype == "codon":
        return f"codon {charset.code or options.code}"
    return f"morphology {number}" if charset.datatype == "morphology" else charset.datatype


def _options_for(options: Options, alphabet: Alphabet) -> Options:
    """With mixed data, each type takes what applies to it."""
    modes = [mode for mode in split_list(options.frequencies or "") if mode in frequency_modes(alphabet)]
    matrices, names = matrix_list(options.matrices) if options.matrices else (), split_list(options.models or "")
    parsed = {name: parse_model(name, known=Known(matrices, alphabet=alphabet)) for name in names}
    models = [name for name in names if parsed[name].alphabet == alphabet]
    if mixed := [name for name in models if parsed[name].is_mixture]:
        raise OptionError(f"Each subset gets one class, and {mixed[0]} is a mixture. Fit it with `select` or `fit`.")
    if options.models and not models:
        raise OptionError(f"--models names no model for the {alphabet.label} subsets. Add one.")
    return options.changed(
        frequencies=",".join(modes) or None,
        models=",".join(models) or None,
        schemes=options.schemes if alphabet.name == "dna" else DEFAULT_SCHEMES,
        matrices=options.matrices if alphabet.name == "protein" else None,
    )
