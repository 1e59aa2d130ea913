"""The work of `discover`: the pairs found so far, in parts, and the tables of the last run that ended."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from veduta.storage import outputs, schema
from veduta.storage.arrays import Group
from veduta.storage.files import places

FOLDER = KIND = "discovery"
LINES = "lines"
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

    def among(self, ids: Collection[int]) -> "Pairs":
        return self.at(np.flatnonzero(np.isin(self.ids, list(ids)).all(1)))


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

    def among(self, ids: Collection[int]) -> "Members":
        kept = np.isin(self.ids, list(ids))
        return Members(*(values[kept] for values in self))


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
        return [_read_part(group) for group in self._groups(self._parts) if group.is_complete()]

    def write_part(self, searched: Sequence[int], pairs: Pairs) -> None:
        _write_part(outputs.root(self.location, f"{self._parts}/{_digest(searched)}"), searched, pairs)

    def keep_parts_of(self, ids: Collection[int]) -> None:
        """Take every other image out of the parts of all settings, and delete those that are unfinished."""
        for settings in self._groups("parts"):
            for group in self._groups(settings.path):
                if not group.is_complete():
                    self._delete(group.path)
                    continue
                searched, pairs = _read_part(group)
                kept, kept_pairs = [id for id in searched.tolist() if id in ids], pairs.among(ids)
                if len(kept) < len(searched) or len(kept_pairs.ids) < len(pairs.ids):
                    self._delete(group.path)
                    if kept:
                        _write_part(outputs.root(self.location, group.path), kept, kept_pairs)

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
            self._delete(name)  # an array without rows would leave the old one's file
            group = outputs.root(self.location, name)
            for array, values in arrays:
                group.add(array, values)
            group.complete(provenance=provenance)

    def members(self) -> tuple[Members, dict] | None:
        group = outputs.root(self.location, "motifs")
        if not (about := group.attributes()).get("complete"):
            return None
        return Members(*map(group.read, _MEMBERS)), about["provenance"]

    def pairs(self) -> Pairs | None:
        group = outputs.root(self.location, "pairs")
        return Pairs(*map(group.read, _PAIRS)) if group.is_complete() else None

    def withdraw(self) -> None:
        """Delete the tables of the last run."""
        self._delete("motifs")
        self._delete("pairs")

    def _groups(self, folder: str) -> list[Group]:
        names = (name for name in places.children(self.location, folder) if "." not in name)
        return [outputs.root(self.location, f"{folder}/{name}") for name in names]

    def _delete(self, path: str) -> None:
        places.delete(self.location, [f"{path}/{key}" for key in places.files(f"{self.location}/{path}")])


def _read_part(group: Group) -> tuple[np.ndarray, Pairs]:
    return group.read(schema.SEARCHED), Pairs(*map(group.read, _PAIRS))


def _write_part(group: Group, searched: Sequence[int], pairs: Pairs) -> None:
    if not group.is_complete():  # a task may run twice
        for array, values in zip((schema.SEARCHED, *_PAIRS), (searched, *pairs), strict=True):
            group.add(array, values)
        group.complete()


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _columns(rows: Sequence[tuple], *kinds: str) -> list[np.ndarray]:
    return [np.fromiter((row[n] for row in rows), kind, len(rows)) for n, kind in enumerate(kinds)]
