"""The Gram matrices of a classifier's grids, and their weighted sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from veduta.kernels.pfm.grids import FIXED, MOVING, Grid
from veduta.kernels.pfm.recipes import Recipe
from veduta.pipeline.classify.grams import gram


@dataclass(frozen=True)
class Comparison:
    """With `layout`, the sets are those of a counting recipe. Otherwise they are the one moving grid."""

    recipe: Recipe
    layout: bool
    client: Client
    progress: bool

    def moving(self, *sets: Any, **options: Any) -> np.ndarray:
        if self.layout:
            return self._on(MOVING, sets, **options)
        options |= {"feature_kernel": self.recipe.feature_kernel, "gamma": self.recipe.gamma}
        return gram(*sets, client=self.client, progress=self.progress, **options)

    def fixed(self, *sets: Any) -> list[np.ndarray]:
        return [self._on(grid, sets, c=0) for grid in FIXED if self.layout]

    def summed(self, weights: Sequence[float], *sets: Any, **options: Any) -> np.ndarray:
        """Only two matrices are held at once."""
        total = self.moving(*sets, **options)
        for weight, grid in zip(weights, FIXED, strict=False):
            if weight:
                total += np.multiply(term := self._on(grid, sets, c=0), weight, out=term)
        return total

    def _on(self, grid: Grid, sets: Sequence[Any], **options: Any) -> np.ndarray:
        on_grid = [grid.sets(np.asarray(shares)) for shares in sets]
        return gram(*on_grid, gamma=grid.gamma, client=self.client, progress=self.progress, **options)
