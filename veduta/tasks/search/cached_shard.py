"""A worker's view of a shard: from its cache where there is room, and from the store where there is not."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar, cast

import numpy as np

from veduta.kernels.scan.coarse import CELL_BYTES, Layout
from veduta.kernels.scan.codes import LENGTH
from veduta.storage.bundles import Bundles, Scans
from veduta.storage.files.places import is_remote
from veduta.storage.manifest import Listed
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, StoredKeypoints
from veduta.tasks.search.cache import CACHE, IMAGE, SCANS, SCANS_SHARE, SHARD_CELLS, SHARD_CODES, TABLES
from veduta.tasks.search.hits import Hit, Rows

T = TypeVar("T")

_TABLE_BYTES = 4000  # of a row
_POSTING_BYTES = 10 * 750  # of a row, in one inverted file
ALL_BYTES_A_CELL = 160
"""Its features and its codes, and its share of the patches and of what is scanned."""
SCANNED_BYTES_A_CELL = 6
"""Its share of the coarse cells and the inverted files."""


@dataclass(frozen=True)
class Codes:
    """The codes under a model, as a layer of a shard."""

    model: str


Layer = str | Codes
"""An array with a row for each cell: a feature, by name, or codes."""

Piece = tuple[list[np.ndarray], np.ndarray, np.ndarray]
"""What the scan takes: one array a layer, the levels in them, and each image's span of levels."""


