"""Results to JSON and back. A file is refused unless its parts agree, since reports rely on that."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from phylosel.data.alphabet import ALPHABETS, GENETIC_CODES, MAX_STATES, codons, grouped
from phylosel.data.charset import Charset
from phylosel.errors import InputError, PhyloselError
from phylosel.io.limits import MAX_CELLS
from phylosel.io.newick import parse_newick
from phylosel.io.text import FilePath, label_of, read_bytes
from phylosel.models.criteria import CRITERIA, bic
from phylosel.models.empirical import Empirical
from phylosel.models.estimates import Fit
from phylosel.models.mixture import Definitions, Mixture
from phylosel.models.model import Model
from phylosel.models.names import FAMILIES, Known, parse_model
from phylosel.models.rates import MAX_CATEGORIES
from phylosel.results.bayes import METHODS, Bayes
from phylosel.results.document import FitEntry, ModelEntry, PartitionResult, Result, RivalEntry, SubsetEntry
from phylosel.results.partitioning import Partitioning, Rival, Subset
from phylosel.results.selection import SCHEMA_VERSION, AlignmentInfo, Best, RankedFit, Run, Selection
lazy from phylosel.io.charsets import check_charsets
lazy from phylosel.results.comparison import KindComparison

_encoder = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # NumPy's scalars


def to_json(result: Selection | Partitioning | KindComparison) -> bytes:
    """The whole result, which `phylosel.report` reopens."""
    run: Run[Any] = result.run
    options = run.options
    run = replace(run, options=options.changed(**_escaped(vars(options))), **_escaped(asdict(run)))
    texts = {"run": run, "warnings": tuple(map(_unicode, result.warnings))}
    if isinstance(result, Selection):
        models = [_fit_entry(fit, ModelEntry, **fit.scores) for fit in result.models]
        document = _copy(result, Result, models=models, best=dict(result.best), **texts)
    elif isinstance(result, Partitioning):
        document = _copy(result, PartitionResult, subsets=tuple(map(_subset_entry, result.subsets)), **texts)
    else:
        document = replace(result, **texts)
    return _encoder.encode(document) + b"\n"


def _copy(source: Any, kind: Any, **parts: Any) -> Any:
    """A record as its layout, or the reverse. Fields that are not among the `parts` come from their namesakes."""
    return kind(**{name: getattr(source, name) for name in kind.__struct_fields__ if name not in parts}, **parts)


def _fit_entry(fit: Fit, layout: type[FitEntry] = FitEntry, **scores: float | None) -> FitEntry:
    given = {block.name for block, _ in fit.model.component_blocks if block.fixed}
    others = {name: values for name, values in fit.values.items() if not hasattr(layout, name) and name not in given}
    alphabet = fit.model.alphabet
    return _copy(
        fit,
        layout,
        code=alphabet.code,
        state_counts=alphabet.groups,
        classes=fit.model.class_names,
        values=others,
        **scores,
    )


def _subset_entry(subset: Subset) -> SubsetEntry:
    rivals = tuple(RivalEntry(rival.delta, _fit_entry(rival.fit)) for rival in subset.rivals)
    return _copy(subset, SubsetEntry, charsets=subset.names, fit=_fit_entry(subset.fit), rivals=rivals)


def _unicode(text: str) -> str:
    """A file's name can hold bytes that are no characters, and JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def _escaped(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _unicode(x) for name, x in values.items() if isinstance(x, str) and not x.isascii()}


def read_any(path: FilePath) -> Selection | Partitioning | KindComparison:
    """Reopen a result that `to_json` or `--json` saved."""
    return from_json(read_bytes(path), label_of(path))


def read_result(path: FilePath) -> Selection | Partitioning:
    """One that has fitted models."""
    if not isinstance(result := read_any(path), Selection | Partitioning):
        raise InputError(f"{label_of(path)}: it compares kinds of model. For the winner, run: {result.winner.command}")
    return result


def read_selection(path: FilePath) -> Selection:
    if not isinstance(result := read_result(path), Selection):
        raise InputError(
            f"{label_of(path)}: it is a partitioning scheme, and this needs the result of `select` or `fit`."
        )
    return result


class _Heading(msgspec.Struct):
    schema_version: int
    subsets: msgspec.Raw = msgspec.Raw()
    comparison: msgspec.Raw = msgspec.Raw()


def from_json(data: bytes | str, source: str = "result") -> Selection | Partitioning | KindComparison:
    """`source` is what an error calls the data."""
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        version = heading.schema_version
        _require(
            version == SCHEMA_VERSION, f"its schema_version is {version}, and this phylosel reads {SCHEMA_VERSION}"
        )
        if heading.comparison:
            return msgspec.json.decode(data, type=KindComparison)
        if heading.subsets:
            return _partitioning(msgspec.json.decode(data, type=PartitionResult))
        return _selection(msgspec.json.decode(data, type=Result))
    except (msgspec.DecodeError, UnicodeError, RecursionError, PhyloselError) as error:
        raise InputError(f"{source}: not a usable phylosel result: {error}") from None


