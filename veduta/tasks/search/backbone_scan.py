"""The network's side of a search: describe the query, scan the image vectors, and look inside candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from veduta import backbones
from veduta.kernels.deep.detector import Detector, parts
from veduta.kernels.deep.patches import fit_grid, unit
from veduta.storage.manifest import Network
from veduta.tasks.search.cached_shard import IMAGE, SHARD_CODES, CachedShard
from veduta.tasks.search.hits import Rows, Spot
from veduta.tasks.search.image_scan import Wanted, whole_image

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

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        return (_by_patches if self.boxes else _by_vectors)(wanted, self)


def describe_query(network: Network, crop: Image.Image) -> list[tuple[np.ndarray, np.ndarray]]:
    """Run the network on the query, and on its grey negative, which keeps shapes and drops tones."""
    net, grid = backbones.load(network), fit_grid(crop.size, QUERY_PATCHES)
    return net.run([net.pixels(style, grid) for style in (crop, ImageOps.invert(crop.convert("L")))])


def _by_vectors(wanted: Wanted, request: BackboneRequest) -> Iterator[Spot]:
    """Only the images that were asked for by name come back with their directions."""
    cosines = [_cosines(cached, request) for cached, _ in wanted]
    scores = [best[rows] for (_, rows), (best, _) in zip(wanted, cosines, strict=True)]
    least = np.sort(np.concatenate(scores))[-request.images :][0] if scores else 0
    for (cached, rows), (best, directions) in zip(wanted, cosines, strict=True):
        for row in rows[best[rows] >= least].tolist():
            yield whole_image(cached, row, float(best[row]))._replace(
                direction=directions[row] if request.only else None
            )


def _cosines(cached: CachedShard, request: BackboneRequest) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and the direction of each image's best tile."""
    counts, detector = cached.shard.grids(request.backbone)[:, 2], request.detector
    directions = tile_directions(cached, request.backbone, request.model, detector.centre)
    cosines, owners = detector.cosines(directions), np.repeat(np.arange(len(counts)), counts - 1)
    best = np.lexsort((cosines, owners))[(counts - 1).cumsum() - 1]
    return cosines[best], directions[best]


def tile_directions(cached: CachedShard, backbone: str, model: str, centre: np.ndarray) -> np.ndarray:
    """Return a centred vector of unit length for each tile of each image."""
    counts = cached.shard.grids(backbone)[:, 2]

    def load() -> np.ndarray:
        images = np.split(cached.shard.vectors(backbone), counts.cumsum()[:-1])
        return np.concatenate([unit(parts(vectors) / 2 - centre) for vectors in images])

    return cached.keep(("directions", backbone, model), int(counts.sum()) * centre.nbytes, SHARD_CODES, load)


def _by_patches(wanted: Wanted, request: BackboneRequest) -> Iterator[Spot]:
    name, detector = request.backbone, request.detector
    for cached, row in ((cached, row) for cached, rows in wanted for row in rows.tolist()):
        (rows, columns), spot = cached.shard.grids(name)[row, :2].tolist(), whole_image(cached, row, 0)
        size, load = rows * columns * len(detector.vector), partial(cached.shard.patches, name, row)
        for score, *box in detector.boxes(
            cached.keep(("patches", name, row), size, IMAGE, load), request.boxes
        ).tolist():
            pixels = np.multiply(box, np.tile(np.divide(spot.size, (columns, rows)), 2))
            yield spot._replace(score=score, box=tuple(pixels.tolist()))
