"""A shard: the pyramids and thumbnails of some images, whose arrays are never changed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veduta.images.exif import Origin
from veduta.kernels.deep.patches import Embedding
from veduta.kernels.features.pyramid import grid
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.files.places import children

_FOLDER = "shards"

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
    def stamp(self) -> Stamp:
        """What tells whether the file has changed since."""
        return self.name, self.file_size, self.modified


@dataclass(frozen=True)
class Entry:
    """An image for a shard. `sizes` has each level's (width, height), and `thumbnail` is a JPEG."""

    record: ImageRecord
    sizes: Sequence[tuple[int, int]]
    thumbnail: bytes
    origin: Origin
    fingerprint: np.ndarray


def shard_ids(location: str) -> list[str]:
    """Every shard in a store, whether or not it is complete or published."""
    return [name for name in children(location, _FOLDER) if "." not in name]


class Shard:
    """Reads a shard. Its tables are read once, when they are first needed."""

    def __init__(self, location: str, id: str) -> None:
        self.id, self.group = id, Group(location, f"{_FOLDER}/{id}")
        self._codes: dict[str, Group] = {}
        self._channels: dict[str, int] = {}
        self._grids: dict[str, np.ndarray] = {}

    def write(
        self,
        entries: Sequence[Entry],
        versions: Mapping[str, str],
        pages: Mapping[str, int],
    ) -> None:
        """Finish the shard, after its features. `pages` says how many each file with pages has in all."""
        records = [entry.record for entry in entries]
        sizes = [size for entry in entries for size in entry.sizes]
        grids = np.array([grid(size) for size in sizes])
        facts = [(r.page, r.width, r.height, r.file_size, r.modified) for r in records]
        ends = np.cumsum([(len(entry.sizes), len(entry.thumbnail)) for entry in entries], 0)
        self.group.add(schema.NAMES, [record.name for record in records])
        self.group.add(schema.DIGESTS, [record.digest for record in records])
        self.group.add(schema.DATES, [entry.origin.date for entry in entries])
        self.group.add(schema.POSITIONS, [entry.origin[1:] for entry in entries])
        self.group.add(schema.FINGERPRINTS, [entry.fingerprint for entry in entries])
        self.group.add(schema.IMAGES, np.c_[facts, ends])
        self.group.add(schema.LEVELS, np.c_[grids.prod(1).cumsum() - grids.prod(1), grids, sizes])
        self.group.add(
            schema.THUMBNAILS, np.frombuffer(b"".join(entry.thumbnail for entry in entries), np.uint8)
        )
        books = {record.name: pages[record.name] for record in records if record.page}
        self.group.complete(features=dict(versions), pages=books, void=[])

    def add_cells(self, features: Sequence[str], images: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Store each image's cells, which are one array a feature, and return them end to end."""
        cells = [np.concatenate(parts) for parts in zip(*images, strict=True)]
        for feature, values in zip(features, cells, strict=True):
            self.group.add(schema.CELLS.of(feature), values)
        return cells

    def add_embeddings(self, backbone: str, images: Sequence[Embedding]) -> None:
        patches = [image.patches.reshape(-1, image.vectors.shape[1]) for image in images]
        self.group.add(schema.VECTORS.of(backbone), np.concatenate([image.vectors for image in images]))
        self.group.add(schema.PATCHES.of(backbone), np.concatenate(patches))
        self.group.add(schema.GRIDS.of(backbone), [(*i.patches.shape[:2], len(i.vectors)) for i in images])

    def extended(self, versions: Mapping[str, str], void: Iterable[int]) -> None:
        """Record features that were added later, and the rows that did not get them."""
        old = self.group.attributes()
        self.group.update(features=old["features"] | dict(versions), void=sorted({*old["void"], *void}))

    @cached_property
    def _images(self) -> np.ndarray:
        return self.group.read(schema.IMAGES)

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
        """Each image's first level and end level."""
        return _spans(self._images[:, schema.IMAGE_FIELDS.index("level_end")])

    @cached_property
    def cell_spans(self) -> np.ndarray:
        """Each image's first cell and end cell."""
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
        """The width and height of each of an image's levels."""
        return [(width, height) for width, height in self.levels[slice(*self.spans[row]), 3:].tolist()]

    def entry(self, row: int) -> Entry:
        return Entry(
            self.records[row], self.sizes(row), self.thumbnail(row), self.origins[row], self.fingerprints[row]
        )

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

    def cells(self, feature: str, row: int | None = None) -> np.ndarray:
        """Return (cells, channels) of the whole shard, or of one image."""
        return self.group.read(schema.CELLS.of(feature), self._rows(row))

    def channels(self, feature: str) -> int:
        if feature not in self._channels:
            self._channels[feature] = self.group.read(schema.CELLS.of(feature), slice(0)).shape[1]
        return self._channels[feature]

    def grids(self, backbone: str) -> np.ndarray:
        """Each image's rows and columns of patches, and its number of vectors."""
        if backbone not in self._grids:
            self._grids[backbone] = self.group.read(schema.GRIDS.of(backbone))
        return self._grids[backbone]

    def patches(self, backbone: str, row: int) -> np.ndarray:
        """Return an image's patches as (rows, columns, channels)."""
        shapes = self.grids(backbone)[:, :2]
        span = _spans(shapes.prod(1).cumsum())[row]
        return self.group.read(schema.PATCHES.of(backbone), slice(*span)).reshape(*shapes[row], -1)

    def vectors(self, backbone: str) -> np.ndarray:
        return self.group.read(schema.VECTORS.of(backbone))

    def embedding(self, backbone: str, row: int) -> Embedding:
        span = _spans(self.grids(backbone)[:, 2].cumsum())[row]
        return Embedding(self.patches(backbone, row), self.vectors(backbone)[slice(*span)])

    def code_group(self, model: str) -> Group:
        """The group that holds the shard's codes under a model."""
        return self._codes.setdefault(model, Group(self.group.location, f"codes/{model}/{self.id}"))

    def codes(self, model: str, row: int | None = None) -> np.ndarray:
        """As `cells`, for the codes under a model."""
        return self.code_group(model).read(schema.CODES, self._rows(row))

    def coarse_group(self, model: str) -> Group:
        return Group(self.group.location, f"{self.code_group(model).path}/pooled")

    def coarse(self, model: str) -> np.ndarray:
        return self.coarse_group(model).read(schema.COARSE)

    def _rows(self, row: int | None) -> slice:
        return slice(None) if row is None else slice(*self.cell_spans[row])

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
        spans = _spans(self._images[:, schema.IMAGE_FIELDS.index("thumbnail_end")])
        return self.group.read(schema.THUMBNAILS, slice(*spans[row])).tobytes()


def _spans(ends: np.ndarray) -> np.ndarray:
    return np.c_[np.r_[0, ends[:-1]], ends]
