"""Map windows to a space in which the background has equal variance in every direction.

The covariance Sigma of a window is block Toeplitz. On a torus a little larger than the window it becomes
one small matrix a frequency, and `(Sigma + rI)^-1` is taken there (Hariharan, Malik and Ramanan, ECCV 2012).
"""

import numpy as np

from veduta.kernels.features.cells import UNIT
from veduta.kernels.learn.background import Background

RIDGE = 0.04
MARGIN = 2
"""Cells by which the torus exceeds the window."""


class RawSpace:
    """One feature's windows of one shape, centred and not whitened."""

    def __init__(self, background: Background, shape: tuple[int, int]) -> None:
        self.mean, self.shape = background.mean, shape
        self._spectrum, self._fourier = _spectrum(background, shape), _fourier(shape)

    def embed(self, windows: np.ndarray) -> np.ndarray:
        """Turn bytes (n, rows, columns, channels) into vectors whose dot products are the kernel."""
        return ((windows - self.mean) / UNIT).reshape(len(windows), -1)

    def template(self, vector: np.ndarray) -> np.ndarray:
        """Return the weights w (rows, columns, channels) with `w . (x - mean) = vector . embed(x)`.

        Rows of several vectors give one template each.
        """
        return vector.reshape(*vector.shape[:-1], *self.shape, -1) / UNIT

    def variance(self, weights: np.ndarray) -> float:
        """Return the variance of `weights . (x - mean)` over the background's windows."""
        channels = len(self.mean)
        parts = (self._fourier @ weights.reshape(-1, channels)).reshape(-1, 2, channels) * UNIT**2
        waves = parts[:, 0] + 1j * parts[:, 1]
        return float((waves.conj()[:, None] @ self._spectrum @ waves[:, :, None]).real.sum())


class WhiteSpace(RawSpace):
    """As RawSpace, with the kernel `(x - mean)' (Sigma + rI)^-1 (y - mean)`."""

    def __init__(self, background: Background, shape: tuple[int, int], ridge: float = RIDGE) -> None:
        super().__init__(background, shape)
        root = np.linalg.inv(
            np.linalg.cholesky(self._spectrum + ridge * np.eye(len(self.mean), dtype=np.float32))
        )
        # Multiplying by a complex matrix, in real numbers: (frequency, 2 channels, 2 channels).
        self._roots = np.block([[root.real, -root.imag], [root.imag, root.real]]).astype(np.float32)

    def embed(self, windows: np.ndarray) -> np.ndarray:
        count = len(windows)
        centred = np.subtract(windows.transpose(1, 2, 3, 0), self.mean[:, None], order="C")
        waves = self._fourier @ centred.reshape(self._fourier.shape[1], -1)
        return (self._roots @ waves.reshape(len(self._roots), -1, count)).reshape(-1, count).T

    def template(self, vector: np.ndarray) -> np.ndarray:
        waves = vector.reshape(-1, *self._roots.shape[:2]).swapaxes(0, 1) @ self._roots
        waves = waves.swapaxes(0, 1).reshape(*vector.shape[:-1], len(self._fourier), -1)
        return (self._fourier.T @ waves).reshape(*vector.shape[:-1], *self.shape, -1)

    def template_covariance(self) -> np.ndarray:
        """Return (channels, channels), up to a factor: how one cell varies among whitened templates."""
        channels = len(self.mean)
        root = self._roots[:, :channels, :channels] + 1j * self._roots[:, channels:, :channels]
        inverse = root.conj().swapaxes(1, 2) @ root
        return (inverse @ self._spectrum @ inverse).real.mean(0)


def _phases(shape: tuple[int, int], down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The torus's waves at some offsets. Across, half of the frequencies describe a real signal."""
    height, width = (side + MARGIN for side in shape)
    return (
        np.exp(-2j * np.pi * np.outer(np.arange(height), down) / height).astype(np.complex64),
        np.exp(-2j * np.pi * np.outer(np.arange(width // 2 + 1), across) / width).astype(np.complex64),
    )


def _spectrum(background: Background, shape: tuple[int, int]) -> np.ndarray:
    """Return (frequency, channels, channels)."""
    span, _, channels, _ = background.covariance.shape
    offsets = np.arange(span) - span // 2
    down, across = _phases(shape, offsets, offsets)
    partial = across @ background.covariance.reshape(span, span, -1).astype(np.complex64)
    return (down @ partial.reshape(span, -1)).reshape(-1, channels, channels)


def _fourier(shape: tuple[int, int]) -> np.ndarray:
    """The length-keeping transform from stored cells to each frequency's real and imaginary part."""
    height, width = (side + MARGIN for side in shape)
    down, across = _phases(shape, np.arange(shape[0]), np.arange(shape[1]))
    twins = np.where(2 * np.arange(len(across)) % width == 0, 1, 2)
    waves = np.kron(down, across * np.sqrt(twins / (height * width))[:, None]) / UNIT
    return np.stack([waves.real, waves.imag], 1).reshape(-1, waves.shape[1]).astype(np.float32)
