"""The network's side of a search: describe the query, scan the image vectors, and look inside candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from veduta import backbones
from veduta.kernels.deep.detector import Detector
from veduta.kernels.deep.patches import fit_grid
from veduta.storage.manifest import Network
from veduta.tasks.search.cached_shard import IMAGE, SHARD_CODES, CachedShard
from veduta.tasks.search.hits import Assignment, Rows, Spot, best_hits, live_rows

QUERY_PATCHES = 256


@dataclass(frozen=True)
class BackboneRequest:
    """Asks for the best `images`: by their vectors alone, or by their best `boxes` of patches."""

    backbone: str
    detector: Detector
    model: str
    images: int
    boxes: int = 0
    only: Rows | None = None


def describe_query(network: Network, crop: Image.Image) -> list[tuple[np.ndarray, np.ndarray]]:
    """Run the network on the query, and on its grey negative, which keeps shapes and drops tones."""
    net, grid = backbones.load(network), fit_grid(crop.size, QUERY_PATCHES)
    return net.run([net.pixels(style, grid) for style in (crop, ImageOps.invert(crop.convert("L")))])


def scan_backbone(work: Assignment[BackboneRequest]) -> list[list[Spot]]:
    shards, answers = [CachedShard(work.location, listed, work.preload) for listed in work.shards], []
    for request in work.requests:
        wanted = [(cached, rows) for cached in shards if len(rows := live_rows(cached.listed, request.only))]
        answers.append(
            best_hits((_by_patches if request.boxes else _by_vectors)(wanted, request), request.images)
        )
    return answers


def _by_vectors(wanted: Sequence[tuple[CachedShard, np.ndarray]], request: BackboneRequest) -> Iterator[Spot]:
    """Only the images that were asked for by name come back with their directions."""
    cosines = [_cosines(cached, request) for cached, _ in wanted]
    scores = [best[rows] for (_, rows), (best, _) in zip(wanted, cosines, strict=True)]
    least = np.sort(np.concatenate(scores))[-request.images :][0] if scores else 0
    for (cached, rows), (best, directions) in zip(wanted, cosines, strict=True):
        for row in rows[best[rows] >= least].tolist():
            yield _spot(cached, row, float(best[row]))._replace(
                direction=directions[row] if request.only else None
            )


def _cosines(cached: CachedShard, request: BackboneRequest) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and the direction of each image's best tile."""
    counts, detector = cached.shard.grids(request.backbone)[:, 2], request.detector

    def load() -> np.ndarray:
        images = np.split(cached.shard.vectors(request.backbone), counts.cumsum()[:-1])
        return np.concatenate([detector.directions(vectors) for vectors in images])

    size = int(counts.sum()) * detector.vector.nbytes
    directions = cached.keep(("directions", request.backbone, request.model), size, SHARD_CODES, load)
    cosines, owners = detector.cosines(directions), np.repeat(np.arange(len(counts)), counts - 1)
    best = np.lexsort((cosines, owners))[(counts - 1).cumsum() - 1]
    return cosines[best], directions[best]


def _by_patches(wanted: Sequence[tuple[CachedShard, np.ndarray]], request: BackboneRequest) -> Iterator[Spot]:
    name, detector = request.backbone, request.detector
    for cached, row in ((cached, row) for cached, rows in wanted for row in rows.tolist()):
        (rows, columns), spot = cached.shard.grids(name)[row, :2].tolist(), _spot(cached, row, 0)
        size, load = rows * columns * len(detector.vector), partial(cached.shard.patches, name, row)
        for score, *box in detector.boxes(
            cached.keep(("patches", name, row), size, IMAGE, load), request.boxes
        ).tolist():
            pixels = np.multiply(box, np.tile(np.divide(spot.size, (columns, rows)), 2))
            yield spot._replace(score=score, box=tuple(pixels.tolist()))


def _spot(cached: CachedShard, row: int, score: float) -> Spot:
    page, width, height = cached.shard.frames[row]
    return Spot(score, cached.shard.names[row], page, cached.shard.id, row, (width, height))
