"""The network's side of a search: describe the query, scan the class tokens, and look inside candidates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from veduta.kernels.deep import Detector
from veduta.kernels.patches import fit_grid
from veduta.tasks import network
from veduta.tasks.holdings import IMAGE, SHARD_CODES, Held
from veduta.tasks.scanning import Assignment, Rows, best_hits, live_rows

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
class Look:
    """Asks for the best `images`: by their class tokens alone, or by their best `boxes` of patches."""

    detector: Detector
    model: str
    images: int
    boxes: int = 0
    only: Rows | None = None


def describe_query(model: str, crop: Image.Image) -> list[tuple[np.ndarray, np.ndarray]]:
    """Run the network on the query, and on its grey negative, which keeps shapes and drops tones."""
    net, grid = network.load(model), fit_grid(crop.size, QUERY_PATCHES)
    return net.run([net.pixels(style, grid) for style in (crop, ImageOps.invert(crop.convert("L")))])


def look_in_shards(work: Assignment[Look]) -> list[list[Spot]]:
    shards = [Held(work.location, listed, work.preload) for listed in work.shards]
    return [best_hits(_spots(shards, look), look.images) for look in work.requests]


def _spots(shards: Sequence[Held], look: Look) -> Iterator[Spot]:
    wanted = [(held, rows) for held in shards if len(rows := live_rows(held.listed, look.only))]
    cosines = [_cosines(held, look) for held, _ in wanted]
    scores = [best[rows] for (_, rows), (best, _) in zip(wanted, cosines, strict=True)]
    least = np.sort(np.concatenate(scores))[-look.images :][0] if scores and not look.boxes else -np.inf
    for (held, rows), (best, directions) in zip(wanted, cosines, strict=True):
        for row in rows[best[rows] >= least].tolist():
            (page, width, height), cosine = held.shard.frames[row], float(best[row])
            spot = Spot(cosine, held.shard.names[row], page, held.shard.id, row, (width, height))
            if look.boxes:
                yield from _inside(held, spot._replace(cosine=cosine, direction=directions[row]), look)
            else:
                yield spot


def _cosines(held: Held, look: Look) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and the direction of each image's best tile."""
    counts = held.shard.grids[:, 2]

    def load() -> np.ndarray:
        images = np.split(held.shard.vectors(), counts.cumsum()[:-1])
        return np.concatenate([look.detector.directions(vectors) for vectors in images])

    size = int(counts.sum()) * look.detector.vector.nbytes
    directions = held.keep(("directions", look.model), size, SHARD_CODES, load)
    cosines, owners = look.detector.cosines(directions), np.repeat(np.arange(len(counts)), counts - 1)
    best = np.lexsort((cosines, owners))[(counts - 1).cumsum() - 1]
    return cosines[best], directions[best]


def _inside(held: Held, spot: Spot, look: Look) -> Iterator[Spot]:
    rows, columns = held.shard.grids[spot.row, :2].tolist()
    size = rows * columns * len(look.detector.vector)
    patches = held.keep(("patches", spot.row), size, IMAGE, partial(held.shard.patches, spot.row))
    for score, *box in look.detector.boxes(patches, look.boxes).tolist():
        pixels = np.multiply(box, np.tile(np.divide(spot.size, (columns, rows)), 2))
        yield spot._replace(score=score, box=tuple(pixels.tolist()))
