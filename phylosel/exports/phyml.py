"""PhyML 3.3, in words that its releases of 2022 and of 2026 read alike."""

import shlex

from phylosel.exports.program import CommandProgram, Job, is_dna, number, numbers, positive
from phylosel.models.gtr import F81, GTR, HKY
from phylosel.models.model import Model

_MATRICES = {"LG", "WAG", "JTT", "MtREV", "Dayhoff", "DCMut", "RtREV", "CpREV", "VT", "Blosum62", "MtMam", "MtArt"}
_MATRICES |= {"HIVw", "HIVb"}
_NAMED = {F81: "F81", HKY: "HKY85 -t e", "010020": "TN93 -t e", GTR: "GTR"}


class PhyMl(CommandProgram):
    label = "PhyML"
    limits = "it has no +ASC, and 14 protein matrices"
    writes_beside_input = True

    def allows(self, model: Model, fixed: bool) -> bool:
        return not model.rates.ascertainment and (is_dna(model) or model.scheme in _MATRICES)

    def model(self, job: Job) -> str:
        fit, model, rates = job.fit, job.fit.model, job.fit.model.rates
        words = [f"-d nt -m {_scheme(job)}" if is_dna(model) else f"-d aa -m {model.scheme}"]
        words += [f"-f {_frequencies(job)}", f"-v {job.setting(fit.pinv, 'e')}", f"-c {rates.categories}"]
        if rates.kind:
            words.append(f"-a {job.setting(fit.alpha, 'e')}" if rates.kind == "G" else "--freerates")
        if rates.median:
            words.append("--use_median")
        # With r, newer releases estimate the exchangeabilities even where they are given.
        return " ".join([*words, "-o tl" if _holds_all(job) else "-o tlr"])

    def command(self, job: Job, path: str, prefix: str) -> str:
        return f"phyml -i {shlex.quote(path)} {self.model(job)}"

    def tree_file(self, job: Job, path: str, prefix: str) -> str:
        return f"{path}_phyml_tree.txt"

    def caveats(self, job: Job) -> list[str]:
        model, notes = job.fit.model, []
        if job.fixed and not _holds_all(job):
            others = " and the exchangeabilities" if is_dna(model) and model.scheme not in (F81, HKY) else ""
            notes.append(f"PhyML cannot be given FreeRate categories, so it will estimate them{others} again.")
        if not job.fixed and _lacks_ml_frequencies(model):
            notes.append("Newer PhyML cannot estimate frequencies with this scheme, so it is given the fitted ones.")
        return notes


def _holds_all(job: Job) -> bool:
    return job.fixed and job.fit.model.rates.kind != "R"


def _lacks_ml_frequencies(model: Model) -> bool:
    """From 3.3.2025 on, PhyML crashes on a six-digit code with `-f m`."""
    return model.frequency_mode == "ml" and model.scheme not in _NAMED


def _scheme(job: Job) -> str:
    """A code or six rates follow `-m GTR`, without which newer releases crash."""
    code, exchangeabilities = job.fit.model.scheme, job.fit.exchangeabilities
    if job.fixed and code == HKY:
        return f"HKY85 -t {number(exchangeabilities[1])}"
    if _holds_all(job) and code != F81:
        return f"GTR -m {numbers(positive(exchangeabilities))}"
    return _NAMED.get(code, f"GTR -m {code}")


def _frequencies(job: Job) -> str:
    model = job.fit.model
    if is_dna(model) and (job.fixed or model.frequency_mode == "equal" or _lacks_ml_frequencies(model)):
        return numbers(job.fit.frequencies)
    return "e" if model.frequency_mode == "counted" else "m"
