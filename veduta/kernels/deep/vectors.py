"""Compare vectors with those of images' tiles, straight from the stored class tokens.

An image has one token for a small view of all of it, and then one for each tile. A tile's vector is the
mean of its own token and the first.
"""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def best_cosines(
    tokens: np.ndarray, spans: np.ndarray, centre: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """Return (vectors, images): each vector's largest product with the direction of a tile from a `centre`.

    `spans` has each image's first token and its end. A matrix product would round an image by its place.
    """
    best, tile = np.full((len(vectors), len(spans)), -np.inf, np.float32), np.empty_like(centre)
    for image, (first, end) in enumerate(spans):
        for own in range(first + 1, end):
            for c in range(len(tile)):
                both = np.float32(tokens[first, c]) + np.float32(tokens[own, c])
                tile[c] = both / np.float32(2) - centre[c]
            length = max(np.sqrt(_dot(tile, tile)), np.float32(1e-20))
            for n in range(len(vectors)):
                best[n, image] = max(best[n, image], _dot(tile, vectors[n]) / length)
    return best


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for c in range(len(first)):
        total += first[c] * second[c]
    return total