class CachedShard:
    """One shard, for the length of one task. `bitmap` says which of its images count.

    What fits in the `room`, which is in bytes for each cell, is cached whole once a part of it is needed.
    """

    def __init__(self, bundles: Bundles, listed: Listed, bitmap: bytes, room: float = 0) -> None:
        self.location, self.listed, self.bundles, self._room = bundles.location, listed, bundles, room
        self._is_live = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=listed.images).view(bool)
        self.shard = self.keep(
            ("tables", bundles), listed.rows * _TABLE_BYTES, TABLES, partial(bundles.shard, listed.id)
        )
        self._live_rows = self._is_live[self.shard.owners].nonzero()[0]
        self._whole: dict[Layer, np.ndarray | None] = {}
        self._scans: Scans | None = None

    def another(self) -> Self:
        """The same shard, for another thread."""
        other = copy(self)
        other.release()
        return other

    def release(self) -> None:
        """Let go of what the cache had no room for."""
        self._whole, self._scans = {}, None

    @property
    def has_whole_scans(self) -> bool:
        """Whether all the coarse cells come with the inverted files, even if few of them are needed."""
        fits = SCANS_SHARE * self._room > SCANNED_BYTES_A_CELL
        return fits or not self.bundles.id or CACHE.has(self.location, (self.listed.id, (self.bundles, True)))

    def scans(self, with_coarse: bool = False) -> Scans:
        if self._scans is None or (with_coarse and not len(self._scans.coarse)):
            is_whole = with_coarse or self.has_whole_scans
            size = self.listed.rows * _POSTING_BYTES * len(self.bundles.inverted)
            size += self.layout().cells * CELL_BYTES if is_whole else 0
            load = partial(self.bundles.scans, self.shard, is_whole)
            self._scans = self.keep((self.bundles, is_whole), size, SCANS, load)
        return self._scans

    def fetch_scans(self, with_coarse: bool = False) -> None:
        """Bring them into the cache, if it has room."""
        if CACHE.has_room(self.listed.cells * SCANNED_BYTES_A_CELL):
            self.scans(with_coarse)

    def coarse(self, first: int, end: int) -> np.ndarray:
        """Read some of the coarse cells. They are scanned once, so only a bucket's are kept."""
        load = partial(self.bundles.coarse, self.shard, first, end)
        if not is_remote(self.location):
            return load()
        return self.keep((self.bundles, "coarse", first), (end - first) * CELL_BYTES, IMAGE, load)

    def layout(self) -> Layout:
        """That of the coarse cells."""
        return self.keep("layout", self.shard.levels.nbytes, TABLES, partial(Layout.of, self.shard.levels))

    def live_rows(self, only: Rows | None = None, without: Rows | None = None) -> np.ndarray:
        """An image that is left out takes its close-ups with it, and a close-up its image."""
        id, owners, rows = self.listed.id, self.shard.owners, self._live_rows
        if only is not None:
            rows = np.array([row for row in sorted(set(only.get(id, ()))) if self._is_live[owners[row]]], int)
        if without and id in without:
            rows = rows[~np.isin(owners[rows], owners[list(without[id])])]
        return rows

    def hit(self, row: int, score: float) -> Hit:
        """A hit that has no box yet."""
        shard, image = self.shard, self.shard.owners[row]
        (page, width, height), number = shard.frames[image], shard.close_up_numbers[row]
        whole = score, shard.names[image], page, shard.id, int(row), (width, height)
        return Hit(*whole, close_up=number, is_figure=shard.boxes[row] != shard.boxes[image])

    def to_image(self, row: int, units: Sequence[float]) -> np.ndarray:
        """The map to the original image's pixels, from a row that is so many `units` wide and high."""
        x, y, width, height = self.shard.boxes[row]
        return np.array([[width / units[0], 0, x], [0, height / units[1], y], [0, 0, 1]])

    def pieces(self, layers: Sequence[Layer], rows: np.ndarray, singly: bool) -> Iterator[Piece]:
        """Yield the images in `rows`, in order. They are read `singly` only if the cache lacks the shard."""
        whole = [cells for layer in layers if (cells := self._all(layer, insist=not singly)) is not None]
        if len(whole) == len(layers):
            yield whole, self.shard.levels, self.shard.spans[rows]
            return
        for row in rows.tolist():
            first = self.shard.cell_spans[row, 0]
            levels = self.shard.levels[slice(*self.shard.spans[row]), :3] - [first, 0, 0]
            yield [self.image(layer, row) for layer in layers], levels, np.array([[0, len(levels)]])

    def level(self, layer: Layer, row: int, level: int) -> np.ndarray:
        """Return one level of an image as (rows, columns, channels)."""
        first, rows, columns = self.shard.levels[self.shard.spans[row, 0] + level, :3].tolist()
        if (cells := self._all(layer, insist=False)) is None:
            cells, first = self.image(layer, row), first - self.shard.cell_spans[row, 0]
        return cells[first : first + rows * columns].reshape(rows, columns, -1)

    def _all(self, layer: Layer, insist: bool) -> np.ndarray | None:
        if layer not in self._whole:
            key, size = (self.listed.id, layer), self.listed.cells * self._channels(layer)
            fits = self._room > ALL_BYTES_A_CELL and CACHE.has_room(size)
            if insist or fits or CACHE.has(self.location, key):
                priority = SHARD_CODES if isinstance(layer, Codes) else SHARD_CELLS
                load = partial(self._read, layer, None)
                self._whole[layer] = CACHE.get(self.location, key, size, priority, load)
        if insist and self._whole[layer] is None:
            self._whole[layer] = self._read(layer, None)
        return self._whole.get(layer)

    def image(self, layer: Layer, row: int) -> np.ndarray:
        first, end = self.shard.cell_spans[row].tolist()
        if (whole := self._all(layer, insist=False)) is not None:
            return whole[first:end]
        return self.keep(
            (layer, row), (end - first) * self._channels(layer), IMAGE, partial(self._read, layer, row)
        )

    def _read(self, layer: Layer, row: int | None) -> np.ndarray:
        """Codes are not stored, but computed from the cells."""
        if not isinstance(layer, Codes):
            return self.shard.cells(layer, row)
        model = self.model(layer)
        cells = [
            self._all(name, insist=True) if row is None else self.image(name, row) for name in model.features
        ]
        return model.coder.encode(cast(list[np.ndarray], cells))

    def model(self, codes: Codes) -> StoredModel:
        def load() -> StoredModel:
            model = StoredModel(self.location, codes.model)
            assert model.coder  # read here, where other threads wait for it
            return model

        return CACHE.keep(self.location, codes, _TABLE_BYTES, TABLES, load)

    def keypoints(self) -> StoredKeypoints:
        return self.keep(
            (KEYPOINTS, self.bundles), self.listed.rows * 8, TABLES, partial(StoredKeypoints, self.shard)
        )

    def keep(self, key: Hashable, size: int, priority: int, load: Callable[[], T]) -> T:
        """Return something of this shard's, from the cache if it has room."""
        return CACHE.keep(self.location, (self.listed.id, key), size, priority, load)

    def _channels(self, layer: Layer) -> int:
        return LENGTH if isinstance(layer, Codes) else self.shard.cell_runs(layer).channels
