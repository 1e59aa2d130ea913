"""Read a shard: the pyramids and thumbnails of some images, whose arrays are never changed.

It has a row for each image, and after those a row for each close-up: a part of an image that is indexed as
a picture of its own. Only the images have names and facts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from veduta.boxes import Box, Zone
from veduta.images.exif import Origin
from veduta.kernels.deep.patches import Embedding
from veduta.storage import runs, schema
from veduta.storage.arrays import Group
from veduta.storage.files.places import children
from veduta.storage.held import Held
from veduta.storage.runs import Run, Runs

_FOLDER = "shards"

T = TypeVar("T")

Place = tuple[str, int]
"""An image's shard and row."""
Stamp = tuple[str, int, int]
"""A file's name, size and modification time."""


@dataclass(frozen=True)
class ImageRecord:
    """What a shard knows of an image. `page` counts from 1, and is 0 in a file without pages."""

    name: str
    digest: str
    page: int
    width: int
    height: int
    file_size: int
    modified: int

    @property
    def id(self) -> int:
        """The image's version, which stays the same when its file is renamed or it moves to another shard."""
        return (int(self.digest[:15], 16) + self.page * 0x9E3779B97F4A7C1) % (1 << 60)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def stamp(self) -> Stamp:
        """What tells whether the file has changed since."""
        return self.name, self.file_size, self.modified


class Region(NamedTuple):
    """What a row shows of its image. `sizes` has each level's (width, height), and `thumbnail` is a JPEG."""

    box: Box
    sizes: Sequence[tuple[int, int]]
    thumbnail: bytes


@dataclass(frozen=True)
class Entry:
    """An image for a shard. Its first region is all of it. If it is `zoned`, the user gave its figures."""

    record: ImageRecord
    regions: Sequence[Region]
    origin: Origin
    fingerprint: np.ndarray
    figures: Sequence[Zone] = ()
    zoned: bool = False


@dataclass(frozen=True)
class Detail:
    """How finely a shard's images were seen. Releases before 0.4.0 did not record the resolution."""

    resolution: int | None = None
    close_ups: bool = False
    finds_figures: bool = False


class StoredEmbedding(NamedTuple):
    """An `Embedding` whose patches may be packed."""

    patches: Run
    vectors: np.ndarray

    def kept(self, lean: bool) -> "StoredEmbedding":
        return self._replace(patches=runs.packed(self.patches, runs.patch_packing)) if lean else self


def shard_ids(location: str) -> list[str]:
    """Every shard in a store, whether or not it is complete or published."""
    return [name for name in children(location, _FOLDER) if "." not in name]


