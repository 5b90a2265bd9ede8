"""IQ-TREE 2 and 3."""

import shlex
import shutil
from itertools import groupby

import numpy as np

from phylosel.data.charset import spans_text
from phylosel.exports.program import CommandProgram, Job, Run, Written, is_dna, number, numbers, state_flags
from phylosel.exports.source import Source, shell_line
from phylosel.models.codon import CodonMatrix, Mechanistic
from phylosel.models.discrete import Mk, TwoState
from phylosel.models.empirical import Empirical, own_path
from phylosel.models.estimates import Fit
from phylosel.models.gtr import NAMES, Gtr
from phylosel.models.model import Model
lazy from phylosel.exports.definitions import class_list, own_definitions, still_defines
lazy from phylosel.exports.partitioning import PartitionedJob

# With equal and with unequal frequencies, where they are not jModelTest's.
_NAMES = NAMES | {
    "010020": ("TNe", "TN"),
    "012210": ("K81", "K81u"),
    "010212": ("TPM2", "TPM2u"),
    "012012": ("TPM3", "TPM3u"),
    "012230": ("TIMe", "TIM"),
    "010232": ("TIM2e", "TIM2"),
    "012032": ("TIM3e", "TIM3"),
    "012314": ("TVMe", "TVM"),
}
_UNEQUAL_IN_2 = ("010212", "012012")  # TPM2 and TPM3 have unequal frequencies there
_SEQUENCE_TYPES = {"dna": "DNA", "protein": "AA", "binary": "BIN", "morphology": "MORPH"}
_LINKAGE = {"proportional": "-p", "shared": "-q", "separate": "-Q"}
_FREQUENCIES = {"equal": "+FQ", "ml": "+FO", "counted": "+F", "model": ""}
_PER_MILLION, _EMPTY = 1e6, 1e-8  # 2.0 raises a class's weight to 0.001 before it divides by their sum

Members = dict[str, tuple[str, str]]  # of a partition: each charset's columns and model


