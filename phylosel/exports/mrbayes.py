"""MrBayes 3.2."""

from collections.abc import Callable

from msgspec.structs import replace

from phylosel.data.charset import spans_text
from phylosel.exports.partitioning import PartitionedJob, assigned, column_types
from phylosel.exports.program import Job, NexusProgram, Written, is_dna, number, numbers
from phylosel.io.plain import renamings
from phylosel.models.codon import Mechanistic
from phylosel.models.discrete import ORDERED, Mk, TwoState
from phylosel.models.empirical import Empirical
from phylosel.models.gtr import F81, GTR, HKY, Gtr
from phylosel.models.model import Model

_NST = {F81: 1, HKY: 2, GTR: 6}
# Its vt, mtrev, mtmam and cprev give other likelihoods than ours, so those are spelled out like any it lacks.
_MATRICES = {"LG": "lg", "WAG": "wag", "JTT": "jones", "Dayhoff": "dayhoff", "RtREV": "rtrev", "Blosum62": "blosum"}
_CODES = {
    1: "universal",
    2: "vertmt",
    3: "yeast",
    4: "mycoplasma",
    5: "invermt",
    6: "ciliate",
    9: "echinoderm",
    10: "euplotid",
    11: "universal",
}
_RATES = {("", False): "equal", ("", True): "propinv", ("G", False): "gamma", ("G", True): "invgamma"}
_UNLINKING = {"proportional": "prset applyto=(all) ratepr=variable", "separate": "unlink brlens=(all)"}
_MAX_CATEGORIES = 19
_MIN_RATE, _MAX_RATE, _MAX_SHAPE = 1e-4, 1000, 100


class MrBayes(NexusProgram):
    label = "MrBayes"
    limits = (
        "it has no +R or median gamma rates, nor +ASC for sequences; it estimates only the schemes of JC, HKY and "
        "GTR, and has GY only with equal rates"
    )
    block = "mrbayes"
    launcher = "mb"
    analysis = ("mcmc ngen=1000000 samplefreq=1000", "sump", "sumt")

    families = (Gtr, Empirical, Mechanistic, TwoState, Mk)

    def allows(self, model: Model, fixed: bool) -> bool:
        rates, is_discrete = model.rates, isinstance(model.family, Mk | TwoState)
        if isinstance(family := model.family, Mechanistic):  # sites can differ only in omega
            return family.stem.startswith("GY") and family.code in _CODES and not rates.suffix
        # `kmixture` has no free weights, so it is not FreeRate. `coding=variable` is ignored for sequences.
        if (
            rates.kind == "R"
            or rates.median
            or rates.categories > _MAX_CATEGORIES
            or (rates.invariant if is_discrete else rates.ascertainment)
        ):
            return False
        return fixed or not is_dna(model) or model.scheme in _NST

    def commands(self, job: Job) -> list[str]:
        fit, rates = job.fit, job.fit.model.rates
        settings = [f"nst={_NST.get(fit.model.scheme, 6)}"] if is_dna(fit.model) else []
        settings.append(f"rates={_RATES[rates.kind, rates.invariant]}")
        if rates.kind:
            settings.append(f"ngammacat={rates.categories}")
        if isinstance(family := fit.model.family, Mechanistic):
            settings += ["nucmodel=codon", f"nst={2 if family.hypotheses else 1}", f"code={_CODES[family.code]}"]
        elif isinstance(family, Mk | TwoState):
            settings.append(f"coding={'variable' if rates.ascertainment else 'all'}")
        priors = _PRIORS[fit.model.alphabet.name](job)
        estimates = {"pinvarpr": fit.pinv, "shapepr": fit.alpha and min(fit.alpha, _MAX_SHAPE)} if job.fixed else {}
        priors += [f"{name}=fixed({number(value)})" for name, value in estimates.items() if value is not None]
        return [f"lset {' '.join(settings)}", *(f"prset {prior}" for prior in priors)]

    def whole(self, job: Job) -> Written:
        text, notes = super().whole(job)
        if job.fit.scheme == ORDERED:
            text = text.replace("    lset ", "    ctype ordered: all;\n    lset ")
        return text, notes

    def partitioned(self, job: PartitionedJob) -> Written:
        result, divisions, count = job.result, job.names.copy(), len(job.names)
        alignment, types, unassigned = job.alignment, column_types(result), result.unassigned
        spans = [subset.spans for subset in result.subsets]
        if has_codons := any(own.fit.model.alphabet.code for own in job.jobs):  # it counts excluded columns in triplets
            kept, spans, unassigned = assigned(result.charsets), job.spans_without_unassigned(), ()
            alignment, types = (
                alignment and replace(alignment, codes=alignment.codes[:, kept]),
                [types[i] for i in kept],
            )
        commands = [f"charset {name} = {spans_text(own)}" for name, own in zip(job.names, spans, strict=True)]
        if unassigned:  # a partition must cover every column, and no division may be excluded whole
            commands.append(f"charset unassigned = {spans_text(unassigned)}")
            divisions[0] += " unassigned"
        commands += [f"partition phylosel = {count}: {', '.join(divisions)}", "set partition=phylosel"]
        if unassigned:
            commands.append("exclude unassigned")
        for division, own in enumerate(job.jobs, 1):
            commands += [command.replace(" ", f" applyto=({division}) ", 1) for command in self.commands(own)]
        for columns, own in zip(spans, job.jobs, strict=True):
            commands += [f"ctype ordered: {spans_text(columns)}"] if own.fit.scheme == ORDERED else []
        commands.append(
            "unlink statefreq=(all) revmat=(all) tratio=(all) shape=(all) pinvar=(all)"
            + (" omega=(all)" if has_codons else "")
        )
        if count > 1 and result.options.branches in _UNLINKING:
            commands.append(_UNLINKING[result.options.branches])
        text = self.file(job.title, commands, alignment, types)
        if job.alignment:
            return text, renamings(job.alignment.names)
        if result.alignment.datatype == "mixed" or has_codons:
            return text, ["This block needs the data in a form of their own. Export the whole file with --with-data."]
        return text, [job.source.block_note([*job.column_flags(), "--keep-numbering"])]

    def caveats(self, job: Job) -> list[str]:
        fit = job.fit
        kappa = fit.exchangeabilities[1] if _NST.get(fit.model.scheme) == 2 else 0
        limits = {"the gamma shape": (fit.alpha or 0, _MAX_SHAPE), "kappa": (kappa, _MAX_RATE)}
        alphabet, notes = fit.model.alphabet, []
        if alphabet.groups:
            notes.append("MrBayes counts a character's states up to its largest symbol, also those that do not occur.")
        if alphabet.code:
            notes.append("MrBayes gives branch lengths per base, so they will be a third of these.")
        return notes + [
            f"MrBayes cannot fix {name} above {limit}, so {limit} stands in for {value:.4g}."
            for name, (value, limit) in limits.items()
            if job.fixed and value > limit
        ]


