"""The stages of a partitioned run, in order: tree, branch lengths, a model per charset, merging, the joint fit."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from msgspec.json import encode
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import ALPHABETS, PROTEIN
from phylosel.data.charset import Charset
from phylosel.data.recoding import recoded
from phylosel.data.tree import Tree
from phylosel.models.candidates import CLASSIC_RATES, DEFAULT_RATES, MAX_FREE_RATES
from phylosel.options import FEW_SUBSETS, PartitionOptions
from phylosel.parallel.processes import LocalPool
from phylosel.parallel.threads import Threads
from phylosel.partitioning.conclusion import conclude
from phylosel.partitioning.marginal import marginal_lnl
from phylosel.partitioning.merging import Merger
from phylosel.partitioning.pilot import pilot_lengths
from phylosel.partitioning.preparation import prepare_supermatrix
from phylosel.partitioning.runner import Checkpoint, Runner
from phylosel.partitioning.scoring import Scoring
from phylosel.partitioning.settling import settle
from phylosel.partitioning.subset_fitter import SubsetFitter, Supermatrix
from phylosel.partitioning.subsets import SubsetData
from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import Run
from phylosel.selection.pipeline import Progress, starting_tree, timed, usable_threads
from phylosel.version import build_digest


def run_partition(
    alignment: Alignment, charsets: Sequence[Charset], options: PartitionOptions, progress: Progress | None = None
) -> Partitioning:
    report = progress or (lambda stage, done, total: None)
    if options.branches == "shared" and options.rates == DEFAULT_RATES and not options.models:
        options = options.changed(rates=CLASSIC_RATES)  # an empty, fast FreeRate category would give a subset a rate
    supermatrix = prepare_supermatrix(alignment, charsets, options)
    alignment, for_tree = supermatrix.alignment, _for_tree(supermatrix)
    corrected = all(found.ascertainment for found in supermatrix.candidates.values())
    if options.tree == "ml" and not _alike(supermatrix):  # the ML search needs one data type
        options = options.changed(tree="parsimony")
    run = Run.of(alignment, options)
    threads = min(usable_threads(for_tree, models, options) for models in supermatrix.candidates.values())
    with timed("tree", run.timings):
        report("Building the tree", 0, 1)
        warnings = list(alignment.warnings)
        tree = starting_tree(for_tree.without_empty_columns(), options, corrected, threads, warnings)
        supermatrix = replace(supermatrix, alignment=replace(alignment, warnings=tuple(warnings)))
    checkpoint = _checkpoint(options, run, supermatrix, tree)
    # Many small fits spend much time in Python, and need processes; a few would not repay their start.
    needs_processes = threads > 1 and len(charsets) > FEW_SUBSETS
    with Threads(lambda check: None, threads) as team, LocalPool(threads) as pool:
        runner = Runner(threads, team.map, pool if needs_processes else None, checkpoint, report)
        with timed("models", run.timings):
            tree = pilot_lengths(supermatrix, runner, tree, options.branches)
            score, penalty = _scoring(supermatrix, tree, options)
            fitter = SubsetFitter(supermatrix, runner, tree, options.branches, penalty)
            merger = Merger(fitter, score, supermatrix.unmerged)
        if options.merge:
            with timed("merging", run.timings):
                merger.run(options.search)
        with timed("joint fit", run.timings):
            tree, fits = settle(fitter, score, dict(sorted(merger.subsets.items())))
        with timed("marginal likelihood", run.timings):
            report("Scoring every site under every subset", 0, 1)
            marginal = marginal_lnl(
                fitter := replace(fitter, tree=tree), {group: own[0] for group, own in fits.items()}
            )
    result = conclude(fitter, score, fits, steps=merger.steps if options.merge else [], run=run)
    return replace(result, marginal_lnl=marginal)


def _alike(supermatrix: Supermatrix) -> bool:
    return len({ALPHABETS[charset.datatype] for charset in supermatrix.charsets}) == 1


def _for_tree(supermatrix: Supermatrix) -> Alignment:
    """Of mixed data, the first 20 states of each type stand for amino acids, which is all the same to parsimony."""
    alignment = supermatrix.alignment
    if _alike(supermatrix):
        return recoded(alignment, "auto", 1)
    codes = np.full(alignment.codes.shape, PROTEIN.missing, np.uint8)
    for charset in supermatrix.charsets:
        own = alignment.take(charset.columns(), charset.datatype)
        codes[:, charset.columns()] = np.where(
            own.codes < min(own.alphabet.size, PROTEIN.size), own.codes, PROTEIN.missing
        )
    return replace(alignment, codes=codes, alphabet=PROTEIN)


def _checkpoint(options: PartitionOptions, run: Run, supermatrix: Supermatrix, tree: Tree) -> Checkpoint | None:
    if not options.checkpoint:
        return None
    data = (run.input_hash, supermatrix.charsets, tree.parents.tolist(), tree.taxa.tolist())
    identity = build_digest(), data, supermatrix.candidates, options.branches, options.criterion
    families = {
        encode(model.family): model.family for found in supermatrix.candidates.values() for model in found.models
    }
    return Checkpoint(options.checkpoint, hashlib.sha256(repr(identity).encode()).hexdigest(), families)


def _scoring(supermatrix: Supermatrix, tree: Tree, options: PartitionOptions) -> tuple[Scoring, float]:
    """With the penalty per parameter, taken halfway between the simplest and the richest unmerged partitioning."""
    sizes = [[model.free_parameters for model in supermatrix.candidates_for(g).models] for g in supermatrix.unmerged]
    subsets = (SubsetData(supermatrix.columns(group), tree, options.branches) for group in supermatrix.unmerged)
    lengths = sum(subset.length_parameters for subset in subsets)
    least, most = lengths + sum(map(min, sizes)), lengths + sum(map(max, sizes))
    sites = sum(supermatrix.columns(group).sites for group in supermatrix.unmerged)
    # Proportional subsets each count a rate, but the rates' mean is fixed.
    common = {"proportional": tree.branches - 1, "shared": tree.branches, "separate": 0}[options.branches]
    score = Scoring(options.criterion, sites, common)
    grows = any(found.growing for found in supermatrix.candidates.values())
    growth = 2 * MAX_FREE_RATES * len(supermatrix.charsets) if grows else 0
    if math.isinf(score(0, most + growth)):
        score = replace(score, criterion="bic")
    return score, score.penalty((least + most) // 2)
