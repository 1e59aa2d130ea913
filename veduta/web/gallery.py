"""The pictures of a collection's images, and those that requests bring."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from PIL import Image

import veduta
from veduta.web import requests
from veduta.web.decoding import SIDE, Decoder
from veduta.web.listing import Listing

T = TypeVar("T")

LARGE_AREA = 2000 * 1500
"""A `large` picture has at least so many pixels, if its file does."""
TRIES = 3
"""Of some work during which the store changes."""


def resized(image: Image.Image, side: int) -> Image.Image:
    zoom = side / max(image.size)
    return image.resize([max(round(side * zoom), 1) for side in image.size], Image.Resampling.BICUBIC)


def scaled_query(
    image: Image.Image, size: tuple[int, int], box: tuple | None
) -> tuple[veduta.Query, np.ndarray]:
    """Return a query for a box in an original of some `size`, and the image's pixels to one of those."""
    zooms = np.divide(image.size, size)
    return veduta.Query(image, box and (np.tile(zooms, 2) * box).tolist()), zooms


class Gallery:
    """With the indexed `folder`, large pictures and crops come from the files themselves.

    Attributes:
        departures: How many updates have taken images away, or renamed or edited them.
        on_change: What is called after each update, to drop what was made of the state before.
    """

    def __init__(self, collection: veduta.Collection, folder: str | None, decoder: Decoder) -> None:
        self.collection, self.folder, self.decoder = collection, folder, decoder
        self.listing, self.departures = Listing(collection), 0
        self.on_change: list[Callable[[], None]] = []
        self._refreshing = threading.Lock()
        self._looked, self._behind = -float("inf"), False

    def refresh(self) -> None:
        """Take up all that was published before this call. Calls that wait together share one look."""
        called = time.monotonic()
        with self._refreshing:
            if self._looked <= called:
                began = time.monotonic()
                self._behind |= self.collection.refresh()
                while self._behind:
                    self._list_again()
                self._looked = began

    def _list_again(self) -> None:
        try:
            listing = Listing(self.collection)
        except Exception:
            if self.collection.refresh():  # a compaction has deleted the state that was being read
                return
            raise
        before, self.listing, self._behind = self.listing, listing, False
        if not set(before.keys) <= set(listing.keys):
            self.departures += 1
        for forget in self.on_change:
            forget()

    def on_latest(self, work: Callable[[], T]) -> T:
        """Do some work, and again if it fails and the store has changed, since `compact` may be the cause."""
        for _ in range(TRIES - 1):
            listing = self.listing
            try:
                return work()
            except Exception:
                self.refresh()
                if self.listing is listing:
                    raise
        return work()

    def picture(self, key: str, large: bool = False, small: bool = False) -> Image.Image:
        if large and self.folder:
            with suppress(veduta.InputError):  # the thumbnail outlives a file that has moved
                return self.original(key, LARGE_AREA)
        pixels = 1 if small else LARGE_AREA
        return self.on_latest(lambda: self.collection.picture(*self._named(key)[:2], pixels=pixels))

    def original(self, key: str, area: int | None = None) -> Image.Image:
        """An image's file, with at least `area` pixels. By default it has as many as the server can hold."""
        image, page, size = self._named(key)
        cost = veduta.DecodingCost.of_name(image, size)
        area = area or self.decoder.largest_area(cost)
        with self.decoder.room_for(cost.bytes_for(area)):
            return self.collection.picture(image, page, self.folder, full=area >= cost.pixels, pixels=area)

    def _named(self, key: str) -> tuple[str, int | None, tuple[int, int]]:
        return (listing := self.listing).images[listing.number(key)]

    def query(self, given: requests.Picture) -> tuple[veduta.Query, np.ndarray]:
        """As `scaled_query`. A thumbnail is enlarged toward the size of its original."""
        if given.id is None:
            image = self.decoder.decode(given.data or b"")
            return scaled_query(image, image.info["original_size"], given.box)
        _, _, size = self._named(given.id)
        return scaled_query(
            resized(self.picture(given.id, large=True), min(SIDE, max(size))), size, given.box
        )

    def mark(self, given: requests.Mark) -> veduta.Match | str:
        image, page, size = whole = (listing := self.listing).images[listing.number(given.id)]
        if given.box is None:
            return whole.label
        return veduta.Match(image, veduta.Box(*given.box), 0, size, page, given.mirrored, given.angle)
