"""Pictures at full resolution, and the tiles in which the viewer asks for them."""

import math
import threading
from contextlib import suppress

from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.web.decoding import LONGEST, PIXEL_BYTES
from veduta.web.gallery import Gallery
from veduta.web.project import Project

TILE = 512
HELD = 3
"""Pictures in memory, if they are small enough."""


class Originals:
    """A source is an image's key, or the name of a file of the project."""

    def __init__(self, gallery: Gallery, project: Project) -> None:
        self._gallery, self._project = gallery, project
        self._held: dict[tuple[str, int | None], Image.Image] = {}
        self._reading = threading.Lock()
        gallery.on_change.append(self.forget)

    def picture(self, source: str, page: int | None = None) -> Image.Image:
        """A source that has gone is refused, though its picture may still be held."""
        if "." in source:
            self._gallery.listing.number(source)
        else:
            self._project.file(source)
        if picture := self._held.get((source, page)):
            return picture
        with self._reading:  # the tiles of one picture are asked for together
            return self._held.get((source, page)) or self._read_and_hold(source, page)

    def forget(self) -> None:
        self._held = {}

    def tile(self, source: str, page: int | None, level: int, column: int, row: int) -> Image.Image:
        """Levels are those of Deep Zoom: each doubles the one before, and level 0 is one pixel."""
        picture = self.picture(source, page)
        step = 2 ** max(math.ceil(math.log2(max(picture.size))) - level, 0)
        left, top = column * TILE * step, row * TILE * step
        if left >= picture.width or top >= picture.height:
            raise HTTPException(404, "The picture has no such tile.")
        box = left, top, min(left + TILE * step, picture.width), min(top + TILE * step, picture.height)
        return picture.reduce(step, box)

    def _read_and_hold(self, source: str, page: int | None) -> Image.Image:
        """The oldest pictures make room. One that is read while all are forgotten is not held."""
        held = self._held
        picture = held[source, page] = self._read(source, page)
        room = self._gallery.decoder.held_bytes / PIXEL_BYTES
        while len(held) > HELD or (len(held) > 1 and sum(math.prod(p.size) for p in held.values()) > room):
            del held[next(iter(held))]
        return picture

    def _read(self, source: str, page: int | None) -> Image.Image:
        if "." not in source:
            return self._gallery.decoder.read(self._project.file(source), page, full=True)
        if self._gallery.folder:
            with suppress(veduta.InputError):  # the thumbnail outlives a file that has moved
                (picture := self._gallery.original(source)).thumbnail((LONGEST, LONGEST))
                return picture
        (picture := self._gallery.picture(source).copy()).info["missing"] = bool(self._gallery.folder)
        return picture
