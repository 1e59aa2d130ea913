"""Which of a folder's files a store takes, under `choices/ID`."""

import hashlib
import json
from dataclasses import astuple, dataclass
from typing import Self

from veduta.storage import schema
from veduta.storage.arrays import Group

FOLDER = "choices"
ARRAYS = schema.INCLUDED, schema.EXCLUDED, schema.CHOSEN_FILES


@dataclass(frozen=True)
class Choice:
    """The files that fit a pattern of `include`, if it has any, and none of `exclude`.

    If there are `files`, only those paths are taken.
    """

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    def write(self, location: str) -> str | None:
        """Store the choice under an id that follows from its content. That of all files needs none."""
        if self == Choice():
            return None
        id = hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:16]
        if not (stored := group(location, id)).is_complete():
            for array, texts in zip(ARRAYS, astuple(self), strict=True):
                stored.add(array, list(texts))
            stored.complete()
        return id

    @classmethod
    def read(cls, location: str, id: str) -> Self:
        return cls(*(tuple(group(location, id).read(array).tolist()) for array in ARRAYS))


def group(location: str, id: str) -> Group:
    remedy = "Run `veduta index` with `--all-files`, and with the flags that choose the files."
    return Group(location, f"{FOLDER}/{id}", remedy)
