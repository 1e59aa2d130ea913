"""Tell whether two pictures are copies of one, at any size and in any format."""

import numpy as np
from PIL import Image

SIDE = 16
"""Of a fingerprint, which rules out most pairs."""

_FINE, _BLOCK = 64, 4
_LEAST_CORRELATION = 0.98
_LARGEST_STRETCH = 0.03
_LARGEST_ERROR = 0.3  # in the worst block, in standard deviations of the picture


def fingerprint(image: Image.Image, side: int = SIDE) -> np.ndarray:
    return np.asarray(image.convert("L").resize((side, side), Image.Resampling.BILINEAR)).ravel()


def resemble(one: np.ndarray, aspect: float, others: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Return which of some fingerprints may be copies of one."""
    correlations = _standard(others) @ _standard(one) / len(one)
    return (correlations > _LEAST_CORRELATION) & (np.abs(np.log(aspects / aspect)) < _LARGEST_STRETCH)


def are_copies(one: Image.Image, other: Image.Image) -> bool:
    """Every part must agree, or pages of one layout and shots from one tripod would pass."""
    errors = _standard(fingerprint(one, _FINE)) - _standard(fingerprint(other, _FINE))
    blocks = errors.reshape(_FINE // _BLOCK, _BLOCK, -1, _BLOCK)
    return bool(np.sqrt(np.square(blocks).mean((1, 3)).max()) < _LARGEST_ERROR)


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(-1, np.float32, keepdims=True)
    return centred / np.maximum(centred.std(-1, keepdims=True), 1e-3)
