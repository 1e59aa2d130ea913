"""List the canvases of a manifest, of a collection at any depth, or of a text file of their addresses."""

import json
import re
import zlib
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from veduta.errors import ImageError, InputError
from veduta.paths import user_path
from veduta.sources.catalogue import CANVAS, Catalogue
from veduta.sources.iiif import manifests
from veduta.sources.iiif.addresses import is_private, is_url, machine_name
from veduta.sources.iiif.canvases import Canvas
from veduta.sources.iiif.documents import Document, read_file
from veduta.sources.iiif.hosts import host_named
from veduta.sources.iiif.paintings import same_shape
from veduta.sources.iiif.values import Json, absolute, facts_of, id_of
from veduta.sources.listing import ImageFile, Listing
from veduta.sources.sheets import read_lines
from veduta.text import plain_path, printable

MOST_DOCUMENTS = 100_000
MOST_COLUMNS = 200
"""Facts under any further headings are left out."""


@dataclass(frozen=True)
class _Found:
    """A canvas as its manifest gives it, at a `position` among the documents."""

    id: str
    canvas: Canvas
    facts: dict[str, str]
    position: tuple[int, ...]


class Library:
    """Each canvas is an image, which is named by the canvas's id."""

    def __init__(self, place: str) -> None:
        remote = re.match("(https?):/+(.*)", place, re.IGNORECASE)  # a Path keeps only one slash
        self.location = (
            f"{remote[1].lower()}://{remote[2].strip()}" if remote else str(user_path(place).absolute())
        )

    def listing(self, stored: Catalogue | None = None) -> Listing:
        """`stored` is the catalogue of the store that is updated. Manifests that it lacks are read first."""
        known = {key: stored.facts(key) for key in stored.rows} if stored else {}
        found, failed, skipped = list[_Found](), list[tuple[str, str]](), list[tuple[str, str]]()
        for document in self._manifests({facts.get("manifest", "") for facts in known.values()}, failed):
            found += _canvases(document, skipped)
        found.sort(key=lambda each: (len(each.position), each.position))
        read = {each.facts.get("manifest") for each in found}
        unseen = {key: facts for key, facts in known.items() if failed and facts.get("manifest") not in read}
        named = _named(found, unseen)
        files = [_file(name, named[name].canvas) for name in sorted(named)]
        return Listing(files, {}, sorted({*failed, *skipped}), _catalogue(named), partial=bool(failed))

    def file(self, name: str) -> ImageFile:
        if name not in self._files:
            raise ImageError("there is no such canvas")
        return self._files[name]

    def described_file(self, name: str, described: Json) -> ImageFile:
        """Like `file`, from the canvas that a match carries, so that no manifest is read.

        Only the manifests can vouch for a private address on a machine that the user has not named. And only
        they have the selector of an image that, as it is described, has not the shape of its place.
        """
        size, paintings, _ = manifests.read_canvas(described, "")
        addresses = [address for each in paintings for address in (each.url, each.service) if address]
        trusted = set(map(machine_name, addresses)) <= self._named_machines
        is_allowed = trusted or not any(map(is_private, addresses))
        fits = all(same_shape(p.stated_size, p.box[2:]) for p in paintings if p.stated_size and p.is_whole)
        return (
            _file(name, Canvas(size, tuple(paintings), trusted)) if is_allowed and fits else self.file(name)
        )

    @cached_property
    def _files(self) -> dict[str, ImageFile]:
        return {file.name: file for file in self.listing().files}

    @cached_property
    def _named_machines(self) -> set[str]:
        text = self.location if is_url(self.location) else read_file(Path(self.location)).decode("latin-1")
        return {machine_name(address) for address in re.findall(r'(?i)https?://[^\s"]+', text)}

    def _manifests(self, known: Collection[str], failed: list[tuple[str, str]]) -> Iterator[Document]:
        """Yield each manifest once, those that are `known` last. What cannot be read is added to `failed`."""
        known = {_without_scheme(address) for address in known}
        first, last, seen = deque[Document](), deque[Document](), set[str]()

        def enqueue(documents: list[Document]) -> None:
            for document in documents:
                if document.address not in seen or document.content is not None:  # not twice, nor in a cycle
                    seen.add(document.address)
                    (last if _without_scheme(document.address) in known else first).append(document)
            if len(seen) > MOST_DOCUMENTS:
                raise InputError(
                    f"{self.location} has more than {MOST_DOCUMENTS:,} documents. Index it in parts."
                )

        enqueue(self._roots())
        while first or last:
            document = (first or last).popleft()
            try:
                document = document.read()
            except ImageError as error:
                if document.address == self.location:
                    raise InputError(f"Cannot read {self.location}: {error}. Nothing was changed.") from None
                failed.append((printable(document.address), str(error)))
                continue
            if document.is_manifest:
                yield document
            enqueue(document.children())

    def _roots(self) -> list[Document]:
        if is_url(self.location) or (path := Path(self.location)).suffix.lower() != ".txt":
            return [Document(self.location)]
        lines = (line.strip().strip('"') for line in read_lines(path))
        return [
            Document(line if is_url(line) else str(path.parent / user_path(line)), position=(number,))
            for number, line in enumerate(lines)
            if line and not line.startswith("#")
        ]


