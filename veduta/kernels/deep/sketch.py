"""A detector for a free-hand sketch, whose parts lie only roughly where a photo has them."""

from dataclasses import dataclass

import numpy as np

from veduta.kernels.deep import stretch
from veduta.kernels.deep.patches import pool
from veduta.kernels.deep.whitening import Whitening, cosines_with
from veduta.kernels.jit import kernel

CELLS = 196

REACH, SPRING = 3, 0.03
"""A cell may move this far along each axis, and its cosine loses this for the square of the distance."""

STIFFNESS = 0.05

BY_CHANCE = 0.08, 0.02
"""The mean and standard deviation of a detector's best score in an unrelated image, with any network."""


def sketch_cells(patches: np.ndarray, ink: np.ndarray, whiten: Whitening) -> tuple[np.ndarray, np.ndarray]:
    """Return a sketch's whitened cells and their weights, given how much `ink` each cell has.

    The patches' own mean says little but "ink on paper", so that is taken away in place of the collection's.
    Blank paper has no weight, since a photo may have anything there.
    """
    cells, weights = np.rint(pool(patches, ink.shape)).astype(np.int8), np.minimum(ink, ink.mean())
    return whiten(cells, cells.mean((0, 1))), (weights / (weights.sum() or 1)).astype(np.float32)


@dataclass(frozen=True)
class SketchDetector:
    """A box scores the weighted mean cosine of each of the `cells` with the best patch near its place.

    An image's patches are first pooled, `step` along each side of a cell.
    """

    cells: np.ndarray
    weights: np.ndarray
    aspect: float
    whiten: Whitening
    step: int

    def boxes(self, patches: np.ndarray, count: int, tallness: float = 1) -> np.ndarray:
        """As `Detector.boxes`."""
        shape = -(-len(patches) // self.step), -(-patches.shape[1] // self.step)
        cells = np.rint(pool(patches, shape)).astype(np.int8) if self.step > 1 else patches
        inked, responses = self.weights > 0, np.zeros((*self.weights.shape, *shape), np.float32)
        likeness = cosines_with(self.whiten(cells))(self.cells[inked.ravel()]).reshape(-1, *shape)
        moved = _moved(_moved(likeness).swapaxes(1, 2).copy()).swapaxes(1, 2)
        responses[inked] = moved * self.weights[inked, None, None]
        tall, wide = np.divide(patches.shape[:2], shape)
        found = stretch.best_boxes(responses, self.aspect * tallness * tall / wide, STIFFNESS, count)
        return found * (1, wide, tall, wide, tall)


@kernel
def _moved(likeness: np.ndarray) -> np.ndarray:
    """Give each place the best of its neighbours in the rows above and below, less the cost of the move."""
    best = likeness.copy()
    cells, rows, columns = likeness.shape
    for n in range(cells):
        for y in range(rows):
            for other in range(max(y - REACH, 0), min(y + REACH + 1, rows)):
                cost = np.float32(SPRING * (other - y) ** 2)
                for x in range(columns):
                    best[n, y, x] = max(best[n, y, x], likeness[n, other, x] - cost)
    return best
