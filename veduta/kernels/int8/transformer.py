"""A block of a vision transformer whose products, attention's too, are all in 8 bits. It needs `tile_rows`.

Each row of a matrix is rounded with a scale of its own. One scale for all tokens would blur most of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from veduta.kernels.int8.products import Matrix
from veduta.kernels.int8.tiles import (
    BAND,
    COLUMNS,
    aligned,
    fill_band,
    heaviest,
    recast,
    tile_rows,
    to_panels,
    to_words,
)
from veduta.kernels.jit import kernel

HEAD = COLUMNS
"""The channels of an attention head."""

Affine = tuple[np.ndarray, np.ndarray]
"""A layer's weights and bias."""

f32, i32 = np.float32, np.int32
_OUTLYING = 8


class BlockWeights(NamedTuple):
    """The layers of attention, and then those of a perceptron, with GELU unless it `is_gated` (SwiGLU)."""

    attention_norm: Affine
    queries: Affine
    keys: Affine
    values: Affine
    join: Affine
    perceptron_norm: Affine
    widen: Affine
    narrow: Affine
    heads: int
    epsilon: float
    is_gated: bool = False


def can_round(block: BlockWeights) -> bool:
    return not block.is_gated and len(block.queries[0]) == HEAD * block.heads


class Perceptron:
    """What a block's second half adds to the tokens."""

    def __init__(self, block: BlockWeights) -> None:
        norm, widen = _balanced(block.perceptron_norm, block.widen)
        self._norm, self._widen = (*norm, block.epsilon), _matrix(*widen)
        # A few hidden values and their weights are both far the largest. They are kept apart, in floats.
        weights, bias = block.narrow
        sizes = np.abs(weights).max(0)
        is_apart = sizes > _OUTLYING * np.median(sizes)
        self._apart, self._beside = np.flatnonzero(is_apart), weights[:, is_apart].T
        self._narrow = _matrix(weights * ~is_apart, bias)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        hidden = gelu(self._widen(*_rounded(normalised(tokens, *self._norm), True)))
        beside = hidden[:, self._apart] @ self._beside
        hidden[:, self._apart] = 0
        return self._narrow(*_rounded(hidden, True)) + beside


class Block:
    """Attention and then a `perceptron`, each after a layer norm, and each added to the tokens."""

    def __init__(self, block: BlockWeights, perceptron: Callable[[np.ndarray], np.ndarray]) -> None:
        weights, bias = map(np.concatenate, zip(block.queries, block.keys, block.values, strict=True))
        norm, split = _balanced(block.attention_norm, (weights, bias))
        self._norm, self._perceptron = (*norm, block.epsilon), perceptron
        self._split, self._join = _matrix(*split), _matrix(*block.join)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        result = _attend(self._split(*_rounded(normalised(tokens, *self._norm), True)), tile_rows())
        for first in range(0, len(tokens), 4 * BAND):  # so that the hidden values stay in the cache
            band = result[first : first + 4 * BAND]
            np.add(self._join(*_rounded(band, True)), tokens[first : first + len(band)], out=band)
            band += self._perceptron(band)
        return result


def _matrix(weights: np.ndarray, bias: np.ndarray) -> Matrix:
    return Matrix(*_rounded(weights, False), bias)


def _balanced(norm: Affine, layer: Affine) -> tuple[Affine, Affine]:
    """Move part of a norm's uneven gains into the next layer (SmoothQuant: Xiao et al., ICML 2023)."""
    factors = np.sqrt((np.abs(norm[0]) + f32(0.01)) / np.abs(layer[0]).max(0).clip(1e-6))
    return (norm[0] / factors, norm[1] / factors), (layer[0] * factors, layer[1])


@kernel
def _exp2(power: np.float32) -> np.float32:
    """Good to four digits, and unlike the library's it vectorises."""
    whole = np.floor(power)
    rest = power - whole
    mantissa = f32(1) + rest * (f32(0.69542) + rest * (f32(0.22631) + rest * f32(0.07802)))
    return recast(i32(recast(mantissa) + (i32(whole) << i32(23))))


