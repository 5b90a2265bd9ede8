"""How sure a choice of model is, and whether the winner fits at all."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from phylosel.assessment.adequacy import adequacy
from phylosel.assessment.comparison import comparison
from phylosel.assessment.design import design
from phylosel.assessment.intervals import intervals
from phylosel.assessment.settings import Settings
from phylosel.assessment.stability import stability
from phylosel.assessment.study import Study
from phylosel.assessment.validation import cross_validation
from phylosel.data.alignment import Alignment
from phylosel.errors import OptionError
from phylosel.options import Options
from phylosel.results.assessment import Assessment
from phylosel.results.selection import Selection
from phylosel.selection.pipeline import Progress, run_selection
from phylosel.simulation.evolution import Codes

_MOST_CONSTANT_CELLS = 100_000_000


def run_assessment(
    alignment: Alignment, options: Options, settings: Settings, progress: Progress | None, charsets: Mapping[str, Codes]
) -> Selection:
    if options.tree == "ml-each":
        raise OptionError("assess refits all models on one topology, so it cannot take --tree ml-each. Use --tree ml.")
    if options.constant_sites and alignment.taxa * sum(options.constant_counts) > _MOST_CONSTANT_CELLS:
        raise OptionError(
            f"assess resamples and simulates every site, so taxa x --constant-sites may be at most "
            f"{_MOST_CONSTANT_CELLS:,}. Leave that option out to assess the variable sites under +ASC."
        )
    if alignment.alphabet.name == "morphology":
        raise OptionError("assess cannot simulate characters that keep their numbers of states. Use `select`.")
    pairs = settings.pairs(alignment, options)
    selection = run_selection(alignment, options, progress)
    started, study = time.perf_counter(), Study.of(alignment, selection, progress)
    replicates, folds = int(settings.replicates), min(int(settings.folds), study.alignment.sites)
    warnings = list(selection.warnings)

    def part[Part](name: str, work: Callable[[], Part]) -> Part | None:
        """A part that runs out of memory costs neither the selection nor the other parts."""
        try:
            return work() if settings.wants(name) else None
        except MemoryError:
            warnings.append(f"The assessment lacks its {name}: memory ran out. Ask for more, or use fewer --threads.")
            return None

    tests = (part("comparison", partial(comparison, study, *pair, replicates)) for pair in pairs)
    assessment = Assessment(
        model=selection.winner.name,
        criterion=selection.criterion,
        intervals=part("intervals", partial(intervals, study, float(settings.level))),
        stability=part("stability", partial(stability, study, replicates, other_trees=settings.wants("trees"))),
        cross_validation=part("cross-validation", partial(cross_validation, study, folds)) if folds > 1 else None,
        adequacy=part("adequacy", partial(adequacy, study, replicates)),
        comparisons=tuple(filter(None, tests)),
        design=part("design", partial(design, study, charsets)),
    )
    run = replace(selection.run, timings=selection.run.timings | {"assessment": time.perf_counter() - started})
    return replace(selection, assessment=assessment, warnings=tuple(dict.fromkeys(warnings)), run=run)
