"""Sentences and numbers that the terminal and the HTML report share."""

import re
from collections.abc import Iterable, Sequence

from phylosel.data.alphabet import ALPHABETS
from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.options import TREE_METHODS, Options
from phylosel.results.bayes import BayesFactor
from phylosel.results.selection import Selection
lazy from phylosel.results.partitioning import Partitioning

DATATYPES = {name: alphabet.label for name, alphabet in ALPHABETS.items()} | {"codon": "codon", "mixed": "mixed"}
_TREES = dict(zip(TREE_METHODS, ("an ML tree", "a parsimony tree", "a BIONJ tree", "an ML tree each"), strict=True))


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listing(words: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def data(result: Selection | Partitioning) -> str:
    alignment = result.alignment
    kind = DATATYPES[alignment.datatype]
    repeats = f" ({alignment.identical:,} repeated)" if alignment.identical else ""
    size = f"{alignment.taxa:,} taxa{repeats} x {count(alignment.sites, kind + ' site')}"
    if counted := sum(result.run.options.constant_counts):
        size += f" ({counted:,} from --constant-sites)"
    return size if alignment.sample_size == alignment.sites else f"{size} (n = {alignment.sample_size:,})"


def correction(fit: Fit, options: Options) -> str:
    """What the headline adds where the data, and not the options, asked for +ASC."""
    if fit.model.rates.ascertainment and not (options.asc or options.models):
        return " (corrected, since the data are variable sites only)"
    return ""


def tree_origin(options: Options) -> str:
    return _TREES.get(options.tree, "the given tree")


def paired(methods: Iterable[str]) -> list[str]:
    """In their order, except that a criterion follows the one whose weights it borrows."""
    order = list(methods)
    return sorted(order, key=lambda name: order.index(CRITERIA[name].weighting.name if name in CRITERIA else name))


def scope(selection: Selection) -> str:
    return f"{data(selection)}, {count(len(selection.models), 'model')} on {tree_origin(selection.run.options)}"


def unfitted(selection: Selection) -> str:
    """Empty if every candidate was fitted."""
    reasons = {"cannot win": len(selection.bounded), "were screened out by their matrix": len(selection.screened)}
    parts = [f"{number:,} {reason}" for reason, number in reasons.items() if number]
    return f"Of further FreeRate models, {listing(parts)}, and were not fitted." if parts else ""


def best_simpler(selection: Selection) -> list[str]:
    """Beside a mixture or a FreeRate winner, which not every program takes."""
    criterion, found = CRITERIA[selection.criterion], dict[str, str]()
    for kind, allows in (
        ("a mixture", lambda model: not model.is_mixture),
        ("FreeRate", lambda model: model.is_classic),
    ):
        row = next((row for row in selection.table(criterion.name) if allows(row.fit.model)), None)
        if row and row.fit is not selection.winner:
            cost = f"{criterion.label} worse by {row.delta:{criterion.style}}"
            found.setdefault(row.fit.name, f"Best without {kind}: {row.fit.name} ({cost})")
    return list(found.values())


def untried(selection: Selection) -> str:
    """The kind of model that the data may need, but that was not tried."""
    options = selection.run.options
    if selection.alignment.frame and not selection.bayes:
        return "The DNA looks coding: `phylosel compare` also tries codon and protein models."
    if selection.alignment.datatype != "protein" or options.mixtures or selection.mixtures or selection.bayes:
        return ""
    return "Mixtures such as LG+C20 often fit far better: try `select --mixtures`."


def heaviest_classes(fit: Fit) -> list[tuple[int, str, float]]:
    """A mixture's places, names and weights."""
    classes = zip(range(len(fit.class_weights)), fit.model.class_names, fit.class_weights, strict=False)
    return sorted(classes, key=lambda entry: -entry[2])


def parameter_count(fit: Fit) -> str:
    return f"{fit.k} ({fit.model.free_parameters} + {len(fit.branch_lengths)} branches)"


def p_value(p: float) -> str:
    return f"{p:.4f}" if p >= 1e-3 else f"{p:.1e}" if p >= 1e-300 else "<1e-300"


def estimate(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if value < 1000 else f"{value:.1f}"


def bayes_factor(factor: BayesFactor, kind: str = "BIC Bayes") -> str:
    size = f"{10**factor.log10:,.1f}" if factor.log10 < 4 else f"10^{factor.log10:.1f}"
    return f"{kind} factor {size} for {factor.winner} over {factor.runner_up}: {factor.evidence} evidence."


def short_name(name: str) -> str:
    """For a narrow place, MIX{HKY,K80}+G4 is "2 classes+G4"."""
    return re.sub(r"^MIX\{.*\}", lambda classes: f"{classes[0].count(',') + 1} classes", name)


def averaged_mixtures(selection: Selection) -> str:
    if not any(fit.model.is_mixture for fit in selection.models):
        return ""
    return "A mixture counts only for its rate model, since its classes have no counterparts in other models. "


def averaged_tree(selection: Selection) -> str:
    if selection.winner.tree:
        return (
            "The averaged tree keeps the branches that hold more than half of the weight, labelled with their support."
        )
    return "All models share one topology, so the averaged tree differs only in its branch lengths."
