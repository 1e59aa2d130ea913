"""The rows of a stored catalogue, by the state of their pictures, and what a compaction leaves of each.

| Key | The row of |
|---|---|
| `PATH` | An image, or whatever else the user's table names |
| `sha256:DIGEST:PATH` | A file that left its path. The row is parked. |
| `excluded:KEY` | A file that is there, but not chosen |
| `sealed:HASH:HASH:TOKEN` | A parked row after a compaction, which only the file's own digest can decrypt |
| `erased:HASH` | An excluded file after a compaction. Nothing is left of the row. |
"""

import base64
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from cryptography.fernet import Fernet

from veduta.sources.catalogue import Catalogue
from veduta.storage.catalogues import Cells

File = tuple[str, str]
"""A path and a digest."""

_PARKED = re.compile(r"sha256:([0-9a-f]{64}):(.+)", re.DOTALL)
_SEALED = re.compile(r"sealed:([0-9a-f]{16}):([0-9a-f]{16}):(.+)")
_ERASED = re.compile(r"erased:([0-9a-f]{16})")
_EXCLUDED = "excluded:"


class Sealed(NamedTuple):
    path_hash: str
    digest_hash: str
    token: str


@dataclass
class Rows:
    columns: Cells
    named: dict[str, Cells] = field(default_factory=dict)
    parked: dict[File, Cells] = field(default_factory=dict)
    sealed: list[Sealed] = field(default_factory=list)
    erased: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, table: Catalogue) -> Self:
        """Each run decides anew what is excluded, so that mark is dropped."""
        rows = cls(table.columns)
        for marked, row in table.rows.items():
            key = marked.removeprefix(_EXCLUDED)
            if found := _PARKED.fullmatch(key):
                rows.parked[found[2], found[1]] = row
            elif found := _SEALED.fullmatch(key):
                rows.sealed.append(Sealed(*found.groups()))
            elif found := _ERASED.fullmatch(key):
                rows.erased.add(found[1])
            else:
                rows.named[key] = row
        return rows

    def table(self, like: Catalogue, excluded: Collection[str] = ()) -> Catalogue:
        def marked(key: str, path: str) -> str:
            return _EXCLUDED + key if path in excluded else key

        rows = {marked(path, path): row for path, row in self.named.items()}
        rows |= {marked(f"sha256:{digest}:{path}", path): row for (path, digest), row in self.parked.items()}
        bare = [
            *(":".join(["sealed", *parts]) for parts in self.sealed),
            *(f"erased:{h}" for h in self.erased),
        ]
        return replace(like, rows=rows | dict.fromkeys(bare, ("",) * len(self.columns)))

    def inherit(self, earlier: Self, present: Collection[str]) -> None:
        """Of the table that this replaces, keep the rows of absent pictures that this one still has."""
        absent = {path: row for path, row in self.named.items() if path not in present}
        self.parked = {file: row for file, row in earlier.parked.items() if absent.get(file[0]) == row}
        hashes = set(map(_hash, absent)) if earlier.sealed else set()
        self.sealed = [sealed for sealed in earlier.sealed if sealed.path_hash in hashes]

    def unseal(self, digests: Collection[str]) -> None:
        """Park again the rows of the files that have come back."""
        by_hash = {_hash(digest): digest for digest in digests} if self.sealed else {}
        for sealed in self.sealed:
            if digest := by_hash.get(sealed.digest_hash):
                path, facts = json.loads(_cipher(digest).decrypt(sealed.token))
                self.parked[path, digest] = tuple(facts.get(column, "") for column in self.columns)
        self.sealed = [sealed for sealed in self.sealed if sealed.digest_hash not in by_hash]

    def vacated(self, paths: Iterable[str]) -> list[str]:
        """Those of some paths that a picture with a row has left."""
        parked, sealed = {path for path, _ in self.parked}, {sealed.path_hash for sealed in self.sealed}
        return [path for path in paths if path in parked or (sealed and _hash(path) in sealed)]

    def restore(self, paths: Iterable[str], given: Catalogue | None) -> list[str]:
        """Take the erased rows of some images from the user's table. Without one, return those images."""
        erased = [path for path in paths if _hash(path) in self.erased] if self.erased else []
        for path in erased if given else ():
            self.erased.remove(_hash(path))
            if given and (row := given.row(path)):
                self.named.setdefault(path, row)
        return [] if given else [path for path in erased if path not in self.named]


def compacted(table: Catalogue, images: Mapping[str, str]) -> Catalogue:
    """Leave nothing that can be read of the pictures that are not among the `images`, by path and digest."""
    excluded = [key.removeprefix(_EXCLUDED) for key in table.rows if key.startswith(_EXCLUDED)]
    rows = Rows.of(
        replace(table, rows={k: row for k, row in table.rows.items() if not k.startswith(_EXCLUDED)})
    )
    rows.erased |= {_hash(found[2] if (found := _PARKED.fullmatch(key)) else key) for key in excluded}
    in_use = {(digest, rows.named.get(path)) for path, digest in images.items()}
    for (path, digest), row in rows.parked.items():
        if path not in images and rows.named.get(path) == row:
            del rows.named[path]
        if (digest, row) not in in_use:
            content = json.dumps([path, dict(zip(table.columns, row, strict=True))]).encode()
            rows.sealed.append(Sealed(_hash(path), _hash(digest), _cipher(digest).encrypt(content).decode()))
    rows.parked = {}
    return rows.table(table)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _cipher(digest: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(digest)))
