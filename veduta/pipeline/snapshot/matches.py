"""What a result says of a stored image: its name, its facts and its thumbnail."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from veduta.boxes import Box
from veduta.errors import DamageError, StoreError
from veduta.pipeline.snapshot.pictures import indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Match
from veduta.sources.catalogue import CANVAS
from veduta.storage.manifest import read_manifest
from veduta.storage.shards import Place, Shard


@dataclass(frozen=True)
class Thumbnails:
    """Reads the thumbnail of each match from the store, also after the collection is closed."""

    location: str
    places: Sequence[Place]

    def __call__(self, index: int) -> bytes:
        shard, row = self.places[index]
        try:
            return Shard(self.location, shard).thumbnail(row)
        except DamageError:
            if any(listed.id == shard for listed in read_manifest(self.location).shards):
                raise
        raise StoreError(f"The store {self.location} was compacted after this search. Search again.")


def match_in(snapshot: Snapshot, place: Place, catalogued: str | None = None, **found: Any) -> Match:
    """The facts are those of the image, or of a copy that is `catalogued` in its stead."""
    name, page, size = indexed(snapshot, *place)
    origin = snapshot.catalogue.origin(catalogued or name, snapshot.shard(place[0]).origins[place[1]])
    facts = snapshot.catalogue.facts(catalogued or name)
    canvas = facts.pop(CANVAS, None)
    return Match(
        name,
        image_size=size,
        page=page,
        date=origin.date or None,
        position=None if math.isnan(origin.latitude + origin.longitude) else origin[1:],
        metadata=facts,
        canvas=json.loads(canvas) if canvas else None,
        **found,
    )


def inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
