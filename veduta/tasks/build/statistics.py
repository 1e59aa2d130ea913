"""The steps of the reduction that learns a model from a sample of images.

Each value that passes between steps has one array a feature.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from veduta.kernels.deep import detector
from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.learn import background
from veduta.kernels.scan.codes import CellCoder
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
    """Each feature's periodogram, and then the products of whole cells, across features."""
    means = [_mean(total) for total in sums]
    centred = np.concatenate(tiles, 3).reshape(-1, sum(map(len, means))) - np.concatenate(means)
    return [*map(background.periodogram, tiles, means), centred.T @ centred]


def add(*terms: Arrays) -> Arrays:
    return [np.sum(parts, 0) for parts in zip(*terms, strict=True)]


def write_model(location: str, id: str, features: Sequence[str], sums: Arrays, spectra: Arrays) -> None:
    tiles, parts = int(sums[0][-1]), zip(features, sums, spectra[:-1], strict=True)
    backgrounds = {
        name: background.estimate(_mean(total), spectrum, tiles) for name, total, spectrum in parts
    }
    coder = CellCoder.fit(list(backgrounds.values()), spectra[-1] / (tiles * background.TILE**2))
    StoredModel(location, id).write(backgrounds, coder)


def patch_sums(location: str, backbone: str, images: Sequence[tuple[str, int]]) -> Arrays:
    shards = {id: Shard(location, id) for id, _ in images}
    return reduce(add, (detector.moments(shards[id].embedding(backbone, row)) for id, row in images))


def write_deep(location: str, id: str, backbone: str, sums: Arrays) -> None:
    StoredModel(location, id).write_deep(backbone, detector.DeepBackground.estimate(sums))


def calibrate(location: str, id: str, backbone: str, images: Sequence[tuple[str, int]]) -> None:
    model, shards = StoredModel(location, id), {id: Shard(location, id) for id, _ in images}
    embeddings = (shards[id].embedding(backbone, row) for id, row in images)
    model.write_calibration(backbone, Calibration.measure(embeddings, model.deep(backbone)))


def _mean(sums: np.ndarray) -> np.ndarray:
    return sums[:-1] / (sums[-1] * background.TILE**2)
