"""`check`: what an alignment holds, what looks wrong in it and what a run will need. Nothing is fitted."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, MORPHOLOGY
from phylosel.data.coding import open_frame, reading_frame
from phylosel.data.diagnosis import data_warnings, identical_groups
from phylosel.data.patterns import compress
from phylosel.io.newick import read_tree
from phylosel.options import TREE_METHODS, Options
from phylosel.parallel import resources
from phylosel.results.check import Check, SequenceCheck
from phylosel.selection.composition import composition_p_values, composition_warnings, is_outlier, symbol_counts
from phylosel.selection.sample import sample_of
from phylosel.selection.symmetry import symmetry


def inspect(data: Alignment, options: Options) -> Check:
    warnings: list[str] = []
    if options.tree not in TREE_METHODS:
        read_tree(options.tree, data.names, warnings)
    patterns, sample = compress(data), sample_of(data, options)
    planned = sample.candidates
    threads = options.threads or resources.granted_cpus()
    fitted = (
        patterns if sample.alignment.codes is data.codes and not options.constant_sites else compress(sample.alignment)
    )
    shape = data.taxa, data.sites, fitted.count
    memory = resources.memory_for(planned)(*shape, threads=threads, searches=options.searches(threads))
    counts = symbol_counts(patterns)
    warnings += [*data_warnings(sample.alignment, fitted), *composition_warnings(data.names, patterns)]
    if memory > resources.available_memory():
        warnings.append(
            "The run needs more memory than is available here. Use fewer --threads, or ask for more memory."
        )
    return Check(
        source=data.source,
        datatype=data.alphabet.name,
        taxa=data.taxa,
        sites=data.sites,
        patterns=patterns.count,
        constant_sites=int(patterns.weights[patterns.shared_states != 0].sum()),
        informative_sites=patterns.informative_sites,
        missing=patterns.missing,
        ambiguous=float(counts[:, data.alphabet.missing + 1 :].sum() / counts.sum()),
        states="".join(data.alphabet.states),
        frequencies=tuple(patterns.frequencies.tolist()),
        sequences=tuple(_sequences(data, counts)),
        duplicates=tuple(tuple(data.names[taxon] for taxon in group) for group in identical_groups(patterns)),
        models=len(planned.models),
        threads=threads,
        memory=memory,
        warnings=(*sample.alignment.warnings, *warnings),
        symmetry=symmetry(data.names, patterns),
        coding=open_frame(data, start)
        if data.alphabet == DNA and (start := reading_frame(data, options.code))
        else None,
    )


def _sequences(data: Alignment, counts: NDArray[np.float64]) -> Iterator[SequenceCheck]:
    states, missing = counts[:, : data.alphabet.size], counts[:, data.alphabet.missing] / data.sites
    frequencies = states / np.maximum(states.sum(axis=1, keepdims=True), 1)
    p_values = [None] * data.taxa if data.alphabet == MORPHOLOGY else composition_p_values(states)
    for taxon, (name, p_value) in enumerate(zip(data.names, p_values, strict=True)):
        own = tuple(frequencies[taxon].tolist())
        yield SequenceCheck(name, float(missing[taxon]), own, p_value, is_outlier(p_value, data.taxa))
