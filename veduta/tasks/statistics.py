"""The steps of the reduction that learns a model from a sample of images.

Each value that passes between steps has one array a feature.
"""

from collections.abc import Sequence

import numpy as np

from veduta.kernels import background
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard

Arrays = list[np.ndarray]


def sample_tiles(
    location: str, images: Sequence[tuple[str, int]], features: Sequence[str], most: int
) -> Arrays:
    """Cut at most `most` tiles from each (shard, row)."""
    shards = {id: Shard(location, id) for id, _ in images}
    return [
        np.concatenate([background.cut_tiles(shards[id].pyramid(name, row), most) for id, row in images])
        for name in features
    ]


def cell_sums(tiles: Arrays) -> Arrays:
    """Each channel's sum, and then the number of tiles."""
    return [np.append(part.sum((0, 1, 2), np.int64), len(part)) for part in tiles]


def periodograms(tiles: Arrays, sums: Arrays) -> Arrays:
    return [background.periodogram(part, _mean(total)) for part, total in zip(tiles, sums, strict=True)]


def add(*terms: Arrays) -> Arrays:
    return [np.sum(parts, 0) for parts in zip(*terms, strict=True)]


def write_model(location: str, id: str, features: Sequence[str], sums: Arrays, spectra: Arrays) -> None:
    parts = zip(features, sums, spectra, strict=True)
    StoredModel(location, id).write(
        {name: background.estimate(_mean(s), p, int(s[-1])) for name, s, p in parts}
    )


def _mean(sums: np.ndarray) -> np.ndarray:
    return sums[:-1] / (sums[-1] * background.TILE**2)
