"""The public verbs. Each checks its arguments and calls the stages; none prints or exits.

The stages are imported lazily, so that a run loads no others. `simulate` is in `simulation`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from phylosel.errors import InputError, OptionError
from phylosel.io.alignment import AlignmentSource, read_alignment
from phylosel.io.text import FilePath
from phylosel.options import (
    DEFAULT_ERROR,
    DEFAULT_FOLDS,
    DEFAULT_LEVEL,
    DEFAULT_REPLICATES,
    KINDS,
    Options,
    PartitionOptions,
    changed_flags,
    flag_of,
    program_name,
    skipped_parts,
    whole_number,
)
from phylosel.results.selection import Selection
lazy from phylosel import exports, saved
lazy from phylosel.assessment import Settings, run_assessment
lazy from phylosel.assessment.scheme import assess_scheme
lazy from phylosel.batching import screening
lazy from phylosel.batching.folder import read_batch
lazy from phylosel.batching.loci import parse_shard
lazy from phylosel.batching.plan import make_plan
lazy from phylosel.batching.run import BatchProgress, run_batch
lazy from phylosel.batching.screening import Screening
lazy from phylosel.batching.script import tree_script
lazy from phylosel.batching.summary import Batch
lazy from phylosel.bayesian.pipeline import run_bayes
lazy from phylosel.bayesian.settings import Settings as BayesSettings
lazy from phylosel.comparison import run_comparison
lazy from phylosel.data.recoding import recoded
lazy from phylosel.exports import Export
lazy from phylosel.io.partitioned import read_for_comparison, read_partitioned
lazy from phylosel.io.partitionfinder import configuration_at, read_configuration
lazy from phylosel.partitioning.pipeline import run_partition
lazy from phylosel.ranking.conclusions import rerank
lazy from phylosel.results.check import Check
lazy from phylosel.results.comparison import KindComparison
lazy from phylosel.results.json import read_any, read_result, read_selection
lazy from phylosel.results.partitioning import Partitioning
lazy from phylosel.results.sites import Sites
lazy from phylosel.selection.inspection import inspect
lazy from phylosel.selection.pipeline import Progress, run_selection
lazy from phylosel.selection.sites import site_posteriors


def select(alignment: AlignmentSource, *, progress: Progress | None = None, **options: Any) -> Selection:
    """Fit the candidate models to an alignment and rank them.

    `alignment` is a path, a Biopython alignment or a mapping from name to sequence. The options are those of
    `phylosel select`, with underscores for dashes; `Options` lists them. `progress(stage, done, total)` is called from
    the calling thread.
    """
    checked = Options(**options)
    return run_selection(read_alignment(alignment, **checked.reading), checked, progress)


def fit(alignment: AlignmentSource, model: str, *, progress: Progress | None = None, **options: Any) -> Selection:
    """Fit one model, named in any program's spelling. The result's `models` has one entry."""
    return select(alignment, models=[model], progress=progress, **options)


def assess(
    alignment: AlignmentSource | Partitioning,
    *,
    replicates: int = DEFAULT_REPLICATES,
    folds: int = DEFAULT_FOLDS,
    level: float = DEFAULT_LEVEL,
    compare: str | Sequence[str] = (),
    skip: str | Sequence[str] = (),
    partitions: FilePath | None = None,
    codons: str | Sequence[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Any:
    """As `select`, with an `assessment` of how sure the choice is and whether the winner fits at all.

    Each item of `compare` names a null and an alternative model, as "HKY,GTR" does. `skip` names parts to leave out.
    `partitions` and `codons` give charsets as for `partition`, to learn which of them tell the most per site.

    Given a `Partitioning` or its JSON file, it returns that with an `assessment` in each subset.
    """
    checked, settings = Options(**options), Settings(replicates, folds, level, skip, compare)
    saved_at = alignment if isinstance(alignment, str | os.PathLike) else None
    if isinstance(alignment, Partitioning) or os.fspath(saved_at or "").lower().endswith(".json"):
        if not isinstance(scheme := read_result(saved_at) if saved_at else alignment, Partitioning):
            raise InputError(f"{saved_at}: this result is no partitioning scheme. Give `assess` its alignment.")
        given = {"compare": compare, "partitions": partitions, "codons": codons}
        if others := [*(options.keys() - {"seed", "threads"}), *(name for name in given if given[name])]:
            raise OptionError(f"{flag_of(min(others))} does not apply to a scheme, whose models are already chosen.")
        scheme = saved.located(scheme, saved_at)
        return assess_scheme(scheme, saved.fitted_alignment(scheme), checked, settings, progress)
    if (partitions or codons) and isinstance(alignment, str) and alignment == "-":
        raise OptionError("With --partitions or --codons, assess reads the alignment twice. Give it as a file.")
    sequences, charsets = read_alignment(alignment, **checked.reading), {}
    if partitions or codons:
        chosen: dict[str, Any] = {"datatype": sequences.alphabet.name, "partitions": partitions, "codons": codons}
        whole, subsets = read_partitioned(alignment, PartitionOptions(**{**checked.reading, **chosen}))
        if checked.datatype == "codon":
            raise OptionError("assess compares charsets as DNA or protein, so it cannot do so under --datatype codon.")
        charsets = {subset.name: whole.codes[:, subset.columns()] for subset in subsets}
    return run_assessment(sequences, checked, settings, progress, charsets)


def bayes(
    alignment: AlignmentSource,
    *,
    priors: Mapping[str, Any] | str | Sequence[str] = (),
    error: float = DEFAULT_ERROR,
    level: float = DEFAULT_LEVEL,
    skip: str | Sequence[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Selection:
    """As `select` without FreeRate, with each model's evidence and posterior probability in `bayes`.

    `priors` is like `{"alpha": (2, 4)}` or `["alpha=2,4"]`. `error` is the Monte Carlo error wanted in a log evidence.
    """
    checked, settings = Options(**options), BayesSettings.of(priors, error, level, skip)
    return run_bayes(read_alignment(alignment, **checked.reading), checked, settings, progress)


def partition(alignment: AlignmentSource, *, progress: Progress | None = None, **options: Any) -> Partitioning:
    """Choose a model for each subset of the columns, and with `merge=True` the subsets too.

    `partitions` is the path of a partition file, or a mapping like `{"gene": "1-300"}`. Without it, the charsets are
    the alignment's own, or the loci of a folder. `PartitionOptions` lists the other options, which override those of a
    PartitionFinder configuration that is given in the alignment's place.
    """
    warnings: list[str] = []
    if configuration := configuration_at(alignment):
        alignment, settings, warnings = read_configuration(configuration)
        if options.keys() & {"models", "schemes", "rates", "frequencies", "matrices", "program"}:
            settings = {name: value for name, value in settings.items() if name not in ("models", "rates", "program")}
        options = settings | options
    elif configuration_at(options.get("partitions")):
        warnings.append("Only the data blocks of the configuration were used. For its settings, give it alone.")
    checked = PartitionOptions(**options)
    sequences, charsets = read_partitioned(alignment, checked)
    return run_partition(replace(sequences, warnings=(*warnings, *sequences.warnings)), charsets, checked, progress)


def compare(
    alignment: AlignmentSource, *, skip: str | Sequence[str] = (), progress: Progress | None = None, **options: Any
) -> KindComparison:
    """The best model of each kind that the data allow, ranked on one scale. `skip` names kinds to leave out.

    The options are those of `partition` that choose the data, the tree and the candidates.
    """
    checked, skipped = PartitionOptions(**options), skipped_parts(skip, KINDS)
    if refused := changed_flags(checked, ("models", "program", "codons", "branches", "merge", "checkpoint", "asc")):
        raise OptionError(f"compare chooses that for each kind, so it does not take {refused[0].partition('=')[0]}.")
    return run_comparison(*read_for_comparison(alignment, checked), checked, skipped, progress)


def check(alignment: AlignmentSource, **options: Any) -> Check:
    """Describe an alignment. The options are those of `select`: they decide how it is read and the memory needed."""
    checked = Options(**options)
    return inspect(read_alignment(alignment, **checked.reading, join=True), checked)


def batch(
    inputs: FilePath | Iterable[FilePath] = (),
    *,
    out: FilePath,
    lists: FilePath | Iterable[FilePath] = (),
    shard: str = "1/1",
    workers: int | None = None,
    dask: FilePath | None = None,
    adequacy: bool = False,
    progress: BatchProgress | None = None,
    **options: Any,
) -> Batch:
    """Run `select` on many loci, and keep the results in the folder `out`. Finished loci are not done again.

    `inputs` are files, folders and glob patterns, and `lists` are files that list them. `options` are those of
    `select`; `threads` counts the CPUs of all workers together. A locus that fails becomes a row, not an exception.
    """
    checked, part = Options(**options), parse_shard(shard)
    if workers is not None:
        workers = whole_number("--workers", workers, 1)
    if dask and (workers or checked.threads):
        raise OptionError(
            "--dask uses the cluster's workers as they are, so --workers and --threads cannot go with it."
        )
    if dask == "":
        raise OptionError("--dask is empty. Give the scheduler's address or file.")
    files, listings = ([paths] if isinstance(paths, str | os.PathLike) else list(paths) for paths in (inputs, lists))
    plan = make_plan(files, listings, out, checked, bool(adequacy))
    return run_batch(plan, part, checked.threads, workers, dask, progress)


def screen(
    batch: Batch | FilePath,
    *,
    level: float = 0.05,
    min_taxa: int = 4,
    min_informative: int = 1,
    max_missing: float = 1.0,
    skip: str | Sequence[str] = (),
    copy_to: FilePath | None = None,
) -> Screening:
    """Which loci of a batch, or of its folder, are fit for tree building. Those that are can be copied to a folder."""
    limits = screening.Limits(level, min_taxa, min_informative, max_missing, skip)
    result = screening.screen(read_batch(batch) if isinstance(batch, str | os.PathLike) else batch, limits)
    if copy_to:
        screening.copy_passed(result, copy_to)
    return result


def report(result: Selection | Partitioning | FilePath, **ranking: Any) -> Any:
    """A result, reopened if it is a path, and ranked again under any ranking options of `select` that are given."""
    found = read_any(result) if isinstance(result, str | os.PathLike) else result
    if not ranking:
        return found
    if not isinstance(found, Selection):
        option = next(iter(ranking)).replace("_", "-")
        what, verb = (
            ("partitioning scheme", "partition") if isinstance(found, Partitioning) else ("comparison", "compare")
        )
        raise OptionError(f"--{option} does not apply to a saved {what}. Give it to `phylosel {verb}`.")
    return rerank(found, **ranking)


def sites(
    result: Selection | FilePath,
    model: str | None = None,
    *,
    pmsf: bool = False,
    alignment: AlignmentSource | None = None,
) -> Sites:
    """Each site's posterior rate, class and frequencies under the winner, or under the fit that `model` names.

    With `pmsf`, it must be a mixture of profiles, and is by default the best such. `alignment` is as for `export`.
    """
    found = result if isinstance(result, Selection) else read_selection(result)
    path, in_memory = (alignment, None) if isinstance(alignment, str | os.PathLike) else (None, alignment)
    found = saved.located(found, None if isinstance(result, Selection) else result, path)
    fits = [found.named(model)] if model else [found.choice, *found.models]
    if not (fit := next((fit for fit in fits if not pmsf or fit.model.has_profiles), None)):
        raise OptionError("--pmsf needs a mixture of protein profiles. Fit one, as with --models LG+C20+F+G4.")
    options = found.run.options
    data = recoded(saved.whole_alignment(found, in_memory), options.datatype, options.code, options.ordered)
    return site_posteriors(data, fit, fit.tree or found.tree)


def export(
    result: Selection | Partitioning | Batch | FilePath,
    to: str,
    *,
    fixed: bool = False,
    model_only: bool = False,
    with_data: bool = False,
    alignment: AlignmentSource | None = None,
    criterion: str | None = None,
    only: FilePath | None = None,
) -> Export:
    """The command or block that gives the selected model, or a partitioning scheme, to the program `to`.

    `alignment` is where the alignment is now, if it has moved, or the sequences themselves. One that has changed since
    the fit is refused. A batch or its folder gives a script for all its loci, or for those that the file `only` lists.
    """
    if isinstance(result, str | os.PathLike) and os.path.isdir(result):
        result = read_batch(result)
    if isinstance(result, Batch):
        if model_only or with_data or alignment is not None:
            raise OptionError(
                "--model-only, --with-data and --alignment need one result, such as DIR/loci/LOCUS.json. "
                "The models of all loci are in DIR/summary.tsv."
            )
        return tree_script(result, program_name(to), fixed, criterion, only)
    if only:
        raise OptionError("--only is for the folder of a batch.")
    path, in_memory = (alignment, None) if isinstance(alignment, str | os.PathLike) else (None, alignment)
    program, found = program_name(to), read_result(result) if isinstance(result, str | os.PathLike) else result
    found = report(found, criterion=criterion) if criterion else found
    if criterion and found.criterion != found.run.options.criterion:
        raise OptionError(f"--criterion {criterion} is undefined for every model of this result.")
    if criterion and isinstance(found, Selection):
        found = replace(found, bayes=None)  # or the most probable model would be exported
    found = saved.located(found, result if isinstance(result, str | os.PathLike) else None, path)
    embeds = with_data or (program == "beast2" and not model_only)
    sequences = saved.fitted_alignment(found, in_memory) if embeds or in_memory is not None else None
    sequences = sequences if embeds else None
    exported = exports.export(found, program, fixed=fixed, model_only=model_only, alignment=sequences)
    source = exports.Source(found.alignment, found.run)
    if sequences or model_only or not source.is_file or os.path.exists(source.path):
        return exported
    note = f"{source.path} is not there, so it could not be checked against the fit. If it has moved, use --alignment."
    return replace(exported, notes=(note, *exported.notes))
