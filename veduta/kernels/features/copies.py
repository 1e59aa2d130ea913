"""Tell whether two pictures are copies of one, at any size and in any format."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

SIDE = 16
"""Of a fingerprint, which rules out most pairs."""

_FINE, _BLOCK = 64, 4
_LEAST_CORRELATION = 0.98
_LARGEST_STRETCH = 0.03
_LARGEST_ERROR = 0.3  # in the worst block, in standard deviations of the picture
_DETAIL_ERROR, _NOISE = 0.8, 0.02  # as a share of a block's detail, to which noise is added


def fingerprint(image: Image.Image, side: int = SIDE) -> np.ndarray:
    return np.asarray(image.convert("L").resize((side, side), Image.Resampling.BILINEAR)).ravel()


def resemble(one: np.ndarray, aspect: float, others: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Return which of some fingerprints may be copies of one."""
    return resemblance(one[None], np.array([aspect]), others, aspects)[:, 0] > 0


def resemblance(
    ones: np.ndarray, own_aspects: np.ndarray, others: np.ndarray, aspects: np.ndarray
) -> np.ndarray:
    """Return the correlations (others, ones) of fingerprints, or 0 where they cannot be copies."""
    left, right = (
        SIDE**2 * prints.astype(float) - prints.sum(1, float, keepdims=True) for prints in (others, ones)
    )
    lengths = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
    correlations = left @ right.T / lengths.clip(1)  # sums of whole numbers, which no order changes
    shaped = np.abs(np.log(aspects[:, None] / own_aspects)) < _LARGEST_STRETCH
    return correlations * (shaped & (correlations > _LEAST_CORRELATION))


def are_copies(one: Image.Image, other: Image.Image) -> bool:
    """Every part must agree, or pages of one layout and shots from one tripod would pass.

    So must the fine detail, since beside a black scanner bed the writing on a page hardly counts.
    """
    first, second = (_standard(fingerprint(picture, _FINE)).reshape(_FINE, _FINE) for picture in (one, other))
    if _by_block(first - second, _BLOCK).max() >= _LARGEST_ERROR:
        return False
    first, second = (
        grey - sliding_window_view(np.pad(grey, 1, "edge"), (3, 3)).mean((2, 3)) for grey in (first, second)
    )
    error, *details = (_by_block(grey, 2 * _BLOCK) for grey in (first - second, first, second))
    return bool((error < _DETAIL_ERROR * (np.maximum(*details) + _NOISE)).all())


def _by_block(values: np.ndarray, side: int) -> np.ndarray:
    """The root mean square in each block."""
    return np.sqrt(np.square(values).reshape(_FINE // side, side, -1, side).mean((1, 3)))


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(-1, np.float32, keepdims=True)
    return centred / np.maximum(centred.std(-1, keepdims=True), 1e-3)
