"""A manifest or a collection, from a file or an address, and the documents to which it leads."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from veduta.errors import ImageError
from veduta.sources.iiif.addresses import is_url
from veduta.sources.iiif.fetching import fetch
from veduta.sources.iiif.values import Json, absolute, id_of, kind_of, objects

DOCUMENT_BYTES = 50_000_000
DEEPEST_COLLECTIONS = 10

_MEMBERS = "items", "members", "collections", "manifests"
_KINDS = "manifest", "collection", "collectionpage"
_ACCEPT = "application/ld+json, application/json;q=0.9, */*;q=0.1"


@dataclass(frozen=True)
class Document:
    """One that the user has `typed` may be a file. Its `content` is known if it was embedded in another."""

    address: str
    typed: bool = True
    trusted: bool = True
    depth: int = 0
    content: Json | None = None
    manifest: Json | None = None
    """That of a sequence, which version 2 may keep in a document of its own."""
    position: tuple[int, ...] = ()
    """The number of each link that leads to it from the top."""

    @property
    def base(self) -> str:
        """What its relative addresses count from."""
        return self.address if is_url(self.address) else ""

    @property
    def is_manifest(self) -> bool:
        return kind_of(self.content or {}) == "manifest"

    def read(self) -> "Document":
        if self.depth > DEEPEST_COLLECTIONS:
            raise ImageError(f"it lies more than {DEEPEST_COLLECTIONS} collections deep")
        if self.content is not None:
            return self
        if self.typed and not is_url(self.address):
            content, url, trusted = read_file(Path(self.address)), self.address, True
        else:
            content, url, trusted = fetch(self.address, self.trusted, DOCUMENT_BYTES, _ACCEPT)
        try:
            parsed = json.loads(content)
        except (ValueError, RecursionError):
            is_page = content.lstrip()[:1] == b"<"
            reason = "it is a web page, and not its manifest" if is_page else "it is not valid JSON"
            raise ImageError(reason) from None
        if isinstance(parsed, dict) and self.manifest:
            parsed = self.manifest | {"sequences": [parsed | {"@id": ""}], "mediaSequences": []}
        if not isinstance(parsed, dict) or kind_of(parsed) not in _KINDS:
            raise ImageError("it is neither a IIIF manifest nor a collection")
        return replace(self, address=url, trusted=trusted, content=parsed)

    def children(self) -> list["Document"]:
        """The pages of a collection lie at its own depth."""
        content, children = self.content or {}, list[Document]()

        def add(item: Json, depth: int, embedded: Json | None = None, manifest: Json | None = None) -> None:
            address, position = absolute(id_of(item), self.base), (*self.position, len(children))
            children.append(Document(address, False, self.trusted, depth, embedded, manifest, position))

        if self.is_manifest:
            for sequence in objects(content.get("sequences")):
                if id_of(sequence) and "canvases" not in sequence:
                    add(sequence, self.depth, manifest=content)
            return children
        for key in (*_MEMBERS, "first", "next"):
            for item in objects(content.get(key)):
                is_embedded = any(map(item.get, (*_MEMBERS, "sequences")))
                add(item, self.depth + 1 if key in _MEMBERS else self.depth, item if is_embedded else None)
        return children


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > DOCUMENT_BYTES:
            raise ImageError(f"it is over the limit of {DOCUMENT_BYTES / 1e6:g} MB")
        return path.read_bytes()
    except OSError as error:
        raise ImageError(str(error.strerror).lower()) from None
