"""Measure what a backbone's cues score by chance, by searching some of a store's images with each other."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from veduta.kernels.deep.detector import DeepBackground, parts
from veduta.kernels.deep.patches import TILE, Embedding, unit

IMAGES = 32
"""Those that are searched. Half of them are the queries too."""

HARDER, TAIL = 1.0, 1.75
"""A real query's best box scores this much more by chance, and its upper tail is this much longer."""


class Calibration(NamedTuple):
    """The `usual` score and the `spread` of a detector in an unrelated image, and that of vectors' cosines.

    They are drawn toward these defaults, at least halfway, since a query need not look like the collection.
    """

    usual: float = 7.0
    spread: float = 3.0
    cosine_spread: float = 0.11

    @classmethod
    def measure(cls, images: Iterable[Embedding], background: DeepBackground) -> Self:
        """Spreads come from the lower half of the scores, where there are no true matches."""
        tiles = [(parts(image.vectors)[0] / 2, image.patches[:TILE, :TILE].copy()) for image in images]
        scores = []
        for n, (vector, patches) in list(enumerate(tiles))[::2]:
            middle = patches[tuple(slice(side // 5, side - side // 5) for side in patches.shape[:2])]
            detector = background.detector([[(vector, middle)]], middle.shape[1] / len(middle))
            for other, theirs in tiles[:n] + tiles[n + 1 :]:
                cosine = unit(other - background.centre) @ detector.vector
                scores += [(box[0], cosine) for box in detector.boxes(theirs, 1)]
        if not scores:
            return cls()
        low, median = np.percentile(scores, (16, 50), axis=0)
        measured = np.divide([median[0] + HARDER, *(median - low) * (TAIL, 1)], cls()).clip(1 / 3, 3)
        return cls(*(cls() * measured ** ((len(tiles) / IMAGES) ** 2 / 2)).tolist())