@kernel
def _rounded(values: np.ndarray, left: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 rows as int8, and the scale of each. Those on the `left` keep their loads in bounds."""
    rounded, scales = np.empty(values.shape, np.int8), np.empty(len(values), f32)
    for n in range(len(values)):
        given, line, top = values[n], rounded[n], i32(0)
        for c in range(len(given) * (not left)):
            top = max(top, recast(abs(given[c])))
        scales[n] = max(heaviest(given) if left else recast(top), f32(1e-30)) / f32(126)
        gain = f32(1) / scales[n]
        for c in range(len(given)):
            line[c] = i32(np.rint(given[c] * gain))
    return rounded, scales


@kernel
def normalised(values: np.ndarray, gains: np.ndarray, bias: np.ndarray, epsilon: float) -> np.ndarray:
    result, count = np.empty_like(values), values.shape[1]
    for n in range(len(values)):
        given, line, mean, square = values[n], result[n], f32(0), f32(0)
        for c in range(count):
            mean += given[c]
        mean /= f32(count)
        for c in range(count):
            square += (given[c] - mean) * (given[c] - mean)
        scale = f32(1 / np.sqrt(square / count + epsilon))
        for c in range(count):
            line[c] = (given[c] - mean) * scale * gains[c] + bias[c]
    return result


@kernel
def gelu(values: np.ndarray) -> np.ndarray:
    """In place, by the usual approximation with a sigmoid."""
    flat = values.reshape(-1)
    for n in range(len(flat)):
        x = min(max(flat[n], f32(-8)), f32(8))
        flat[n] /= f32(1) + _exp2(x * (f32(-2.30221) - f32(0.102943) * x * x))
    return values


@kernel
def _head(split: np.ndarray, first: int, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return one head's channels, less their mean if asked, and that mean. It would waste bits."""
    head, mean = np.empty((len(split), HEAD), f32), np.zeros(HEAD, f32)
    for n in range(len(split)):
        for c in range(len(mean)):
            head[n, c] = split[n, np.uint64(first + c)]
            mean[c] += head[n, c] * f32(centre / len(split))
    for n in range(len(split) * centre):
        for c in range(len(mean)):
            head[n, c] -= mean[c]
    return head, mean


@kernel
def _columns(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Round the columns of a head, and return them as one panel, with each one's scale and sum.

    They get 6 bits, since the loads of the weights that they meet may be large.
    """
    (count, width), depth = values.shape, aligned(0, -(-len(values) // 4)).shape[1]
    panel, tops, totals = aligned(depth, width), np.full(width, 1e-30, f32), np.zeros(width, i32)
    for n in range(count):
        for c in range(width):
            tops[c] = max(tops[c], abs(values[n, c]))
    gains = f32(31) / tops
    for n in range(count):
        line, shift = panel[n // 4], i32(8 * (n % 4))
        for c in range(width):
            value = i32(np.rint(values[n, c] * gains[c]))
            line[c], totals[c] = line[c] | i32(value + 32) << shift, totals[c] + value
    return panel.reshape(1, depth, width), f32(1) / gains, totals


@kernel
def _softmax(
    sums: np.ndarray, excess: int, scale: np.float32, scales: np.ndarray, weights: np.ndarray
) -> tuple[np.int32, np.float32]:
    """Turn one query's products into weights from 0 to 255, written less 128.

    Return the sum of those, and the sum before rounding, which is the one to divide by: most round to 0.
    """
    scores, top, total, whole = sums.view(f32), i32(0), i32(0), f32(0)
    for n in range(len(scales)):
        scores[n] = score = f32(i32(recast(scores[n]) - excess)) * scales[n]
        top = max(top, recast(score))  # the keys are centred, so the top score is not negative
    shift = f32(np.log2(255)) - recast(top) * scale
    for n in range(len(scales)):
        weight = _exp2(max(scores[n] * scale + shift, f32(-20)))
        rounded = i32(i32(weight + f32(0.5)) - 128)
        weights[n], total, whole = rounded, i32(total + rounded), whole + weight
    return total, whole


@kernel
def _attend(split: np.ndarray, height: int) -> np.ndarray:
    """`split` has each token's query, key and value side by side."""
    count, width = len(split), split.shape[1] // 3
    result, sums = np.empty((count, width), f32), aligned(BAND, -(-count // COLUMNS) * COLUMNS)
    weights, mixed = aligned(BAND, -(-count // 4)), aligned(BAND, HEAD)
    totals, wholes = np.empty(BAND, i32), np.empty(BAND, f32)
    for first in range(0, width, HEAD):
        queries, query_scales = _rounded(_head(split, first, False)[0], True)
        keys, key_scales = _rounded(_head(split, width + first, True)[0], False)
        values, mean = _head(split, 2 * width + first, True)
        words, excess = to_words(queries, 0)
        panels = to_panels(keys)
        panel, scales, lost = _columns(values)
        for y in range(0, count, BAND):
            rows = min(count - y, BAND)
            fill_band(words[y:], rows, panels, height, sums)
            for i in range(rows):
                scale = f32(query_scales[y + i] * np.log2(np.e) / np.sqrt(HEAD))
                line = weights[i].view(np.int8)
                totals[i], wholes[i] = _softmax(sums[i], excess[y + i], scale, key_scales, line)
            fill_band(weights, rows, panel, height, mixed)
            for i in range(rows):
                out, total, share = result[y + i, first:], totals[i], f32(1) / wholes[i]
                for c in range(len(mean)):
                    out[c] = f32(i32(mixed[i, c] + 128 * lost[c] - 32 * total)) * scales[c] * share + mean[c]
    return result
