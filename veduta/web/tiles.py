"""Pictures at full resolution, and the tiles in which the viewer asks for them."""

import math
import threading
from functools import lru_cache

from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.web.gallery import MOST_PIXELS, Gallery
from veduta.web.project import Project

TILE = 512
HELD = 3
"""Pictures in memory."""
LONGEST = 65_000


class Originals:
    """A source is an image's key, or the name of a file of the project."""

    def __init__(self, gallery: Gallery, project: Project) -> None:
        self._gallery, self._project = gallery, project
        self._held, self._reading = lru_cache(HELD)(self._read), threading.Lock()

    def picture(self, source: str, page: int | None = None) -> Image.Image:
        with self._reading:  # the tiles of one picture are asked for together
            return self._held(source, page)

    def tile(self, source: str, page: int | None, level: int, column: int, row: int) -> Image.Image:
        """Levels are those of Deep Zoom: each doubles the one before, and level 0 is one pixel."""
        picture = self.picture(source, page)
        step = 2 ** max(math.ceil(math.log2(max(picture.size))) - level, 0)
        left, top = column * TILE * step, row * TILE * step
        if left >= picture.width or top >= picture.height:
            raise HTTPException(404, "The picture has no such tile.")
        box = left, top, min(left + TILE * step, picture.width), min(top + TILE * step, picture.height)
        return picture.reduce(step, box)

    def _read(self, source: str, page: int | None) -> Image.Image:
        if "." not in source:
            return veduta.read_image(self._project.file(source), LONGEST, MOST_PIXELS, page)
        picture = self._gallery.picture(source, large=True, full=True)
        picture.thumbnail((LONGEST, LONGEST))
        picture.load()
        return picture
