"""The stages of a selection, in order: candidates, tree, patterns, fits, ranking."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.data.coding import reading_frame, to_bases
from phylosel.data.diagnosis import data_warnings, repeated_sequences
from phylosel.data.patterns import compress
from phylosel.data.tree import Tree
from phylosel.engine.parsimony import parsimony_tree
from phylosel.errors import OptionError
from phylosel.io.newick import read_tree
from phylosel.models.candidates import Candidates
from phylosel.models.criteria import information_score, penalties
from phylosel.options import Options
from phylosel.parallel.resources import granted_cpus, memory_for, require_memory, threads_that_fit
from phylosel.ranking.conclusions import rank
from phylosel.results.selection import AlignmentInfo, Bound, Run, Selection
from phylosel.selection.composition import composition_warnings
from phylosel.selection.fitting import fit_candidates
from phylosel.selection.sample import sample_of
lazy from phylosel.engine.bionj import bionj_tree
lazy from phylosel.selection.ml_tree import ml_tree
lazy from phylosel.selection.own_trees import own_trees

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and of how much
_WORTH_THREADS = 40_000  # cells times states squared; with less, threads mostly wait for the GIL


def run_selection(alignment: Alignment, options: Options, progress: Progress | None = None) -> Selection:
    report = progress or (lambda stage, done, total: None)
    run, sample = Run.of(alignment, options), sample_of(alignment, options)
    frame = reading_frame(alignment, options.code) if sample.alignment.alphabet == DNA else None
    alignment, models = sample.alignment, sample.candidates
    if options.tree == "ml-each" and models.components > 1:
        raise OptionError("No tree is searched under a mixture, so mixtures cannot go with --tree ml-each. Use ml.")
    threads = usable_threads(alignment, models, options)
    with timed("tree", run.timings):
        report("Building the tree", 0, 1)
        tree = starting_tree(alignment, options, models.ascertainment, threads, warnings := list(alignment.warnings))
    with timed("fitting", run.timings):
        patterns = compress(alignment, tree.tips)
        if (
            not options.threads
            and patterns.codes.size * alignment.alphabet.size**2 * models.components < _WORTH_THREADS
        ):
            threads = 1
        fits, unfitted = fit_candidates(
            patterns,
            tree,
            models,
            penalties=penalties(options.criterion, alignment.length, tree.branches),
            bounds=options.tree != "ml-each",  # a bound holds on one tree only
            threads=threads,
            progress=partial(report, "Fitting models"),
        )
    if options.tree == "ml-each":
        with timed("own_trees", run.timings):
            score = partial(information_score, options.criterion, alignment.length)
            searching = partial(report, "Searching each model's tree")
            fits = own_trees(alignment, patterns, tree, fits, score=score, threads=threads, progress=searching)
    size = (alignment.taxa, sample.sites, patterns.count)
    info = AlignmentInfo(
        *size, alignment.alphabet.name, alignment.names, alignment.length, repeated_sequences(patterns), frame
    )
    warnings += [*data_warnings(alignment, patterns), *composition_warnings(alignment.names, patterns)]
    return replace(
        rank(fits, alignment=info, tree=tree, run=run, warnings=warnings),
        bounded=tuple(Bound(model.name, lnl) for model, lnl in unfitted.bounded.items()),
        screened=tuple(model.name for model in unfitted.screened),
    )


def usable_threads(alignment: Alignment, models: Candidates, options: Options) -> int:
    """The threads asked for, or as many as fit in memory. A run that cannot fit is refused."""
    wanted, estimate = options.threads or granted_cpus(), memory_for(models)

    def needed(patterns: int) -> Callable[[int], int]:
        return lambda threads: estimate(alignment.taxa, alignment.sites, patterns, threads=threads)

    if threads_that_fit(needed(alignment.sites), wanted) == wanted:  # spares nearly every run the count of patterns
        return wanted
    return require_memory(needed(compress(alignment).count), wanted, alignment.source)


def starting_tree(
    alignment: Alignment, options: Options, ascertainment: bool, threads: int, warnings: list[str]
) -> Tree:
    if alignment.alphabet.code:  # the bases hold the same history, and cost a hundredth as much
        alignment, ascertainment = to_bases(alignment), False
    if options.tree == "bionj":
        return bionj_tree(alignment)
    if options.tree == "parsimony":
        return parsimony_tree(alignment, options.seed)
    if options.tree in ("ml", "ml-each"):
        return ml_tree(alignment, parsimony_tree(alignment, options.seed), ascertainment, threads)
    return read_tree(options.tree, alignment.names, warnings).canonical(alignment.content_ranks())


@contextmanager
def timed(stage: str, timings: dict[str, float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
