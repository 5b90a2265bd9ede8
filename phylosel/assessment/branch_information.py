"""The information among the branch lengths alone, scaled to a diagonal of about 1, and the ways to invert it."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse.linalg import LinearOperator, cg

from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree

FLAT = 1e-5  # an information below this, against a diagonal of 1, is numerical noise
_FLAT_SHARE = 1e-3  # how much of a function's gradient may point along flat directions
_COLOURS = 48  # enough to keep branches of one colour about four apart, where their errors hardly correlate
_PRECISE, _ROUGH = 1e-5, 3e-3  # residuals, for a solution that goes into a difference and for one that is the result
_MOST_STEPS = 300


class Inverse(Protocol):
    def solve(self, vectors: Floats) -> Floats:
        """The inverse times each row."""

    def variances(self, slopes: Floats) -> Floats:
        """Of the functions with these gradients; infinite where lnL is flat."""

    def diagonal(self) -> Floats:
        """The variance of each coordinate."""


class Dense:
    """From the whole matrix. Time and memory grow at least with the square of its size."""

    def __init__(self, information: Floats) -> None:
        values, vectors = np.linalg.eigh(
            (information + information.T) / 2 if np.isfinite(information).all() else np.zeros_like(information)
        )
        flat = values < FLAT
        self._values, self._vectors, self._flat = values[~flat], vectors[:, ~flat], vectors[:, flat]

    def solve(self, vectors: Floats) -> Floats:
        return (vectors @ self._vectors / self._values) @ self._vectors.T

    def variances(self, slopes: Floats, rest: float = 0.0) -> Floats:
        """`rest` is the squared norm of the gradients in other coordinates."""
        known = np.square(slopes @ self._flat).sum(axis=1) <= _FLAT_SHARE * (np.square(slopes).sum(axis=1) + rest)
        return np.where(known, (np.square(slopes @ self._vectors) / self._values).sum(axis=1), np.inf)

    def diagonal(self) -> Floats:
        return self.variances(np.eye(len(self._vectors)))


class Iterative:
    """By conjugate gradients, from products with the matrix. Time and memory are linear in its size.

    For the diagonal, one solution serves all the branches of one colour. One that does not converge is NaN, and no
    error that depends on it is reported.
    """

    def __init__(self, times: Callable[[Floats], Floats], colours: NDArray[np.intp]) -> None:
        self._times, self._colours = times, colours

    def solve(self, vectors: Floats, residual: float = _PRECISE) -> Floats:
        shape = (len(self._colours),) * 2
        matrix = LinearOperator(shape, lambda vector: self._times(vector) + FLAT * vector, dtype=float)
        found = (cg(matrix, vector, rtol=residual, maxiter=_MOST_STEPS) for vector in vectors)
        return np.reshape([solution * (np.nan if failed else 1) for solution, failed in found], vectors.shape)

    def variances(self, slopes: Floats) -> Floats:
        return self._unless_flat((slopes * self.solve(slopes)).sum(axis=1), np.square(slopes).sum(axis=1))

    def diagonal(self) -> Floats:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(self._colours))  # so that distant branches cancel
        probes = (np.unique(self._colours)[:, None] == self._colours) * signs
        return self._unless_flat((probes * self.solve(probes, _ROUGH)).sum(axis=0), 1.0)

    @staticmethod
    def _unless_flat(variances: Floats, norms: Floats | float) -> Floats:
        return np.where((variances >= 0) & (variances * FLAT <= _FLAT_SHARE * norms), variances, np.inf)


def distant_colours(tree: Tree, free: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each free branch in turn, the colour whose nearest use lies the most free branches away."""
    parents, steps, colours = tree.parents.tolist(), np.where(free, 1.0, 0.01), np.zeros(len(free), np.intp)
    path = [(len(parents) - 1, np.full(_COLOURS, np.inf))]  # from the root down: nodes, and their distances by colour
    for branch in reversed(range(len(free))):
        while path[-1][0] != parents[branch]:
            node, below = path.pop()
            np.minimum(path[-1][1], below + steps[node], out=path[-1][1])
        above = path[-1][1]
        path.append((branch, own := above + steps[branch]))
        if free[branch]:
            colours[branch] = colour = above.argmax()
            above[colour] = own[colour] = 0.0
    return colours
