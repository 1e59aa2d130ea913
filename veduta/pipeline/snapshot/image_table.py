"""One table of a store's images and their facts, under `images/ID`. Each column is read when it is needed.

It has a row for each image of each shard, end to end. The row of an image that has left is blank.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from veduta.images.exif import Origin
from veduta.sources.catalogue import CANVAS, Catalogue
from veduta.sources.dates import Dated, read_date
from veduta.sources.patterns import path_lines
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.bundles import Bundles
from veduta.storage.files.places import REQUESTS_AT_ONCE, concurrently
from veduta.storage.held import Held
from veduta.storage.inventory import IMAGE_TABLES
from veduta.storage.manifest import Manifest
from veduta.storage.shards import ImageRecord
from veduta.text import unaccented, values

SEPARATOR = "\x1f"
"""It stands around a cell and each of its values in a column's texts. No folded text has one."""

_RECORDS_A_CHUNK = schema.LISTED_RECORDS.chunk or 1
_BLANK = ImageRecord("", "0", 0, 0, 0, 0, 0)


class Facts(NamedTuple):
    """An image's date in EDTF and its position, and its `row` of the catalogue if it has one."""

    date: str | None
    position: tuple[float, float] | None
    row: tuple[str, ...] | None


class Column(NamedTuple):
    """A column's distinct `texts`, and which of them each image has."""

    texts: np.ndarray
    numbers: np.ndarray


