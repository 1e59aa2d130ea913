"""Scan the cells or their codes for a template, and return only the best few windows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from veduta.kernels.features.cells import CELL
from veduta.kernels.scan.windows import NOTHING, Template, best_blocks, best_windows, cut_window
from veduta.storage.shards import Place
from veduta.tasks.search.cached_shard import CachedShard, Codes, Layer
from veduta.tasks.search.hits import Hit, Key, best_hits
from veduta.tasks.search.scanning import Looked, Request

GUIDED_BLOCKS = 6
GUIDED_SHARE = 0.02
"""A guide picks GUIDED_BLOCKS blocks of windows for each one wanted, and this share of an image's others."""


@dataclass(frozen=True)
class GridRequest(Request):
    """Asks for each of the best images' `windows` best windows. The `cut` best of all come with their cells.

    With a `guide`, which is codes and a template for them, only the windows near its best are scored.
    """

    template: Template
    features: tuple[Layer, ...]
    windows: int = 1
    cut: int = 0
    guide: tuple[Codes, Template] | None = None

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        """Codes are computed from all of a model's features."""
        layers = [*self.features, *(self.guide or ())[:1]]
        names = {
            name
            for layer in layers
            for name in (cached.model(layer).features if isinstance(layer, Codes) else [layer])
        }
        return (
            [partial(cached.image, name, row) for row in rows.tolist() for name in names] if self.only else []
        )

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.find(cached, rows)))

    def find(self, cached: CachedShard, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield what `best_windows` returns for some images of a shard, piece by piece."""
        if self.guide is None:
            for piece in cached.pieces(self.features, rows, singly=bool(self.only)):
                yield best_windows(*piece, self.template, self.windows)
            return
        layer, guide = self.guide
        for (codes, *cells), levels, spans in cached.pieces(
            (layer, *self.features), rows, singly=bool(self.only)
        ):
            blocks = best_blocks([codes], levels, spans, guide, GUIDED_BLOCKS * self.windows, GUIDED_SHARE)
            yield best_windows(cells, levels, spans, self.template, self.windows, blocks)

    def best(self, parts: Sequence[Looked]) -> list[Window]:
        windows = best_hits(self._leaders(parts), self.images)
        shards = {part.cached.listed.id: part.cached for part in parts}
        cut = [self.with_cells(window, shards[window.hit.shard]) for window in windows[: self.cut]]
        return cut + windows[self.cut :]

    def _leaders(self, parts: Sequence[Looked]) -> Iterator[Window]:
        """Describe the windows of the images that make the cut, with any that tie for its last place."""
        least = np.sort(np.concatenate([part.found[:, 0, 0] for part in parts]))[-self.images :][0]
        for cached, rows, found in parts:
            shard, chosen = cached.shard, (found[:, :1, 0] >= least) & (found[:, :, 0] != NOTHING)
            rows, peaks = rows[chosen.nonzero()[0]], found[chosen]
            sizes = shard.levels[shard.spans[rows, 0] + peaks[:, 1], 3:].tolist()
            for row, (score, level, y, x), (across, down) in zip(
                rows.tolist(), peaks.tolist(), sizes, strict=True
            ):
                (left, top, width, height), hit = shard.boxes[row], cached.hit(row, 0)
                cell = CELL * width / across, CELL * height / down
                value = score * self.template.scale + self.template.offset
                yield Window(value, hit, level, y, x, (left, top), cell)

    def with_cells(self, window: Window, cached: CachedShard) -> Window:
        levels = [cached.level(name, window.hit.row, window.level) for name in self.features]
        parts = [
            cut_window(level, window.y, window.x, self.template.shape, blank)
            for level, blank in zip(levels, self.template.blank, strict=True)
        ]
        return window._replace(cells=np.concatenate(parts, 2).tobytes())


@dataclass(frozen=True)
class CutRequest(Request):
    """Asks for the cells of some `windows` that a request has found."""

    request: GridRequest
    windows: Sequence[Window]

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Window]:
        here = [w for w in self.windows if w.hit.shard == cached.listed.id and w.hit.row in rows]
        return [self.request.with_cells(window, cached) for window in here]


class Window(NamedTuple):
    """A window in the row that a `hit` names: its level, top row and left column.

    `origin` is the row's top left corner in the original image, and `cell` has a cell's sides there.
    """

    score: float
    hit: Hit
    level: int
    y: int
    x: int
    origin: tuple[int, int]
    cell: tuple[float, float]
    cells: bytes = b""

    @property
    def place(self) -> Place:
        return self.hit.place

    @property
    def image(self) -> Key:
        return self.hit.image

    @property
    def key(self) -> tuple:
        return self.hit.name, self.hit.page, self.hit.close_up, self.level, self.y, self.x, self.hit.shard


def cells_of(windows: Sequence[Window], shape: tuple[int, int]) -> np.ndarray:
    """Return their cells as (windows, rows, columns, channels)."""
    content = b"".join(window.cells for window in windows)
    return np.frombuffer(content, np.uint8).reshape(len(windows), *shape, -1)