def _alignment(saved: AlignmentInfo, sites: int) -> AlignmentInfo:
    """A result that names no sample size was scored with all its `sites`."""
    info = replace(saved, sample_size=saved.sample_size or sites)
    _require(len(info.names) == info.taxa, "`taxa` is not the number of `names`")
    _require(info.datatype in (*ALPHABETS, "mixed"), f"the `datatype` {info.datatype!r} is unknown")
    for name in ("sites", "patterns", "sample_size"):
        _require(1 <= getattr(info, name) <= 2**53, f"the alignment's `{name}` must be from 1 to 2**53")
    return info


def _selection(saved: Result) -> Selection:
    alignment = _alignment(saved.alignment, saved.alignment.sites)
    _require(saved.rankings.keys() <= CRITERIA.keys(), "`rankings` holds an unknown criterion")
    _require(not saved.assessment or saved.assessment.criterion in CRITERIA, "the assessment's `criterion` is unknown")
    models = tuple(_ranked_fit(entry, saved, alignment.sample_size) for entry in saved.models)
    unfitted = {"bounded": saved.bounded or (), "screened": saved.screened or ()}
    selection = _copy(saved, Selection, alignment=alignment, models=models, best=Best(saved.best), **unfitted)
    _check_trees(selection)
    _check_names(selection)
    if selection.bayes:
        _check_bayes(selection.bayes, selection)
    return selection


def _ranked_fit(entry: Any, saved: Result, sample_size: int) -> RankedFit:
    scores = {name: getattr(entry, name) for name in saved.rankings}
    _require(msgspec.UNSET not in scores.values(), f"`rankings` and the scores of model {entry.name} disagree")
    fit = RankedFit(
        **asdict(_fit(entry, saved.alignment.datatype, saved.matrices, saved.mixtures.values())), scores=scores
    )
    agree = fit.k == entry.k and math.isclose(bic(fit.lnl, fit.k, sample_size), scores.get("bic") or math.nan)
    _require(agree, f"the lnl, k, bic and branches of model {entry.name} disagree")
    return fit


def _partitioning(saved: Any) -> Partitioning:
    alignment = _alignment(saved.alignment, saved.sites)
    charsets = {charset.name: charset for charset in saved.charsets}
    listed = sorted(name for entry in saved.subsets for name in entry.charsets)
    _require(listed == sorted(c.name for c in saved.charsets), "`subsets` must hold each of `charsets` once")
    _require(alignment.sites <= MAX_CELLS, "the alignment has too many sites")
    check_charsets(saved.charsets, alignment.sites)
    subsets = tuple(_subset(entry, charsets, saved.matrices) for entry in saved.subsets)
    result = _copy(saved, Partitioning, alignment=alignment, subsets=subsets)
    _check_tree(result.tree, alignment.names)
    total = sum(subset.fit.lnl for subset in subsets)
    agree = math.isclose(total, result.lnl) and math.isclose(result.bic, saved.bic or math.nan)
    _require(agree and result.score is not None, "the lnl, k and scores of the scheme and its subsets disagree")
    return result


def _subset(entry: SubsetEntry, known: dict[str, Charset], matrices: dict[str, Empirical]) -> Subset:
    charsets = tuple(known[name] for name in entry.charsets)
    place, datatypes = f"the subset of {entry.charsets[0]!r}", {charset.datatype for charset in charsets}
    _require(len(datatypes) == 1 and datatypes <= ALPHABETS.keys(), f"{place} must be all of one known datatype")
    _require(entry.model == entry.fit.name, f"the `model` and the `fit` of {place} disagree")
    datatype = datatypes.pop()
    rivals = tuple(Rival(_fit(rival.fit, datatype, matrices), rival.delta) for rival in entry.rivals)
    return _copy(entry, Subset, charsets=charsets, fit=_fit(entry.fit, datatype, matrices), rivals=rivals)


def _model(entry: FitEntry, matrices: Mapping[str, Empirical], mixtures: Iterable[Mixture]) -> Model | None:
    _require(entry.code in (0, *GENETIC_CODES), f"model {entry.name} has an unknown genetic code")
    alphabet = codons(entry.code) if entry.code else grouped(entry.state_counts) if entry.state_counts else None
    _require(sum(entry.state_counts) <= MAX_STATES, f"model {entry.name} has too many states")
    if entry.classes or alphabet:
        return parse_model(entry.name, known=Known(matrices.values(), Definitions.of(mixtures), alphabet))
    parsed = filter(None, (kind.parse(entry.scheme) for kind in FAMILIES if kind is not Empirical))
    family = matrices.get(entry.scheme) or next((family for family, _ in parsed), None)
    return Model.of(family, entry.frequency_mode, entry.rate_model) if family else None


