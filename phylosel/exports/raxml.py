"""RAxML-NG and RAxML 8."""

import os
import shlex

from phylosel.data.charset import spans_text
from phylosel.exports.program import CommandProgram, Job, Written, is_dna, number, numbers, positive
from phylosel.models.discrete import Mk, TwoState
from phylosel.models.empirical import Empirical
from phylosel.models.gtr import F81, GTR, HKY, NAMES, Gtr
from phylosel.models.model import Model
lazy from phylosel.exports.partitioning import PartitionedJob

# The matrices that both have, as RAxML-NG spells them.
_MATRICES = {
    name.upper(): name
    for name in (
        *("LG", "WAG", "JTT", "JTT-DCMut", "DCMut", "VT", "PMB", "Blosum62", "Dayhoff"),
        *("mtREV", "mtART", "mtZOA", "mtMAM", "cpREV", "HIVb", "HIVw", "FLU", "rtREV"),
    )
}
_NG_MATRICES = _MATRICES.keys() - {"PMB"}  # its copy of that one has other frequencies
# With equal and with unequal frequencies, where they are not jModelTest's. Bare TIM means equal here.
_NG_NAMES = NAMES | {
    "010020": ("TN93ef", "TN93"),
    "012210": ("K81", "K81uf"),
    "012230": ("TIM1", "TIM1uf"),
    "010232": ("TIM2", "TIM2uf"),
    "012032": ("TIM3", "TIM3uf"),
}
_NG_FREQUENCIES = {"equal": "+FE", "ml": "+FO", "counted": "+FC", "model": ""}
_NG_LINKAGE = {"proportional": "scaled", "shared": "linked", "separate": "unlinked"}
# By scheme and by whether the frequencies are equal.
_OLD_SCHEMES = {
    (F81, True): ["--JC69"],
    (HKY, True): ["--K80"],
    (HKY, False): ["--HKY85"],
    (GTR, False): [],
}


class _RaxmlFamily(CommandProgram):
    def counts_constant_sites(self, job: Job) -> bool:
        """Stamatakis's correction allows no +I or constant column, and keeps its sites out of counted frequencies."""
        model = job.fit.model
        if not job.options.constant_sites or model.rates.invariant:
            return False
        return (job.fixed or model.frequency_mode != "counted") and job.source.has_only_variable_sites


class RaxmlNg(_RaxmlFamily):
    label = "RAxML-NG"
    limits = "it has no codon models, no mixtures but LG4M and LG4X, and Mk for only one number of states"

    families = (Gtr, Empirical, TwoState, Mk)

    def allows(self, model: Model, fixed: bool) -> bool:
        return not isinstance(model.family, Mk) or (len(model.alphabet.groups) == 1 and model.scheme == "MK")

    def can_link(self, model: Model, branches: str) -> bool:
        return not model.alphabet.groups  # it would need a file in which they are renumbered beside the rest

    def mixes(self, model: Model) -> bool:
        return model.name.removesuffix("+I") in ("LG4M", "LG4X")

    def caveats(self, job: Job) -> list[str]:
        return ["RAxML-NG will estimate this mixture's rates again."] if job.fixed and job.fit.model.is_mixture else []

    def model(self, job: Job) -> str:
        fit, model = job.fit, job.fit.model
        if model.is_mixture:
            return model.name
        spelled_out = isinstance(model.family, Empirical) and model.scheme.upper() not in _NG_MATRICES
        if is_dna(model):
            base = _ng_scheme(job)
        elif not isinstance(model.family, Empirical):
            base = f"MULTI{model.alphabet.size}_MK" if model.alphabet.groups else "BIN"
        elif spelled_out:
            base = "PROTGTR" + _braces(*positive(fit.exchangeabilities))
        else:
            base = _MATRICES[model.scheme.upper()]
        given = spelled_out if model.frequency_mode == "model" else job.fixed and model.frequency_mode != "equal"
        frequencies = "+FU" + _braces(*fit.frequencies) if given else _NG_FREQUENCIES[model.frequency_mode]
        correction = "+ASC_LEWIS" if model.rates.ascertainment else ""
        if self.counts_constant_sites(job):
            correction = f"+ASC_STAM{{{'/'.join(map(str, job.options.constant_counts))}}}"
        return base + frequencies + _ng_rates(job) + correction

    def command(self, job: Job, path: str, prefix: str) -> str:
        return shlex.join(["raxml-ng", "--msa", path, "--model", self.model(job), "--prefix", prefix])

    def tree_file(self, job: Job, path: str, prefix: str) -> str:
        return f"{prefix}.raxml.bestTree"

    def partitioned(self, job: PartitionedJob) -> Written:
        """It refuses unassigned columns, so it gets an alignment without them, and the charsets in its numbers."""
        result, prefix, notes = job.result, job.prefix(self), job.source.notes
        must_copy = bool(result.unassigned) or result.alignment.datatype == "mixed"
        path, conversions = job.source.input(prefix, job.column_flags(), must_copy=must_copy)
        if result.unassigned:
            notes.append(f"The columns are numbered as in {path}, which lacks those that are in no subset.")
        subsets = zip(job.models, job.names, job.spans_without_unassigned(), strict=True)
        text = "\n".join(f"{model}, {name} = {spans_text(spans, ', ')}" for model, name, spans in subsets)
        linkage = _NG_LINKAGE[result.options.branches]
        command = ["raxml-ng", "--msa", path, "--model", "scheme.txt", "--prefix", prefix, "--brlen", linkage]
        return text, [*notes, job.usage("scheme.txt", conversions, command)]


