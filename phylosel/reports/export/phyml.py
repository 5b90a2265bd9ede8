"""PhyML 3."""

from phylosel.models.model import Model
from phylosel.reports.export.program import CommandProgram, Job, number, numbers

_MATRICES = {"LG", "WAG", "JTT", "MtREV", "Dayhoff", "DCMut", "RtREV", "CpREV", "VT", "Blosum62", "MtMam", "MtArt"}
_MATRICES |= {"HIVw", "HIVb"}
_HKY = "010010"


class PhyMl(CommandProgram):
    label = "PhyML"
    limits = "it has no +ASC, and 14 protein matrices"
    reads = ("phylip",)

    def can_express(self, model: Model, *, fixed: bool) -> bool:
        return not model.rates.ascertainment and (model.is_dna or model.scheme in _MATRICES)

    def model(self, job: Job) -> str:
        fit, model, rates = job.fit, job.fit.model, job.fit.model.rates
        scheme = f"HKY85 -t {number(fit.exchangeabilities[1])}" if job.fixed and model.scheme == _HKY else model.scheme
        frequencies = "e" if model.frequency_mode == "counted" else "m"
        if model.is_dna and (job.fixed or model.frequency_mode == "equal"):
            frequencies = numbers(fit.frequencies)
        elif model.frequency_mode == "ml":
            frequencies = "0.25,0.25,0.25,0.25 -f m"  # given a code and no starting values, 3.3.20220408 crashes
        words = [f"-d {'nt' if model.is_dna else 'aa'} -m {scheme} -f {frequencies}"]
        words += [f"-v {_value(fit.pinv, job.fixed)}", f"-c {rates.categories}"]
        if rates.kind:
            words.append(f"-a {_value(fit.alpha, job.fixed)}" if rates.kind == "G" else "--freerates")
        return " ".join(words + ["--use_median"] * rates.median)

    def arguments(self, job: Job, path: str) -> list[str]:
        return ["phyml", "-i", path, *self.model(job).split(), "-o", "tlr"]

    def caveats(self, job: Job) -> list[str]:
        model = job.fit.model
        open_values = ["the exchangeabilities"] * (model.is_dna and model.scheme not in ("000000", _HKY))
        open_values += ["the FreeRate categories"] * (model.rates.kind == "R")
        if job.fixed and open_values:
            return [f"PhyML's command line cannot fix {' or '.join(open_values)}, so it will estimate them again."]
        return []


def _value(estimate: float | None, fixed: bool) -> str:
    return "0" if estimate is None else number(estimate) if fixed else "e"