def _dna_priors(job: Job) -> list[str]:
    fit = job.fit
    nst = _NST.get(fit.model.scheme, 6)
    if not job.fixed or nst == 1:
        return [_frequencies(job)]
    if nst == 2:
        return [f"tratiopr=fixed({number(min(fit.exchangeabilities[1], _MAX_RATE))})", _frequencies(job)]
    return [f"revmatpr=fixed({_exchangeabilities(job)})", _frequencies(job)]


def _protein_priors(job: Job) -> list[str]:
    model = job.fit.model
    if model.scheme in _MATRICES and model.frequency_mode == "model":
        return [f"aamodelpr=fixed({_MATRICES[model.scheme]})"]
    # A named matrix brings its own frequencies whatever `statefreqpr` says, so +F needs the matrix spelled out.
    return ["aamodelpr=fixed(gtr)", f"aarevmatpr=fixed({_exchangeabilities(job)})", _frequencies(job)]


def _codon_priors(job: Job) -> list[str]:
    """It cannot count frequencies by position, so it is always given them."""
    omega, kappa, _ = job.fit.values["codon_rates"]
    given = [
        f"omegapr=fixed({number(omega)})",
        *([f"tratiopr=fixed({number(kappa)})"] if job.fit.model.family.hypotheses else []),
    ]
    return [*(given if job.fixed else ()), f"statefreqpr=fixed({numbers(job.fit.frequencies)})"]


def _exchangeabilities(job: Job) -> str:
    """Within the range that MrBayes accepts; only their ratios matter."""
    rates = job.fit.exchangeabilities
    scale = 1 if min(rates) >= _MIN_RATE and max(rates) <= _MAX_RATE else _MAX_RATE / max(rates)
    return numbers(max(rate * scale, _MIN_RATE) for rate in rates)


def _frequencies(job: Job) -> str:
    mode = job.fit.model.frequency_mode
    if mode == "model" or (job.fixed and mode != "equal"):
        return f"statefreqpr=fixed({numbers(job.fit.frequencies)})"
    return (
        "statefreqpr="
        + {
            "equal": "fixed(equal)",
            "ml": f"dirichlet({','.join('1' * job.fit.model.alphabet.size)})",
            "counted": "fixed(empirical)",
        }[mode]
    )


_PRIORS: dict[str, Callable[[Job], list[str]]] = {
    "dna": _dna_priors,
    "protein": _protein_priors,
    "codon": _codon_priors,
    "binary": lambda job: [_frequencies(job)],
    "morphology": lambda job: [],
}
