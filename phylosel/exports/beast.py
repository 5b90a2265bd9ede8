"""BEAST 2.7: a site model, or a whole analysis with a Yule prior, and a strict clock or for a scheme a relaxed one."""

import shutil
from functools import cache
from itertools import combinations, permutations
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
lazy import jinja2

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import PROTEIN
from phylosel.exports.program import Job, Program, Written, is_dna, number, numbers, positive
from phylosel.io.plain import plain_names, plain_rows, renamings
from phylosel.models.gtr import F81, HKY, PAIRS
from phylosel.models.model import Model
lazy from phylosel.exports.clock import TimeTree
lazy from phylosel.exports.partitioning import PartitionedJob
lazy from phylosel.io.newick import read_own_tree, write_newick

# Per scheme, BEAST's class and the pair whose rate each of its inputs takes. Others are GTR with tied inputs.
_SCHEMES = {
    F81: ("JukesCantor", {}),
    HKY: ("HKY", {"kappa": 1}),
    "010020": ("TN93", {"kappa1": 1, "kappa2": 4}),
}
_GTR = ("GTR", {f"rate{pair}": index for index, pair in enumerate(PAIRS)})
_AMINO_ACIDS = [PROTEIN.states.index(state) for state in sorted(PROTEIN.states)]  # in BEAST's order


class _Parameter(Struct, frozen=True):
    id: str
    value: str  # the fitted value, which is the starting point if the parameter is sampled
    kind: str  # rate, frequencies, shape, pinv or relative, which picks its prior and move; empty if it is fixed


class Beast(Program):
    label = "BEAST 2"
    limits = "it has no +R"
    embeds_data = True
    suffix = ".xml"
    launcher = ("beast2-mcmc" if not shutil.which("beast") and shutil.which("beast2-mcmc") else "beast") + " -working"

    def allows(self, model: Model, fixed: bool) -> bool:
        return model.rates.kind != "R"

    def model(self, job: Job) -> str:
        return _render("site_model.xml", part=_site_model(job))

    def whole(self, job: Job) -> Written:
        if not job.alignment:
            return self.model(job), ["This is the site model alone; `phylosel export --to beast2` writes a whole file."]
        part = _site_model(job) | _data(job, job.alignment)
        text = _render("analysis.xml", parts=[part], start=None, constant_sites=job.options.constant_counts)
        note = "The strict clock, the Yule prior and the chain length are only a start: choose them for your question."
        return text, [note, *renamings(job.alignment.names)]

    def partitioned(self, job: PartitionedJob) -> Written:
        """The chain starts at the fitted lengths, which only a relaxed clock can give."""
        result, alignment, parts = job.result, job.alignment, []
        if not alignment:
            return "", ["Save the result with --json, and `phylosel export --to beast2` writes a whole file."]
        fitted, is_separate = read_own_tree(result.tree, alignment.names), result.options.branches == "separate"
        times, clocks = TimeTree.of(fitted), {}
        for name, subset, own in zip(job.names, result.subsets, job.jobs, strict=True):
            data = _data(own, alignment.take(subset.columns(), subset.datatype))
            clock = f".{name}" if is_separate else ""
            if clock not in clocks:
                tree = read_own_tree(subset.fit.tree, alignment.names) if subset.fit.tree else fitted
                clocks[clock] = numbers(times.rates(tree), " ")
            is_free = result.options.branches == "proportional" and len(job.jobs) > 1 and not own.fixed
            rate = _Parameter(f"mutationRate.{name}", number(subset.rate or 1), "relative" if is_free else "")
            parts.append(_site_model(own, f".{name}", rate) | data | {"clock": clock, "sites": subset.sites})
        start = {"newick": write_newick(times.tree, plain_names(alignment.names)), "clocks": clocks}
        note = "The relaxed clock, the Yule prior and the chain length are only a start: choose them for your question."
        return _render("analysis.xml", parts=parts, start=start, constant_sites=()), [note, *renamings(alignment.names)]

    def caveats(self, job: Job) -> list[str]:
        rates = job.fit.model.rates
        notes = []
        if rates.kind and not rates.median:
            notes.append("BEAST 2 takes the medians of the gamma categories. This fit took means: see --gamma-median.")
        if rates.ascertainment and not job.alignment:
            notes.append("BEAST 2 sets +ASC on the data, not in the site model; the whole file has it.")
        return notes


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__)
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )


