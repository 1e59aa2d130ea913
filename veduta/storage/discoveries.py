"""The work of `discover`: the pairs found so far, in parts, and the tables of the last run that ended."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from veduta.storage import outputs, schema
from veduta.storage.files.places import children

FOLDER = KIND = "discovery"
COPY = "copy"


class Pairs(NamedTuple):
    """Matches between two images, a row each."""

    ids: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    transforms: np.ndarray
    kinds: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[tuple]) -> Self:
        return cls(*_columns(rows, "2i8", "f8", "(2,4)i8", "(3,3)f8", "U32"))

    @classmethod
    def joined(cls, parts: Iterable["Pairs"]) -> Self:
        return cls(*map(np.concatenate, zip(cls.of([]), *parts, strict=True)))

    def at(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(values[rows] for values in self))


class Members(NamedTuple):
    """The impressions of all motifs, and then the whole-image copies, a row each."""

    motifs: np.ndarray
    ids: np.ndarray
    scores: np.ndarray
    frames: np.ndarray
    transforms: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[tuple]) -> Self:
        return cls(*_columns(rows, "i8", "i8", "f8", "2i8", "(3,3)f8"))


_PAIRS = schema.PAIR_IDS, schema.PAIR_SCORES, schema.PAIR_BOXES, schema.PAIR_TRANSFORMS, schema.PAIR_KINDS
_MEMBERS = (
    schema.MEMBER_MOTIFS,
    schema.MEMBER_IDS,
    schema.MEMBER_SCORES,
    schema.MEMBER_FRAMES,
    schema.MEMBER_TRANSFORMS,
)


class StoredDiscovery:
    """Runs whose `settings` are the same share their parts."""

    def __init__(self, location: str, settings: object = None) -> None:
        self.location, self._parts = location, f"parts/{_digest(settings)}"

    def parts(self) -> list[tuple[np.ndarray, Pairs]]:
        """Of each finished part, the images that were searched and the pairs that they gave."""
        names = (name for name in children(self.location, self._parts) if "." not in name)
        groups = [outputs.root(self.location, f"{self._parts}/{name}") for name in names]
        return [(g.read(schema.SEARCHED), Pairs(*map(g.read, _PAIRS))) for g in groups if g.is_complete()]

    def write_part(self, searched: Sequence[int], pairs: Pairs) -> None:
        group = outputs.root(self.location, f"{self._parts}/{_digest(searched)}")
        if not group.is_complete():  # a task may run twice
            for array, values in zip((schema.SEARCHED, *_PAIRS), (searched, *pairs), strict=True):
                group.add(array, values)
            group.complete()

    def publish(
        self, pairs: Pairs, names: np.ndarray, pages: np.ndarray, members: Members, provenance: dict
    ) -> None:
        tables = {
            "pairs": zip(
                (*_PAIRS, schema.PAIR_NAMES, schema.PAIR_PAGES), (*pairs, names, pages), strict=True
            ),
            "motifs": zip(_MEMBERS, members, strict=True),
        }
        for name, arrays in tables.items():
            (group := outputs.root(self.location, name)).update(complete=False)
            for array, values in arrays:
                group.add(array, values)
            group.complete(provenance=provenance)

    def members(self) -> tuple[Members, dict] | None:
        group = outputs.root(self.location, "motifs")
        if not (about := group.attributes()).get("complete"):
            return None
        return Members(*map(group.read, _MEMBERS)), about["provenance"]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _columns(rows: Sequence[tuple], *kinds: str) -> list[np.ndarray]:
    return [np.fromiter((row[n] for row in rows), kind, len(rows)) for n, kind in enumerate(kinds)]
