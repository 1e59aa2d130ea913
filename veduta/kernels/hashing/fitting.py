"""Learn bilinear hash functions from a sample of windows.

They act on a window's leading principal components, whitened, with a constant as long as a typical window
appended. Bits are fitted one at a time, so that windows which are nearly parallel agree and windows which
are nearly perpendicular differ.
"""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.features.cells import LARGEST
from veduta.kernels.hashing.hasher import Hasher
from veduta.kernels.scan.codes import CENTRE
from veduta.kernels.scan.windows import cut_window

BITS = 20
COMPONENTS = 256
POINTS = 1500
"""The bits are fitted to every pair of this many windows."""

_STEPS, _RATE = 40, 0.05
_SHARPNESS = 1.5  # each factor's root mean square at the start, where tanh is neither flat nor linear


def sample_windows(levels: Sequence[np.ndarray], shape: tuple[int, int], count: int, seed: int) -> np.ndarray:
    """Draw uint8 (count, rows, columns, channels) evenly from the windows of one pyramid of cell codes."""
    places = np.array([np.maximum(np.subtract(level.shape[:2], shape) + 1, 1) for level in levels])
    rng, blank = np.random.default_rng(seed), np.full(levels[0].shape[2], CENTRE, np.uint8)
    chosen = rng.choice(len(levels), count, p=places.prod(1) / places.prod(1).sum())
    corners = rng.integers(places[chosen]).tolist()
    return np.stack(
        [cut_window(levels[n], y, x, shape, blank) for n, (y, x) in zip(chosen, corners, strict=True)]
    )


def fit_hasher(windows: np.ndarray, bits: int = BITS) -> Hasher:
    """Learn from uint8 (n, rows, columns, channels).

    Bit j starts as the sign of component j: u is that axis, and v is the constant's.
    """
    centred = windows.reshape(len(windows), -1) - np.float32(CENTRE)
    axes, deviations = _components(centred, COMPONENTS)
    whiten, constant = axes / deviations[:, None], np.sqrt(len(axes))
    points = centred[np.linspace(0, len(centred) - 1, min(POINTS, len(centred))).astype(int)] @ whiten.T
    start = np.zeros((bits, 2, len(axes) + 1), np.float32)
    start[:, 0, :-1], start[:, 1, -1] = np.eye(bits, len(axes)), 1
    pairs = learn_pairs(np.c_[points, np.full(len(points), constant)], start)

    directions, ends = pairs[..., :-1], pairs[..., -1]
    filters, shape = directions @ whiten, (bits, 2, *windows.shape[1:])
    # A factor that is almost constant gets a gain that keeps its shift within 32 bits.
    gains = LARGEST / np.maximum(np.abs(filters).max(2), 1e-4 * np.abs(ends) * constant)
    rounded = np.rint(filters * gains[..., None]).astype(np.int8)
    return Hasher(
        rounded.reshape(shape),
        np.rint(ends * constant * gains - CENTRE * rounded.sum(2)).astype(np.int32),
        (directions @ (axes * deviations[:, None])).astype(np.float32).reshape(shape),
        (ends / constant).astype(np.float32),
    )


def learn_pairs(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return (bits, u or v, dimensions), improved from `start` on the rows of `points`.

    Each bit b maximises `b' R b` by Nesterov's steps, with `tanh(t / 2)` for the sign. R starts as
    `bits * S`, and loses `b b'` after each bit.
    """
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    residue, pairs = len(start) * _targets(points), np.empty(start.shape, np.float32)
    for bit, pair in enumerate(start.astype(np.float32)):
        spread = np.sqrt(((pair @ points.T) ** 2).mean(1, keepdims=True))
        pair = before = pair * _SHARPNESS / np.maximum(spread, 1e-3)
        for step in range(_STEPS):
            ahead = pair + step / (step + 3) * (pair - before)
            factors = ahead @ points.T
            soft = np.tanh(factors.prod(0) / 2)
            slope = (residue @ soft * (1 - soft**2) * factors[::-1]) @ points
            length = _RATE * np.linalg.norm(ahead) / (step + 1) ** 0.5
            before, pair = pair, ahead + length * slope / (np.linalg.norm(slope) + 1e-20)
        signs = np.sign((pair @ points.T).prod(0))
        residue -= np.outer(signs, signs)
        pairs[bit] = pair
    return pairs


def _targets(points: np.ndarray) -> np.ndarray:
    """S = 2|cos| - 1, which goes to 1 above the mean of each row's top 5% and to -1 below the bottom 5%'s."""
    cosines = np.abs(points @ points.T)
    ranked, few = np.sort(cosines, 1), max(len(points) // 20, 1)
    low, high = ranked[:, :few].mean(), ranked[:, -few:].mean()
    return np.where(cosines >= high, 1, np.where(cosines <= low, -1, 2 * cosines - 1))


def _components(centred: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading principal axes, as rows, and the deviations along them, by subspace iteration."""
    size = centred.shape[1]
    basis = np.random.default_rng(0).standard_normal((size, min(most + 10, size)), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    inside = centred @ basis
    variances, turn = np.linalg.eigh(inside.T @ inside / len(inside))
    # One code unit of noise keeps a featureless sample from dividing by zero.
    return (basis @ turn).T[::-1][:most], np.sqrt(np.abs(variances[::-1][:most]) + 1)