class IqTree(CommandProgram):
    label = "IQ-TREE"
    limits = "it has no +R for subsets that share their branch lengths"

    families = (Gtr, Empirical, Mechanistic, CodonMatrix, TwoState, Mk)

    def mixes(self, model: Model) -> bool:
        known = all(isinstance(component.family, self.families) for component in model.components)
        return known and (bool(model.mixture) or _share_frequencies(model) or executable() != "iqtree2")

    def model(self, job: Job) -> str:
        model = job.fit.model
        if not job.fixed or _refits(job):
            return (_mixture(job) if model.is_mixture else _component(job, 0, False)) + _rates(model)
        process = _fixed_mixture(job) if model.is_mixture else _component(job, 0, True)
        return process + _fixed_rates(job) + ("+ASC" if model.rates.ascertainment else "")

    def command(self, job: Job, path: str, prefix: str) -> str:
        model = job.fit.model
        flags = ["-st", _sequence_type(model)]  # it takes SNPs with many ambiguity codes for protein
        if model.rates.median:
            flags.append("--gamma-median")
        if counts := job.options.constant_sites:
            flags += ["-fconst", counts]
        return _command(job, path, self.model(job), flags, prefix)

    def run(self, job: Job, export: str = "", *, must_copy: bool = False) -> Run:
        """It gives all characters the same number of states, so those with each number become a partition."""
        if len(job.fit.model.alphabet.groups) < 2:
            return super().run(job, export, must_copy=must_copy)
        prefix = job.source.prefix(model := self.model(job))
        members, conversions = _state_files(job, prefix, "states", self.conversion_flags(job), model)
        sets = f"printf '%s\\n' {shlex.quote(_sets(members, ' '))} > {prefix}.nex"
        median = ["--gamma-median"] if job.fit.model.rates.median else []
        command = shlex.join([executable(), "-q", f"{prefix}.nex", *median, "--prefix", prefix])
        return Run(prefix, [*conversions, sets, command], f"{prefix}.treefile")

    def tree_file(self, job: Job, path: str, prefix: str) -> str:
        return f"{prefix}.treefile"

    def can_link(self, model: Model, branches: str) -> bool:
        return branches != "shared" or model.rates.kind != "R"

    def partitioned(self, job: PartitionedJob) -> Written:
        """It passes over unassigned columns, so all keep the numbers that they have in the file."""
        result, source, prefix = job.result, job.source, job.prefix(self)
        flags, files, conversions = [_LINKAGE[result.options.branches], "scheme.nex"], {}, []
        if any(own.fit.model.rates.median for own in job.jobs):
            flags.append("--gamma-median")
        shared = result.alignment.datatype in ("dna", "protein")
        for datatype in sorted({subset.datatype for subset in result.subsets} - {"codon", "morphology"}):
            # It reads one data type from a file, so each type gets its own.
            columns = [*job.column_flags([datatype]), "--keep-numbering"]
            path, conversion = source.input(prefix if shared else f"{prefix}.{datatype}", columns)
            files[datatype] = "" if shared else f"{path}:{_SEQUENCE_TYPES[datatype]}, "
            flags = ["-s", path, *flags, "-st", _SEQUENCE_TYPES[datatype]] if shared else flags
            conversions += conversion
        members = Members()
        for name, subset, own, model in zip(job.names, result.subsets, job.jobs, job.models, strict=True):
            if subset.datatype == "morphology":
                found, conversion = _state_files(own, prefix, name, job.column_flags(subset=subset), model)
            elif code := own.fit.model.alphabet.code:
                columns = [*job.column_flags(subset=subset), "--datatype", "codon", "--code", str(code)]
                path, conversion = source.input(f"{prefix}.{name}", columns)
                found = {name: (f"{path}:CODON{code}, *", model)}
            else:
                found, conversion = {name: (files[subset.datatype] + spans_text(subset.spans), model)}, []
            members, conversions = members | found, conversions + conversion
        text, notes = _sets(members), source.notes
        if len({own.fit.model.alphabet.size for own in job.jobs if own.fit.model.alphabet.code}) > 1:
            notes.append("IQ-TREE 3.1 crashes after its search if genetic codes differ in their stops. Use iqtree2.")
        return text, [*notes, job.usage("scheme.nex", conversions, [executable(), *flags, "--prefix", prefix])]

    def counts_constant_sites(self, job: Job) -> bool:
        return True

    def caveats(self, job: Job) -> list[str]:
        rates, notes = job.fit.model.rates, []
        if rates.median:
            notes.append("IQ-TREE's model string cannot say that gamma rates are medians; --gamma-median does.")
        if groups := job.fit.model.alphabet.groups:
            notes.append("IQ-TREE gets a partition for each number of states, and reads polymorphisms as missing.")
            if sum(count > 2 for count in groups) > 1 and executable() != "iqtree2":
                notes.append(f"IQ-TREE 3 would crash on that, so characters of over two states all get {groups[-1]}.")
        if job.fixed and isinstance(job.fit.model.family, Mechanistic) and executable() == "iqtree2":
            notes.append("IQ-TREE 2.0 cannot be given omega and kappa, so it will estimate them. IQ-TREE 3 can.")
        if job.fit.model.is_mixture and is_dna(job.fit.model) and not job.fixed:
            notes.append("IQ-TREE may stop at a lower optimum of this mixture. `export --fixed` gives it these values.")
        if _refits(job):
            notes.append("IQ-TREE 2.0 cannot be given this mixture's values, so it will estimate them. IQ-TREE 3 can.")
        elif job.fixed and rates.invariant and rates.kind == "R" and not job.fit.model.fused:
            notes.append("+I is written as a category of rate 0, since IQ-TREE 2.0 ignores the values given for +I+R.")
        return notes


def _sequence_type(model: Model) -> str:
    return f"CODON{model.alphabet.code}" if model.alphabet.code else _SEQUENCE_TYPES[model.alphabet.name]


