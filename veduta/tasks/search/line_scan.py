"""Compare a query's lines with those in some candidates' thumbnails."""

import io
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from PIL import Image

from veduta.kernels.geometry.lines import Lines
from veduta.kernels.geometry.poses import box_around, corners_of, project
from veduta.storage.shards import Place
from veduta.tasks.search.cache import IMAGE
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit
from veduta.tasks.search.scanning import Request


@dataclass(frozen=True)
class LinesRequest(Request):
    """Asks for the best map of the query's unit square into each row, as a hit without a box.

    `grey` and `kept` are what `Lines` takes. A row that has a `rough` map is searched only near that.
    """

    grey: np.ndarray
    kept: np.ndarray
    rough: Mapping[Place, np.ndarray]

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.grey, self.kept)

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return [partial(_thumbnail, cached, self._compared(cached, row)) for row in rows.tolist()]

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        lines, hits = self._lines, []
        for row in rows.tolist():
            grey, to_image = _thumbnail(cached, self._compared(cached, row))
            if (rough := self.rough.get((cached.listed.id, row))) is None:
                fit = lines.anywhere(grey)
            else:
                fit = lines.near(grey, np.linalg.inv(to_image) @ rough)
            hits.append(cached.hit(row, fit.score)._replace(transform=to_image @ fit.transform))
        return hits

    def _compared(self, cached: CachedShard, row: int) -> int:
        """The row of the same image that shows the rough place most finely."""
        if (rough := self.rough.get((cached.listed.id, row))) is None:
            return row
        box = box_around(project(rough, corners_of((0, 0, 1, 1))))
        return cached.shard.finest_row(int(cached.shard.owners[row]), box)


def _thumbnail(cached: CachedShard, row: int) -> tuple[np.ndarray, np.ndarray]:
    """In grey, with the map from its pixels to the original image's."""

    def load() -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(cached.shard.thumbnail(row))).convert("L"))

    grey = cached.keep(("grey", row), math.prod(cached.shard.sizes(row)[0]), IMAGE, load)
    return grey.astype(np.float32), cached.to_image(row, grey.shape[::-1])