def _data(job: Job, alignment: Alignment) -> dict[str, Any]:
    whole = _with_constant_columns(alignment) if job.fit.model.rates.ascertainment else alignment
    datatype = "nucleotide" if is_dna(job.fit.model) else "aminoacid"
    return {"datatype": datatype, "sequences": plain_rows(whole), "excluded": whole.sites - alignment.sites}


def _site_model(job: Job, suffix: str = "", rate: _Parameter | None = None) -> dict[str, Any]:
    """What the templates need: BEAST's class, and the parameter at each of its inputs and those of the site model."""
    fit, model = job.fit, job.fit.model
    spec, inputs = _dna_inputs(job) if is_dna(model) else _protein_inputs(job)
    site_inputs = {}
    if fit.alpha is not None:
        site_inputs["shape"] = _Parameter("gammaShape", number(fit.alpha), "shape")
    if fit.pinv is not None:  # a start at 0 has no density under a move that scales
        pinv = fit.pinv if job.fixed else max(fit.pinv, 0.01)
        site_inputs["proportionInvariant"] = _Parameter("pinv", number(pinv), "pinv")
    for group in (inputs, site_inputs):
        group |= {key: replace(p, id=p.id + suffix, kind="" if job.fixed else p.kind) for key, p in group.items()}
    if rate:
        site_inputs["mutationRate"] = rate
    parameters = list(dict.fromkeys([*inputs.values(), *site_inputs.values()]))
    return {
        "name": fit.name,
        "suffix": suffix,
        "categories": model.rates.categories if model.rates.kind else 0,
        "spec": spec,
        "inputs": inputs,
        "site_inputs": site_inputs,
        "sampled": [parameter for parameter in parameters if parameter.kind],
    }


def _dna_inputs(job: Job) -> tuple[str, dict[str, _Parameter]]:
    fit, code, mode = job.fit, job.fit.model.scheme, job.fit.model.frequency_mode
    spec, pairs = _SCHEMES.get(code, _GTR)
    if spec == "JukesCantor":
        if mode == "equal":
            return spec, {}
        spec, pairs = "HKY", {"kappa": 1}  # F81, with kappa held at 1
    inputs = {}
    for name, pair in pairs.items():
        tied = "_".join(other for other, label in zip(PAIRS, code, strict=True) if label == code[pair])
        kind = "" if code[pair] == code[-1] else "rate"  # GT's class is the unit
        inputs[name] = _Parameter(f"rate_{tied}", number(fit.exchangeabilities[pair]), kind)
    kind = "frequencies" if mode == "ml" else ""
    inputs["frequencies"] = _Parameter("frequencies", numbers(fit.frequencies, " "), kind)
    return spec, inputs


def _protein_inputs(job: Job) -> tuple[str, dict[str, _Parameter]]:
    """Every matrix is spelled out: five of the six that BEAST has by name give other likelihoods than ours."""
    fit = job.fit
    upper = dict(zip(combinations(range(PROTEIN.size), 2), positive(fit.exchangeabilities), strict=True))
    rates = [upper[min(pair), max(pair)] for pair in permutations(_AMINO_ACIDS, 2)]
    frequencies = [fit.frequencies[state] for state in _AMINO_ACIDS]
    return "GeneralSubstitutionModel", {
        "rates": _Parameter("rates", numbers(rates, " "), ""),
        "frequencies": _Parameter("frequencies", numbers(frequencies, " "), ""),
    }


def _with_constant_columns(alignment: Alignment) -> Alignment:
    """BEAST conditions on not seeing the columns that it is told to exclude, so each constant one goes in front."""
    constant = np.tile(np.arange(alignment.alphabet.size, dtype=np.uint8), (alignment.taxa, 1))
    return replace(alignment, codes=np.hstack([constant, alignment.codes]))
