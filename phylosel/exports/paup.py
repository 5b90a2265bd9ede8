"""PAUP* 4."""

from phylosel.data.charset import spans_text
from phylosel.exports.program import Job, NexusProgram, Written, is_dna, numbers
from phylosel.io.plain import renamings
from phylosel.models.gtr import F81, HKY, transition_ratio
from phylosel.models.model import Model
lazy from phylosel.exports.partitioning import PartitionedJob

_MATRICES = {"LG": "LG", "WAG": "WAG", "JTT": "JTT", "Dayhoff": "PAM", "MtREV": "MTrev24"}
_FREQUENCIES = {"equal": "equal", "ml": "estimate", "counted": "empirical"}
_LETTERS = str.maketrans("012345", "abcdef")


class Paup(NexusProgram):
    label = "PAUP*"
    limits = "it has no +R or +ASC, 5 protein matrices, and for a scheme only DNA on linked branch lengths"
    block = "paup"
    launcher = "paup -n"
    setup = ("set criterion=likelihood",)
    analysis = ("hsearch", "savetrees brlens=yes")

    def allows(self, model: Model, fixed: bool) -> bool:
        is_known = is_dna(model) or model.scheme in _MATRICES
        return is_known and model.rates.kind != "R" and not model.rates.ascertainment

    def commands(self, job: Job) -> list[str]:
        fit, rates = job.fit, job.fit.model.rates
        settings = [_scheme(job)] if is_dna(fit.model) else [f"aarmatrix={_MATRICES[fit.model.scheme]}"]
        settings.append(_frequencies(job))
        if rates.kind:
            average, shape = "median" if rates.median else "mean", job.setting(fit.alpha, "estimate")
            settings.append(f"rates=gamma ncat={rates.categories} reprate={average} shape={shape}")
        else:
            settings.append("rates=equal")
        return [f"lset {' '.join(settings)} pinvar={job.setting(fit.pinv, 'estimate')}"]

    def can_link(self, model: Model, branches: str) -> bool:
        return branches != "separate" and is_dna(model)

    def partitioned(self, job: PartitionedJob) -> Written:
        """Each subset of the charpartition is named after its model."""
        result, named = job.result, list(zip(job.names, job.result.subsets, job.jobs, strict=True))
        commands = [self.commands(own)[0].replace("lset", f"model name={name}", 1) for name, _, own in named]
        divisions = [f"{name}: {spans_text(subset.spans)}" for name, subset, _ in named]
        if result.unassigned:
            divisions[0] += f" {spans_text(result.unassigned)}"
            commands.append(f"exclude {spans_text(result.unassigned)}")
        rates = "estimate" if result.options.branches == "proportional" else "equal"
        commands += [
            f"charpartition phylosel = {', '.join(divisions)}",
            f"lset mpartition=phylosel subsetrates={rates}",
        ]
        text = self.file(job.title, commands, job.alignment)
        note = "A scheme's block has not been tried in PAUP*. Check the models that it reports."
        if job.alignment:
            return text, [note, *renamings(job.alignment.names)]
        return text, [note, job.source.block_note([*job.column_flags(), "--keep-numbering"])]


def _scheme(job: Job) -> str:
    fit, code = job.fit, job.fit.model.scheme
    if code == F81:
        return "nst=1"
    if code == HKY:
        return f"nst=2 variant=hky tratio={job.setting(transition_ratio(fit), 'estimate')}"
    if job.fixed:
        return f"nst=6 rmatrix=({numbers(fit.exchangeabilities[:5], ' ')})"
    return f"nst=6 rclass=({' '.join(code.translate(_LETTERS))}) rmatrix=estimate"


def _frequencies(job: Job) -> str:
    model = job.fit.model
    setting = "basefreq" if is_dna(model) else "aafreq"
    if model.frequency_mode == "model" or (job.fixed and model.frequency_mode != "equal"):
        return f"{setting}=({numbers(job.fit.frequencies[:-1], ' ')})"  # the last follows from the others
    return f"{setting}={_FREQUENCIES[model.frequency_mode]}"
