"""Three grids over one picture: the coarse one whose cells PFM may move, and two whose cells stay in place.

Moving cells know what a picture holds, and hardly where. Scenes and centred objects also need the layout.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veduta.kernels.pfm import machines
from veduta.kernels.pfm.recipes import Recipe

STRIPS = 4

WEIGHTS = (4.0, 0.0), (8.0, 4.0), (20.0, 10.0)
"""Those of the fixed grids, beside 1 for the moving one. The training images choose among these."""


class Grid(NamedTuple):
    """A cell spans some strips each way. The cells of a `fixed` grid are joined into a set of one feature."""

    span: int
    fixed: bool
    gamma: float

    def sets(self, shares: np.ndarray) -> np.ndarray:
        """From (images, crossings of strips, words), as a `counting` recipe gives them."""
        crossings = shares.reshape(len(shares), STRIPS, STRIPS, -1)
        cells = sliding_window_view(crossings, (self.span,) * 2, (1, 2)).sum((4, 5))
        roots = np.sqrt(cells, out=cells).reshape(
            len(shares), -1, shares.shape[2] if not self.fixed else cells[0].size
        )
        return np.divide(roots, np.maximum(roots.sum(2, keepdims=True), 1), out=roots)


MOVING, FIXED = Grid(3, False, 1), (Grid(2, True, 0.3), Grid(1, True, 0.3))


def counting(recipe: Recipe) -> Recipe:
    return replace(recipe, grid=STRIPS, overlap=0, power=1)


def best_layout(moving: np.ndarray, fixed: Sequence[np.ndarray], labels: np.ndarray) -> tuple[float, ...]:
    """Return the weights of the fixed grids' Gram matrices under which held-out sets are told apart best."""
    if not fixed:
        return ()
    return max(
        WEIGHTS, key=lambda weights: machines.cross_validate(summed(moving, fixed, weights), labels)[0]
    )


def summed(moving: np.ndarray, fixed: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    return moving + sum(weight * matrix for weight, matrix in zip(weights, fixed, strict=True))
