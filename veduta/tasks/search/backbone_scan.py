"""A backbone's scans: of the image vectors, and of the patches inside some candidates."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from veduta.kernels.deep import details, whitening
from veduta.kernels.deep.detector import DeepBackground, Detector
from veduta.kernels.deep.detector import parts as tile_vectors
from veduta.kernels.deep.patches import sampled, unit
from veduta.kernels.deep.sketch import SketchDetector
from veduta.kernels.deep.vectors import best_cosines
from veduta.kernels.geometry.poses import project
from veduta.storage.models import Share, StoredModel
from veduta.storage.shards import Place
from veduta.tasks.search.cache import CACHE, IMAGE, TABLES
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders

_SPAN_BYTES = 16  # the tokens themselves count among a shard's tables


@dataclass(frozen=True)
class Embeddings:
    """Reads what a backbone has stored, through the worker's cache. Words need vectors not `centred`."""

    backbone: str
    models: tuple[Share, ...]
    centred: bool = True

    @property
    def background(self) -> DeepBackground:
        def load() -> DeepBackground:
            each = [StoredModel(share.location, share.model).deep(self.backbone) for share in self.models]
            return DeepBackground.pooled(each, [share.weight for share in self.models])

        key = self.models, self.backbone
        return CACHE.keep(self.models[0].location, key, 1 << 23, TABLES, load)

    def patches(self, cached: CachedShard, row: int) -> np.ndarray:
        size = math.prod(cached.shard.grids(self.backbone)[row, :2].tolist()) * len(self.background.mean)
        load = partial(cached.shard.patches, self.backbone, row)
        return cached.keep(("patches", self.backbone, row), size, IMAGE, load)

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return [partial(self.patches, cached, row) for row in rows.tolist()]

    def whitened(self, cached: CachedShard, row: int) -> np.ndarray:
        size = math.prod(cached.shard.grids(self.backbone)[row, :2].tolist()) * whitening.CHANNELS
        key = "whitened", self.backbone, self.models, row
        return cached.keep(key, size, IMAGE, lambda: self.background.whiten(self.patches(cached, row)))

    def directions(self, cached: CachedShard, row: int) -> np.ndarray:
        """Return a vector of unit length for each tile of a row."""
        tokens, spans = self._tokens(cached)
        return unit(tile_vectors(tokens[slice(*spans[row])]) / 2 - self._centre)

    def cosines(
        self, cached: CachedShard, rows: np.ndarray, vectors: np.ndarray, first_tile: bool = False
    ) -> np.ndarray:
        """Return (vectors, rows): each vector's product with a row's nearest direction, or with its first."""
        tokens, spans = self._tokens(cached)
        spans = spans[rows, :1] + [0, 2] if first_tile else spans[rows]
        return best_cosines(tokens, spans, self._centre, np.ascontiguousarray(vectors, np.float32))

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.background.centre * np.float32(self.centred)

    def _tokens(self, cached: CachedShard) -> tuple[np.ndarray, np.ndarray]:
        """The class tokens of a shard, and each row's first one and its end."""

        def load() -> tuple[np.ndarray, np.ndarray]:
            return cached.shard.vectors(self.backbone), cached.shard.vector_spans(self.backbone)

        return cached.keep(("tokens", self.backbone), cached.listed.rows * _SPAN_BYTES, TABLES, load)


@dataclass(frozen=True)
class VectorRequest(Request):
    """Asks for the `images` with a tile that has the largest product with one of some `vectors`.

    Only images that are asked for by name come back with that tile's direction.
    """

    stored: Embeddings
    vectors: np.ndarray

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        return self.stored.cosines(cached, rows, self.vectors).max(0)

    def best(self, parts: Sequence[Looked]) -> list[Hit]:
        hits = []
        for (cached, rows, scores), n in leaders(parts, (part.found for part in parts), self.images):
            hit, directions = cached.hit(rows[n], float(scores[n])), self.stored.directions(cached, rows[n])
            tile = int((directions @ self.vectors.T).max(1).argmax())
            hits.append(hit._replace(direction=directions[tile] if self.only else None, part=tile))
        return best_hits(hits, self.images)


@dataclass(frozen=True)
class PatchRequest(Request):
    """Asks for the best `boxes` of a detector in each image."""

    stored: Embeddings
    detector: Detector | SketchDetector
    boxes: int

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return self.stored.reads(cached, rows)

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        hits = []
        for row in rows.tolist():
            patches, hit = self.stored.patches(cached, row), cached.hit(row, 0)
            (wide, _, left), (_, tall, top), _ = cached.to_image(row, patches.shape[1::-1]).tolist()
            for score, x, y, width, height in self.detector.boxes(patches, self.boxes, tall / wide).tolist():
                box = left + x * wide, top + y * tall, width * wide, height * tall
                hits.append(hit._replace(score=score, box=box))
        return hits


@dataclass(frozen=True)
class DetailRequest(Request):
    """Asks for what a detector of details scores in each image."""

    stored: Embeddings
    direction: np.ndarray

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return self.stored.reads(cached, rows)

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        return [
            cached.hit(row, details.score(self.stored.whitened(cached, row), self.direction))
            for row in rows.tolist()
        ]


@dataclass(frozen=True)
class SampleRequest(Request):
    """Asks for each image's patches at its own `points`, which are in its pixels, and for their direction."""

    stored: Embeddings
    points: Mapping[Place, np.ndarray]

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return self.stored.reads(cached, rows)

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        hits = []
        for row in rows.tolist():
            patches, hit = self.stored.patches(cached, row), cached.hit(row, 0)
            to_patches = np.linalg.inv(cached.to_image(row, patches.shape[1::-1]))
            points = project(to_patches, self.points[hit.place])
            found = sampled(patches, points)
            hits.append(
                hit._replace(patches=found, direction=details.summary(found, self.stored.background.whiten))
            )
        return hits