def _state_files(job: Job, prefix: str, name: str, flags: list[str], model: str) -> tuple[Members, list[str]]:
    """A charset for each number of states, and the commands that write their files.

    Version 3.1 crashes where charsets of one type differ in that number. So two states are binary, and the rest pooled.
    """
    groups, members, conversions = job.fit.model.alphabet.groups, Members(), []
    for _, pool in groupby(groups, None if executable() == "iqtree2" else lambda count: count > 2):
        own = f"{name}_{(counts := tuple(pool))[-1]}"
        path, conversion = job.source.input(f"{prefix}.{own}", [*flags, *state_flags(job, counts), "--drop-empty"])
        binary = f"{path}:BIN, *", model.replace(job.fit.scheme, "JC2")
        members[own] = binary if counts == (2,) else (f"{path}:MORPH, *", model)
        conversions += conversion
    return members, conversions


def _sets(members: Members, gap: str = "\n    ") -> str:
    charsets = "".join(f"{gap}charset {name} = {columns};" for name, (columns, _) in members.items())
    partition = ",".join(f"{gap}    {model}: {name}" for name, (_, model) in members.items())
    return f"#nexus\nbegin sets;{charsets}{gap}charpartition phylosel ={partition};\nend;"


def executable() -> str:
    return "iqtree2" if not shutil.which("iqtree3") and shutil.which("iqtree2") else "iqtree3"


def pmsf_command(fit: Fit, source: Source, profiles: str) -> str:
    """For the file of site profiles that a mixture's fit gave. No column is dropped, or its numbers would be wrong."""
    model = _base(job := Job(fit, False, source, None), 0) + fit.model.rates.suffix.replace("a", "")
    path, conversions = source.input(prefix := source.prefix(("PMSF", fit.name)), [])
    flags = ["--gamma-median"] if fit.model.rates.median else []
    return shell_line([*conversions, _command(job, path, model, ["-fs", profiles, *flags, "-st", "AA"], prefix)])


def _command(job: Job, path: str, model: str, flags: list[str], prefix: str) -> str:
    steps = []
    if job.options.definitions and (own := own_definitions(job.fit.model)):
        if not still_defines(file := job.source.find(job.options.definitions), job.fit.model):
            steps.append(f"printf '%s\\n' {shlex.quote(own)} > {(file := f'{prefix}.models.nex')}")
        flags = [*flags, "-mdef", file]
    return " && ".join([*steps, shlex.join([executable(), "-s", path, "-m", model, *flags, "--prefix", prefix])])


def _base(job: Job, place: int, fixed: bool = False) -> str:
    """The scheme or matrix of one component."""
    family, mode, *_ = job.fit.model.components[place]
    if isinstance(family, Mechanistic) and fixed and executable() != "iqtree2":
        values = [job.fit.values[family.block.name][tied[0]] for tied in family.block.free]
        return family.name.replace(family.stem, f"{family.stem}{{{numbers(values)}}}")
    if isinstance(family, TwoState):
        return "JC2" if mode == "equal" else family.name
    if not isinstance(family, Gtr):
        if Empirical.published(family.name) or "." not in family.name:  # only a file's has a dot
            return family.name.replace("JTT-", "JTT")
        return job.source.find(own_path(family.name, job.options.matrices, job.options.models))
    name, rates = _NAMES.get(family.name, (family.name,) * 2)[mode != "equal"], job.fit.exchangeabilities_of(place)
    values = [rates[tied[0]] for tied in family.block.free]
    return f"{name}{{{numbers(values)}}}" if fixed and values else name


def _component(job: Job, place: int, fixed: bool) -> str:
    family, mode, *_ = job.fit.model.components[place]
    if "+" in family.name or isinstance(family, Mk):  # the name says it all
        return _base(job, place, fixed)
    given = fixed and mode in ("ml", "counted") and not family.alphabet.code  # its codons are in another order
    return _base(job, place, fixed) + (f"+F{{{numbers(job.fit.profiles[place])}}}" if given else _FREQUENCIES[mode])


def _rates(model: Model) -> str:
    suffix = model.rates.suffix.replace("a", "")
    if not model.fused:
        return suffix
    variation = f"{model.rates.kind}{model.rates.categories}"
    return suffix.replace(f"+{variation}", "" if _as_defined(model) else f"*{variation}")


