"""The branch lengths that the search for a partitioning holds fixed."""

from collections import Counter

from phylosel.data.patterns import compress
from phylosel.data.tree import Tree
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.models.estimates import Fit
from phylosel.models.rates import Rates
from phylosel.partitioning.joint import Joint, fit_jointly
from phylosel.partitioning.runner import Runner
from phylosel.partitioning.subset_fitter import Supermatrix
from phylosel.partitioning.subsets import SubsetData
from phylosel.selection.starts import plain_start

_PILOT_TOLERANCE = 0.05


def pilot_lengths(supermatrix: Supermatrix, runner: Runner, tree: Tree, branches: str) -> Tree:
    """The tree with the lengths of a joint fit in which every charset has its own copy of one general model."""

    def fit() -> Joint:
        rough = {kind: _concatenated_fit(supermatrix, kind, tree) for kind in supermatrix.candidates}
        sizes = Counter[str]()
        for kind, charset in zip(supermatrix.kinds, supermatrix.charsets, strict=True):
            sizes[kind] += charset.sites
        start = tree.with_lengths(rough[max(sizes, key=sizes.__getitem__)].branch_lengths)
        linkage = "proportional" if branches == "separate" else branches
        subsets = [SubsetData(supermatrix.columns(group), start, linkage) for group in supermatrix.unmerged]
        starts = [rough[kind] for kind in supermatrix.kinds]
        return fit_jointly(subsets, starts, _PILOT_TOLERANCE, runner.map)

    [joint] = runner.run("Fitting branch lengths", ["pilot"], lambda _: fit, Joint)
    return tree.with_lengths(joint.lengths)


def _concatenated_fit(supermatrix: Supermatrix, kind: str, tree: Tree) -> Fit:
    models = supermatrix.candidates[kind].models
    model = max(models, key=lambda model: model.free_parameters)
    if model.rates.free_parameters:
        model = model.with_rates(Rates("G", 4, ascertainment=model.rates.ascertainment))
    group = tuple(number for number, own in enumerate(supermatrix.kinds) if own == kind)
    coordinates = Coordinates(build_rows(compress(supermatrix.columns(group), tree.tips), tree))
    optimum = Fitter(coordinates).maximise(model, plain_start(coordinates, model), None, 1.0)
    return coordinates.fit(optimum)
