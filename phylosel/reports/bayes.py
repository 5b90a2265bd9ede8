"""A Bayesian selection as sentences, and as sections of a report."""

from msgspec.structs import asdict

from phylosel.reports import wording
from phylosel.reports.sections import Section, Table, figure, span
from phylosel.results.bayes import CHAINS, METHODS, TIGHTER, WIDER, Bayes, Evidence
from phylosel.results.selection import Selection

_TOP = 8
_DISTRIBUTIONS = {"tree_length": "gamma", "alpha": "gamma", "pinv": "beta"}


def certainty(bayes: Bayes) -> str:
    """What follows the winner's name."""
    probability = "over 0.99" if bayes.winner.probability > 0.99 else f"{bayes.winner.probability:.2f}"
    return f"probability {probability}" + (", but NOT CONVERGED" if bayes.unconverged else "")


def against_bic(selection: Selection, bayes: Bayes) -> str:
    name, weights = selection.rankings["bic"].models[0], bic_weights(selection)
    if name == bayes.winner.name:
        return f"BIC agrees, with a weight of {weights[name]:.2f}."
    probability = bayes.model(name).probability
    return f"BIC disagrees: it prefers {name} (weight {weights[name]:.2f}), whose probability is {probability:.2f}."


def bic_weights(selection: Selection) -> dict[str, float]:
    return {row.fit.name: row.weight for row in selection.table("bic")}


def robustness(bayes: Bayes) -> str:
    if not (rows := bayes.sensitivity):
        return ""
    if not (lost := [row for row in rows if row.winner != bayes.winner.name]):
        least = min(row.probability for row in rows)
        return (
            f"{bayes.winner.name} also wins under {len(rows)} other priors, with a probability of {least:.2f} or more."
        )
    changes = [f"to {row.winner} if the prior on {_words(row.prior)} is {row.change}" for row in lost]
    return f"The choice depends on the priors: {bayes.winner.name} loses {wording.listing(changes)}."


def priors(bayes: Bayes) -> str:
    described = (
        f"{_DISTRIBUTIONS.get(name, 'Dirichlet')}({', '.join(f'{value:g}' for value in values)}) on {_words(name)}"
        for name, values in asdict(bayes.priors).items()
    )
    return wording.listing(list(described))


def sections(selection: Selection, bayes: Bayes, *, whole: bool) -> list[Section]:
    """Unless `whole`, only the first few models are listed, and the checks are summed up in sentences."""
    checks = [_sensitivity(bayes), _convergence(bayes)] if whole else []
    found = [_evidence(selection, bayes, whole), _scores(bayes, whole), *checks, _averages(bayes)]
    return [section for section in found if section.tables[0].rows[1:]]


def _evidence(selection: Selection, bayes: Bayes, whole: bool) -> Section:
    weights, listed = bic_weights(selection), bayes.models[: None if whole else _TOP]
    rows = [["Model", "Log evidence", "SE", "Probability", "SE", "BIC weight", ""]]
    for entry in listed:
        errors = ("Laplace", "") if entry.se is None else (f"{entry.se:.2f}", f"{entry.probability_se:.3f}")
        marks = "*" * (entry.name in bayes.credible_set) + "!" * (entry.name in bayes.unconverged)
        figures = (
            f"{entry.log_evidence:.2f}",
            errors[0],
            f"{entry.probability:.3f}",
            errors[1],
            f"{weights[entry.name]:.3f}",
        )
        rows.append([entry.name, *figures, marks])
    level = wording.percent(bayes.confidence)
    notes = [f"* marks the {level} credible set, of {wording.count(len(bayes.credible_set), 'model')}."]
    if any(entry.se is None for entry in listed):
        notes.append("Models marked Laplace were not sampled.")
    if not selection.run.options.models:
        notes.append("FreeRate models have no prior here, and are left out.")
    factors = [wording.bayes_factor(factor, "Bayes") for factor in bayes.bayes_factors[: None if whole else 1]]
    meanings = [" ".join(notes), *factors, *([] if whole else [robustness(bayes), _chains(bayes)])]
    return Section("evidence", "The evidence for each model", [Table("<>>>>><", rows)], list(filter(None, meanings)))


def _scores(bayes: Bayes, whole: bool) -> Section:
    def cell(entry: Evidence, method: str) -> str:
        value = getattr(entry, method)
        return "-" if value is None else f"{value:.1f} ({getattr(entry, method + '_se'):.1f})"

    methods = [method for method in ("dic", "waic", "mdl") if method in bayes.best]
    listed = (
        [entry for entry in bayes.models if entry.se is not None]
        if whole
        else map(bayes.model, dict.fromkeys(bayes.best.values()))
    )
    rows = [["Model", "DT risk", *(f"{METHODS[method]} (SE)" for method in methods), "Best by"]]
    for entry in listed:
        backers = ", ".join(METHODS[method] for method, name in bayes.best.items() if name == entry.name)
        rows.append([entry.name, f"{entry.risk:.2e}", *(cell(entry, method) for method in methods), backers])
    meaning = "Smaller is better. DT's risk is under the posterior; the others are only for the models that it favours."
    return Section("scores", "Other criteria", [Table("<>" + ">" * len(methods) + "<", rows)], [meaning])


def _sensitivity(bayes: Bayes) -> Section:
    rows = [["Prior on", "Made", "Winner", f"Probability of {bayes.winner.name}"]]
    rows += [[_words(row.prior), row.change, row.winner, f"{row.probability:.2f}"] for row in bayes.sensitivity]
    how = f"The priors were {priors(bayes)}. Their parameters are multiplied by {TIGHTER:g} or by {WIDER:g}."
    return Section("sensitivity", "Do the priors matter?", [Table("<<<>", rows)], [robustness(bayes), how])


def _chains(bayes: Bayes) -> str:
    if names := bayes.unconverged:
        return f"! marks chains that did not converge, so these figures cannot be trusted: {wording.listing(names)}."
    checks = [entry.convergence for entry in bayes.models if entry.convergence]
    return (
        f"The chains of the {wording.count(len(checks), 'sampled model')} converged: R-hat is at most "
        f"{max(check.r_hat for check in checks):.3f}, and the effective size at least "
        f"{min(check.effective_size for check in checks):.0f}."
    )


def _convergence(bayes: Bayes) -> Section:
    rows = [["Model", f"Draws of {CHAINS} chains", "Effective size", "R-hat", "Accepted", "Modes", "Converged"]]
    for entry in bayes.models:
        if check := entry.convergence:
            figures = f"{check.draws:,}", f"{check.effective_size:.0f}", f"{check.r_hat:.3f}", f"{check.acceptance:.0%}"
            rows.append([entry.name, *figures, str(check.modes), "yes" if check.converged else "NO"])
    return Section("convergence", "Convergence", [Table("<>>>>><", rows)], [_chains(bayes)])


def _averages(bayes: Bayes) -> Section:
    rows = [["Parameter", "Importance", "Median", f"{wording.percent(bayes.level)} credible interval"]]
    for one in bayes.averages:
        rows.append([one.parameter, f"{one.importance:.3f}", figure(one.median), span(one.lower, one.upper)])
    meaning = "Each is averaged over the models in which it is free, and its importance is their probability."
    return Section("posterior-averages", "Estimates averaged over the posterior", [Table("<>>>", rows)], [meaning])


def _words(name: str) -> str:
    return name.replace("_", " ")
