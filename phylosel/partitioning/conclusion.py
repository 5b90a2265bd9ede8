"""From the fits of a finished partitioning to its record."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from phylosel.data.diagnosis import listing, repeated_sequences, sequence_warnings
from phylosel.data.patterns import compress
from phylosel.io.newick import write_newick
from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.partitioning.scoring import Scoring
from phylosel.partitioning.settling import Fits
from phylosel.partitioning.subset_fitter import Group, SubsetFitter
from phylosel.results.partitioning import Partitioning, Rival, Step, Subset
from phylosel.results.selection import AlignmentInfo, Run

_FEW_VARIABLE_SITES = 5


def conclude(fitter: SubsetFitter, score: Scoring, fits: Fits, *, steps: Sequence[Step], run: Run) -> Partitioning:
    supermatrix, alignment = fitter.supermatrix, fitter.supermatrix.alignment
    subsets = [_subset(fitter, group, own[0]) for group, own in fits.items()]
    lnl, own_k = math.fsum(subset.fit.lnl for subset in subsets), sum(subset.k for subset in subsets)
    subsets = [replace(one, rivals=_rivals(own, score, own_k)) for one, own in zip(subsets, fits.values(), strict=True)]
    k, patterns = own_k + score.common, compress(alignment)
    datatype, *others = {charset.datatype for charset in supermatrix.charsets}
    datatype = "mixed" if others else datatype
    warnings = [
        *alignment.warnings,
        *(warning for found in supermatrix.candidates.values() for warning in found.warnings),
        *sequence_warnings(alignment.names, patterns),
        *_subset_warnings(fitter, dict(zip(fits, subsets, strict=True))),
    ]
    if score.criterion != run.options.criterion:
        asked = CRITERIA[run.options.criterion]
        warnings.append(
            f"{asked.label} is undefined for the richest scheme: it needs {asked.needs}, and there "
            f"are {score.sites}. BIC is used instead."
        )
    return Partitioning(
        alignment=AlignmentInfo(
            alignment.taxa,
            alignment.sites,
            patterns.count,
            datatype,
            alignment.names,
            score.sites,
            repeated_sequences(patterns),
        ),
        criterion=score.criterion,
        lnl=lnl,
        k=k,
        tree=write_newick(fitter.tree, alignment.names),
        subsets=tuple(subsets),
        steps=tuple(steps),
        warnings=tuple(dict.fromkeys(warnings)),
        run=run,
    )


def _subset(fitter: SubsetFitter, group: Group, fit: Fit) -> Subset:
    data = fitter.subset(group)
    rate: float | None = 1.0
    if data.branches == "proportional":
        rate = sum(fit.branch_lengths) / sum(data.tree.lengths.tolist())
    elif data.branches == "separate":
        tree = write_newick(data.own_tree.with_lengths(fit.branch_lengths), data.alignment.names)
        rate, fit = None, replace(fit, tree=tree)
    return Subset(
        charsets=tuple(fitter.supermatrix.charsets[number] for number in group),
        taxa=int(data.present.sum()),
        k=fit.model.free_parameters + data.length_parameters,
        rate=rate,
        fit=fit,
        rivals=(),
    )


def _rivals(fits: Sequence[Fit], score: Scoring, k: int) -> tuple[Rival, ...]:
    rest, best = k - fits[0].model.free_parameters, score(fits[0].lnl, k)
    deltas = [(score(fit.lnl, rest + fit.model.free_parameters) - best, fit) for fit in fits[1:]]
    rivals = [Rival(replace(fit, branch_lengths=()), max(delta, 0.0)) for delta, fit in deltas if delta < math.inf]
    return tuple(sorted(rivals, key=lambda rival: rival.delta))


def _subset_warnings(fitter: SubsetFitter, subsets: dict[Group, Subset]) -> Iterator[str]:
    poor = []
    for group, subset in subsets.items():
        patterns = compress(fitter.supermatrix.columns(group))
        if patterns.weights[patterns.shared_states == 0].sum() < _FEW_VARIABLE_SITES:
            poor.append("+".join(subset.names))
    if poor:
        yield (
            f"There are fewer than {_FEW_VARIABLE_SITES} variable sites in {listing(poor)}, too few to estimate a rate "
            "or a model from. Join such a subset to another."
        )
    bounded = [(number, one.fit.on_bound) for number, one in enumerate(subsets.values(), 1) if one.fit.on_bound]
    if bounded:
        shown = "; ".join(f"{', '.join(names)} in subset {number}" for number, names in bounded[:3])
        more = f"; and more in {len(bounded) - 3} others" if len(bounded) > 3 else ""
        yield f"These estimates stopped at a limit of their range and should not be interpreted: {shown}{more}."
