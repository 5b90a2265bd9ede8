"""IQ-TREE 2 and 3."""

import shlex
import shutil

from phylosel.data.charset import spans_text
from phylosel.exports.program import CommandProgram, Job, Written, is_dna, number, numbers
from phylosel.models.empirical import MATRICES, own_path
from phylosel.models.gtr import NAMES, Gtr
from phylosel.models.model import Model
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
_SEQUENCE_TYPES = {"dna": "DNA", "protein": "AA"}
_LINKAGE = {"proportional": "-p", "shared": "-q", "separate": "-Q"}
_FREQUENCIES = {"equal": "+FQ", "ml": "+FO", "counted": "+F", "model": ""}


class IqTree(CommandProgram):
    label = "IQ-TREE"
    limits = "it lacks their kind, and +R for subsets that share their branch lengths"

    def model(self, job: Job) -> str:
        model = job.fit.model
        frequencies = _FREQUENCIES[model.frequency_mode]
        if not job.fixed:
            return _base(job) + frequencies + model.rates.suffix.replace("a", "")
        if model.frequency_mode in ("ml", "counted"):
            frequencies = f"+F{{{numbers(job.fit.frequencies)}}}"
        return _base(job) + frequencies + _fixed_rates(job) + ("+ASC" if model.rates.ascertainment else "")

    def command(self, job: Job, path: str, prefix: str) -> str:
        model = job.fit.model
        flags = ["-st", _SEQUENCE_TYPES[model.alphabet.name]]  # it takes SNPs with many ambiguity codes for protein
        if model.rates.median:
            flags.append("--gamma-median")
        if counts := job.options.constant_sites:
            flags += ["-fconst", counts]
        return shlex.join([executable(), "-s", path, "-m", self.model(job), *flags, "--prefix", prefix])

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
        if result.alignment.datatype == "mixed":  # it reads one data type from a file, so each type gets its own
            for datatype, word in _SEQUENCE_TYPES.items():
                columns = [*job.column_flags([datatype]), "--keep-numbering"]
                path, conversion = source.input(f"{prefix}.{datatype}", columns, must_copy=True)
                files[datatype] = f"{path}:{word}, "
                conversions += conversion
        else:
            path, conversions = source.input(prefix, [*job.column_flags(), "--keep-numbering"])
            flags = ["-s", path, *flags, "-st", _SEQUENCE_TYPES[result.alignment.datatype]]
        charsets = "".join(
            f"    charset {name} = {files.get(subset.datatype, '')}{spans_text(subset.spans)};\n"
            for name, subset in zip(job.names, result.subsets, strict=True)
        )
        models = ",\n".join(f"        {model}: {name}" for model, name in zip(job.models, job.names, strict=True))
        text = f"#nexus\nbegin sets;\n{charsets}    charpartition phylosel =\n{models};\nend;"
        return text, [*source.notes, job.usage("scheme.nex", conversions, [executable(), *flags, "--prefix", prefix])]

    def counts_constant_sites(self, job: Job) -> bool:
        return True

    def caveats(self, job: Job) -> list[str]:
        rates, notes = job.fit.model.rates, []
        if rates.median:
            notes.append("IQ-TREE's model string cannot say that gamma rates are medians; --gamma-median does.")
        if job.fixed and rates.invariant and rates.kind == "R":
            notes.append("+I is written as a category of rate 0, since IQ-TREE 2.0 ignores the values given for +I+R.")
        return notes


def executable() -> str:
    return "iqtree2" if not shutil.which("iqtree3") and shutil.which("iqtree2") else "iqtree3"


def _base(job: Job) -> str:
    model = job.fit.model
    if not is_dna(model):
        if model.scheme in MATRICES:
            return model.scheme.replace("-", "")
        return job.source.find(own_path(model.scheme, job.options.matrices, job.options.models))
    name = _NAMES.get(model.scheme, (model.scheme,) * 2)[model.frequency_mode != "equal"]
    values = [job.fit.exchangeabilities[tied[0]] for tied in Gtr(model.scheme).block.free]
    return f"{name}{{{numbers(values)}}}" if job.fixed and values else name


def _fixed_rates(job: Job) -> str:
    fit, pinv = job.fit, job.fit.pinv
    if fit.model.rates.kind != "R":
        invariant = "" if pinv is None else f"+I{{{number(pinv)}}}"
        return invariant + ("" if fit.alpha is None else f"+G{fit.model.rates.categories}{{{number(fit.alpha)}}}")
    varying = 1 - (pinv or 0)
    pairs = zip(fit.category_weights, fit.category_rates, strict=True)
    values = [value for weight, rate in pairs for value in (weight * varying, rate / varying)]
    values = [pinv, 0, *values] if pinv else values
    return f"+R{len(values) // 2}{{{numbers(values)}}}"
