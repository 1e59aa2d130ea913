"""Scan some shards for some templates, and return only the best few windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from veduta.kernels.features.cells import CELL
from veduta.kernels.scan.windows import NOTHING, Template, best_blocks, best_windows, cut_window
from veduta.tasks.search.cached_shard import CachedShard, Codes, Layer
from veduta.tasks.search.hits import Assignment, Rows, Spot, best_hits, live_rows

GUIDED_BLOCKS = 6
GUIDED_SHARE = 0.02
"""A guide picks GUIDED_BLOCKS blocks of windows for each one wanted, and this share of an image's others."""


@dataclass(frozen=True)
class Request:
    """Asks for the `images` best images, each with its `windows` best windows.

    The `cut` best of all those windows come with their cells. `only` and `without` narrow the scan.
    With a `guide`, which is codes and a template for them, only the windows near its best are scored.
    """

    template: Template
    features: tuple[Layer, ...]
    images: int
    windows: int = 1
    cut: int = 0
    only: Rows | None = None
    without: Rows = field(default_factory=dict)
    guide: tuple[Codes, Template] | None = None

    def find(self, cached: CachedShard, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield what `best_windows` returns for some images of a shard, piece by piece."""
        if self.guide is None:
            for piece in cached.pieces(self.features, rows):
                yield best_windows(*piece, self.template, self.windows)
            return
        layer, guide = self.guide
        for (codes, *cells), levels, spans in cached.pieces((layer, *self.features), rows):
            blocks = best_blocks([codes], levels, spans, guide, GUIDED_BLOCKS * self.windows, GUIDED_SHARE)
            yield best_windows(cells, levels, spans, self.template, self.windows, blocks)


class Hit(NamedTuple):
    """A window: its level, top row and left column in an image that has a `row` in a `shard`.

    `size` is the original image's width and height, and `cell` is those of the level's cell in it.
    """

    score: float
    name: str
    page: int
    level: int
    y: int
    x: int
    shard: str
    row: int
    size: tuple[int, int]
    cell: tuple[float, float]
    cells: bytes = b""

    @property
    def image(self) -> tuple[str, int]:
        return self.name, self.page

    @property
    def window(self) -> tuple[str, int, int, int, int]:
        return self.name, self.page, self.level, self.y, self.x


def scan_shards(work: Assignment[Request]) -> list[list[Hit]]:
    """Answer each request. All of them share one pass over the shards."""
    shards = {listed.id: CachedShard(work.location, listed, work.preload) for listed in work.shards}
    parts: list[list[tuple[CachedShard, np.ndarray, np.ndarray]]] = [[] for _ in work.requests]
    for cached in shards.values():
        for request, part in zip(work.requests, parts, strict=True):
            if len(rows := live_rows(cached.listed, request.only, request.without)):
                part.append((cached, rows, np.concatenate(list(request.find(cached, rows)))))
        cached.release()
    answers = []
    for request, part in zip(work.requests, parts, strict=True):
        hits = best_hits(_leaders(part, request), request.images)
        cut = [_with_cells(hit, shards[hit.shard], request) for hit in hits[: request.cut]]
        answers.append(cut + hits[request.cut :])
    return answers


def cut_windows(work: Assignment[tuple[Request, list[Hit]]]) -> list[list[Hit]]:
    """Give each request's hits their cells."""
    shards = {listed.id: CachedShard(work.location, listed, work.preload) for listed in work.shards}
    return [[_with_cells(hit, shards[hit.shard], request) for hit in hits] for request, hits in work.requests]


def cells_of(hits: Sequence[Hit | Spot], shape: tuple[int, int]) -> np.ndarray:
    """Return the hits' windows as (hits, rows, columns, channels)."""
    return np.frombuffer(b"".join(hit.cells for hit in hits), np.uint8).reshape(len(hits), *shape, -1)


def _leaders(parts: Sequence[tuple[CachedShard, np.ndarray, np.ndarray]], request: Request) -> list[Hit]:
    """Describe the windows of the images that make the cut, with any that tie for its last place."""
    if not parts:
        return []
    scores = np.sort(np.concatenate([found[:, 0, 0] for _, _, found in parts]))
    least, template, hits = scores[-request.images :][0], request.template, []
    for cached, rows, found in parts:
        shard, chosen = cached.shard, (found[:, :1, 0] >= least) & (found[:, :, 0] != NOTHING)
        rows, windows = rows[chosen.nonzero()[0]], found[chosen]
        sizes = shard.levels[shard.spans[rows, 0] + windows[:, 1], 3:]
        for row, (score, *place), (across, down) in zip(
            rows.tolist(), windows.tolist(), sizes.tolist(), strict=True
        ):
            page, width, height = shard.frames[row]
            level, y, x = place
            cell = CELL * width / across, CELL * height / down
            value = score * template.scale + template.offset
            hits.append(Hit(value, shard.names[row], page, level, y, x, shard.id, row, (width, height), cell))
    return hits


def _with_cells(hit: Hit, cached: CachedShard, request: Request) -> Hit:
    template = request.template
    parts = [
        cut_window(cached.level(name, hit.row, hit.level), hit.y, hit.x, template.shape, blank)
        for name, blank in zip(request.features, template.blank, strict=True)
    ]
    return hit._replace(cells=np.concatenate(parts, 2).tobytes())
