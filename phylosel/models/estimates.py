"""A model with a value for every parameter, and the process at each kind of site that follows from it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from phylosel.data.arrays import Floats
from phylosel.models.family import FrequencyMode
from phylosel.models.model import WEIGHTS, Model
from phylosel.models.parameters import Values
from phylosel.models.rates import Rates


class SiteClasses(NamedTuple):
    """A site evolves under the Q of one class's component, at that class's rate; or else it never changes."""

    q: Floats  # [component, state, state], each with a mean rate of 1
    root: Floats  # [component, state]: the stationary frequencies
    component: NDArray[np.intp]  # [class]
    rate: Floats  # [class]
    weight: Floats  # [class]
    invariant: Floats  # [state]: the chance of an invariable site of that state. With `weight`, it sums to 1.

    def eigensystem(self) -> tuple[Floats, Floats, Floats]:
        """Per component, the values, U and V of Q = U diag(values) V."""
        roots = np.sqrt(self.root)[:, :, None]
        # The added term singles out the stationary vector, even where groups of states give Q several zero values.
        values, vectors = np.linalg.eigh(self.q * roots / roots.mT + roots * roots.mT)
        values[:, -1] = 0.0  # the stationary one, free of rounding error however long the branch
        return np.minimum(values, 0.0), vectors / roots, (vectors * roots).mT

    def transitions(self, lengths: Floats) -> Floats:
        """[branch, class, state, state]: exp(Q rate length)."""
        values, left, right = (part[self.component] for part in self.eigensystem())
        growth = np.expm1(np.multiply.outer(lengths, values * self.rate[:, None]))
        return np.maximum(np.eye(values.shape[1]) + left * growth[:, :, None] @ right, 0.0)


class Estimates(Struct, frozen=True):
    model: Model
    # By the name of each of the model's blocks. `category_rates` and `category_weights` are there for any model.
    values: Mapping[str, Values]

    def __hash__(self) -> int:
        return hash(self.model)

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def scheme(self) -> str:
        return self.model.scheme

    @property
    def frequency_mode(self) -> FrequencyMode:
        return self.model.frequency_mode

    @property
    def rate_model(self) -> Rates:
        return self.model.rates

    @property
    def exchangeabilities(self) -> Values:
        """The upper triangle, row by row. Of a mixture, its first component's."""
        return self.exchangeabilities_of(0)

    @property
    def frequencies(self) -> Values:
        """Of a mixture, the mean of its `profiles`."""
        if not self.model.is_mixture:
            return self.values["frequencies"]
        return tuple(np.dot(self.class_weights, self.profiles).tolist())

    @property
    def profiles(self) -> list[Values]:
        """Each component's frequencies."""
        return [self.values[blocks.frequencies.name] for blocks in self.model.component_blocks]

    @property
    def class_weights(self) -> Values:
        """Each component's share of the sites."""
        return self.category_weights if self.model.fused else self.values.get(WEIGHTS, (1.0,))

    @property
    def pinv(self) -> float | None:
        return self.values.get("pinv", (None,))[0]

    @property
    def alpha(self) -> float | None:
        return self.values.get("alpha", (None,))[0]

    @property
    def category_rates(self) -> Values:
        """Their weighted mean is 1, before the division by 1 - pinv."""
        return self.values["category_rates"]

    @property
    def category_weights(self) -> Values:
        return self.values["category_weights"]

    def site_classes(self) -> SiteClasses:
        """Q_ij = exchangeability_ij frequency_j. The variable sites are 1 / (1 - pinv) faster, for a mean rate of 1."""
        root = np.array(self.profiles)
        count, states = root.shape
        exchange = np.zeros((count, states, states))
        exchange[:, *np.triu_indices(states, 1)] = [self.exchangeabilities_of(number) for number in range(count)]
        flow = (exchange + exchange.mT) * root[:, None]
        leaving = flow.sum(axis=2)
        q = (flow - leaving[:, None] * np.eye(states)) / (root * leaving).sum(axis=1)[:, None, None]
        pinv, shares, fused = self.pinv or 0.0, np.array(self.class_weights), self.model.fused
        component = np.repeat(np.arange(count), self.model.classes // count)
        category = np.arange(self.model.classes) % len(self.category_rates)
        rate = np.array([own.rate for own in self.model.components])[component] * np.take(self.category_rates, category)
        weight = shares[component] * (1.0 if fused else np.take(self.category_weights, category))
        rate /= (1 - pinv) * ((rate * weight).sum() if count > 1 else 1.0)
        return SiteClasses(q, root, component, rate, weight * (1 - pinv), invariant=pinv * (shares @ root))

    def exchangeabilities_of(self, component: int) -> Values:
        family, (frequencies, block) = self.model.components[component].family, self.model.component_blocks[component]
        base = family.base(self.values[frequencies.name])
        if not block:
            return base
        rates, parameters = list(base), self.values[block.name]
        for pair, index, power in family.design.terms:
            rates[pair] = rates[pair] * parameters[index] ** power
        return tuple(rates)


class Fit(Estimates, frozen=True):
    """One model at its maximum likelihood."""

    lnl: float
    branch_lengths: Values  # in the order of the tree's branches
    on_bound: tuple[str, ...] = ()  # estimates that stopped at a limit, such as "alpha" or "rate AG"
    tree: str | None = None  # Newick, only where the model has a topology of its own

    @property
    def k(self) -> int:
        """Free parameters, branches included."""
        return self.model.free_parameters + len(self.branch_lengths)
