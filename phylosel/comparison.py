"""`compare`: the best model of each kind that the data allow, on one tree and on one scale.

Every lnL is made a probability of the same data. DNA and codon models give one as they are. A protein model must also
say which synonym each sequence shows (Seo and Kishino 2008; Whelan et al. 2015). A model by charsets is told each
site's charset, so it is scored by its marginal likelihood (Susko et al. 2026).
"""

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, PROTEIN, amino_acids
from phylosel.data.charset import Charset, spans_of, spans_text
from phylosel.data.coding import to_bases, translated
from phylosel.data.genes import Genes, find_genes
from phylosel.data.patterns import compress
from phylosel.errors import OptionError
from phylosel.exports.source import Source, shell_line
from phylosel.io.newick import write_newick
from phylosel.models.criteria import CRITERIA, information_score
from phylosel.models.estimates import Fit
from phylosel.options import Options, PartitionOptions, changed_flags
from phylosel.partitioning.pipeline import run_partition
from phylosel.results.comparison import Entrant, KindComparison
from phylosel.results.selection import AlignmentInfo, Run
from phylosel.selection.pipeline import Progress, run_selection, starting_tree, timed, usable_threads
from phylosel.selection.sample import sample_of

_READING, _TREE = ("format", "dots"), ("tree", "seed")
_CHARSETS = ("partitions", "charpartition", "charsets")
_SAME_COLUMNS = "Every lnL is a probability of the same columns, so {scale} compares them."
_SAME_CODONS = (
    "Every lnL is a probability of the same {n:,} codons, which are the n of {scale}. A base's position is part of its "
    "codon, so the model by position is told nothing that the others are not."
)
_SYNONYMS = " The protein model's lnL and K include its choice among synonyms."
_MARGINAL = (
    " The model by charsets is told each site's charset, which would favour it. So its lnL sums every site over all "
    "charsets, and that makes its AIC the marginal one."
)


class _Found(NamedTuple):
    kind: str
    model: str
    lnl: float
    k: int
    steps: list[str]  # of its command
    maic: float | None = None


def run_comparison(
    alignment: Alignment,
    charsets: Sequence[Charset],
    excluded: NDArray[np.bool_],
    options: PartitionOptions,
    skip: frozenset[str],
    progress: Progress | None,
) -> KindComparison:
    """`charsets` cover all columns that hold data, if there are any."""
    if alignment.alphabet not in (DNA, PROTEIN):
        raise OptionError(
            f"compare is for DNA and protein, and these are {alignment.alphabet.name} data. Use `select`."
        )
    run = Run.of(alignment, options)
    genes = find_genes(alignment, charsets, excluded, options.code, options.datatype == "codon")
    charsets = charsets if charsets[1:] and "charsets" not in skip else ()
    with timed("comparison", run.timings):
        contest = _Contest(
            alignment, genes, run, "aic" if charsets else options.criterion, progress or (lambda *_: None)
        )
        found = [*contest.unpartitioned(skip), *contest.by_charsets(charsets)]
        found += [*contest.by_positions(skip), *contest.as_coding(skip)]
    if not found:
        raise OptionError("--skip leaves no kind of model that these data allow.")
    n, scores = contest.info.sample_size, sorted((contest.score(one.lnl, one.k), one) for one in found)
    scale = "mAIC" if charsets else CRITERIA[contest.criterion].label
    reason = (_SAME_CODONS if contest.coded else _SAME_COLUMNS).format(n=n, scale=scale)
    reason += _SYNONYMS if contest.coded and "protein" not in skip else ""
    entrants = (
        Entrant(
            *one[:4], score, score - scores[0][0], shell_line(one.steps) if one.steps[1:] else one.steps[0], one.maic
        )
        for score, one in scores
    )
    return KindComparison(
        alignment=contest.info,
        scale=scale,
        reason=reason + (_MARGINAL if charsets else ""),
        comparison=tuple(entrants),
        tree=contest.tree,
        warnings=tuple(dict.fromkeys(contest.warnings)),
        run=run,
    )


