"""`compare`: the best model of each kind that the data allow, on one tree and on one scale.

Every lnL is made a probability of the same data. DNA and codon models give one as they are. A protein model must also
say which synonym each sequence shows (Seo and Kishino 2008; Whelan et al. 2015). A model by charsets is told each
site's charset, so it is scored by its marginal likelihood (Susko et al. 2026).
"""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, PROTEIN, amino_acids
from phylosel.data.charset import Charset, spans_of
from phylosel.data.coding import POSSIBLY, reading_frame, to_bases, to_codons, translated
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

_READING = ("format", "dots")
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
    options: PartitionOptions,
    skip: frozenset[str],
    progress: Progress | None,
) -> KindComparison:
    """`charsets` cover all columns that hold data, if there are any."""
    if alignment.alphabet not in (DNA, PROTEIN):
        raise OptionError(
            f"compare is for DNA and protein, and these are {alignment.alphabet.name} data. Use `select`."
        )
    run, charsets = Run.of(alignment, options), () if "charsets" in skip else charsets
    with timed("comparison", run.timings):
        contest = _Contest(alignment, run, "aic" if charsets else options.criterion, progress or (lambda *_: None))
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
    def __init__(self, whole: Alignment, run: Run[PartitionOptions], criterion: str, progress: Progress) -> None:
        options, self.criterion, self._progress, self._run = run.options, criterion, progress, run
        self._start, self.warnings = _frame(whole, options), list(whole.warnings)
        self.coded, self._data = None, replace(whole, warnings=())
        if self._start:  # all kinds see the same whole codons
            self.coded = to_codons(replace(self._data, codes=whole.codes[:, self._start - 1 :]), options.code)
            bases, self._data = (
                to_bases(self.coded).codes,
                replace(self._data, codes=np.full_like(whole.codes, DNA.missing)),
            )
            self._data.codes[:, self._start - 1 :][:, : bases.shape[1]] = bases
        elif whole.alphabet == DNA:
            self.warnings.append(
                "No one reading frame is clearly free of stop codons, so no codon or protein model was tried."
            )
        shared: dict[str, Any] = {name: getattr(options, name) for name in Options.__dataclass_fields__}
        sample = sample_of(self._data, plain := Options(**shared).changed(datatype="auto", criterion=criterion))
        corrected = sample.candidates.ascertainment
        if corrected:
            self.coded = None
            self.warnings += sample.alignment.warnings
        progress("Building the tree", 0, 1)
        tree = starting_tree(
            sample.alignment,
            plain,
            corrected,
            usable_threads(sample.alignment, sample.candidates, plain),
            self.warnings,
        )
        self.tree = write_newick(tree.with_lengths(np.ones(tree.branches)), whole.names)
        self._options = plain.changed(tree=self.tree, asc=corrected, drop_constant=corrected)
        n = (self.coded.without_empty_columns() if self.coded else sample.alignment).length
        self.info = AlignmentInfo(
            whole.taxa, whole.sites, compress(whole).count, whole.alphabet.name, whole.names, n, frame=self._start
        )
        self._source = Source(self.info, run)

    def score(self, lnl: float, k: int) -> float:
        return information_score(self.criterion, self.info.sample_size, lnl, k)

    def unpartitioned(self, skip: frozenset[str]) -> Iterator[_Found]:
        kinds = {self._data.alphabet.name: False, "mixture": True}
        options = self._options.changed(mixtures="mixture" not in skip)
        selection = run_selection(self._data, options, self._progress)
        self.tree = selection.tree
        for kind in (kind for kind in kinds if kind not in skip):
            best = self._best([fit for fit in selection.models if fit.model.is_mixture == kinds[kind]])
            yield _Found(kind, best.name, best.lnl, best.k, [self._command("fit", "--model", best.name)])

    def by_charsets(self, charsets: Sequence[Charset]) -> Iterator[_Found]:
        if charsets:
            command = self._command("partition", *changed_flags(self._run.options, _CHARSETS))
            held = self._data.has_data()
            yield self._partitioned("charsets", [own for one in charsets if (own := one.within(held)).spans], command)

    def by_positions(self, skip: frozenset[str]) -> Iterator[_Found]:
        """It needs no open frame, so a pseudogene gets it too."""
        held, start = self._data.has_data(), (self._start or 1) - 1
        columns = [np.arange(start + position, len(held), 3) for position in range(3)]
        allowed = self._data.alphabet == DNA and not self._options.asc and "codon-positions" not in skip
        if allowed and all(held[own].any() for own in columns):
            positions = [Charset(f"pos{i + 1}", spans_of(own[held[own]]), "dna") for i, own in enumerate(columns)]
            command = self._command("partition", "--codons", "all", *changed_flags(self._options, ["code"]))
            yield self._partitioned("codon positions", positions, command)

    def as_coding(self, skip: frozenset[str]) -> Iterator[_Found]:
        if not (coded := self.coded) or not self._start:
            return
        source, code = self._source, changed_flags(self._options, ["code"])
        cut = ["--dna-columns", f"{self._start}-{self.info.sites}"] if self._start > 1 else []
        options = self._options.changed(schemes=Options().schemes, frequencies=None)
        if "codon" not in skip:
            best = self._best(run_selection(coded, options.changed(matrices=None), self._progress).models)
            path, steps = source.input(source.prefix("codon"), cut, must_copy=True) if cut else (source.path, [])
            fit = self._command("fit", "--model", best.name, "--datatype", "codon", *code, path=path)
            yield _Found("codon", best.name, best.lnl, best.k, [*steps, fit])
        if "protein" not in skip:
            best, (lnl, k) = (
                self._best(run_selection(translated(coded), options, self._progress).models),
                synonyms(coded),
            )
            path, steps = source.input(source.prefix("protein"), [*cut, "--translate", *code], must_copy=True)
            fit = self._command("fit", "--model", best.name, "--datatype", "protein", path=path)
            yield _Found("protein", best.name, best.lnl + lnl, best.k + k, [*steps, fit])

    def _partitioned(self, kind: str, charsets: Sequence[Charset], command: str) -> _Found:
        typed = [replace(charset, datatype=self._data.alphabet.name) for charset in charsets]
        scheme = run_partition(self._data, typed, PartitionOptions(**vars(self._options)), self._progress)
        lnl = scheme.marginal_lnl if kind == "charsets" and scheme.marginal_lnl else scheme.lnl
        return _Found(kind, ", ".join(subset.model for subset in scheme.subsets), lnl, scheme.k, [command], scheme.maic)

    def _best(self, fits: Sequence[Fit]) -> Fit:
        return min(fits, key=lambda fit: (self.score(fit.lnl, fit.k), fit.k))

    def _command(self, verb: str, *words: str, path: str | None = None) -> str:
        reading = changed_flags(self._run.options, _READING) if path in (None, self._source.path) else []
        return shlex.join(["phylosel", verb, path or self._source.path, *words, *reading])


def _frame(alignment: Alignment, options: Options) -> int | None:
    """The first column of the first codon, if the data can be coding."""
    if options.datatype == "codon":
        return 1
    return reading_frame(alignment, options.code, POSSIBLY) if alignment.alphabet == DNA else None


def synonyms(coded: Alignment) -> tuple[float, int]:
    """The lnL and the parameters of each sequence's choice of codon, given its amino acid."""
    seen = zip(amino_acids(coded.alphabet.code).values(), np.bincount(coded.codes.ravel()).tolist(), strict=False)
    counts, totals = [(acid, count) for acid, count in seen if count], Counter[str]()
    for acid, count in counts:
        totals[acid] += count
    return math.fsum(count * math.log(count / totals[acid]) for acid, count in counts), len(counts) - len(totals)
