"""A collection's images by id, and the pictures that requests bring."""

import hashlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.web import requests

SIDE = 2400
"""An upload is reduced to this many pixels along its long side."""
MOST_PIXELS = 120_000_000


def image_id(image: str, page: int | None) -> str:
    """An id outlives the server and updates of the store, and says nothing of paths."""
    return hashlib.sha256(ascii((image, page)).encode()).hexdigest()[:20]


def decode(content: bytes) -> Image.Image:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        return veduta.read_image(path, SIDE, MOST_PIXELS)


class Gallery:
    """With the indexed `folder`, large pictures and crops come from the files themselves."""

    def __init__(self, collection: veduta.Collection, folder: str | None) -> None:
        self.collection, self.folder = collection, folder
        self._images = {image_id(own.image, own.page): own for own in collection.images()}

    def find(self, text: str, offset: int, limit: int) -> dict[str, Any]:
        found = [id for id, own in self._images.items() if text.casefold() in own.image.casefold()]
        shown = [(id, self._images[id]) for id in found[offset : offset + limit]]
        images = [
            {"id": id, "image": own.image, "page": own.page, "image_size": own.size} for id, own in shown
        ]
        return {"total": len(found), "images": images}

    def picture(self, id: str, large: bool) -> Image.Image:
        image, page, _ = self._get(id)
        if large and self.folder:
            with suppress(veduta.InputError):  # the thumbnail outlives a file that has moved
                return self.collection.picture(image, page, self.folder)
        return self.collection.picture(image, page)

    def query(self, given: requests.Picture) -> tuple[veduta.Query, np.ndarray]:
        """Return a query, and its pixels to one of the original. A thumbnail is enlarged toward that size."""
        if given.id is None:
            size = (image := decode(given.data or b"")).info["original_size"]
        else:
            image, size = self.picture(given.id, large=True), self._get(given.id)[2]
            zoom = min(SIDE, max(size)) / max(image.size)
            image = image.resize(
                [max(round(side * zoom), 1) for side in image.size], Image.Resampling.BICUBIC
            )
        zooms = np.divide(image.size, size)
        return veduta.Query(image, given.box and (np.tile(zooms, 2) * given.box).tolist()), zooms

    def mark(self, given: requests.Mark) -> veduta.Match | str:
        image, page, size = self._get(given.id)
        if given.box is None:
            return f"{image}#{page}" if page else image
        return veduta.Match(image, veduta.Box(*given.box), 0, size, page, given.mirrored, given.angle)

    def _get(self, id: str) -> tuple[str, int | None, tuple[int, int]]:
        if id not in self._images:
            raise HTTPException(404, "The collection has no image with this id.")
        return self._images[id]
