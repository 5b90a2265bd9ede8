"""MrBayes 3.2."""

from phylosel.models.model import Model
from phylosel.models.schemes import GTR
from phylosel.report.export.program import Job, NexusProgram, number, numbers, positive

_NST = {"000000": 1, "010010": 2, GTR: 6}
_MATRICES = {
    **{name: name.lower() for name in ("LG", "WAG", "VT", "Dayhoff", "MtREV", "MtMam", "CpREV", "RtREV")},
    "JTT": "jones",
    "Blosum62": "blosum",
}
_RATES = {("", False): "equal", ("", True): "propinv", ("G", False): "gamma", ("G", True): "invgamma"}
_MAX_CATEGORIES = 19


class MrBayes(NexusProgram):
    label = "MrBayes"
    limits = "it has no +R or median gamma rates, and estimates only the schemes of JC, HKY and GTR"
    block = "mrbayes"
    analysis = ("mcmc ngen=1000000 samplefreq=1000", "sump", "sumt")

    def can_express(self, model: Model, *, fixed: bool) -> bool:
        # Its `kmixture` is not FreeRate: the categories have equal weights.
        rates = model.rates
        variation = rates.kind != "R" and not rates.median and rates.categories <= _MAX_CATEGORIES
        return variation and (fixed or not model.is_dna or model.scheme in _NST)

    def commands(self, job: Job) -> list[str]:
        fit, rates = job.fit, job.fit.model.rates
        settings = [f"nst={_NST.get(fit.model.scheme, 6)}"] * fit.model.is_dna
        settings.append(f"rates={_RATES[rates.kind, rates.invariant]}")
        settings += [f"ngammacat={rates.categories}"] * bool(rates.kind) + ["coding=variable"] * rates.ascertainment
        priors = _dna_priors(job) if fit.model.is_dna else _protein_priors(job)
        estimates = {"pinvarpr": fit.pinv, "shapepr": fit.alpha} if job.fixed else {}
        priors += [f"{name}=fixed({number(value)})" for name, value in estimates.items() if value is not None]
        return [f"lset {' '.join(settings)}", *(f"prset {prior}" for prior in priors)]


def _dna_priors(job: Job) -> list[str]:
    fit = job.fit
    nst = _NST.get(fit.model.scheme, 6)
    if not job.fixed or nst == 1:
        return [_frequencies(job)]
    if nst == 2:
        return [f"tratiopr=fixed({number(fit.exchangeabilities[1])})", _frequencies(job)]
    return [f"revmatpr=fixed({numbers(fit.exchangeabilities)})", _frequencies(job)]


def _protein_priors(job: Job) -> list[str]:
    model = job.fit.model
    if model.scheme in _MATRICES and model.frequency_mode == "model":
        return [f"aamodelpr=fixed({_MATRICES[model.scheme]})"]
    # A named matrix brings its own frequencies whatever `statefreqpr` says, so +F needs the matrix spelled out.
    exchangeabilities = numbers(positive(job.fit.exchangeabilities))
    return ["aamodelpr=fixed(gtr)", f"aarevmatpr=fixed({exchangeabilities})", _frequencies(job)]


def _frequencies(job: Job) -> str:
    mode = job.fit.model.frequency_mode
    if mode == "model" or (job.fixed and mode != "equal"):
        return f"statefreqpr=fixed({numbers(job.fit.frequencies)})"
    return "statefreqpr=" + {"equal": "fixed(equal)", "ml": "dirichlet(1,1,1,1)", "counted": "fixed(empirical)"}[mode]
