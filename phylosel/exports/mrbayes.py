"""MrBayes 3.2."""

from phylosel.data.charset import spans_text
from phylosel.exports.partitioning import PartitionedJob, column_types
from phylosel.exports.program import Job, NexusProgram, Written, is_dna, number, numbers
from phylosel.io.plain import renamings
from phylosel.models.gtr import F81, GTR, HKY
from phylosel.models.model import Model

_NST = {F81: 1, HKY: 2, GTR: 6}
# Its vt, mtrev, mtmam and cprev give other likelihoods than ours, so those are spelled out like any it lacks.
_MATRICES = {"LG": "lg", "WAG": "wag", "JTT": "jones", "Dayhoff": "dayhoff", "RtREV": "rtrev", "Blosum62": "blosum"}
_RATES = {("", False): "equal", ("", True): "propinv", ("G", False): "gamma", ("G", True): "invgamma"}
_UNLINKING = {"proportional": "prset applyto=(all) ratepr=variable", "separate": "unlink brlens=(all)"}
_MAX_CATEGORIES = 19
_MIN_RATE, _MAX_RATE, _MAX_SHAPE = 1e-4, 1000, 100


class MrBayes(NexusProgram):
    label = "MrBayes"
    limits = "it has no +R, +ASC or median gamma rates, and estimates only the schemes of JC, HKY and GTR"
    block = "mrbayes"
    launcher = "mb"
    analysis = ("mcmc ngen=1000000 samplefreq=1000", "sump", "sumt")

    def allows(self, model: Model, fixed: bool) -> bool:
        rates = model.rates
        # `kmixture` has no free weights, so it is not FreeRate. `coding=variable` is ignored for sequences.
        if rates.kind == "R" or rates.ascertainment or rates.median or rates.categories > _MAX_CATEGORIES:
            return False
        return fixed or not is_dna(model) or model.scheme in _NST

    def commands(self, job: Job) -> list[str]:
        fit, rates = job.fit, job.fit.model.rates
        settings = [f"nst={_NST.get(fit.model.scheme, 6)}"] if is_dna(fit.model) else []
        settings.append(f"rates={_RATES[rates.kind, rates.invariant]}")
        if rates.kind:
            settings.append(f"ngammacat={rates.categories}")
        priors = _dna_priors(job) if is_dna(fit.model) else _protein_priors(job)
        estimates = {"pinvarpr": fit.pinv, "shapepr": fit.alpha and min(fit.alpha, _MAX_SHAPE)} if job.fixed else {}
        priors += [f"{name}=fixed({number(value)})" for name, value in estimates.items() if value is not None]
        return [f"lset {' '.join(settings)}", *(f"prset {prior}" for prior in priors)]

    def partitioned(self, job: PartitionedJob) -> Written:
        result, divisions, count = job.result, job.names.copy(), len(job.names)
        subsets = zip(job.names, result.subsets, strict=True)
        commands = [f"charset {name} = {spans_text(subset.spans)}" for name, subset in subsets]
        if result.unassigned:  # a partition must cover every column, and no division may be excluded whole
            commands.append(f"charset unassigned = {spans_text(result.unassigned)}")
            divisions[0] += " unassigned"
        commands += [f"partition phylosel = {count}: {', '.join(divisions)}", "set partition=phylosel"]
        if result.unassigned:
            commands.append("exclude unassigned")
        for division, own in enumerate(job.jobs, 1):
            commands += [command.replace(" ", f" applyto=({division}) ", 1) for command in self.commands(own)]
        commands.append("unlink statefreq=(all) revmat=(all) tratio=(all) shape=(all) pinvar=(all)")
        if count > 1 and result.options.branches in _UNLINKING:
            commands.append(_UNLINKING[result.options.branches])
        text = self.file(job.title, commands, job.alignment, column_types(result))
        if job.alignment:
            return text, renamings(job.alignment.names)
        if result.alignment.datatype == "mixed":
            return text, ["This block needs the data as a mixed NEXUS file. Export the whole file with --with-data."]
        return text, [job.source.block_note([*job.column_flags(), "--keep-numbering"])]

    def caveats(self, job: Job) -> list[str]:
        fit = job.fit
        kappa = fit.exchangeabilities[1] if _NST.get(fit.model.scheme) == 2 else 0
        limits = {"the gamma shape": (fit.alpha or 0, _MAX_SHAPE), "kappa": (kappa, _MAX_RATE)}
        return [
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


def _exchangeabilities(job: Job) -> str:
    """Within the range that MrBayes accepts; only their ratios matter."""
    rates = job.fit.exchangeabilities
    scale = 1 if min(rates) >= _MIN_RATE and max(rates) <= _MAX_RATE else _MAX_RATE / max(rates)
    return numbers(max(rate * scale, _MIN_RATE) for rate in rates)


def _frequencies(job: Job) -> str:
    mode = job.fit.model.frequency_mode
    if mode == "model" or (job.fixed and mode != "equal"):
        return f"statefreqpr=fixed({numbers(job.fit.frequencies)})"
    return "statefreqpr=" + {"equal": "fixed(equal)", "ml": "dirichlet(1,1,1,1)", "counted": "fixed(empirical)"}[mode]
