"""What an ordinary window looks like: the mean cell, and the covariance between cells at each offset.

The covariance comes from the mean periodogram of square tiles, padded with zeros so that offsets do not
wrap around. That keeps its spectrum positive on a torus of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from veduta.kernels.features.cells import UNIT

TILE = 12
"""Cells along the side of a tile. Cells that are this far apart count as independent."""

PRIOR_TILES = 100
"""The generic prior weighs as much as this many tiles: about three images."""

PRIOR_DECAY = 0.5
"""Under the prior, the correlation between two cells falls by this factor with each step apart."""

_TORUS = 2 * TILE


@dataclass(frozen=True)
class Background:
    """One feature's statistics: `mean` (channels) in stored units, and `covariance` in feature units.

    `covariance[TILE - 1 + dy, TILE - 1 + dx, a, b]` pairs channel a at (y + dy, x + dx) with b at (y, x).
    """

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def pooled(cls, each: Sequence[Self], shares: Sequence[float]) -> Self:
        """Those of several collections together, given their shares of the images.

        How their means differ adds to the covariance at every offset, as it would in one periodogram.
        """
        mean = np.average([one.mean for one in each], 0, shares)
        gaps, taper = [(one.mean - mean) / UNIT for one in each], 1 - np.abs(np.arange(1 - TILE, TILE)) / TILE
        between = np.average([np.outer(gap, gap) for gap in gaps], 0, shares)
        within = np.average([one.covariance for one in each], 0, shares)
        covariance = within + np.multiply.outer(np.outer(taper, taper), between)
        return cls(mean.astype(np.float32), covariance.astype(np.float32))


def cut_tiles(levels: Sequence[np.ndarray], most: int) -> np.ndarray:
    """Return at most `most` tiles (n, TILE, TILE, channels), spread evenly over a pyramid.

    A level that is narrower than a tile is repeated to fill one.
    """
    places = [
        (level, y, x) for level in levels for y in _starts(level.shape[0]) for x in _starts(level.shape[1])
    ]
    places = [p for p in places if min(p[0].shape[:2]) >= TILE] or places
    chosen = np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)
    steps = np.arange(TILE)
    return np.stack(
        [a[(y + steps) % len(a)][:, (x + steps) % a.shape[1]] for a, y, x in (places[n] for n in chosen)]
    )


def _starts(side: int) -> range:
    return range(side % TILE // 2, side - TILE + 1, TILE) or range(1)


def periodogram(tiles: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the sum over tiles of one (channels, channels) outer product a frequency."""
    centred = (tiles.transpose(1, 2, 0, 3) - mean.astype(np.float32)) / UNIT
    waves = scipy.fft.rfft2(centred, (_TORUS, _TORUS), axes=(0, 1))
    return waves.swapaxes(2, 3) @ waves.conj()


def estimate(mean: np.ndarray, periodograms: np.ndarray, tiles: int) -> Background:
    """Finish the statistics from the summed periodograms of `tiles` tiles, shrunk toward the prior."""
    lags = scipy.fft.irfft2(periodograms / (tiles * TILE * TILE), (_TORUS, _TORUS), axes=(0, 1))
    measured = np.roll(lags, (TILE - 1, TILE - 1), (0, 1))[:-1, :-1]
    steps = np.abs(np.arange(1 - TILE, TILE))
    decay = PRIOR_DECAY**steps * (1 - steps / TILE)
    prior = np.multiply.outer(np.outer(decay, decay), lags[0, 0])
    share = PRIOR_TILES / (PRIOR_TILES + tiles)
    return Background(mean.astype(np.float32), ((1 - share) * measured + share * prior).astype(np.float32))
