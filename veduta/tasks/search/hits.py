"""What every scan shares: the places that it finds, and their order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from veduta.storage.shards import Place

Rows = Mapping[str, Sequence[int]]
"""Some images, as the rows that they have in each shard."""

Key = tuple[str, int, str, int]
"""A row's image, by name, page and shard, and the number of its close-up or 0.

Ties are ordered by it. The shard tells two stores' images of one name apart.
"""


def whole_of(key: Key) -> Key:
    """The key of the image that a row shows all of, or a part."""
    return *key[:3], 0


class Hit(NamedTuple):
    """A place that was found in a `row` of a `shard`: left, top, width and height in the original image.

    A cue that places nothing leaves the `box` empty. `direction` is the image's vector, centred. Where
    geometry was fitted, `transform` takes the pixels of the view, before any turn, to the image's. `part` is
    the number of the query's pose, or of the image's tile, that did best. `patches` come on request.
    A `close_up` has a number from 1, and `is_figure` unless it shows all of its image.
    """

    score: float
    name: str
    page: int
    shard: str
    row: int
    size: tuple[int, int]
    box: tuple[float, ...] = ()
    direction: np.ndarray | None = None
    transform: np.ndarray | None = None
    part: int = 0
    patches: np.ndarray | None = None
    close_up: int = 0
    is_figure: bool = False

    @property
    def place(self) -> Place:
        return self.shard, self.row

    @property
    def image(self) -> Key:
        return self.name, self.page, self.shard, self.close_up

    @property
    def key(self) -> tuple:
        return self.name, self.page, self.close_up, self.box, self.shard


class Ranked(Protocol):
    """What ranking needs of a hit."""

    @property
    def score(self) -> float: ...
    @property
    def image(self) -> Key: ...
    @property
    def key(self) -> tuple: ...


P = TypeVar("P", bound=Ranked)


def best_hits(hits: Iterable[P], images: int) -> list[P]:
    """Return the hits of the best images, best hit first. Ties go by name, so shards play no part."""
    ranked = sorted(hits, key=lambda hit: (-hit.score, hit.key))
    kept = set(list(dict.fromkeys(hit.image for hit in ranked))[:images])
    return [hit for hit in ranked if hit.image in kept]


def rows_of(places: Iterable[Place]) -> Rows:
    rows: dict[str, list[int]] = {}
    for shard, row in places:
        rows.setdefault(shard, []).append(row)
    return rows
