"""The stages of `bayes`: the selection, the evidence, the other criteria and the conclusions."""

import time
from functools import partial

from msgspec.structs import replace

from phylosel.bayesian.conclusion import conclude, warnings_of
from phylosel.bayesian.evidence import Weigher
from phylosel.bayesian.scores import score
from phylosel.bayesian.settings import Settings, check_candidates, without_free_rates
from phylosel.data.alignment import Alignment
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.io.newick import read_own_tree
from phylosel.options import Options
from phylosel.parallel.resources import require_memory
from phylosel.parallel.threads import Threads
from phylosel.results.selection import Selection
from phylosel.selection.pipeline import Progress, run_selection, usable_threads
from phylosel.selection.sample import Sample, sample_of

_MOST_NAMED = 24  # of the models that the user lists: up to so many are all sampled


def run_bayes(alignment: Alignment, options: Options, settings: Settings, progress: Progress | None) -> Selection:
    report = progress or (lambda stage, done, total: None)
    sample = sample_of(alignment, options := without_free_rates(options))
    check_candidates(sample.candidates)
    threads = _usable_threads(sample, options)
    selection = run_selection(alignment, options, progress)
    started, fits = time.perf_counter(), [row.fit for row in selection.table("bic")]
    tree = read_own_tree(selection.tree, sample.alignment.names)
    coordinates = Coordinates(build_rows(compress(sample.alignment, tree.tips), tree))
    with Threads(partial(Fitter, coordinates, sample.candidates.categories), threads) as workers:
        weigher = Weigher(coordinates, workers, settings, options.seed, report)
        required = range(len(fits) if sample.candidates.named and len(fits) <= _MOST_NAMED else 1)
        models = weigher.settle(weigher.screen(fits), required, options.confidence)
        scores = score(models, workers, tree, selection, settings, report)
    bayes = conclude(models, [fit.name for fit in fits], scores, tree, selection, settings)
    run = replace(selection.run, timings=selection.run.timings | {"bayes": time.perf_counter() - started})
    return replace(selection, bayes=bayes, warnings=(*warnings_of(bayes), *selection.warnings), run=run)


def _usable_threads(sample: Sample, options: Options) -> int:
    """A matrix among all the branches is kept per rate model and frequency mode, and each thread works on a few."""
    kept = len({(model.rates, model.frequency_mode) for model in sample.candidates.models})
    matrix, threads = 8 * (2 * sample.alignment.taxa) ** 2, usable_threads(sample.alignment, sample.candidates, options)
    return require_memory(lambda count: matrix * (kept + 6 * count), threads, sample.alignment.source)