def _as_defined(model: Model) -> bool:
    """Whether a fused mixture has the rate model that its name implies."""
    return bool(model.mixture and not model.has_profiles and model.mixture.variation.startswith(model.rates.kind))


def _mixture(job: Job) -> str:
    """With its values left to estimate."""
    model, places = job.fit.model, range(len(job.fit.model.components))
    counted = "+F" if model.frequency_mode == "counted" else ""
    if (mixture := model.mixture) and model.has_profiles:
        # After the name, it would pass over another number of gamma categories.
        is_other = model.rates.kind == "G" and mixture.variation not in ("", f"G{model.rates.categories}")
        word = class_list(mixture) if is_other or model.fused else mixture.name
        return f"{_base(job, 0)}+{word}{'' if mixture.counted else counted}"
    if model.mixture:
        listed = model.fused and not _as_defined(model)
        return (f"MIX{{{','.join(model.class_names)}}}" if listed else model.mixture.name) + counted
    shared = _share_frequencies(model)
    words = (_base(job, place) if shared else _component(job, place, False) for place in places)
    rates = ("" if component.rate == 1 else f":{number(component.rate)}" for component in model.components)
    after = {_FREQUENCIES[mode] for _, mode, *_ in model.components if shared and mode != "equal"}
    return f"MIX{{{','.join(map(str.__add__, words, rates, strict=True))}}}{''.join(after)}"


def _share_frequencies(model: Model) -> bool:
    """Whether one term after the list can give them, to the classes whose names allow unequal ones. 2.0 needs that."""
    modes = {component.frequency_mode for component in model.components} - {"equal"}
    unclear = (
        family.name.isdigit() and (family.name not in _NAMES or (mode == "equal" and family.name in _UNEQUAL_IN_2))
        for family, mode, *_ in model.components
    )
    return len(modes) < 2 and not any(unclear)


def _refits(job: Job) -> bool:
    """Whether a mixture's values need version 3's syntax, and only version 2 is there."""
    model = job.fit.model
    inner = is_dna(model) or any(component.frequency_mode == "counted" for component in model.components)
    return job.fixed and model.is_mixture and inner and executable() == "iqtree2"


def _fixed_mixture(job: Job) -> str:
    """Each class with its rate and weight. Empty ones are left out, but for the two that make a mixture."""
    fit, model = job.fit, job.fit.model
    weights = np.array(fit.class_weights)
    rates = np.array(fit.category_rates if model.fused else [component.rate for component in model.components])
    rates = rates / rates.dot(weights) if np.ptp(rates) else np.ones(len(rates))
    as_profiles = model.has_profiles and model.frequency_mode != "counted"  # FMIX would change the weight of +F

    def word(place: int) -> str:
        if as_profiles:
            return model.class_names[place]
        return (
            f"{_base(job, place)}+F{model.class_names[place]}"
            if model.components[place].profile
            else _component(job, place, True)
        )

    kept = np.flatnonzero(weights >= min(_EMPTY, np.sort(weights)[-2])).tolist()
    items = ",".join(f"{word(place)}:{number(rates[place])}:{number(weights[place] * _PER_MILLION)}" for place in kept)
    return f"{_base(job, 0)}+FMIX{{{items}}}" if as_profiles else f"MIX{{{items}}}"


def _fixed_rates(job: Job) -> str:
    fit, pinv = job.fit, job.fit.pinv
    invariant = "" if pinv is None else f"+I{{{number(pinv)}}}"
    if fit.model.fused:  # its classes carry the rates
        return invariant
    if fit.model.rates.kind != "R":
        return invariant + ("" if fit.alpha is None else f"+G{fit.model.rates.categories}{{{number(fit.alpha)}}}")
    varying = 1 - (pinv or 0)
    pairs = zip(fit.category_weights, fit.category_rates, strict=True)
    values = [value for weight, rate in pairs for value in (weight * varying, rate / varying)]
    values = [pinv, 0, *values] if pinv else values
    return f"+R{len(values) // 2}{{{numbers(values)}}}"