class Shard:
    """Reads a shard. Its tables are read once, when they are first needed."""

    def __init__(self, location: str, id: str, held: Held | None = None) -> None:
        self.id, self.group = id, Group(location, f"{_FOLDER}/{id}", held=held)
        self._attributes: dict[str, Any] = {}
        self._runs: dict[str, Runs] = {}
        self._grids: dict[str, np.ndarray] = {}

    def is_lean(self) -> bool:
        return bool(self.group.attributes().get("packings"))

    @cached_property
    def _images(self) -> np.ndarray:
        return self.group.read(schema.IMAGES)

    def _attribute(self, name: str, default: T) -> T:
        self._attributes = self._attributes or self.group.attributes()
        return self._attributes.get(name, default)

    @property
    def detail(self) -> Detail:
        return Detail(**self._attribute("detail", dict[str, Any]()))

    @cached_property
    def _close_ups(self) -> np.ndarray:
        if not self._attribute("close_ups", 0):
            return np.empty((0, len(schema.CLOSE_UP_FIELDS)), np.int64)
        return self.group.read(schema.CLOSE_UPS)

    @cached_property
    def owners(self) -> np.ndarray:
        """The row of each row's image."""
        return np.r_[np.arange(len(self._images)), self._close_ups[:, 0]]

    @cached_property
    def boxes(self) -> list[Box]:
        """What each row shows of its image."""
        whole = [Box(0, 0, width, height) for _, width, height in self.frames]
        return whole + [Box(*box) for box in self._close_ups[:, 1:5].tolist()]

    def rows_of(self, image: int) -> list[int]:
        """An image's own row, and those of its close-ups."""
        first, end = len(self._images) + np.searchsorted(self._close_ups[:, 0], [image, image + 1])
        return [image, *range(first, end)]

    @cached_property
    def close_up_numbers(self) -> list[int]:
        """0 for an image's own row, and from 1 for its close-ups. They are the same in any shard."""
        images = self._close_ups[:, 0]
        return [0] * len(self._images) + (
            np.arange(len(images)) - np.searchsorted(images, images) + 1
        ).tolist()

    def finest_row(self, image: int, box: Box) -> int:
        """Of the rows that show nearly all of a box, the one with the most pixels for it."""
        rows = [row for row in self.rows_of(image) if self.boxes[row].holds(box)] or [image]
        return max(rows, key=lambda row: self.sizes(row)[0][0] / self.boxes[row].width)

    @cached_property
    def figures(self) -> list[list[Zone]]:
        """Those of each image."""
        figures: list[list[Zone]] = [[] for _ in self._images]
        if self._attribute("figures", 0):
            table, kinds = (
                self.group.read(array).tolist() for array in (schema.FIGURES, schema.FIGURE_KINDS)
            )
            for (image, *box, thousandths), kind in zip(table, kinds, strict=True):
                figures[image].append(Zone(Box(*box), kind, thousandths / 1000))
        return figures

    def is_zoned(self, image: int) -> bool:
        return image in self._attribute("zoned", ())

    @cached_property
    def _ends(self) -> np.ndarray:
        """Where each row's levels and its thumbnail end."""
        return np.r_[self._images[:, -2:], self._close_ups[:, -2:]]

    @cached_property
    def names(self) -> list[str]:
        return self.group.read(schema.NAMES).tolist()

    @cached_property
    def frames(self) -> list[list[int]]:
        """Each image's page, width and height."""
        return self._images[:, :3].tolist()

    @cached_property
    def levels(self) -> np.ndarray:
        """Rows of first cell, rows, columns, and width and height in pixels."""
        return self.group.read(schema.LEVELS)

    @cached_property
    def spans(self) -> np.ndarray:
        """Each row's first level and end level."""
        return _spans(self._ends[:, 0])

    @cached_property
    def cell_spans(self) -> np.ndarray:
        """Each row's first cell and end cell."""
        last = self.levels[self.spans[:, 1] - 1]
        return _spans(last[:, 0] + last[:, 1] * last[:, 2])

    @cached_property
    def origins(self) -> list[Origin]:
        dates, positions = (self.group.read(array).tolist() for array in (schema.DATES, schema.POSITIONS))
        return [Origin(date, *position) for date, position in zip(dates, positions, strict=True)]

    @cached_property
    def fingerprints(self) -> np.ndarray:
        return self.group.read(schema.FINGERPRINTS)

    def sizes(self, row: int) -> list[tuple[int, int]]:
        """The width and height of each of a row's levels."""
        return [(width, height) for width, height in self.levels[slice(*self.spans[row]), 3:].tolist()]

    def entry(self, image: int) -> Entry:
        regions = [
            Region(self.boxes[row], self.sizes(row), self.thumbnail(row)) for row in self.rows_of(image)
        ]
        facts = self.origins[image], self.fingerprints[image], self.figures[image], self.is_zoned(image)
        return Entry(self.records[image], regions, *facts)

    @cached_property
    def records(self) -> list[ImageRecord]:
        digests = self.group.read(schema.DIGESTS).tolist()
        rows = zip(self.names, digests, self._images[:, :5].tolist(), strict=True)
        return [ImageRecord(name, digest, *facts) for name, digest, facts in rows]

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array([record.id for record in self.records])

    @cached_property
    def pages(self) -> dict[str, int]:
        """How many pages each file with pages has, here, in other shards or lost."""
        attributes = self.group.attributes()
        if "pages" in attributes:
            return attributes["pages"]
        # Release 0.2.0 put a whole file in one shard, and listed the lost pages.
        lost = [(name, int(re.findall(r"\d+", reason)[0])) for name, reason in attributes["skipped"]]
        return dict(sorted([*lost, *((record.name, record.page) for record in self.records if record.page)]))

    def _open_runs(self, exact: schema.Variable, counts: np.ndarray) -> Runs:
        if exact.name not in self._attributes.get("features", ()):  # a shard may gain features
            self._attributes = self.group.attributes()
        return self._runs.setdefault(exact.name, Runs(self.group, exact, counts, self._attributes))

    def cell_runs(self, feature: str) -> Runs:
        return self._runs.get(feature) or self._open_runs(
            schema.CELLS.of(feature), np.ptp(self.cell_spans, axis=1)
        )

    def cells(self, feature: str, row: int | None = None) -> np.ndarray:
        """Return (cells, channels) of the whole shard, or of one image."""
        return self.cell_runs(feature).read(row)

    def grids(self, backbone: str) -> np.ndarray:
        """Each row's rows and columns of patches, and its number of vectors."""
        if backbone not in self._grids:
            self._grids[backbone] = self.group.read(schema.GRIDS.of(backbone))
        return self._grids[backbone]

    def _patch_runs(self, backbone: str) -> Runs:
        shapes = self.grids(backbone)[:, :2]
        return self._runs.get(backbone) or self._open_runs(schema.PATCHES.of(backbone), shapes.prod(1))

    def patches(self, backbone: str, row: int) -> np.ndarray:
        """Return an image's patches as (rows, columns, channels)."""
        return self._patch_runs(backbone).read(row).reshape(*self.grids(backbone)[row, :2], -1)

    def vector_spans(self, backbone: str) -> np.ndarray:
        """Each row's first vector and its end."""
        return _spans(self.grids(backbone)[:, 2].cumsum())

    def vectors(self, backbone: str, row: int | None = None) -> np.ndarray:
        span = slice(None) if row is None else slice(*self.vector_spans(backbone)[row])
        return self.group.read(schema.VECTORS.of(backbone), span)

    def embedding(self, backbone: str, row: int) -> Embedding:
        return Embedding(self.patches(backbone, row), self.vectors(backbone, row))

    def stored_embedding(self, backbone: str, row: int) -> StoredEmbedding:
        patches = self._patch_runs(backbone).as_stored(row, self.grids(backbone)[row, :2].tolist())
        return StoredEmbedding(patches, self.vectors(backbone, row))

    def pyramid(self, feature: str, row: int) -> list[np.ndarray]:
        return self.by_level(self.cells(feature, row), row)

    def by_level(self, cells: np.ndarray, row: int) -> list[np.ndarray]:
        """Cut an image's cells or codes into levels, each as (rows, columns, channels)."""
        levels = self.levels[slice(*self.spans[row])]
        parts = np.split(cells, levels[1:, 0] - levels[0, 0])
        return [
            part.reshape(rows, columns, -1)
            for part, (rows, columns) in zip(parts, levels[:, 1:3], strict=True)
        ]

    def thumbnail(self, row: int) -> bytes:
        return self.group.read(schema.THUMBNAILS, slice(*_spans(self._ends[:, 1])[row])).tobytes()


def _spans(ends: np.ndarray) -> np.ndarray:
    return np.c_[np.r_[0, ends[:-1]], ends]
