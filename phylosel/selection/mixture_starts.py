"""Starting points for a mixture, made from the optimum of a model with other components."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature, guess_curvature
from phylosel.engine.layout import layout_of
from phylosel.engine.records import COMMON
from phylosel.models.model import WEIGHTS, Model, embedding
from phylosel.selection.local_optima import LocalOptimum
from phylosel.selection.starts import embed

Origins = Sequence[int | None]  # for each component, the one of another model whose parameters it takes, if any


def carried(coordinates: Coordinates, source: LocalOptimum, model: Model, origins: Origins) -> tuple[Floats, Curvature]:
    """The source's point and curvature, as far as `model` has them. Its other coordinates are 0."""
    sources = _sources(coordinates, source.optimum.model, model, origins)
    point = np.where(sources >= 0, source.optimum.point[sources], 0.0)
    if (weights := model.block(WEIGHTS)) and not source.optimum.model.block(WEIGHTS):
        point = coordinates.with_values(model, point, {WEIGHTS: weights.typical})
    return point, source.curvature.moved(sources, guess_curvature(coordinates, model, point).diagonal)


def embedded(coordinates: Coordinates, nested: Optimum, model: Model) -> Floats:
    """The same process as a point of a mixture that contains it. The other classes are empty."""
    places = embedding(nested.model, model) or []
    origins = [places.index(number) if number in places else None for number in range(len(model.components))]
    wider = embed(coordinates, nested, nested.model.with_rates(model.rates))
    sources, own = _sources(coordinates, wider.model, model, origins), coordinates.fit(nested).class_weights
    weights = [0.0 if origin is None else own[origin] for origin in origins]
    return coordinates.with_values(model, np.where(sources >= 0, wider.point[sources], 0.0), {WEIGHTS: weights})


def by_weight(coordinates: Coordinates, optimum: Optimum) -> Optimum:
    """With its heaviest class first."""
    order = np.argsort(np.negative(coordinates.fit(optimum).class_weights), kind="stable").tolist()
    model = replace(optimum.model, components=tuple(optimum.model.components[number] for number in order))
    sources = _sources(coordinates, optimum.model, model, order)
    return replace(optimum, model=model, point=optimum.point[sources], gradient=optimum.gradient[sources])


def _sources(coordinates: Coordinates, old: Model, new: Model, origins: Origins) -> NDArray[np.intp]:
    """For each of the new model's coordinates, the old one's that means the same, or -1."""
    b, before, after = coordinates.branches, layout_of(old).places, layout_of(new).places
    sources = np.append(np.arange(b + COMMON), np.full(layout_of(new).size - COMMON, -1))
    pairs = [(block, block) for block in new.rates.blocks if block in old.rates.blocks]
    for number, origin in enumerate(origins):
        if origin is not None:
            pairs += zip(old.component_blocks[origin], new.component_blocks[number], strict=True)  # type: ignore[arg-type]
            if WEIGHTS in before and WEIGHTS in after:
                sources[b + after[WEIGHTS].start + number] = b + before[WEIGHTS].start + origin
    for first, second in pairs:
        if first and second and first.name in before and second.name in after:
            sources[b:][after[second.name]] = b + np.r_[before[first.name]]
    return sources
