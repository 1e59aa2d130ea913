"""What a result says of a stored image: its name, its facts and its thumbnail."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from veduta.boxes import Box, inside
from veduta.errors import DamageError, StoreError
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import Indexed, indexed, with_close_ups
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.files import jpeg
from veduta.results.records import Match
from veduta.sources.catalogue import CANVAS
from veduta.storage.manifest import read_manifest
from veduta.storage.shards import Place, Shard

SLIGHT = 10
"""A fitted turn of up to this many degrees is left out of a match's angle."""

_TURNED_SHARE = 0.4
"""A square that is turned fills at least half of the box around it, and a query has a margin."""


@dataclass(frozen=True)
class Thumbnails:
    """Reads the thumbnail of each match, with its close-ups, also after the collection is closed.

    `location` is the store of all matches, or has that of each. `folder` is where they were indexed.
    """

    location: str | Sequence[str]
    places: Sequence[Place]
    folder: str | None = None

    @classmethod
    def of(cls, corpus: Corpus, places: Sequence[Place]) -> Self:
        return cls([corpus.holder(*place).location for place in places], places, corpus.folder)

    def __call__(self, index: int) -> bytes:
        id, row = self.places[index]
        location = self.location if isinstance(self.location, str) else self.location[index]
        try:
            if len((shard := Shard(location, id)).rows_of(row)) == 1:
                return shard.thumbnail(row)
            return jpeg(with_close_ups(shard, row).image)
        except DamageError:
            if any(listed.id == id for listed in read_manifest(location).shards):
                raise
        raise StoreError(f"The store {location} was compacted after this search. Search again.")


def match_in(snapshot: Snapshot, place: Place, catalogued: Place | None = None, **found: Any) -> Match:
    if found.get("angle"):
        found["box"] = held_figure(snapshot, place, found["box"])
    return Match(**fields_of(snapshot, place, catalogued), **found)


def held_figure(snapshot: Snapshot, place: Place, box: Box) -> Box:
    """The box around a turned match shrinks to the figure that it holds, such as a round stamp."""
    held = (zone.box for zone in snapshot.shard(place[0]).figures[place[1]] if box.holds(zone.box))
    return next((figure for figure in held if figure.area > _TURNED_SHARE * box.area), box)


def fields_of(snapshot: Snapshot, place: Place, catalogued: Place | None = None) -> dict[str, Any]:
    """The fields that a match has from its image, or from a copy that is `catalogued` in its stead."""
    version = int(snapshot.shard(place[0]).ids[place[1]])
    return facts_of(snapshot, catalogued or place, indexed(snapshot, *place), version)


def facts_of(snapshot: Snapshot, catalogued: Place, image: Indexed, version: int) -> dict[str, Any]:
    date, position, row = snapshot.facts(catalogued)
    cells = zip(snapshot.table.columns, row, strict=True) if row else ()
    metadata = {column: text for column, text in cells if text}
    canvas = metadata.pop(CANVAS, None)
    return {
        "image": image.image,
        "image_size": image.size,
        "page": image.page,
        "date": date,
        "written_date": metadata.get(snapshot.table.date_column or "") if row else None,
        "position": position,
        "metadata": metadata,
        "canvas": json.loads(canvas) if canvas else None,
        "store": snapshot.name,
        "version": version,
    }


def placed(transform: np.ndarray, corners: np.ndarray, size: tuple[int, int]) -> dict[str, Any]:
    """The fields of a match that say where it lies in an image of some `size`."""
    (left, top), (right, bottom) = corners.min(0), corners.max(0)
    return {
        "box": inside(left, top, right, bottom, size),
        "transform": tuple(map(tuple, transform.tolist())),
        "corners": tuple(map(tuple, corners.tolist())),
    }