class _Contest:
    def __init__(
        self, whole: Alignment, genes: Genes, run: Run[PartitionOptions], criterion: str, progress: Progress
    ) -> None:
        options, self.criterion, self._progress, self._run, self._genes = run.options, criterion, progress, run, genes
        self.warnings, self._data = [*whole.warnings, *genes.warnings], replace(whole, warnings=())
        self.coded = genes.coded
        if self.coded:  # all kinds see the same whole codons
            self._data = replace(self._data, codes=np.full_like(whole.codes, DNA.missing))
            self._data.codes[:, genes.codons.ravel()] = to_bases(self.coded).codes
        shared: dict[str, Any] = {name: getattr(options, name) for name in Options.__dataclass_fields__}
        sample = sample_of(self._data, plain := Options(**shared).changed(datatype="auto", criterion=criterion))
        if corrected := sample.candidates.ascertainment:
            self.coded = None
            self.warnings += sample.alignment.warnings
        progress("Building the tree", 0, 1)
        threads = usable_threads(sample.alignment, sample.candidates, plain)
        tree = starting_tree(sample.alignment, plain, corrected, threads, self.warnings)
        self.tree = write_newick(tree.with_lengths(np.ones(tree.branches)), whole.names)
        self._options = plain.changed(tree=self.tree, asc=corrected, drop_constant=corrected)
        n = (self.coded.without_empty_columns() if self.coded else sample.alignment).length
        self.info = AlignmentInfo(whole.taxa, whole.sites, compress(whole).count, whole.alphabet.name, whole.names, n)
        self._source = Source(self.info, run)

    def score(self, lnl: float, k: int) -> float:
        return information_score(self.criterion, self.info.sample_size, lnl, k)

    def unpartitioned(self, skip: frozenset[str]) -> Iterator[_Found]:
        datatype, options = self._data.alphabet.name, self._options.changed(mixtures="mixture" not in skip)
        selection = run_selection(self._data, options, self._progress)
        self.tree = selection.tree
        is_copied = self._genes.are_part or os.path.isdir(self._source.path)
        flags = self._listing(np.flatnonzero(self._data.has_data())) if is_copied else []
        for kind in (kind for kind in (datatype, "mixture") if kind not in skip):
            best = self._best([fit for fit in selection.models if fit.model.is_mixture == (kind == "mixture")])
            yield _Found(kind, best.name, best.lnl, best.k, self._fitting(best, flags))

    def by_charsets(self, charsets: Sequence[Charset]) -> Iterator[_Found]:
        if charsets:
            held, flags = self._data.has_data(), changed_flags(self._run.options, _CHARSETS)
            kept = [own for charset in charsets if (own := charset.within(held)).spans]
            yield self._partitioned("charsets", kept, [self._partitioning(*flags)])

    def by_positions(self, skip: frozenset[str]) -> Iterator[_Found]:
        """Each position of all genes is one subset. It needs no open frame, so a pseudogene gets it too."""
        places = np.where(self._data.has_data(), self._genes.positions, -1)
        named = enumerate(("noncoding", "pos1", "pos2", "pos3"))
        subsets = [
            Charset(name, spans) for place, name in named if (spans := spans_of(np.flatnonzero(places == place)))
        ]
        if len(subsets) < 2 or self._options.asc or "codon-positions" in skip:
            return
        if self._genes.are_implied:
            steps = [self._partitioning("--codons", "all", *changed_flags(self._options, ["code"]))]
        else:
            path = self._source.prefix(subsets) + ".txt"
            lines = shlex.join(f"DNA, {subset.name} = {spans_text(subset.spans, ', ')}" for subset in subsets)
            steps = [f"printf '%s\\n' {lines} > {path}", self._partitioning("--partitions", path)]
        yield self._partitioned("codon positions", subsets, steps)

    def as_coding(self, skip: frozenset[str]) -> Iterator[_Found]:
        if not (coded := self.coded):
            return
        options = self._options.changed(schemes=Options().schemes, frequencies=None)
        code = ["--code", str(options.code)] if options.code != 1 else []
        columns = self._genes.codons[coded.has_data()].ravel()
        is_whole = self._genes.are_implied and self._genes.positions[0] == 1
        listing = [] if is_whole else [*self._listing(columns), "--datatype", "codon", *code]
        if "codon" not in skip:
            best = self._best(run_selection(coded, options.changed(matrices=None), self._progress).models)
            yield _Found("codon", best.name, best.lnl, best.k, self._fitting(best, listing, *code))
        if "protein" not in skip:
            best = self._best(run_selection(translated(coded), options, self._progress).models)
            lnl, k = synonyms(coded)
            yield _Found(
                "protein", best.name, best.lnl + lnl, best.k + k, self._fitting(best, [*listing, "--translate"])
            )

    def _partitioned(self, kind: str, charsets: Sequence[Charset], steps: list[str]) -> _Found:
        typed = [replace(charset, datatype=self._data.alphabet.name) for charset in charsets]
        scheme = run_partition(self._data, typed, PartitionOptions(**vars(self._options)), self._progress)
        lnl = scheme.marginal_lnl if kind == "charsets" and scheme.marginal_lnl else scheme.lnl
        return _Found(kind, ", ".join(subset.model for subset in scheme.subsets), lnl, scheme.k, steps, scheme.maic)

    def _best(self, fits: Sequence[Fit]) -> Fit:
        return min(fits, key=lambda fit: (self.score(fit.lnl, fit.k), fit.k))

    def _listing(self, columns: NDArray[np.intp]) -> list[str]:
        """The options with which `phylosel convert` gives them."""
        flags = self._source.restriction_flags(self._run.options.partitions or "")
        return [*flags, f"--{self._data.alphabet.name}-columns", spans_text(spans_of(columns), ",")]

    def _fitting(self, fit: Fit, conversion: Sequence[str], *flags: str) -> list[str]:
        """The commands that fit it, to a converted copy if there is a `conversion`."""
        source, datatype = self._source, fit.model.alphabet.name
        path, steps = (
            source.input(source.prefix(conversion), conversion, must_copy=True) if conversion else (source.path, [])
        )
        given = changed_flags(self._run.options, _TREE if conversion else (*_READING, *_TREE))
        typed = ["--datatype", datatype] if datatype != "dna" or self._run.options.datatype != "auto" else []
        return [*steps, shlex.join(["phylosel", "fit", path, "--model", fit.name, *typed, *flags, *given])]

    def _partitioning(self, *flags: str) -> str:
        options = self._run.options.changed(criterion=self.criterion)
        options = options.changed(datatype="dna") if options.datatype == "codon" else options
        given = changed_flags(options, (*_READING, "datatype", "schemes", "rates", "criterion", *_TREE))
        return shlex.join(["phylosel", "partition", self._source.path, *flags, *given])


def synonyms(coded: Alignment) -> tuple[float, int]:
    """The lnL and the parameters of each sequence's choice of codon, given its amino acid."""
    seen = zip(amino_acids(coded.alphabet.code).values(), np.bincount(coded.codes.ravel()).tolist(), strict=False)
    counts, totals = [(acid, count) for acid, count in seen if count], Counter[str]()
    for acid, count in counts:
        totals[acid] += count
    return math.fsum(count * math.log(count / totals[acid]) for acid, count in counts), len(counts) - len(totals)
