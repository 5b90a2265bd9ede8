"""A methods paragraph for a paper: what this run did, with the works to cite."""

from collections.abc import Iterator
from typing import NamedTuple

from phylosel.models.criteria import CRITERIA
from phylosel.models.priors import Priors
from phylosel.models.rates import Rates
from phylosel.options import FEW_SUBSETS, Options
from phylosel.reports import bayes, wording
from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import LABELS, Selection

_REFERENCES = {
    "Akaike 1974": "Akaike H (1974) A new look at the statistical model identification. "
    "IEEE Transactions on Automatic Control 19:716-723.",
    "Felsenstein 1981": "Felsenstein J (1981) Evolutionary trees from DNA sequences: a maximum likelihood approach. "
    "Journal of Molecular Evolution 17:368-376.",
    "Gascuel 1997": "Gascuel O (1997) BIONJ: an improved version of the NJ algorithm based on a simple model of "
    "sequence data. Molecular Biology and Evolution 14:685-695.",
    "Hurvich and Tsai 1989": "Hurvich CM, Tsai CL (1989) Regression and time series model selection in small samples. "
    "Biometrika 76:297-307.",
    "Lanfear et al. 2012": "Lanfear R, Calcott B, Ho SYW, Guindon S (2012) PartitionFinder: combined selection of "
    "partitioning schemes and substitution models for phylogenetic analyses. Molecular Biology and Evolution "
    "29:1695-1701.",
    "Lanfear et al. 2014": "Lanfear R, Calcott B, Kainer D, Mayer C, Stamatakis A (2014) Selecting optimal "
    "partitioning schemes for phylogenomic datasets. BMC Evolutionary Biology 14:82.",
    "Lewis 2001": "Lewis PO (2001) A likelihood approach to estimating phylogeny from discrete morphological "
    "character data. Systematic Biology 50:913-925.",
    "Meng and Wong 1996": "Meng XL, Wong WH (1996) Simulating ratios of normalizing constants via a simple identity: a "
    "theoretical exploration. Statistica Sinica 6:831-860.",
    "Minin et al. 2003": "Minin V, Abdo Z, Joyce P, Sullivan J (2003) Performance-based selection of likelihood "
    "models for phylogeny estimation. Systematic Biology 52:674-683.",
    "Ronquist et al. 2012": "Ronquist F, Teslenko M, van der Mark P, et al. (2012) MrBayes 3.2: efficient Bayesian "
    "phylogenetic inference and model choice across a large model space. Systematic Biology 61:539-542.",
    "Schwarz 1978": "Schwarz G (1978) Estimating the dimension of a model. The Annals of Statistics 6:461-464.",
    "Sullivan and Joyce 2005": "Sullivan J, Joyce P (2005) Model selection in phylogenetics. "
    "Annual Review of Ecology, Evolution, and Systematics 36:445-466.",
    "Yang 1994": "Yang Z (1994) Maximum likelihood phylogenetic estimation from DNA sequences with variable rates "
    "over sites: approximate methods. Journal of Molecular Evolution 39:306-314.",
    "Yang 1995": "Yang Z (1995) A space-time process model for the evolution of DNA sequences. Genetics 139:993-1005.",
}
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
_FREQUENCIES = {"equal": "equal", "model": "published", "ml": "estimated", "counted": "counted"}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]


def methods(result: Selection | Partitioning) -> Methods:
    if isinstance(result, Partitioning):
        paragraph = " ".join(_partitioning(result))
    else:
        paragraph = " ".join([_fitting(result), *_candidates(result), *_choice(result), *_posterior(result)])
    return Methods(paragraph, [reference for key, reference in _REFERENCES.items() if key in paragraph])


def _topology(options: Options) -> str:
    return _TOPOLOGIES.get(options.tree, "a fixed topology")


def _fitting(selection: Selection) -> str:
    alignment, count = selection.alignment, len(selection.models)
    kind = "nucleotide" if alignment.datatype == "dna" else "amino-acid"
    return (
        f"We used phylosel {selection.run.version} to fit {wording.count(count, 'model')} of {kind} substitution to an "
        f"alignment of {alignment.taxa:,} sequences and {alignment.sample_size:,} sites by maximum likelihood "
        f"(Felsenstein 1981). Branch lengths and parameters were optimised{' for each model' if count > 1 else ''} on "
        f"{_topology(selection.run.options)}."
    )


def _candidates(selection: Selection) -> list[str]:
    models = [fit.model for fit in selection.models]
    schemes = len({model.scheme for model in models})
    modes = [word for mode, word in _FREQUENCIES.items() if any(model.frequency_mode == mode for model in models)]
    bases = f"{schemes} substitution schemes" if not selection.matrices else f"{schemes} empirical matrices"
    opening = f"The candidates drew on {bases}, with" if schemes > 1 else "We used"
    sentences = [f"{opening} {wording.listing(modes, 'or')} state frequencies."]
    sentences.append(_rate_models({model.rates for model in models}))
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


def _partitioning(result: Partitioning) -> Iterator[str]:
    yield (
        f"We used phylosel {result.run.version} to choose a substitution model by maximum likelihood (Felsenstein "
        f"1981) for subsets of an alignment of {result.alignment.taxa:,} sequences and {result.sites:,} sites, on "
        f"{_topology(result.options)}. {_LENGTHS[result.options.branches]}. Whole schemes were compared by "
        f"{CRITERIA[result.criterion].title}."
    )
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
