"""A methods paragraph for a paper: what this run did, with the works to cite."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from phylosel.data.charset import spans_excerpt
from phylosel.exports import writer_for
from phylosel.io.text import first_few
from phylosel.models.criteria import CRITERIA
from phylosel.models.model import Model
from phylosel.models.names import split_list
from phylosel.models.priors import Priors
from phylosel.models.rates import Rates
from phylosel.options import FEW_SUBSETS, Options
from phylosel.reports import bayes, wording
from phylosel.reports.assessment import scheme_verdict
from phylosel.results.assessment import AdequacyTest, Assessment
from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import LABELS, Selection

_NAMED_SUBSETS = 12  # with more, the models are only counted
_TOPOLOGIES = {
    "parsimony": "a maximum-parsimony topology",
    "bionj": "a BIONJ topology (Gascuel 1997)",
    "ml": "a topology from a maximum-likelihood search",
    "ml-each": "a topology found by a maximum-likelihood search under that model",
}
_LENGTHS = {
    "proportional": "The subsets shared one set of branch lengths, each with its own rate multiplier",
    "shared": "The subsets shared one set of branch lengths",
    "separate": "Each subset had its own branch lengths",
}
_RATES = {"E": "equal rates", "I": "invariant sites (+I)", "G": "gamma rates (+G; Yang 1994)"}
_RATES |= {"R": "free rates (+R; Yang 1995)"}
_STATISTICS = {
    "goldman_cox": "the multinomial likelihood of Goldman (1993)",
    "composition": "the composition statistic of Foster (2004)",
    "diversity": "the diversity per site of Lartillot et al. (2007)",
}
_CODON_SOURCES = {"GY": "Goldman and Yang (1994)", "MG": "Muse and Gaut (1994)"}
_CODON_SOURCES |= {"KOSI07": "Kosiol, Holmes and Goldman (2007)", "SCHN05": "Schneider, Cannarozzi and Gonnet (2005)"}
_FREQUENCIES = {"equal": "equal", "model": "published", "ml": "estimated", "counted": "counted"}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]


def methods(result: Selection | Partitioning) -> Methods:
    if isinstance(result, Partitioning):
        paragraph = " ".join(_partitioning(result))
    else:
        paragraph = " ".join([_fitting(result), *_candidates(result), *_choice(result), *_posterior(result)])
        paragraph = " ".join([paragraph, *_assessment(result.assessment)])
    listed = (line.split("\t") for line in Path(__file__).with_name("references.tsv").read_text("utf-8").splitlines())
    cited = paragraph.replace("(", "")  # Yang (1994) is Yang 1994
    return Methods(paragraph, [reference for citation, reference in listed if citation in cited])


def _topology(options: Options) -> str:
    return _TOPOLOGIES.get(options.tree, "a fixed topology")


def _fitting(selection: Selection) -> str:
    alignment, count = selection.alignment, len(selection.models)
    kind = {"dna": "nucleotide", "protein": "amino-acid", "codon": "codon"}.get(alignment.datatype, "character")
    return (
        f"We used phylosel {selection.run.version} to fit {wording.count(count, 'model')} of {kind} substitution to an "
        f"alignment of {alignment.taxa:,} sequences and {alignment.sample_size:,} sites by maximum likelihood "
        f"(Felsenstein 1981). Branch lengths and parameters were optimised{' for each model' if count > 1 else ''} on "
        f"{_topology(selection.run.options)}."
    )


def _candidates(selection: Selection) -> list[str]:
    models = [fit.model for fit in selection.models]
    sentences = [*_kinds(models), *_mixtures(selection), *_states(models)]
    if selection.bounded:
        sentences.append(
            f"Another {wording.count(len(selection.bounded), 'FreeRate model')} needed no fit, since fitted models "
            "that contain them bounded their joint weight below 0.001."
        )
    if selection.screened:
        sentences.append("FreeRate was not fitted to matrices that lay far behind under gamma rates.")
    if models[0].rates.ascertainment:
        sentences.append(
            "Likelihoods were conditioned on sites being variable (+ASC; Lewis 2001), and no other was used."
        )
    if counted := sum(selection.run.options.constant_counts):
        sentences.append(f"Of the sites, {counted:,} were constant ones, given as a count for each base.")
    return sentences


def _kinds(models: Sequence[Model]) -> list[str]:
    schemes = len({model.scheme for model in models})
    modes = [word for mode, word in _FREQUENCIES.items() if any(model.frequency_mode == mode for model in models)]
    if any(model.mixture and not model.mixture.citation for model in models):  # the user's own
        modes = ["given" if word == _FREQUENCIES["model"] else word for word in modes]
    bases = "empirical matrices" if models[0].alphabet.name == "protein" else "substitution schemes"
    opening = f"The candidates drew on {schemes} {bases}, with" if schemes > 1 else "We used"
    return [f"{opening} {wording.listing(modes, 'or')} state frequencies.", _rate_models({m.rates for m in models})]


def _states(models: Sequence[Model]) -> Iterator[str]:
    for alphabet in dict.fromkeys(model.alphabet for model in models):
        if alphabet.code:
            stems = {model.scheme.partition("+")[0] for model in models}
            used = [source for start, source in _CODON_SOURCES.items() if any(stem.startswith(start) for stem in stems)]
            yield f"The codon models were those of {wording.listing(used)}, under genetic code {alphabet.code}."
        if alphabet.groups:
            yield "Characters followed the Mk model (Lewis 2001), each with its own number of states."


def _mixtures(selection: Selection) -> Iterator[str]:
    by_source = defaultdict(list)
    for name, mixture in selection.mixtures.items():
        by_source[mixture.citation].append(name)
    if by_source:
        sets = [", ".join(names) + (f" ({source})" if source else "") for source, names in by_source.items()]
        yield f"The mixtures were {wording.listing(sets)}."
    if selection.run.options.mixtures and selection.alignment.datatype == "dna":
        yield "Classes were added to the best model while its score improved (after Ren et al. 2025)."


def _rate_models(used: set[Rates]) -> str:
    def sizes(kind: str) -> str:
        return wording.listing([str(size) for size in sorted({r.categories for r in used if r.kind == kind})], "or")

    medians = " represented by their medians" if any(r.median and r.kind == "G" for r in used) else ""
    kinds = {
        "": "equal",
        "G": f"gamma-distributed in {sizes('G')} categories{medians} (+G; Yang 1994)",
        "R": f"estimated freely in {sizes('R')} categories (+R; Yang 1995)",
    }
    phrases = [phrase for kind, phrase in kinds.items() if any(rates.kind == kind for rates in used)]
    sentence = f"Rates across sites were {wording.listing(phrases, 'or')}"
    invariant = {rates.invariant for rates in used}
    if True in invariant:
        sentence += f", with{' or without' if False in invariant else ''} a proportion of invariant sites (+I)"
    return sentence + "."


def _choice(selection: Selection) -> list[str]:
    winner, criterion, options = selection.winner, selection.criterion, selection.run.options
    matrix = selection.matrices.get(winner.scheme)
    name = winner.name + (f", with the matrix of {matrix.citation}" if matrix and matrix.citation else "")
    size = f"lnL = {winner.lnl:.2f}; {winner.k} free parameters including branch lengths"
    if len(selection.models) == 1:
        return [f"The model was {name} ({size})."]
    ranking, method = selection.rankings[criterion], CRITERIA[criterion].title
    if not CRITERIA[criterion].score:
        distance = "squared Euclidean" if options.dt_loss == "squared" else "Euclidean"
        method += f" with the {distance} distance between branch lengths as loss"
    sentences = [
        f"Under {method}, the best model was {name} ({size}; {LABELS[selection.weighting]} weight "
        f"{ranking.weights[0]:.2f}), and the {wording.percent(options.confidence)} confidence set held "
        f"{wording.count(len(ranking.confidence_set), 'model')}."
    ]
    if other := next((method for method in selection.rankings if method != criterion), None):
        second = "The same model" if selection.best[other] == winner.name else selection.best[other]
        sentences.append(f"{second} was best under {CRITERIA[other].title}.")
    return sentences


def _posterior(selection: Selection) -> Iterator[str]:
    if not (found := selection.bayes):
        return
    errors = [entry.se for entry in found.models if entry.se is not None]
    source = "the default priors of MrBayes (Ronquist et al. 2012)" if found.priors == Priors() else "these priors"
    yield f"We also estimated each model's marginal likelihood on that topology, with {source}: {bayes.priors(found)}."
    yield (
        "Laplace's approximation screened the models, and Hamiltonian Monte Carlo with bridge sampling (Meng and Wong "
        f"1996) settled {len(errors)} of them, to a standard error of at most {max(errors):.2f} in the logarithm."
    )
    yield (
        f"With equal prior probabilities, the most probable model was {found.winner.name} "
        f"({found.winner.probability:.2f}), and the {wording.percent(found.confidence)} credible set "
        f"held {wording.count(len(found.credible_set), 'model')}."
    )
    if found.unconverged:
        yield f"The chains did not converge for {wording.listing(found.unconverged)}."


def _assessment(found: Assessment | None) -> Iterator[str]:
    if not found:
        return
    if tests := found.adequacy:
        outcomes = [f"{_STATISTICS[test.statistic]} (P = {test.p_value:.2g})" for test in tests]
        yield f"We tested the fit of {found.model} against {_simulations(tests)}, by {wording.listing(outcomes)}."
    if found.stability:
        resamples = wording.count(found.stability.replicates, "bootstrap resample")
        yield f"We repeated the choice on {resamples} of the sites."
    yield from filter(None, [found.verdict])
    if validation := found.cross_validation:
        yield f"In {validation.folds}-fold cross-validation, {validation.models[0].model} predicted best."
    for test in found.comparisons:
        yield (
            f"A parametric bootstrap of {test.null} against {test.alternative} gave P = {test.p_value:.2g} "
            f"({wording.count(test.replicates, 'replicate')}, one-sided)."
        )


def _simulations(tests: Sequence[AdequacyTest]) -> str:
    return f"{wording.count(tests[0].replicates, 'alignment')} simulated under it"


def _scheme_candidates(result: Partitioning) -> Iterator[str]:
    """From the options, since a subset keeps only its closest rivals."""
    options = result.options
    if options.models:
        yield f"The candidates were {wording.listing(split_list(options.models))}."
        return
    bases = {
        "dna": f"{options.schemes} nucleotide substitution schemes",
        "protein": "the empirical amino-acid matrices",
        "codon": "the codon models",
        "binary": "the two-state models",
        "morphology": "the Mk model",
    }
    if options.matrices:
        bases["protein"] = f"the amino-acid matrices {wording.listing(split_list(options.matrices))}"
    used = [text for datatype, text in bases.items() if any(subset.datatype == datatype for subset in result.subsets)]
    rates = [_RATES.get(word, f"+{word}") for word in split_list(options.rates)]
    limit = f", as far as {writer_for(options.program).label} can express them" if options.program else ""
    yield f"The candidates combined {wording.listing(used)} with {wording.listing(rates, 'or')} across sites{limit}."


def _chosen_models(result: Partitioning) -> Iterator[str]:
    if len(result.subsets) <= _NAMED_SUBSETS:
        chosen = [f"{subset.model} for {first_few(subset.names, 6)}" for subset in result.subsets]
    else:
        wins = Counter(subset.model for subset in result.subsets).most_common()
        chosen = [f"{model} for {wording.count(number, 'subset')}" for model, number in wins]
    yield f"The models chosen were {'; '.join(chosen)}."
    matrices = {subset.fit.scheme: result.matrices.get(subset.fit.scheme) for subset in result.subsets}
    if cited := [
        f"{name} is from {matrix.citation}" for name, matrix in matrices.items() if matrix and matrix.citation
    ]:
        yield f"{wording.listing(cited)}."
    yield from _states([subset.fit.model for subset in result.subsets])
    if any(subset.fit.model.rates.ascertainment for subset in result.subsets):
        yield "Under +ASC, likelihoods were conditioned on sites being variable (Lewis 2001)."
    if left := result.alignment.sites - result.sites:
        yield f"We excluded {wording.count(left, 'column')}: {spans_excerpt(result.unassigned)}."
    if tests := next((own.assessment.adequacy for own in result.subsets if own.assessment), None):
        statistics = wording.listing(list(_STATISTICS.values()))
        yield f"We tested each subset's model against {_simulations(tests)}, by {statistics}. {scheme_verdict(result)}"


def _partitioning(result: Partitioning) -> Iterator[str]:
    yield (
        f"We used phylosel {result.run.version} to choose a substitution model by maximum likelihood (Felsenstein "
        f"1981) for subsets of an alignment of {result.alignment.taxa:,} sequences and {result.sites:,} sites, on "
        f"{_topology(result.options)}. {_LENGTHS[result.options.branches]}. Whole schemes were compared by "
        f"{CRITERIA[result.criterion].title}."
    )
    yield from _scheme_candidates(result)
    if result.steps:
        search, used = result.options.search, []
        if search == "rcluster" or (search == "auto" and len(result.charsets) > FEW_SUBSETS):
            used.append("relaxed clustering (after Lanfear et al. 2014)")
        if search == "greedy" or (search == "auto" and len(result.subsets) <= FEW_SUBSETS):
            used.append("a greedy search (Lanfear et al. 2012)")
        yield f"Starting from {wording.count(len(result.charsets), 'charset')}, we merged by {' and then '.join(used)}."
    yield (
        f"The final scheme had {wording.count(len(result.subsets), 'subset')} (lnL = {result.lnl:.2f}; {result.k} free "
        "parameters including branch lengths)."
    )
    yield from _chosen_models(result)
