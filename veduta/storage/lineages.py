"""Which versions of images show one picture, under `lineages/ID`.

An image's version follows from its file's bytes and its page, so it outlives a rename. A rescan, or any
edit of a PDF, makes a new version. The picture's identity is the first version under which it was indexed.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from veduta.storage import schema
from veduta.storage.arrays import Group

FOLDER = "lineages"
ARRAYS = schema.VERSIONS, schema.VERSION_PICTURES, schema.VERSION_TRANSFORMS


class Version(NamedTuple):
    """A version of a `picture`, with the `transform` from the first version's pixels to its own."""

    picture: int
    transform: np.ndarray


class Succession(NamedTuple):
    """A `new` version shows what an `old` one did. The `transform` is between their pixels."""

    old: int
    new: int
    transform: np.ndarray


@dataclass(frozen=True)
class Lineage:
    """The later versions of the pictures that have any."""

    versions: Mapping[int, Version] = field(default_factory=dict)

    def picture(self, version: int) -> int:
        """The identity of the picture that a version shows."""
        return self.versions[version].picture if version in self.versions else version

    def transform(self, old: int, new: int) -> np.ndarray:
        """The matrix from the pixels of one version to those of another of the same picture."""
        if old == new:
            return np.eye(3)
        return self._version(new).transform @ np.linalg.inv(self._version(old).transform)

    def extended(self, successions: Iterable[Succession]) -> Self:
        """Add new versions. One that already belongs to a picture with others stays with that."""
        versions = dict(self.versions)
        known = {*versions, *(version.picture for version in versions.values())}
        for old, new, transform in successions:
            if new not in known:
                picture, earlier = self._version(old)
                versions[new] = Version(picture, transform @ earlier)
        return type(self)(versions)

    def of_pictures(self, pictures: Collection[int]) -> Self:
        return type(self)(
            {id: version for id, version in self.versions.items() if version.picture in pictures}
        )

    def write(self, location: str) -> str | None:
        """Store the table under an id that follows from its content. An empty one needs none."""
        if not self.versions:
            return None
        ids = sorted(self.versions)
        pictures, transforms = zip(*(self.versions[id] for id in ids), strict=True)
        columns = [np.array(column) for column in (ids, pictures, transforms)]
        id = hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()[:16]
        if not (stored := group(location, id)).is_complete():
            for array, column in zip(ARRAYS, columns, strict=True):
                stored.add(array, column)
            stored.complete()
        return id

    @classmethod
    def read(cls, location: str, id: str | None) -> Self:
        if id is None:
            return cls()
        ids, pictures, transforms = map(group(location, id).read, ARRAYS)
        return cls(dict(zip(ids.tolist(), map(Version, pictures.tolist(), transforms), strict=True)))

    def _version(self, id: int) -> Version:
        return self.versions.get(id) or Version(id, np.eye(3))


def group(location: str, id: str) -> Group:
    return Group(location, f"{FOLDER}/{id}")
