"""A selection to JSON and back."""

import math
import re
from dataclasses import fields, replace
from typing import Any

import msgspec

from phylosel.errors import InputError, PhyloselError
from phylosel.formats.newick import parse_newick
from phylosel.formats.text import FilePath, label_of, read_bytes
from phylosel.models import schemes
from phylosel.models.model import Model
from phylosel.ranking import criteria
from phylosel.report.document import SCHEMA_VERSION, AlignmentEntry, ModelEntry, Result, RunEntry
from phylosel.results import AlignmentInfo, RankedFit, Run, Selection, states_of

_CONCLUSIONS = (
    "criterion",
    "best",
    "tree",
    "rankings",
    "bayes_factor",
    "hlrt",
    "dlrt",
    "averages",
    "averaged_tree",
)
_PATH_OPTIONS = ("tree", "matrices")
_FIT_FIELDS = tuple(field.name for field in fields(RankedFit) if field.name != "model")
_encoder = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # NumPy's scalars


def to_json(selection: Selection) -> bytes:
    return _encoder.encode(to_document(selection)) + b"\n"


def to_document(selection: Selection) -> Result:
    alignment, run = dict(vars(selection.alignment)), selection.run
    source = _unicode(alignment.pop("source"))
    paths: dict[str, Any] = {name: _unicode(path) for name in _PATH_OPTIONS if (path := getattr(run.options, name))}
    return Result(
        schema_version=SCHEMA_VERSION,
        alignment=AlignmentEntry(**alignment),
        warnings=tuple(map(_unicode, selection.warnings)),
        models=[_entry(fit) for fit in selection.models],
        matrices={fit.model.scheme: fit.model.matrix for fit in selection.models if fit.model.matrix},
        run=RunEntry(run.version, source, run.input_hash, replace(run.options, **paths), run.timings),
        **{name: getattr(selection, name) for name in _CONCLUSIONS},
    )


def read_result(path: FilePath) -> Selection:
    """Reopen a result that `to_json` or `--json` saved."""
    return from_json(read_bytes(path), label_of(path))


def from_json(data: bytes | str, source: str = "result") -> Selection:
    """`source` is what an error calls the data."""
    try:
        return _selection(_decode(data))
    except (msgspec.DecodeError, UnicodeError, RecursionError, PhyloselError) as error:
        raise InputError(f"{source}: not a usable phylosel result: {error}") from None


def _unicode(text: str) -> str:
    """A file's name can hold bytes that are no characters, and JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def _entry(fit: RankedFit) -> ModelEntry:
    model = fit.model
    values = {name: getattr(fit, name) for name in _FIT_FIELDS}
    return ModelEntry(model.name, model.scheme, model.frequency_mode, model.rates, k=fit.k, **values)


class _Version(msgspec.Struct):
    schema_version: int


def _decode(data: bytes | str) -> Result:
    version = msgspec.json.decode(data, type=_Version).schema_version
    _require(version == SCHEMA_VERSION, f"its schema_version is {version}, and this phylosel reads {SCHEMA_VERSION}")
    return msgspec.json.decode(data, type=Result)


def _selection(saved: Result) -> Selection:
    run = saved.run
    selection = Selection(
        alignment=AlignmentInfo(**msgspec.structs.asdict(saved.alignment), source=run.input),
        models=tuple(_fit(entry, saved) for entry in saved.models),
        warnings=saved.warnings,
        run=Run(run.version, run.options, run.input_hash, run.timings),
        **{name: getattr(saved, name) for name in _CONCLUSIONS},
    )
    _check_trees(selection)
    _check_names(selection)
    return selection


def _fit(entry: ModelEntry, saved: Result) -> RankedFit:
    place, rates, matrix = f"model {entry.name}", entry.rate_model, saved.matrices.get(entry.scheme)
    if saved.alignment.datatype == "dna":
        known = (
            matrix is None
            and re.fullmatch("[0-5]{6}", entry.scheme)
            and schemes.canonical(entry.scheme) == entry.scheme
        )
    else:
        known = matrix is not None
    _require(known, f"{place} has the unknown scheme {entry.scheme!r}")
    model = Model(entry.scheme, entry.frequency_mode, rates, matrix)
    fit = RankedFit(model, **{name: getattr(entry, name) for name in _FIT_FIELDS})
    _require(fit.name == entry.name, f"{place} has the scheme, frequencies and rates of {fit.name}")
    states = len(states_of(fit))
    sizes = {"exchangeabilities": math.comb(states, 2), "frequencies": states}
    for name, size in (sizes | dict.fromkeys(("category_rates", "category_weights"), rates.categories)).items():
        values = getattr(fit, name)
        _require(len(values) == size and any(values), f"{place} needs {size} {name}, not all zero")
    _require(all(fit.frequencies), f"{place} has a frequency of zero")
    present = (fit.pinv is not None, fit.alpha is not None)
    _require(present == (rates.invariant, rates.kind == "G"), f"the pinv or alpha of {place} does not suit its name")
    bic = criteria.bic(fit.lnl, fit.k, saved.alignment.sites)
    _require(fit.k == entry.k and math.isclose(bic, fit.bic), f"the lnl, k, bic and branches of {place} disagree")
    return fit


def _check_trees(selection: Selection) -> None:
    names = sorted(selection.alignment.names)
    _require(len(names) == selection.alignment.taxa, "`taxa` is not the number of `names`")
    branches = {}
    for newick in {selection.tree, selection.averaged_tree, *(fit.tree for fit in selection.models if fit.tree)}:
        tree, tips = parse_newick(newick)
        _require(sorted(tips) == names, "a tree's tips are not the alignment's names")
        _require((tree.lengths >= 0).all(), "a tree lacks a branch length")
        branches[newick] = tree.branches
    for fit in selection.models:
        count = branches[fit.tree or selection.tree]
        _require(len(fit.branch_lengths) == count, f"model {fit.name} needs {count} branch_lengths")


def _check_names(selection: Selection) -> None:
    """Reports look models up by name, so every name that a conclusion mentions must be there."""
    names = [fit.name for fit in selection.models]
    _require(len(set(names)) == len(names), "a model is listed twice")
    _require(selection.rankings.keys() == {"aic", "aicc", "bic", "dt"}, "`rankings` must hold aic, aicc, bic and dt")
    for criterion, ranking in selection.rankings.items():
        scored = sorted(fit.name for fit in selection.models if fit.score(criterion) is not None)
        whole = sorted(ranking.models) == scored and len(ranking.deltas) == len(ranking.weights) == len(scored)
        _require(whole, f"the {criterion} ranking does not match `models`")
        winner = next(iter(ranking.models), None)
        _require(selection.best[criterion] == winner, f"`best` and the {criterion} ranking disagree")
    _require(selection.best[selection.criterion] == names[0], "the first model is not the winner")
    _require({*selection.best.values()} <= {*names, None}, "`best` names a model that is not in `models`")


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)