class ImageTable:
    def __init__(self, group: Group) -> None:
        self._group = group
        self.column, self._chunk = lru_cache(4)(self._column), lru_cache(32)(self._read_chunk)

    @classmethod
    def of(cls, location: str, manifest: Manifest) -> Self:
        """A store of format 1 has none, so it is made in memory."""
        if manifest.image_table:
            return cls(_group(location, manifest.image_table))
        return cls.in_memory(_images(location, manifest), Catalogue.read(location, manifest.catalogue))

    @classmethod
    def in_memory(cls, images: Iterable[tuple[ImageRecord, Origin]], catalogue: Catalogue) -> Self:
        arrays, attributes = _tabulated(images, catalogue)
        whole = {variable.name: variable.typed(cells) for variable, cells in arrays.items()}
        return cls(Group("", "", held=Held(whole, {"": attributes})))

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        if "columns" not in (attributes := self._group.attributes()):
            raise self._group.damage(FileNotFoundError())
        return attributes

    @property
    def columns(self) -> list[str]:
        """The headings of the catalogue."""
        return self._attributes["columns"]

    @property
    def date_column(self) -> str | None:
        return self._attributes["date_column"]

    @cached_property
    def names(self) -> np.ndarray:
        return self._group.read(schema.LISTED_NAMES)

    @cached_property
    def path_lines(self) -> str:
        """The names, as patterns search them."""
        return self._group.read(schema.LISTED_PATHS).tobytes().decode()

    @cached_property
    def frames(self) -> np.ndarray:
        """Rows of page, width and height."""
        return self._group.read(schema.LISTED_FRAMES)

    @cached_property
    def ids(self) -> np.ndarray:
        return self._group.read(schema.LISTED_IDS)

    @cached_property
    def positions(self) -> np.ndarray:
        return self._group.read(schema.LISTED_POSITIONS)

    @cached_property
    def dates(self) -> np.ndarray:
        """Rows of image, first day and last day. An image may have several, or none."""
        return self._group.read(schema.LISTED_DATES)

    def facts(self, image: int) -> Facts:
        record = self._chunk(image // _RECORDS_A_CHUNK)[image % _RECORDS_A_CHUNK]
        return msgspec.json.decode(record, type=Facts)

    def read_ahead(self, images: Iterable[int]) -> None:
        concurrently(self._group.location, self._chunk, {image // _RECORDS_A_CHUNK for image in images})

    def _read_chunk(self, number: int) -> np.ndarray:
        first = number * _RECORDS_A_CHUNK
        return self._group.read(schema.LISTED_RECORDS, slice(first, first + _RECORDS_A_CHUNK))

    def _column(self, heading: str) -> Column:
        n, bounds = self.columns.index(heading), self._attributes["text_bounds"]
        texts = self._group.read(schema.LISTED_TEXTS, slice(*bounds[n : n + 2]))
        return Column(texts, self._group.read(schema.LISTED_CELLS, slice(n, n + 1))[0])


def with_image_table(location: str, manifest: Manifest) -> Manifest:
    """Write the table of a manifest's shards and catalogue, under an id that follows from those."""
    basis = [(listed.id, listed.removed) for listed in manifest.shards], manifest.catalogue
    id = hashlib.sha256(json.dumps(basis).encode()).hexdigest()[:16]
    if not (group := _group(location, id)).is_complete():
        catalogue = Catalogue.read(location, manifest.catalogue)
        arrays, attributes = _tabulated(_images(location, manifest), catalogue)
        for variable, cells in arrays.items():
            group.add(variable, cells)
        group.complete(**attributes)
    return replace(manifest, image_table=id)


def plain_text(value: object) -> str:
    """The spelling in which filters compare."""
    return unaccented(str(value)).replace("\\", "/").removeprefix("./")


def day_number(end: str, is_last: bool) -> int:
    """One end of a span as YYYYMMDD. A year or a month stands for all of it, and an empty end is open."""
    return int(end.replace("-", "").ljust(8, "9" if is_last else "0"))


def _group(location: str, id: str) -> Group:
    return Group(location, f"{IMAGE_TABLES}/{id}")


def _tabulated(
    images: Iterable[tuple[ImageRecord, Origin]], catalogue: Catalogue
) -> tuple[dict[schema.Variable, Any], dict[str, Any]]:
    records, facts = [], []
    for record, origin in images:
        date, north, east = catalogue.origin(record.name, origin)
        position = None if math.isnan(north + east) else (north, east)
        records.append(record)
        facts.append(Facts(date or None, position, catalogue.row(record.name)))
    columns = [
        _encoded(fact.row[n] if fact.row and heading != CANVAS else "" for fact in facts)
        for n, heading in enumerate(catalogue.columns)
    ]
    dates = [
        (image, day_number(span.first, is_last=False), day_number(span.last, is_last=True))
        for image, fact in enumerate(facts)
        for span in (read_date((fact.date or "").partition("T")[0]) or Dated()).spans
    ]
    arrays = {
        schema.LISTED_NAMES: [record.name for record in records],
        schema.LISTED_PATHS: np.frombuffer(path_lines(record.name for record in records).encode(), np.uint8),
        schema.LISTED_FRAMES: [(record.page, *record.size) for record in records],
        schema.LISTED_IDS: [record.id for record in records],
        schema.LISTED_RECORDS: [msgspec.json.encode(fact).decode() for fact in facts],
        schema.LISTED_POSITIONS: [fact.position or (np.nan, np.nan) for fact in facts],
        schema.LISTED_DATES: np.reshape(dates, (-1, 3)),
        schema.LISTED_TEXTS: [text for texts, _ in columns for text in texts],
        schema.LISTED_CELLS: np.reshape([numbers for _, numbers in columns], (-1, len(records))),
    }
    attributes = {
        "columns": list(catalogue.columns),
        "date_column": catalogue.columns[catalogue.roles["date"]] if "date" in catalogue.roles else None,
        "text_bounds": np.cumsum([0, *(len(texts) for texts, _ in columns)]).tolist(),
    }
    return arrays, attributes


def _images(location: str, manifest: Manifest) -> Iterator[tuple[ImageRecord, Origin]]:
    bundles = Bundles.of(location, manifest)
    for first in range(0, len(manifest.shards), REQUESTS_AT_ONCE):
        some = manifest.shards[first : first + REQUESTS_AT_ONCE]
        for listed, shard in zip(
            some, concurrently(location, bundles.shard, [s.id for s in some]), strict=True
        ):
            removed = set(listed.removed)
            for row, image in enumerate(zip(shard.records, shard.origins, strict=True)):
                yield (_BLANK, Origin()) if row in removed else image


def _encoded(cells: Iterable[str]) -> tuple[list[str], list[int]]:
    distinct: dict[str, int] = {}
    numbers = [distinct.setdefault(cell, len(distinct)) for cell in cells]
    spellings = (dict.fromkeys(map(plain_text, (cell, *values(cell)))) for cell in distinct)
    return [SEPARATOR.join(["", *texts, ""]) for texts in spellings], numbers
