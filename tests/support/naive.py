"""A slow, obvious likelihood to compare the engine with: `expm`, one node at a time, all in logarithms."""

import numpy as np
from msgspec.structs import replace
from scipy.linalg import expm
from scipy.special import logsumexp


def rate_matrix(fit):
    pi = np.array(fit.frequencies)
    q = np.zeros((len(pi), len(pi)))
    q[np.triu_indices(len(pi), 1)] = fit.exchangeabilities
    q = (q + q.T) * pi
    np.fill_diagonal(q, -q.sum(axis=1))
    return q / -(pi @ q.diagonal())


def components(fit):
    """Each component of a mixture, as a fit of its own."""
    mean = np.dot([component.rate for component in fit.model.components], fit.class_weights)
    for number, (component, blocks) in enumerate(zip(fit.model.components, fit.model.component_blocks, strict=True)):
        model = replace(fit.model, components=(component,), mixture=None)
        own = {new.name: fit.values[old.name] for new, old in zip(*model.component_blocks, blocks, strict=True) if new}
        if fit.model.fused:
            own |= {"category_rates": [fit.category_rates[number]], "category_weights": [1.0]}
        lengths = np.multiply(fit.branch_lengths, component.rate / mean)
        yield replace(fit, model=model, values=fit.values | own, branch_lengths=lengths)


def site_log_likelihoods(codes, allowed, tree, fit):
    if len(fit.model.components) > 1:
        each = [site_log_likelihoods(codes, allowed, tree, own) for own in components(fit)]
        return logsumexp(each + np.log(fit.class_weights)[:, None], axis=0)
    pinv, pi = fit.pinv or 0.0, np.array(fit.frequencies)
    scaled = np.multiply.outer(np.array(fit.category_rates) / (1 - pinv), rate_matrix(fit))
    below = {}  # [category, site, state]
    with np.errstate(divide="ignore"):
        for node, length in enumerate(fit.branch_lengths):
            own = np.log(allowed[codes[tree.taxa[node]]] * 1.0)[None] if tree.taxa[node] >= 0 else below.pop(node)
            peak = own.max(axis=2, keepdims=True)
            message = np.log(np.exp(own - peak) @ expm(scaled * length).clip(0).transpose(0, 2, 1)) + peak
            below[tree.parents[node]] = below.get(tree.parents[node], 0) + message
        (root,) = below.values()
        variable = logsumexp(root + np.log(pi) + np.log(fit.category_weights)[:, None, None], axis=(0, 2))
        return np.logaddexp(np.log1p(-pinv) + variable, np.log(pinv * (allowed[codes].all(axis=0) @ pi)))


def log_likelihood(alignment, tree, fit):
    allowed = alignment.alphabet.allowed
    lnl = site_log_likelihoods(alignment.codes, allowed, tree, fit).sum()
    if fit.model.rates.ascertainment:
        constant = np.tile(np.arange(alignment.alphabet.size), (alignment.taxa, 1))
        lnl -= alignment.sites * np.log1p(-np.exp(site_log_likelihoods(constant, allowed, tree, fit)).sum())
    return lnl
