"""A short code for each cell, on which a template of any shape can be scanned cheaply.

A code is 16 linear projections of the cell, all features together, in 7 bits each. With the cells'
covariance C, and the covariance W of a whitened template's cells, the projections are the leading solutions
of `C W C p = l C p`. They keep the most of a score's variance, as principal components would for W = I.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from veduta.kernels.features.cells import LARGEST
from veduta.kernels.learn.background import TILE, Background
from veduta.kernels.learn.whitening import WhiteSpace
from veduta.kernels.scan.windows import Template

LENGTH = 16
CENTRE = 64
SPREAD = 18.0
"""A projection's standard deviation in code units, so that codes reach 3.5 of them each way."""

_BATCH = 2048  # cells whose floats stay in the processor's cache


@dataclass(frozen=True)
class CellCoder:
    """`code = CENTRE + gains * ((cell - mean) @ projection)`, and `cell ~ mean + decoder @ (code - CENTRE)`.

    `projection` (channels, LENGTH) is int8, so a cell's code does not depend on the order of the sums.
    """

    mean: np.ndarray
    projection: np.ndarray
    gains: np.ndarray
    decoder: np.ndarray

    @classmethod
    def fit(cls, backgrounds: Sequence[Background], covariance: np.ndarray) -> CellCoder:
        """Learn from each feature's statistics and the covariance of whole cells, in stored units."""
        c = covariance + np.eye(len(covariance))  # rounding noise, which also keeps it invertible
        w = scipy.linalg.block_diag(*(WhiteSpace(b, (TILE, TILE)).template_covariance() for b in backgrounds))
        directions = scipy.linalg.eigh(c @ w @ c, c)[1][:, : -LENGTH - 1 : -1]
        peaks = directions[np.abs(directions).argmax(0), np.arange(directions.shape[1])]
        projection = np.rint(directions / peaks * LARGEST)
        gains = SPREAD / np.sqrt(np.diag(projection.T @ c @ projection))
        scaled = projection * gains
        decoder = np.linalg.solve(scaled.T @ c @ scaled, scaled.T @ c).T
        mean = np.concatenate([b.mean for b in backgrounds])
        return cls(mean, projection.astype(np.int8), gains.astype(np.float32), decoder.astype(np.float32))

    def encode(self, cells: Sequence[np.ndarray]) -> np.ndarray:
        """Turn one array (cells, channels) a feature into uint8 (cells, LENGTH)."""
        projection = self.projection.T.astype(np.float32)
        shift = (CENTRE + 0.5 - self.gains * (self.mean.astype(float) @ self.projection)).astype(np.float32)
        codes = np.empty((len(cells[0]), len(self.gains)), np.uint8)
        for first in range(0, len(codes), _BATCH):
            batch = np.concatenate([part[first : first + _BATCH] for part in cells], 1).astype(np.float32)
            # Transposed, because NumPy is slow on short rows.
            values = projection @ batch.T * self.gains[:, None] + shift[:, None]
            codes[first : first + _BATCH] = values.clip(0, LARGEST).T
        return codes

    def template(self, exact: Template, channels: np.ndarray) -> Template:
        """Return the template on codes whose scores best follow one on the given channels of the cells."""
        weights = np.concatenate(exact.weights, 2) @ self.decoder[channels] * exact.scale
        centre = np.full(len(self.gains), float(CENTRE))
        return Template.round([weights], [centre], exact.overhang, exact.score_of(self.mean[channels]))
