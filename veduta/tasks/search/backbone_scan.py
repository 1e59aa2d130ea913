"""The network's side of a search: describe the query, scan the class tokens, and look inside candidates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from veduta.backbones import dino
from veduta.kernels.deep.detector import Detector
from veduta.kernels.deep.patches import fit_grid
from veduta.tasks.search.cached_shard import IMAGE, SHARD_CODES, CachedShard
from veduta.tasks.search.grid_scan import Assignment, Rows, best_hits, live_rows

QUERY_PATCHES = 256


class Spot(NamedTuple):
    """A place in the image that has a `row` in a `shard`: left, top, width and height in its original pixels.

    `cosine` is that of the image's class token with the query's, and `direction` is that token, centred.
    """

    score: float
    name: str
    page: int
    shard: str
    row: int
    size: tuple[int, int]
    box: tuple[float, ...] = ()
    cosine: float = 0.0
    direction: np.ndarray | None = None

    @property
    def image(self) -> tuple[str, int]:
        return self.name, self.page

    @property
    def window(self) -> tuple:
        return self.name, self.page, self.box


@dataclass(frozen=True)
class BackboneRequest:
    """Asks for the best `images`: by their class tokens alone, or by their best `boxes` of patches."""

    detector: Detector
    model: str
    images: int
    boxes: int = 0
    only: Rows | None = None


def describe_query(model: str, crop: Image.Image) -> list[tuple[np.ndarray, np.ndarray]]:
    """Run the network on the query, and on its grey negative, which keeps shapes and drops tones."""
    net, grid = dino.load(model), fit_grid(crop.size, QUERY_PATCHES)
    return net.run([net.pixels(style, grid) for style in (crop, ImageOps.invert(crop.convert("L")))])


def scan_backbone(work: Assignment[BackboneRequest]) -> list[list[Spot]]:
    shards = [CachedShard(work.location, listed, work.preload) for listed in work.shards]
    return [best_hits(_spots(shards, request), request.images) for request in work.requests]


def _spots(shards: Sequence[CachedShard], request: BackboneRequest) -> Iterator[Spot]:
    wanted = [(cached, rows) for cached in shards if len(rows := live_rows(cached.listed, request.only))]
    cosines = [_cosines(cached, request) for cached, _ in wanted]
    scores = [best[rows] for (_, rows), (best, _) in zip(wanted, cosines, strict=True)]
    least = np.sort(np.concatenate(scores))[-request.images :][0] if scores and not request.boxes else -np.inf
    for (cached, rows), (best, directions) in zip(wanted, cosines, strict=True):
        for row in rows[best[rows] >= least].tolist():
            (page, width, height), cosine = cached.shard.frames[row], float(best[row])
            spot = Spot(cosine, cached.shard.names[row], page, cached.shard.id, row, (width, height))
            if request.boxes:
                yield from _inside(cached, spot._replace(cosine=cosine, direction=directions[row]), request)
            else:
                yield spot


def _cosines(cached: CachedShard, request: BackboneRequest) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and the direction of each image's best tile."""
    counts = cached.shard.grids[:, 2]

    def load() -> np.ndarray:
        images = np.split(cached.shard.vectors(), counts.cumsum()[:-1])
        return np.concatenate([request.detector.directions(vectors) for vectors in images])

    size = int(counts.sum()) * request.detector.vector.nbytes
    directions = cached.keep(("directions", request.model), size, SHARD_CODES, load)
    cosines, owners = request.detector.cosines(directions), np.repeat(np.arange(len(counts)), counts - 1)
    best = np.lexsort((cosines, owners))[(counts - 1).cumsum() - 1]
    return cosines[best], directions[best]


def _inside(cached: CachedShard, spot: Spot, request: BackboneRequest) -> Iterator[Spot]:
    rows, columns = cached.shard.grids[spot.row, :2].tolist()
    size = rows * columns * len(request.detector.vector)
    patches = cached.keep(("patches", spot.row), size, IMAGE, partial(cached.shard.patches, spot.row))
    for score, *box in request.detector.boxes(patches, request.boxes).tolist():
        pixels = np.multiply(box, np.tile(np.divide(spot.size, (columns, rows)), 2))
        yield spot._replace(score=score, box=tuple(pixels.tolist()))
