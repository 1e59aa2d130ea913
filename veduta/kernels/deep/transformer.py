"""A block of a vision transformer whose products, attention's too, are all in 8 bits. It needs `tile_rows`.

Each row of a matrix is rounded with a scale of its own. One scale for all tokens would blur most of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from veduta.kernels.deep.products import multiply, padded
from veduta.kernels.deep.tiles import COLUMNS, aligned, fill_tile, tile_rows, to_panels
from veduta.kernels.jit import kernel

HEAD = COLUMNS
"""The channels of an attention head."""

Affine = tuple[np.ndarray, np.ndarray]
"""A layer's weights and bias."""

f32, i32 = np.float32, np.int32
_BAND = 96  # tokens whose hidden values stay in the cache


class RoundedLayer:
    """`values @ weights.T + bias`."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        rounded, self._scales = _rounded(weights)
        self._panels, self._bias = to_panels(rounded), bias

    def __call__(self, values: np.ndarray) -> np.ndarray:
        result = np.empty((len(values), len(self._bias)), f32)
        multiply(*_rounded(values), self._panels, self._scales, self._bias, tile_rows(), result)
        return result


class Block:
    """Attention and then a perceptron with GELU, each after a layer norm, and each added to the tokens.

    `layers` are those for queries, keys, values and attention's output, and the perceptron's two.
    """

    def __init__(self, norms: Sequence[Affine], epsilon: float, layers: Sequence[Affine]) -> None:
        self._norms, self._epsilon = norms, epsilon
        self._split = RoundedLayer(*map(np.concatenate, zip(*layers[:3], strict=True)))
        self._join, self._widen, self._narrow = (RoundedLayer(*layer) for layer in layers[3:])

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        split = self._split(_normalised(tokens, *self._norms[0], self._epsilon))
        result = _attend(split, tile_rows())
        for first in range(0, len(tokens), _BAND):
            own = self._join(result[band := slice(first, first + _BAND)]) + tokens[band]
            hidden = self._widen(_normalised(own, *self._norms[1], self._epsilon))
            np.add(own, self._narrow(_gelu(hidden)), out=result[band])
        return result


@intrinsic
def _recast(_: Any, value: Any) -> Any:
    """The int32 with a float32's bits, or the other way round."""
    other = types.int32 if value == types.float32 else types.float32
    return other(value), lambda context, b, _, args: b.bitcast(args[0], context.get_value_type(other))


@kernel
def _exp2(power: np.float32) -> np.float32:
    """Good to four digits, and unlike the library's it vectorises."""
    whole = np.floor(power)
    rest = power - whole
    mantissa = f32(1) + rest * (f32(0.69542) + rest * (f32(0.22631) + rest * f32(0.07802)))
    return _recast(i32(_recast(mantissa) + (i32(whole) << i32(23))))


@kernel
def _rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 rows as int8, and the scale of each."""
    rounded, scales = np.empty(values.shape, np.int8), np.empty(len(values), f32)
    for n in range(len(values)):
        own, line, top = values[n], rounded[n], _recast(f32(1e-30))
        for c in range(len(own)):  # sizes are in the order of their bits, and integers vectorise
            top = max(top, i32(_recast(own[c]) & 0x7FFFFFFF))
        scales[n], gain = _recast(top) / f32(127), f32(127) / _recast(top)
        for c in range(len(own)):
            line[c] = i32(np.rint(own[c] * gain))
    return rounded, scales


@kernel
def _normalised(values: np.ndarray, gains: np.ndarray, bias: np.ndarray, epsilon: float) -> np.ndarray:
    result, count = np.empty_like(values), values.shape[1]
    for n in range(len(values)):
        own, line, mean, square = values[n], result[n], f32(0), f32(0)
        for c in range(count):
            mean += own[c]
        mean /= f32(count)
        for c in range(count):
            square += (own[c] - mean) * (own[c] - mean)
        scale = f32(1 / np.sqrt(square / count + epsilon))
        for c in range(count):
            line[c] = (own[c] - mean) * scale * gains[c] + bias[c]
    return result


@kernel
def _gelu(values: np.ndarray) -> np.ndarray:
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
    for n in range(len(split) * centre):
        for c in range(HEAD):
            mean[c] += split[n, np.uint64(first + c)] / f32(len(split))
    for n in range(len(split)):
        for c in range(HEAD):
            head[n, c] = split[n, np.uint64(first + c)] - mean[c]
    return head, mean


@kernel
def _softmax(sums: np.ndarray, excess: int, scale: float, scales: np.ndarray, weights: np.ndarray) -> int:
    """Turn one query's products into weights from 0 to 255, written less 128, and return their sum."""
    scores, top, total = sums.view(f32), i32(0), i32(0)
    for n in range(len(scales)):
        scores[n] = f32(i32(sums[n] - excess)) * scales[n]
        top = max(top, _recast(scores[n]))  # the keys are centred, so the top score is not negative
    shift = f32(np.log2(255)) - _recast(top) * scale
    for n in range(len(scales)):
        weight = i32(_exp2(max(scores[n] * scale + shift, f32(-4))) + f32(0.5))
        weights[n], total = weight - 128, i32(total + weight)
    return total


@kernel
def _attend(split: np.ndarray, height: int) -> np.ndarray:
    """`split` has each token's query, key and value side by side."""
    count, width = len(split), split.shape[1] // 3
    room = -(-count // COLUMNS) * COLUMNS
    result, across = np.empty((count, width), f32), np.zeros((HEAD, room), f32)
    sums, weights, tile = aligned(height, room), aligned(height, room // 4), aligned(height, COLUMNS)
    totals = np.empty(height, i32)
    for first in range(0, width, HEAD):
        queries, query_scales = _rounded(_head(split, first, False)[0])
        keys, key_scales = _rounded(_head(split, width + first, True)[0])
        values, mean = _head(split, 2 * width + first, True)
        for n in range(count):
            for c in range(HEAD):
                across[c, n] = values[n, c]
        channels, channel_scales = _rounded(across)
        (fours, excess), panels, panel = padded(queries, height), to_panels(keys), to_panels(channels)[0]
        lost = padded(channels, 0)[1]  # by writing the weights less 128
        for y in range(0, count, height):
            for x in range(len(panels)):
                fill_tile(fours[y:], panels[x], sums[:, x * COLUMNS :])
            for i in range(min(count - y, height)):
                scale = f32(query_scales[y + i] * np.log2(np.e) / np.sqrt(HEAD))
                totals[i] = _softmax(sums[i], excess[y + i], scale, key_scales, weights[i].view(np.int8))
            fill_tile(weights, panel, tile)
            for i in range(min(count - y, height)):
                line, own, share = result[y + i, first:], 128 * (totals[i] - 128 * count), f32(1 / totals[i])
                for c in range(HEAD):
                    line[c] = f32(i32(tile[i, c] - own + lost[c])) * channel_scales[c] * share + mean[c]
    return result
