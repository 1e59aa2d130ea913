"""A transformer's block in float32, whose products are those of BLAS. It runs on any processor."""

import numpy as np
from scipy.special import expit

from veduta.kernels.int8.transformer import Affine, BlockWeights, gelu, normalised


class FloatBlock:
    """Attention and then a perceptron, each after a layer norm, and each added to the tokens."""

    def __init__(self, weights: BlockWeights) -> None:
        self._weights = weights

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        weights = self._weights
        normed = normalised(tokens, *weights.attention_norm, weights.epsilon)
        queries, keys, values = (
            linear(normed, layer) for layer in (weights.queries, weights.keys, weights.values)
        )
        tokens = tokens + linear(attend(queries, keys, values, weights.heads), weights.join)
        return tokens + perceptron(tokens, weights)


def linear(tokens: np.ndarray, layer: Affine) -> np.ndarray:
    return tokens @ layer[0].T + layer[1]


def attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray, heads: int) -> np.ndarray:
    """Each is (tokens, channels), with the heads' channels side by side."""
    scaled = queries * (queries.shape[1] / heads) ** -0.5
    by_head = zip(*(np.split(part, heads, 1) for part in (scaled, keys, values)), strict=True)
    scores, mixed = np.empty((len(queries), len(keys)), scaled.dtype), []
    for query, key, value in by_head:  # the softmax works in place, and divides the smaller matrix
        np.matmul(query, key.T, out=scores)
        scores -= scores.max(1, keepdims=True)
        np.exp(scores.clip(-60, out=scores), out=scores)  # subnormal numbers would slow the product
        mixed.append(scores @ value / scores.sum(1, keepdims=True))
    return np.hstack(mixed)


def perceptron(tokens: np.ndarray, weights: BlockWeights) -> np.ndarray:
    hidden = linear(normalised(tokens, *weights.perceptron_norm, weights.epsilon), weights.widen)
    if not weights.is_gated:
        return linear(gelu(hidden), weights.narrow)
    gates, values = np.split(hidden, 2, 1)
    return linear(gates * expit(gates) * values, weights.narrow)
