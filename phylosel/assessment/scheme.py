"""Whether each subset's model fits, and how sure its estimates are."""

from msgspec.structs import replace

from phylosel.assessment import run_assessment
from phylosel.assessment.settings import Settings
from phylosel.data.alignment import Alignment
from phylosel.data.emptiness import without_empty
from phylosel.data.recoding import subset_states
from phylosel.exports.source import Source
from phylosel.models.empirical import MATRICES, own_path
from phylosel.options import PARTS, Options
from phylosel.results.partitioning import Partitioning, Subset
from phylosel.selection.pipeline import Progress

_PARTS = ("adequacy", "intervals")  # the others compare candidates, which the scheme chose among jointly


def assess_scheme(
    scheme: Partitioning, alignment: Alignment, options: Options, settings: Settings, progress: Progress | None
) -> Partitioning:
    """Each model is fitted again to its subset alone, on the scheme's topology and with lengths of its own."""
    settings = replace(settings, skip=[part for part in PARTS if part not in _PARTS or not settings.wants(part)])
    common = options.changed(tree=scheme.tree, gamma_median=scheme.options.gamma_median)

    def assessed(number: int, subset: Subset) -> Subset:
        def report(stage: str, done: int, total: int) -> None:
            if progress:
                progress(f"Subset {number} of {len(scheme.subsets)}: {stage}", done, total)

        if subset.taxa < 3 or subset.datatype == "morphology":
            return subset
        own = without_empty(subset_states(alignment, subset.charsets, subset.fit.model.alphabet.code))
        model = common.changed(
            models=_spelled(subset, scheme), datatype=subset.datatype, code=subset.fit.model.alphabet.code or 1
        )
        return replace(subset, assessment=run_assessment(own, model, settings, report, {}).assessment)

    return replace(scheme, subsets=tuple(assessed(*numbered) for numbered in enumerate(scheme.subsets, 1)))


def _spelled(subset: Subset, scheme: Partitioning) -> str:
    """A user's matrix goes by its path."""
    name = subset.fit.scheme
    if subset.datatype != "protein" or name in MATRICES:
        return subset.model
    path = Source(scheme.alignment, scheme.run).find(own_path(name, scheme.options.matrices, scheme.options.models))
    return path + subset.model.removeprefix(name)
