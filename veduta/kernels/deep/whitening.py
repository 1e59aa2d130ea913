"""Whiten single patches, so that their cosines say more than what all of a collection's patches share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from veduta.kernels.deep.patches import SPREAD
from veduta.kernels.int8.products import Matrix
from veduta.kernels.jit import kernel

CHANNELS = 256


class Whitening:
    """Takes int8 patches to their strongest directions, each of equal variance, and then to one length."""

    def __init__(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        variances, axes = (part[-CHANNELS:] for part in map(np.transpose, np.linalg.eigh(covariance)))
        peaks = axes[np.arange(len(axes)), np.abs(axes).argmax(1)]  # their signs undo LAPACK's, which vary
        self._axes = np.rint(127 * axes / peaks[:, None]).astype(np.int8, order="C")
        self._gains = (np.abs(peaks) / np.sqrt(variances.clip(1e-3 * variances[-1] + 1e-9))).astype(
            np.float32
        )
        self._mean, self._project = mean, Matrix(self._axes)
        self._offsets = (self._axes @ mean).astype(np.float32)

    def __call__(self, patches: np.ndarray, mean: np.ndarray | None = None) -> np.ndarray:
        """Return int8 (patches, channels). `mean` is taken away in place of the collection's."""
        offsets = self._offsets if mean is None else (self._axes @ mean).astype(np.float32)
        return _to_length(self._project(patches.reshape(-1, len(self._mean))), offsets, self._gains)


def cosines_with(patches: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives the cosines of any whitened patches, a row for each, with these."""
    return partial(Matrix(patches), scales=1 / (SPREAD**2 * patches.shape[1]))


@kernel
def _to_length(values: np.ndarray, offsets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape, np.int8)
    for n in range(len(values)):
        patch, square = values[n], np.float32(1e-20)
        for c in range(len(patch)):
            patch[c] = (patch[c] - offsets[c]) * gains[c]
            square += patch[c] * patch[c]
        scale = np.float32(SPREAD * np.sqrt(len(patch) / square))
        for c in range(len(patch)):
            result[n, c] = np.rint(min(max(patch[c] * scale, np.float32(-127)), np.float32(127)))
    return result