def _fit(entry: FitEntry, datatype: str, matrices: Mapping[str, Empirical], mixtures: Iterable[Mixture] = ()) -> Fit:
    place, rates = f"model {entry.name}", entry.rate_model
    _require(1 <= rates.categories <= MAX_CATEGORIES, f"{place} must have 1 to {MAX_CATEGORIES} rate categories")
    model = _model(entry, matrices, mixtures)
    if not model or (model.scheme, model.alphabet.name) != (entry.scheme, datatype):
        raise InputError(f"{place} has the unknown scheme {entry.scheme!r}")
    _require(
        (model.name, model.rates) == (entry.name, rates),
        f"{place} has the scheme, frequencies and rates of {model.name}",
    )
    present, pairs = (entry.pinv is not None, entry.alpha is not None), math.comb(model.alphabet.size, 2)
    _require(present == (rates.invariant, rates.kind == "G"), f"the pinv or alpha of {place} does not suit its name")
    whole = all(len(component.family.design.base) == pairs for component in model.components)
    _require(whole, f"the matrix of {place} has the wrong size")
    sizes = dict.fromkeys(("category_rates", "category_weights"), rates.categories)
    sizes |= {block.name: len(block.items) for block in model.blocks}
    given: dict[str, Any] = {block.name: block.fixed for block in model.blocks if block.fixed} | asdict(entry)
    given |= {"pinv": (entry.pinv,), "alpha": (entry.alpha,), **entry.values}
    for name, size in (sizes | {"exchangeabilities": pairs}).items():
        usable = len(given.get(name, ())) == size and (size == 1 or any(given[name]))
        _require(usable, f"{place} needs {size} {name}, not all zero")
    fit = Fit(model, {name: given[name] for name in sizes}, entry.lnl, entry.branch_lengths, entry.on_bound, entry.tree)
    _require(min(map(min, fit.profiles)) > 0, f"{place} has a frequency of zero")
    return fit


def _check_tree(newick: str, names: Iterable[str]) -> int:
    """Return the number of its branches."""
    tree, tips = parse_newick(newick)
    _require(sorted(tips) == sorted(names), "a tree's tips are not the alignment's names")
    _require((tree.lengths >= 0).all(), "a tree lacks a branch length")
    return tree.branches


def _check_trees(selection: Selection) -> None:
    trees = {selection.tree, selection.averaged_tree, *(fit.tree for fit in selection.models if fit.tree)}
    branches = {newick: _check_tree(newick, selection.alignment.names) for newick in trees}
    for fit in selection.models:
        count = branches[fit.tree or selection.tree]
        _require(len(fit.branch_lengths) == count, f"model {fit.name} needs {count} branch_lengths")


def _check_names(selection: Selection) -> None:
    """Reports look models up by name, so every name that a conclusion mentions must be there."""
    names = [fit.name for fit in selection.models]
    _require(len(set(names)) == len(names), "a model is listed twice")
    _require(selection.criterion in selection.rankings, "`criterion` has no ranking")
    _require(selection.best.keys() == {*selection.rankings, "hlrt", "dlrt"}, "`best` must hold each method")
    for criterion, ranking in selection.rankings.items():
        scored = sorted(fit.name for fit in selection.models if fit.score(criterion) is not None)
        whole = sorted(ranking.models) == scored and len(ranking.deltas) == len(ranking.weights) == len(scored)
        _require(whole, f"the {criterion} ranking does not match `models`")
        winner = next(iter(ranking.models), None)
        _require(selection.best[criterion] == winner, f"`best` and the {criterion} ranking disagree")
    _require(selection.best[selection.criterion] == names[0], "the first model is not the winner")
    _require({*selection.best.values()} <= {*names, None}, "`best` names a model that is not in `models`")


def _check_bayes(bayes: Bayes, selection: Selection) -> None:
    names = sorted(entry.name for entry in bayes.models)
    _require(names == sorted(fit.name for fit in selection.models), "`bayes` must list each of `models` once")
    known = bayes.best.keys() <= METHODS.keys() and {*bayes.best.values()} <= {*names}
    _require(known, "the `best` of `bayes` names an unknown method or model")
    for entry in bayes.models:
        pairs: list[tuple[object, object]] = [
            (entry.se, entry.probability_se),
            (entry.se, entry.convergence),
            (entry.dic, entry.dic_se),
        ]
        pairs += [(entry.waic, entry.waic_se), (entry.mdl, entry.mdl_se)]
        _require(all((a is None) == (b is None) for a, b in pairs), f"a figure of {entry.name} lacks its error")
    _require(bayes.winner.convergence, "the first model of `bayes` was not sampled")
    _check_tree(bayes.averaged_tree, selection.alignment.names)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)
