"""What every scan shares: the places that it finds, and their order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from veduta.storage.manifest import Listed

Rows = Mapping[str, Sequence[int]]
"""Some images, as the rows that they have in each shard."""

Key = tuple[str, int, str]
"""An image's name and page, by which ties are ordered, and its shard, since two stores may share a name."""


class Spot(NamedTuple):
    """A place in the image that has a `row` in a `shard`: left, top, width and height in its original pixels.

    A cue that places nothing leaves the `box` empty. `direction` is the image's vector, centred. Where
    geometry was fitted, `transform` takes the pixels of the view, before any turn, to the image's. `part` is
    the number of the query's pose, or of the image's tile, that did best. `patches` come on request.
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

    @property
    def image(self) -> Key:
        return self.name, self.page, self.shard

    @property
    def window(self) -> tuple:
        return self.name, self.page, self.box, self.shard


class Stored(Protocol):
    """Something in the image that has a `row` in a `shard`."""

    @property
    def shard(self) -> str: ...
    @property
    def row(self) -> int: ...


class Ranked(Stored, Protocol):
    """What ranking needs of a hit."""

    @property
    def score(self) -> float: ...
    @property
    def image(self) -> Key: ...
    @property
    def window(self) -> tuple: ...


P = TypeVar("P", bound=Ranked)


def best_hits(hits: Iterable[P], images: int) -> list[P]:
    """Return the hits of the best images, best hit first. Ties go by name, so shards play no part."""
    ranked = sorted(hits, key=lambda hit: (-hit.score, hit.window))
    kept = set(list(dict.fromkeys(hit.image for hit in ranked))[:images])
    return [hit for hit in ranked if hit.image in kept]


def rows_of(hits: Iterable[Stored]) -> Rows:
    """The images in which some hits lie."""
    rows: dict[str, list[int]] = {}
    for hit in hits:
        rows.setdefault(hit.shard, []).append(hit.row)
    return rows


def live_rows(listed: Listed, only: Rows | None, without: Rows | None = None) -> np.ndarray:
    wanted = np.full(listed.images, only is None)
    if only is not None:
        wanted[list(only.get(listed.id, ()))] = True
    wanted[[*listed.removed, *(without or {}).get(listed.id, ())]] = False
    return np.flatnonzero(wanted)
