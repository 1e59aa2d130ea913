"""A worker's view of a shard: from its cache where there is room, and from the store where there is not."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from veduta.kernels.codes import LENGTH
from veduta.kernels.features import FEATURES
from veduta.storage import schema
from veduta.storage.manifest import Listed
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard
from veduta.tasks.cache import CACHE

T = TypeVar("T")

# What is worth most for its size is kept first.
_SHARD_CELLS, _IMAGE_CELLS, _CODES, _TABLES = range(4)
_TABLE_BYTES = 2000

Piece = tuple[list[np.ndarray], np.ndarray, np.ndarray]
"""What the scan takes: one array of cells a feature, their levels, and each image's span of levels."""


class Held:
    """One shard, for the length of one task."""

    def __init__(self, location: str, listed: Listed) -> None:
        self.location, self.listed = location, listed
        self.shard = self._keep(
            "tables", listed.images * _TABLE_BYTES, _TABLES, partial(Shard, location, listed.id)
        )
        self._passing: dict[str, np.ndarray] = {}

    def release(self) -> None:
        """Let go of what the cache had no room for."""
        self._passing.clear()

    def pieces(self, features: Sequence[str], rows: np.ndarray) -> Iterator[Piece]:
        """Yield the images in `rows`, in order: together, or singly where few are wanted from the store."""
        few = len(rows) * 4 < self.listed.images
        whole = [self._whole(name, insist=not few) for name in features]
        if all(cells is not None for cells in whole):
            yield [cells for cells in whole if cells is not None], self.shard.levels, self.shard.spans[rows]
            return
        for row in rows.tolist():
            levels = self.shard.levels[slice(*self.shard.spans[row]), :3] - [
                self.shard.cell_spans[row, 0],
                0,
                0,
            ]
            yield [self._image(name, row) for name in features], levels, np.array([[0, len(levels)]])

    def codes(self, model: str, rows: np.ndarray) -> Iterator[Piece]:
        """Yield the images in `rows` with a model's codes in place of their cells."""
        if model not in self._passing:
            load = partial(StoredModel(self.location, model).codes(self.listed.id).read, schema.CODES)
            self._passing[model] = self._keep(("codes", model), self.listed.cells * LENGTH, _CODES, load)
        yield [self._passing[model]], self.shard.levels, self.shard.spans[rows]

    def level(self, feature: str, row: int, level: int) -> np.ndarray:
        """Return one level of an image as (rows, columns, channels)."""
        first, rows, columns = self.shard.levels[self.shard.spans[row, 0] + level, :3].tolist()
        first -= self.shard.cell_spans[row, 0]
        return self._image(feature, row)[first : first + rows * columns].reshape(rows, columns, -1)

    def _whole(self, feature: str, insist: bool) -> np.ndarray | None:
        if feature not in self._passing:
            size, load = self.listed.cells * FEATURES[feature].channels, partial(self.shard.cells, feature)
            cells = CACHE.get(self.location, (self.listed.id, feature), size, _SHARD_CELLS, load)
            if cells is not None or not insist:
                return cells
            self._passing[feature] = load()
        return self._passing[feature]

    def _image(self, feature: str, row: int) -> np.ndarray:
        first, end = self.shard.cell_spans[row].tolist()
        if (whole := self._whole(feature, insist=False)) is not None:
            return whole[first:end]
        size = (end - first) * FEATURES[feature].channels
        return self._keep((feature, row), size, _IMAGE_CELLS, partial(self.shard.cells, feature, row))

    def _keep(self, key: Hashable, size: int, priority: int, load: Callable[[], T]) -> T:
        value = CACHE.get(self.location, (self.listed.id, key), size, priority, load)
        return load() if value is None else value
