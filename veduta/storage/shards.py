"""A shard: the pyramids and thumbnails of some images, whose arrays are never changed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from veduta.images.exif import Origin
from veduta.kernels.deep.patches import Embedding
from veduta.kernels.features.pyramid import grid
from veduta.kernels.packing import from_nibbles, to_nibbles
from veduta.kernels.scan import codes
from veduta.kernels.scan.coarse import STEP
from veduta.storage import runs, schema
from veduta.storage.arrays import Group
from veduta.storage.files.places import children
from veduta.storage.runs import Run, Runs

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

    def __init__(self, location: str, id: str) -> None:
        self.id, self.group = id, Group(location, f"{_FOLDER}/{id}")
        self._attributes: dict[str, Any] = {}
        self._runs: dict[str, Runs] = {}
        self._packings: dict[str, dict[str, int]] = {}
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
        self.group.complete(features=dict(versions), pages=books, void=[], packings=self._packings)

    def add_cells(self, features: Sequence[str], images: Sequence[Sequence[Run]]) -> None:
        """Store each image's cells, which are one run a feature."""
        for feature, cells in zip(features, zip(*images, strict=True), strict=True):
            self._packings |= runs.write_runs(self.group, schema.CELLS.of(feature), cells)

    def add_embeddings(self, backbone: str, images: Sequence[StoredEmbedding]) -> None:
        patches, vectors = zip(*images, strict=True)
        self._packings |= runs.write_runs(self.group, schema.PATCHES.of(backbone), patches)
        self.group.add(schema.VECTORS.of(backbone), np.concatenate(vectors))
        self.group.add(schema.GRIDS.of(backbone), [(*i.patches.shape[:2], len(i.vectors)) for i in images])

    def extended(self, versions: Mapping[str, str], void: Iterable[int]) -> None:
        """Record features that were added later, and the rows that did not get them."""
        old = self.group.attributes()
        self.group.update(
            features=old["features"] | dict(versions),
            void=sorted({*old["void"], *void}),
            packings=old.get("packings", {}) | self._packings,
        )

    def is_lean(self) -> bool:
        return bool(self.group.attributes().get("packings"))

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
        """Each image's rows and columns of patches, and its number of vectors."""
        if backbone not in self._grids:
            self._grids[backbone] = self.group.read(schema.GRIDS.of(backbone))
        return self._grids[backbone]

    def _patch_runs(self, backbone: str) -> Runs:
        shapes = self.grids(backbone)[:, :2]
        return self._runs.get(backbone) or self._open_runs(schema.PATCHES.of(backbone), shapes.prod(1))

    def patches(self, backbone: str, row: int) -> np.ndarray:
        """Return an image's patches as (rows, columns, channels)."""
        return self._patch_runs(backbone).read(row).reshape(*self.grids(backbone)[row, :2], -1)

    def vectors(self, backbone: str, row: int | None = None) -> np.ndarray:
        span = slice(None) if row is None else slice(*_spans(self.grids(backbone)[:, 2].cumsum())[row])
        return self.group.read(schema.VECTORS.of(backbone), span)

    def embedding(self, backbone: str, row: int) -> Embedding:
        return Embedding(self.patches(backbone, row), self.vectors(backbone, row))

    def stored_embedding(self, backbone: str, row: int) -> StoredEmbedding:
        patches = self._patch_runs(backbone).as_stored(row, self.grids(backbone)[row, :2].tolist())
        return StoredEmbedding(patches, self.vectors(backbone, row))

    def derived_group(self, model: str) -> Group:
        """The folder of what follows from the shard under a model. Format 1 kept the cells' codes there."""
        return Group(self.group.location, f"codes/{model}/{self.id}")

    def coarse_group(self, model: str) -> Group:
        return Group(self.group.location, f"{self.derived_group(model).path}/pooled")

    def write_coarse(self, model: str, coarse: np.ndarray) -> None:
        self.coarse_group(model).add(schema.COARSE, to_nibbles(coarse // STEP))
        self.coarse_group(model).complete()

    def coarse(self, model: str) -> np.ndarray:
        """Format 1 has a byte for each value."""
        stored = self.coarse_group(model).read(schema.COARSE)
        return stored if stored.shape[1] == codes.LENGTH else from_nibbles(stored) * STEP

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