class Raxml(_RaxmlFamily):
    label = "RAxML 8"
    limits = "it has JC, K80, HKY, GTR and 18 protein matrices, with no +R, no +G but +G4, and +I only with +G4"
    writes_beside_input = True
    fixes_values = False

    def allows(self, model: Model, fixed: bool) -> bool:
        scheme = (model.scheme, model.frequency_mode == "equal")
        known = scheme in _OLD_SCHEMES if is_dna(model) else model.scheme.upper() in _MATRICES
        rates = model.rates
        # With uniform rates it accepts +I, and then ignores it.
        return known and ((rates.kind, rates.categories) == ("G", 4) or not (rates.kind or rates.invariant))

    def model(self, job: Job) -> str:
        model, rates = job.fit.model, job.fit.model.rates
        # Uniform rates are CAT switched off by -V; without -F the last tree would be scored under gamma.
        variation, flags = ("GAMMAI" if rates.invariant else "GAMMA", []) if rates.kind else ("CAT", ["-V", "-F"])
        if rates.median:
            flags.append("-u")
        if is_dna(model):
            name = f"GTR{variation}{_frequency_suffix(model)}"
            flags += _OLD_SCHEMES[model.scheme, model.frequency_mode == "equal"]
        else:
            counted = "F" if model.frequency_mode == "counted" else ""
            name = f"PROT{variation}{model.scheme.upper().replace('-', '')}{counted}"
        if rates.ascertainment:
            name, flags = f"ASC_{name}", [*flags, "--asc-corr=lewis"]
        elif self.counts_constant_sites(job):
            name, flags = f"ASC_{name}", [*flags, "--asc-corr=stamatakis"]
        return " ".join([name, *flags])

    def command(self, job: Job, path: str, prefix: str) -> str:
        folder, run = os.path.split(prefix)  # it takes only an absolute path for the folder
        command = f'raxmlHPC -s {shlex.quote(path)} -w "$PWD"/{folder} -n {run} -p 12345 -m {self.model(job)}'
        if not self.counts_constant_sites(job):
            return command
        # It takes the counts from a file, which a partition file must name.
        counts = " ".join(map(str, job.options.constant_counts))
        partition = f"[asc~{prefix}.counts], ASC_DNA{_frequency_suffix(job.fit.model)}, all = 1-{job.source.sites}"
        return f"echo {counts} > {prefix}.counts && echo '{partition}' > {prefix}.part && {command} -q {prefix}.part"

    def tree_file(self, job: Job, path: str, prefix: str) -> str:
        folder, run = os.path.split(prefix)
        return f"{folder}/RAxML_{'bestTree' if job.fit.model.rates.kind else 'result'}.{run}"

    def caveats(self, job: Job) -> list[str]:
        model = job.fit.model
        if model.frequency_mode == "ml" and not _frequency_suffix(model):
            return ["RAxML 8 will count the frequencies, since its threaded builds get +I wrong with estimated ones."]
        return []


def _frequency_suffix(model: Model) -> str:
    """X estimates the frequencies. Beside +I, 8.2.12's threaded builds then reach likelihoods above the maximum."""
    return "X" if model.frequency_mode == "ml" and not model.rates.invariant else ""


def _braces(*values: float) -> str:
    return f"{{{numbers(values, '/')}}}"


def _ng_scheme(job: Job) -> str:
    code = job.fit.model.scheme
    name = _NG_NAMES[code][job.fit.model.frequency_mode != "equal"] if code in _NG_NAMES else f"DNA{code}"
    if not job.fixed or code == F81:
        return name
    # Fixed rates lose nothing as GTR's six, whose order is beyond doubt.
    return "GTR" + _braces(*job.fit.exchangeabilities)


def _ng_rates(job: Job) -> str:
    fit, rates = job.fit, job.fit.model.rates
    invariant = "" if fit.pinv is None else f"+IU{{{number(fit.pinv)}}}" if job.fixed else "+I"
    if not rates.kind:
        return invariant
    values = _braces(fit.alpha) if fit.alpha else _braces(*fit.category_rates) + _braces(*fit.category_weights)
    return f"{invariant}+{rates.kind}{rates.categories}{'a' if rates.median else ''}{values if job.fixed else ''}"
