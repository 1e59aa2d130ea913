"""Pictures to show: a collection's own, by name, and those that users bring."""

import math
import os
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from PIL import Image

from veduta.errors import ImageError, check_count
from veduta.images.reader import MAX_PIXELS, Picture, count_pages, read_picture, with_page
from veduta.kernels.features.pyramid import finest_area
from veduta.kernels.figures.close_ups import PAGE_RESOLUTION
from veduta.paths import user_path
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.cropping import opened
from veduta.results.files import LONGEST_JPEG_SIDE
from veduta.sources import Source
from veduta.sources.listing import ImageFile
from veduta.storage.shards import Shard
from veduta.text import paged


class Indexed(NamedTuple):
    """An image of a collection: its path in the indexed folder, its page if it has one, and its size."""

    image: str
    page: int | None
    size: tuple[int, int]

    @property
    def label(self) -> str:
        """The name, with any page as in `book.tif#2`."""
        return paged(self.image, self.page)

    def held_by(self, store: str | None) -> "Indexed":
        """Where several stores are open, an image also has a `store`, which is not among its three fields."""
        if store is None:
            return self
        (held := _Held(*self)).store = store
        return held


class _Held(Indexed):
    store: str


def indexed(store: Snapshot | Corpus, id: str, row: int) -> Indexed:
    shard = store.shard(id)
    page, width, height = shard.frames[row]
    return Indexed(shard.names[row], page or None, (width, height))


def thumbnail(store: Snapshot | Corpus, id: str, row: int) -> Picture:
    _, width, height = (shard := store.shard(id)).frames[row]
    return Picture(opened(shard.thumbnail(row)), (width, height))


def with_close_ups(shard: Shard, image: int) -> Picture:
    """An image's thumbnail, enlarged so that its close-ups can be laid over it with their own pixels."""
    whole, *close_ups = (opened(shard.thumbnail(row)) for row in shard.rows_of(image))
    boxes, size = [shard.boxes[row] for row in shard.rows_of(image)[1:]], shard.boxes[image][2:]
    if close_ups:
        finest = max(math.prod(own.size) / box.area for own, box in zip(close_ups, boxes, strict=True))
        growth = min(finest * math.prod(size), finest_area(PAGE_RESOLUTION)) / math.prod(whole.size)
        growth = min(math.sqrt(max(growth, 1)), LONGEST_JPEG_SIDE / max(whole.size))
        whole = whole.resize([int(side * growth) for side in whole.size], Image.Resampling.BILINEAR)
    for close_up, box in zip(close_ups, boxes, strict=True):
        left, top, right, bottom = np.rint(
            np.array([box.x, box.y, box.x + box.width, box.y + box.height])
            * np.tile(np.divide(whole.size, size), 2)
        ).astype(int)
        whole.paste(close_up.resize((max(right - left, 1), max(bottom - top, 1))), (left, top))
    return Picture(whole, size)


def original(source: Source, image: Indexed, area: float | None = None) -> Image.Image:
    """Read an indexed image from where it came, with at least `area` pixels."""
    try:
        return read_original(source.file(image.image), image, area)
    except ImageError as error:
        raise ImageError(f"Cannot read {image.image} in {source.location}: {error}.") from error


def read_original(file: ImageFile, image: Indexed, area: float | None) -> Image.Image:
    with file.local(area, any_size=True) as local:
        picture = file.read(local, image.page or 0, area)
    if picture.size != image.size:
        raise ImageError("its size has changed since it was indexed")
    return picture.image


def read_image(
    file: str | os.PathLike[str], side: int = 1600, max_pixels: int = MAX_PIXELS, page: int | None = None
) -> Image.Image:
    """Return a file's picture as Veduta sees it: upright, in 8 bits, and no longer than `side` pixels.

    Its `info["original_size"]` is the size to which boxes refer, and `info["pages"]` is the number of
    pages of a PDF or a TIFF, or 0. `page` counts from 1.
    """
    check_count("side", side, 16, 65_000)
    path, number = with_page(user_path(file), page)
    try:
        picture = read_picture(path, page=number, area=side**2, max_pixels=max_pixels)
        picture.image.info["pages"] = count_pages(cast(Path, path))
    except ImageError as error:
        raise ImageError(f"Cannot read the picture: {error}.") from error
    picture.image.thumbnail((side, side))
    picture.image.info["original_size"] = picture.size
    return picture.image
