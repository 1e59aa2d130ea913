"""Euclidean projections on simplices, each of which comes down to one threshold."""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def simplex_threshold(values: np.ndarray) -> float:
    """Return the t at which `max(values - t, 0)` sums to 1, by Michelot's rising thresholds."""
    threshold, kept = values[0] - 1, len(values) + 1
    for value in values:
        threshold = max(threshold, value - 1)
    while True:
        total, count = 0.0, 0
        for value in values:
            total += max(value - threshold, 0.0)
            count += value > threshold
        if count >= kept or count == 0:
            return threshold
        threshold, kept = threshold + (total - 1) / count, count


@kernel
def fill_capped(values: np.ndarray, caps: np.ndarray, mass: int) -> None:
    """Replace `caps` by `clip(values - t, 0, caps)`, with the t at which that sums to `mass`.

    The sum is piecewise linear in t. Newton's steps find it, and a bracket catches any that go astray.
    """
    low, high = values.min() - 1, values.max()
    threshold = max((values.sum() - mass) / len(values), low)
    for _ in range(200):
        excess, slope = -float(mass), 0
        for i in range(len(values)):
            excess += min(max(values[i] - threshold, 0.0), caps[i])
            slope += 0 < values[i] - threshold < caps[i]
        low, high = (threshold, high) if excess > 0 else (low, threshold)
        step = threshold + excess / slope if slope else low
        if abs(excess) <= 1e-13 * mass or (slope and step == threshold) or not low < (low + high) / 2 < high:
            break
        threshold = step if low < step < high else (low + high) / 2
    for i in range(len(values)):
        caps[i] = min(max(values[i] - threshold, 0.0), caps[i])
