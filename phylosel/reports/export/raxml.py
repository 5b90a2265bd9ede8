"""RAxML-NG and RAxML 8."""

import re
from pathlib import Path

from phylosel.models.model import Model
from phylosel.models.schemes import GTR, NAMES
from phylosel.reports.export.program import CommandProgram, Job, number, numbers, positive

# The matrices that both have, as RAxML-NG spells them.
_MATRICES = {
    name.upper(): name
    for name in (
        *("LG", "WAG", "JTT", "JTT-DCMut", "DCMut", "VT", "PMB", "Blosum62", "Dayhoff"),
        *("mtREV", "mtART", "mtZOA", "mtMAM", "cpREV", "HIVb", "HIVw", "FLU", "rtREV"),
    )
}
# With equal and with unequal frequencies, where they are not jModelTest's. Bare TIM means equal here.
_NG_NAMES = NAMES | {
    "010020": ("TN93ef", "TN93"),
    "012210": ("K81", "K81uf"),
    "012230": ("TIM1", "TIM1uf"),
    "010232": ("TIM2", "TIM2uf"),
    "012032": ("TIM3", "TIM3uf"),
}
_NG_FREQUENCIES = {"equal": "+FE", "ml": "+FO", "counted": "+FC", "model": ""}
# By scheme and by whether the frequencies are equal.
_OLD_SCHEMES = {
    ("000000", True): ["--JC69"],
    ("010010", True): ["--K80"],
    ("010010", False): ["--HKY85"],
    (GTR, False): [],
}


class RaxmlNg(CommandProgram):
    label = "RAxML-NG"
    reads = ("fasta", "phylip")

    def model(self, job: Job) -> str:
        fit, model = job.fit, job.fit.model
        spelled_out = not model.is_dna and model.scheme.upper() not in _MATRICES
        if model.is_dna:
            base = _ng_scheme(job)
        else:
            base = (
                "PROTGTR" + _braces(*positive(fit.exchangeabilities))
                if spelled_out
                else _MATRICES[model.scheme.upper()]
            )
        given = spelled_out if model.frequency_mode == "model" else job.fixed and model.frequency_mode != "equal"
        frequencies = "+FU" + _braces(*fit.frequencies) if given else _NG_FREQUENCIES[model.frequency_mode]
        return base + frequencies + _ng_rates(job) + "+ASC_LEWIS" * model.rates.ascertainment

    def arguments(self, job: Job, path: str) -> list[str]:
        return ["raxml-ng", "--msa", path, "--model", self.model(job)]


class Raxml(CommandProgram):
    label = "RAxML 8"
    limits = "it has JC, K80, HKY, GTR and 18 protein matrices, with no +R and no +G but +G4"
    reads = ("phylip", "fasta")
    fixes_values = False

    def can_express(self, model: Model, *, fixed: bool) -> bool:
        scheme = (model.scheme, model.frequency_mode == "equal")
        known = scheme in _OLD_SCHEMES if model.is_dna else model.scheme.upper() in _MATRICES
        return known and (model.rates.kind, model.rates.categories) in (("", 1), ("G", 4))

    def model(self, job: Job) -> str:
        model, rates = job.fit.model, job.fit.model.rates
        # Uniform rates are CAT switched off by -V; without -F the last tree would be scored under gamma.
        variation, flags = ("GAMMA", ["-u"] * rates.median) if rates.kind else ("CAT", ["-V", "-F"])
        variation += "I" * rates.invariant
        if model.is_dna:
            name = f"GTR{variation}" + "X" * (model.frequency_mode == "ml")
            flags += _OLD_SCHEMES[model.scheme, model.frequency_mode == "equal"]
        else:
            name = f"PROT{variation}{model.scheme.upper().replace('-', '')}" + "F" * (model.frequency_mode == "counted")
        if rates.ascertainment:
            name, flags = f"ASC_{name}", [*flags, "--asc-corr=lewis"]
        return " ".join([name, *flags])

    def arguments(self, job: Job, path: str) -> list[str]:
        run = re.sub(r"\W", "_", Path(path).stem)  # it names the outputs, so each locus needs its own
        return ["raxmlHPC", "-s", path, "-n", run, "-p", "12345", "-m", *self.model(job).split()]


def _braces(*values: float) -> str:
    return f"{{{numbers(values, '/')}}}"


def _ng_scheme(job: Job) -> str:
    code = job.fit.model.scheme
    name = _NG_NAMES[code][job.fit.model.frequency_mode != "equal"] if code in _NG_NAMES else f"DNA{code}"
    if not job.fixed or code == "000000":
        return name
    # Fixed rates lose nothing as GTR's six, whose order is beyond doubt.
    return "GTR" + _braces(*job.fit.exchangeabilities)


def _ng_rates(job: Job) -> str:
    fit, rates = job.fit, job.fit.model.rates
    invariant = "" if fit.pinv is None else f"+IU{{{number(fit.pinv)}}}" if job.fixed else "+I"
    if rates.kind == "R":
        values = _braces(*fit.category_rates) + _braces(*fit.category_weights)
        return f"{invariant}+R{rates.categories}" + values * job.fixed
    if fit.alpha is None:
        return invariant
    return f"{invariant}+G{rates.categories}" + "a" * rates.median + _braces(fit.alpha) * job.fixed