def _canvases(document: Document, skipped: list[tuple[str, str]]) -> Iterator[_Found]:
    """Those that are no picture are added to `skipped`."""
    manifest = document.content or {}
    manifest = manifest | {"id": absolute(id_of(manifest), document.base)}
    if not (canvases := list(manifests.canvases(manifest))):
        skipped.append((printable(document.address), "the manifest has no canvases"))
    for number, canvas in enumerate(canvases, 1):
        id = printable(id_of(canvas) or f"{document.address}/canvas/{number}")
        try:
            size, paintings, described = manifests.read_canvas(canvas | {"id": id}, document.base)
        except ImageError as error:
            skipped.append((id, str(error)))
            continue
        facts = facts_of(manifest, canvas) | {CANVAS: json.dumps(described)}
        yield _Found(id, Canvas(size, tuple(paintings), document.trusted), facts, document.position)


def _named(found: list[_Found], unseen: dict[str, dict[str, str]]) -> dict[str, _Found]:
    """Some libraries give the same ids to the canvases of all their manifests. Those get a number.

    `unseen` has the stored facts of canvases whose manifests could not be read. They keep their names.
    """
    named: dict[str, _Found] = {}
    for each in found:
        for name in chain([each.id], (f"{each.id} ({number})" for number in count(2))):
            if name in named:
                is_free = _version(named[name].canvas) == _version(each.canvas)
            else:
                is_free = unseen.get(plain_path(name), {}).get(CANVAS) in (None, each.facts[CANVAS])
            if is_free:
                named.setdefault(name, each)
                break
    return named


def _file(name: str, canvas: Canvas) -> ImageFile:
    paced = replace(canvas, pace=host_named(canvas.host).pace)
    return ImageFile(name, paced, canvas.size[0] * canvas.size[1], _version(canvas))


def _version(canvas: Canvas) -> int:
    """Changes with what a canvas shows. Clear layers and selectors that no service applies count apart."""
    text = repr((canvas.size, list(canvas.paintings)))
    for index, painting in enumerate(canvas.paintings):
        if canvas.is_layer(index) and painting.may_be_transparent:
            text += "layer"
        if painting.has_selector and not painting.service:
            text += "selector"
    return zlib.crc32(text.encode())


def _catalogue(named: dict[str, _Found]) -> Catalogue:
    headings = dict.fromkeys(chain([CANVAS], *(each.facts for each in named.values())))
    kept = set(list(headings)[:MOST_COLUMNS])
    return Catalogue.of(
        {name: {key: text for key, text in each.facts.items() if key in kept} for name, each in named.items()}
    )


def _without_scheme(address: str) -> str:
    return address.partition("://")[2]
