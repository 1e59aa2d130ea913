"""A backbone's scans: of the image vectors, and of the patches inside some candidates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from veduta.kernels.deep.detector import DeepBackground, Detector, parts
from veduta.kernels.deep.patches import unit
from veduta.kernels.deep.sketch import SketchDetector
from veduta.storage.models import StoredModel
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import IMAGE, SHARD_CODES, TABLES, CachedShard
from veduta.tasks.search.hits import Rows, Spot
from veduta.tasks.search.image_scan import Wanted, leading_rows, whole_image


@dataclass(frozen=True)
class Embeddings:
    """Reads what a backbone has stored, through the worker's cache. Words need vectors not `centred`."""

    backbone: str
    model: str
    centred: bool = True

    def background(self, cached: CachedShard) -> DeepBackground:
        load = partial(StoredModel(cached.location, self.model).deep, self.backbone)
        return CACHE.get(cached.location, (self.model, self.backbone), 1 << 23, TABLES, load) or load()

    def patches(self, cached: CachedShard, row: int) -> np.ndarray:
        size = math.prod(cached.shard.grids(self.backbone)[row, :2].tolist()) * len(
            self.background(cached).mean
        )
        load = partial(cached.shard.patches, self.backbone, row)
        return cached.keep(("patches", self.backbone, row), size, IMAGE, load)

    def directions(self, cached: CachedShard) -> tuple[np.ndarray, np.ndarray]:
        """Return a vector of unit length for each tile, and where each image's tiles start."""
        counts, centre = cached.shard.grids(self.backbone)[:, 2], self.background(cached).centre

        def load() -> np.ndarray:
            images = np.split(cached.shard.vectors(self.backbone), counts.cumsum()[:-1])
            return np.concatenate([unit(parts(vectors) / 2 - centre * self.centred) for vectors in images])

        directions = cached.keep(("directions", self), int(counts.sum()) * centre.nbytes, SHARD_CODES, load)
        return directions, np.r_[0, (counts - 1).cumsum()]


@dataclass(frozen=True)
class VectorRequest:
    """Asks for the `images` with a tile that has the largest product with one of some `vectors`.

    Only images that are asked for by name come back with that tile's direction.
    """

    stored: Embeddings
    vectors: np.ndarray
    images: int
    only: Rows | None = None

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        tiles = [self.stored.directions(cached) for cached, _ in wanted]
        # A matrix product would round a row by its place in the shard.
        cosines = [np.einsum("tc,vc->tv", directions, self.vectors).max(1) for directions, _ in tiles]
        best = [
            np.maximum.reduceat(own, starts[:-1]) for own, (_, starts) in zip(cosines, tiles, strict=True)
        ]
        for n, row in leading_rows(wanted, best, self.images):
            (directions, starts), spot = tiles[n], whole_image(wanted[n][0], row, float(best[n][row]))
            tile = int(cosines[n][starts[row] : starts[row + 1]].argmax())
            yield spot._replace(direction=directions[starts[row] + tile] if self.only else None, part=tile)


@dataclass(frozen=True)
class PatchRequest:
    """Asks for the best `boxes` of a detector in each image."""

    stored: Embeddings
    detector: Detector | SketchDetector
    boxes: int
    images: int
    only: Rows

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        for cached, row in ((cached, row) for cached, rows in wanted for row in rows.tolist()):
            patches, spot = self.stored.patches(cached, row), whole_image(cached, row, 0)
            wide, tall = np.divide(spot.size, patches.shape[1::-1]).tolist()
            for score, x, y, width, height in self.detector.boxes(patches, self.boxes, tall / wide).tolist():
                yield spot._replace(score=score, box=(x * wide, y * tall, width * wide, height * tall))
