"""The pictures of a collection's images, and those that requests bring."""

import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import veduta
from veduta.web import requests
from veduta.web.listing import Listing

SIDE = 2400
"""An upload to the JSON API is reduced to this many pixels along its long side."""
MOST_PIXELS = 120_000_000


def decode(content: bytes) -> Image.Image:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        return veduta.read_image(path, SIDE, MOST_PIXELS)


def resized(image: Image.Image, side: int) -> Image.Image:
    zoom = side / max(image.size)
    return image.resize([max(round(own * zoom), 1) for own in image.size], Image.Resampling.BICUBIC)


def scaled_query(
    image: Image.Image, size: tuple[int, int], box: tuple | None
) -> tuple[veduta.Query, np.ndarray]:
    """Return a query for a box in an original of some `size`, and the image's pixels to one of those."""
    zooms = np.divide(image.size, size)
    return veduta.Query(image, box and (np.tile(zooms, 2) * box).tolist()), zooms


class Gallery:
    """With the indexed `folder`, large pictures and crops come from the files themselves."""

    def __init__(self, collection: veduta.Collection, folder: str | None) -> None:
        self.collection, self.folder, self.listing = collection, folder, Listing(collection)
        self._refreshing = threading.Lock()

    def refresh(self) -> None:
        with self._refreshing:
            if self.collection.refresh():
                self.listing = Listing(self.collection)

    def picture(self, key: str, large: bool = False, full: bool = False) -> Image.Image:
        image, page, _ = (listing := self.listing).images[listing.number(key)]
        if large and self.folder:
            with suppress(veduta.InputError):  # the thumbnail outlives a file that has moved
                return self.collection.picture(image, page, self.folder, full=full)
        return self.collection.picture(image, page)

    def query(self, given: requests.Picture) -> tuple[veduta.Query, np.ndarray]:
        """As `scaled_query`. A thumbnail is enlarged toward the size of its original."""
        if given.id is None:
            image = decode(given.data or b"")
            return scaled_query(image, image.info["original_size"], given.box)
        size = (listing := self.listing).images[listing.number(given.id)].size
        return scaled_query(
            resized(self.picture(given.id, large=True), min(SIDE, max(size))), size, given.box
        )

    def mark(self, given: requests.Mark) -> veduta.Match | str:
        image, page, size = whole = (listing := self.listing).images[listing.number(given.id)]
        if given.box is None:
            return whole.label
        return veduta.Match(image, veduta.Box(*given.box), 0, size, page, given.mirrored, given.angle)
