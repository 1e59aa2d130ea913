"""List the canvases of a manifest, of a collection at any depth, or of a text file of their addresses."""

import json
import re
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urljoin

from veduta.errors import ImageError, InputError
from veduta.paths import user_path
from veduta.sources.catalogue import CANVAS, Catalogue
from veduta.sources.iiif import manifests
from veduta.sources.iiif.canvases import Canvas
from veduta.sources.iiif.fetching import fetch
from veduta.sources.iiif.values import Json, facts_of, id_of, kind_of, objects
from veduta.sources.listing import ImageFile, Listing
from veduta.sources.sheets import read_lines
from veduta.text import printable

DOCUMENT_BYTES, MOST_DOCUMENTS, DEEPEST = 50_000_000, 100_000, 10
MOST_COLUMNS = 200
"""Facts under any further headings are left out."""

_MEMBERS = "items", "members", "collections", "manifests"
_ACCEPT = "application/ld+json, application/json;q=0.9, */*;q=0.1"


@dataclass(frozen=True)
class _Document:
    """One that the user has `typed` may be a file. Its `content` is known if it was embedded in another."""

    address: str
    typed: bool = True
    trusted: bool = True
    depth: int = 0
    content: Json | None = None
    manifest: Json | None = None
    """That of a sequence, which version 2 may keep in a document of its own."""

    @property
    def base(self) -> str:
        """What its relative addresses count from."""
        return self.address if _is_url(self.address) else ""

    def read(self) -> "_Document":
        if self.content is not None:
            return self
        if self.typed and not _is_url(self.address):
            content, url, trusted = _file(Path(self.address)), self.address, True
        else:
            content, url, trusted = fetch(self.address, self.trusted, DOCUMENT_BYTES, _ACCEPT)
        try:
            parsed = json.loads(content)
        except (ValueError, RecursionError):
            page = content.lstrip()[:1] == b"<"
            raise ImageError(
                "it is a web page, and not its manifest" if page else "it is not valid JSON"
            ) from None
        if isinstance(parsed, dict) and self.manifest:
            parsed = self.manifest | {"sequences": [parsed | {"@id": ""}], "mediaSequences": []}
        if not isinstance(parsed, dict) or kind_of(parsed) not in (
            "manifest",
            "collection",
            "collectionpage",
        ):
            raise ImageError("it is neither a IIIF manifest nor a collection")
        return replace(self, address=url, trusted=trusted, content=parsed)

    def children(self) -> Iterator["_Document"]:
        """The pages of a collection lie at its own depth."""
        content, base = self.content or {}, self.base
        below = _Document("", False, self.trusted, self.depth)
        if kind_of(content) == "manifest":
            apart = (own for own in objects(content.get("sequences")) if id_of(own) and "canvases" not in own)
            yield from (replace(below, address=urljoin(base, id_of(own)), manifest=content) for own in apart)
            return
        for key in (*_MEMBERS, "first", "next"):
            for item in objects(content.get(key)):
                whole = item if any(map(item.get, (*_MEMBERS, "sequences"))) else None
                depth = self.depth + (key in _MEMBERS)
                yield replace(below, address=urljoin(base, id_of(item)), depth=depth, content=whole)


class Library:
    """Each canvas is an image, which is named by the canvas's id."""

    def __init__(self, place: str) -> None:
        remote = re.match("(https?):/+(.*)", place, re.IGNORECASE)  # a Path keeps only one slash
        self.location = (
            f"{remote[1].lower()}://{remote[2].strip()}" if remote else str(user_path(place).absolute())
        )

    def listing(self) -> Listing:
        return self._listing

    def file(self, name: str) -> ImageFile:
        if name not in self._files:
            raise ImageError("there is no such canvas")
        return self._files[name]

    @cached_property
    def _files(self) -> dict[str, ImageFile]:
        return {file.name: file for file in self._listing.files}

    @cached_property
    def _listing(self) -> Listing:
        gathered, failed = _Canvases(), []
        waiting, seen = deque(self._roots()), set[str]()
        while waiting:
            if (document := waiting.popleft()).address in seen and document.content is None:
                continue  # listed twice, or a cycle
            seen.add(document.address)
            if len(seen) > MOST_DOCUMENTS:
                raise InputError(
                    f"{self.location} has more than {MOST_DOCUMENTS:,} documents. Index it in parts."
                )
            try:
                if document.depth > DEEPEST:
                    raise ImageError(f"it lies more than {DEEPEST} collections deep")
                document = document.read()
                if kind_of(document.content or {}) == "manifest":
                    gathered.add(document)
                waiting += document.children()
            except (ImageError, ValueError) as error:
                if document.address == self.location:
                    raise InputError(f"Cannot read {self.location}: {error}. Nothing was changed.") from None
                failed.append((printable(document.address), str(error)))
        files, skipped = (
            [gathered.files[name] for name in sorted(gathered.files)],
            [*failed, *gathered.skipped],
        )
        return Listing(files, {}, sorted(set(skipped)), Catalogue.of(gathered.facts), partial=bool(failed))

    def _roots(self) -> list[_Document]:
        if _is_url(self.location) or (path := Path(self.location)).suffix.lower() != ".txt":
            return [_Document(self.location)]
        lines = (line.strip().strip('"') for line in read_lines(path))
        return [
            _Document(line if _is_url(line) else str(path.parent / user_path(line)))
            for line in lines
            if line and not line.startswith("#")
        ]


class _Canvases:
    def __init__(self) -> None:
        self.files: dict[str, ImageFile] = {}
        self.facts: dict[str, dict[str, str]] = {}
        self.skipped: list[tuple[str, str]] = []
        self._columns: dict[str, None] = {CANVAS: None}

    def add(self, document: _Document) -> None:
        """Some libraries give the same ids to the canvases of all their manifests. Those get a number."""
        manifest, base = document.content or {}, document.base
        if not (canvases := list(manifests.canvases(manifest))):
            self.skipped.append((printable(document.address), "the manifest has no canvases"))
        for number, canvas in enumerate(canvases, 1):
            id = name = printable(id_of(canvas) or f"{document.address}/canvas/{number}")
            try:
                size, paintings, described = manifests.paintings(canvas | {"id": id}, base)
            except ImageError as error:
                self.skipped.append((id, str(error)))
                continue
            version, count = zlib.crc32(repr((size, paintings)).encode()), 1
            while name in self.files and self.files[name].modified != version:
                name = f"{id} ({(count := count + 1)})"
            if name not in self.files:
                picture = Canvas(size, tuple(paintings), document.trusted)
                self.files[name] = ImageFile(name, picture, size[0] * size[1], version)
                self.facts[name] = self._fitting(facts_of(manifest, canvas)) | {CANVAS: json.dumps(described)}

    def _fitting(self, facts: dict[str, str]) -> dict[str, str]:
        for heading in facts:
            if len(self._columns) < MOST_COLUMNS:
                self._columns[heading] = None
        return {heading: text for heading, text in facts.items() if heading in self._columns}


def _is_url(address: str) -> bool:
    return bool(re.match("https?://", address, re.IGNORECASE))


def _file(path: Path) -> bytes:
    try:
        if path.stat().st_size > DOCUMENT_BYTES:
            raise ImageError(f"it is over the limit of {DOCUMENT_BYTES / 1e6:g} MB")
        return path.read_bytes()
    except OSError as error:
        raise ImageError(str(error.strerror).lower()) from None
