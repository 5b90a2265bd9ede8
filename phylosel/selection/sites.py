"""Each site's posterior class, rate and frequencies under one fit."""

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.io.newick import read_own_tree
from phylosel.models.estimates import Fit
from phylosel.results.sites import Site, Sites


def site_posteriors(alignment: Alignment, fit: Fit, newick: str) -> Sites:
    tree, classes, model = read_own_tree(newick, alignment.names), fit.site_classes(), fit.model
    patterns = compress(alignment, tree.tips)
    coordinates = Coordinates(build_rows(patterns, tree))
    posteriors = Fitter(coordinates).posteriors(model, coordinates.point(fit), fit.values)
    by_category = posteriors.reshape(-1, model.rates.categories, patterns.count).sum(axis=0)
    by_component = posteriors.reshape(len(model.components), -1, patterns.count).sum(axis=1)
    invariable = 1 - by_category.sum(axis=0)
    by_component /= by_component.sum(axis=0)  # as in IQ-TREE, given that the site is not invariable
    columns = (
        np.einsum("c,cp->p", classes.rate, posteriors),
        np.vstack([invariable, by_category]).argmax(axis=0),
        by_component.argmax(axis=0) + 1,
        by_component.max(axis=0),
    )
    profiles = map(tuple, np.einsum("mp,ms->ps", by_component, classes.root).tolist())
    rows = list(zip(*(column.tolist() for column in columns), profiles, strict=True))
    fitted = patterns.shared_states == 0 if model.rates.ascertainment else np.ones(patterns.count, bool)
    numbered = enumerate(patterns.of_site.tolist(), 1)
    return Sites(fit, tuple(Site(site, *rows[pattern]) for site, pattern in numbered if fitted[pattern]))
