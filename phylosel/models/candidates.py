"""The models that a run compares."""

from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from phylosel.data.alphabet import DNA, PROTEIN, Alphabet
from phylosel.errors import OptionError
from phylosel.models.empirical import matrix_list
from phylosel.models.family import Family, FrequencyMode
from phylosel.models.mixture import PUBLISHED, Mixture, published_mixture, read_definitions
from phylosel.models.model import Model
from phylosel.models.names import FAMILIES, Known, datatype_of, parse_model, parse_rates, split_list
from phylosel.models.rates import Rates

DEFAULT_SCHEMES = 11
CLASSIC_RATES = "E,I,G,I+G"
DEFAULT_RATES = CLASSIC_RATES + ",R,I+R"
MAX_FREE_RATES = 10  # the categories that a growing model can reach
MAX_SEARCHED = 10  # the classes that a mixture of DNA schemes can reach


class Candidates(NamedTuple):
    models: tuple[Model, ...]
    growing: tuple[Rates, ...] = ()  # R2 or I+R2, also in `models`: categories are added while the score improves
    warnings: tuple[str, ...] = ()  # options that had no effect
    named: bool = False  # by the user, one by one
    # With --mixtures, the named sets that may be put on the best matrix. For DNA there are none, but classes are added.
    mixtures: tuple[Mixture, ...] | None = None

    @property
    def ascertainment(self) -> bool:
        """Whether the models have +ASC: all do, or none."""
        return self.models[0].rates.ascertainment

    @property
    def free_rates(self) -> bool:
        return any(model.rates.kind == "R" for model in self.models)

    @property
    def categories(self) -> int:
        """The most that any model can have."""
        return max(MAX_FREE_RATES if model.rates in self.growing else model.rates.categories for model in self.models)

    @property
    def components(self) -> int:
        """The most that any model can have."""
        searched = () if self.mixtures is None else [len(one.members) + 1 for one in self.mixtures] or [MAX_SEARCHED]
        return max([*searched, *(len(model.components) for model in self.models)])


def candidates(
    alphabet: Alphabet,
    *,
    schemes: int = DEFAULT_SCHEMES,
    rates: str = DEFAULT_RATES,
    frequencies: str | None = None,
    models: str | None = None,
    matrices: str | None = None,
    mixtures: bool = False,
    definitions: str | None = None,
    gamma_median: bool = False,
    asc: bool = False,
) -> Candidates:
    """The explicit `models` in their order, or else each scheme or matrix by each frequency mode and rate model."""
    datatype = alphabet.name
    # Matrices are looked up outside the cache, so that a user's file is read as it is now.
    protein_matrices = matrix_list(matrices) if matrices and datatype == "protein" else ()
    known = Known(protein_matrices, read_definitions(definitions), alphabet)
    idle = {"--schemes": schemes != DEFAULT_SCHEMES, "--matrices": bool(matrices)}
    if models:
        found = Candidates(_listed(alphabet, models, known, gamma_median, asc), named=True)
        idle |= {"--rates": rates != DEFAULT_RATES, "--frequencies": bool(frequencies)}
        idle["--matrices"] &= not any(model.family in protein_matrices for model in found.models)
    else:
        found = _crossed(alphabet, schemes, protein_matrices, frequencies, rates, gamma_median, asc)
        idle.pop({"dna": "--schemes", "protein": "--matrices"}.get(datatype, ""), None)
    if definitions and models and not mixtures:
        idle["--definitions"] = alphabet != PROTEIN
    if mixtures and all(model.is_mixture for model in found.models):
        raise OptionError("--mixtures starts from the best model of one class. Add one to --models, or leave it out.")
    if mixtures and alphabet == DNA:
        found = found._replace(mixtures=())
    elif mixtures and alphabet == PROTEIN:
        published = filter(None, map(published_mixture, PUBLISHED))
        found = found._replace(mixtures=(*published, *known.definitions.mixtures.values()))
    elif mixtures:
        raise OptionError(f"--mixtures is for DNA and protein, and these are {alphabet.label} data. Leave it out.")
    elif definitions and not models:
        raise OptionError("--definitions needs protein data, and --mixtures or --models to put its mixtures to use.")
    reason = "beside an explicit list of models" if models else f"on {alphabet.label} data"
    return found._replace(warnings=tuple(f"{option} has no effect {reason}." for option in idle if idle[option]))


def rate_models(text: str, gamma_median: bool, asc: bool) -> tuple[tuple[Rates, ...], tuple[Rates, ...]]:
    """The rate models of `--rates` from simple to rich, and those of them that grow. +ASC leaves out those with +I."""
    parsed = [parse_rates(item, gamma_median=gamma_median) for item in split_list(text)]
    kept = {(replace(rates, ascertainment=asc), grows) for rates, grows in parsed if not (asc and rates.invariant)}
    if not kept:
        raise OptionError(f"--rates {text} leaves no model: +I cannot go with +ASC.")
    ordered = sorted(kept, key=lambda item: (item[0].kind, item[0].categories, item[0].median, item[0].invariant))
    return tuple(dict.fromkeys(rates for rates, _ in ordered)), tuple(rates for rates, grows in ordered if grows)


def _listed(alphabet: Alphabet, text: str, known: Known, gamma_median: bool, asc: bool) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for name in split_list(text):
        model = parse_model(name, gamma_median=gamma_median, asc=asc, known=known)
        if model.alphabet != alphabet:
            raise OptionError(f"Model {name!r} is not for {_unsuited(model, alphabet)}.")
        if models.setdefault(model.name, model) != model:
            raise OptionError(f"--models: two matrices would be called {model.scheme}. Rename one of the files.")
    if len({model.rates.ascertainment for model in models.values()}) > 1:
        raise OptionError(
            "--models: models with and without +ASC cannot be ranked together, since their likelihoods are "
            "conditional on different events. Give +ASC to all or to none."
        )
    return tuple(models.values())


def _unsuited(model: Model, alphabet: Alphabet) -> str:
    if model.alphabet.code and alphabet.code:
        return f"genetic code {alphabet.code}, but for the standard one"
    return f"{alphabet.label} data, which the alignment holds" + (
        ". Add --datatype codon" if model.alphabet.code and alphabet == DNA else ""
    )


@lru_cache(maxsize=32)
def _crossed(
    alphabet: Alphabet,
    schemes: int,
    matrices: tuple[Family, ...],
    frequencies: str | None,
    rates: str,
    gamma_median: bool,
    asc: bool,
) -> Candidates:
    allowed, asked = frequency_modes(alphabet), split_list(frequencies or "")
    if wrong := [mode for mode in asked if mode not in allowed]:
        raise OptionError(f"--frequencies {wrong[0]} is not for {alphabet.label} data. Use {', '.join(allowed)}.")
    rate_list, growing = rate_models(rates, gamma_median, asc)
    models = (
        Model.of(family, mode, own_rates)
        for family in default_families(alphabet, schemes, matrices)
        for mode in family.frequency_modes
        if mode in (asked or family.usual_modes)
        for own_rates in rate_list
    )
    return Candidates(tuple(models), growing)


def default_families(
    alphabet: Alphabet, schemes: int = DEFAULT_SCHEMES, matrices: tuple[Family, ...] = ()
) -> list[Family]:
    kinds = (kind for kind in FAMILIES if datatype_of(kind) == alphabet.name)
    return [own for kind in kinds for family in kind.candidates(schemes, matrices) if (own := family.on(alphabet))]


def frequency_modes(alphabet: Alphabet) -> list[FrequencyMode]:
    return list({mode: None for family in default_families(alphabet) for mode in family.frequency_modes})
