"""Pictures to show: a collection's own, by name, and those that users bring."""

import math
import os
from collections.abc import Sequence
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

    @classmethod
    def of(cls, name: str, frame: Sequence[int]) -> "Indexed":
        """`frame` has a stored page, width and height."""
        page, width, height = frame
        return cls(name, page or None, (width, height))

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
    return Indexed.of(shard.names[row], shard.frames[row])


def thumbnail(store: Snapshot | Corpus, id: str, row: int) -> Picture:
    _, width, height = (shard := store.shard(id)).frames[row]
    return Picture(opened(shard.thumbnail(row)), (width, height))


def with_close_ups(shard: Shard, image: int, pixels: float = math.inf) -> Picture:
    """An image's thumbnail with its close-ups laid over it. For those it grows, to some `pixels` at most."""
    whole, size = opened(shard.thumbnail(image)), shard.boxes[image][2:]
    rows = shard.rows_of(image)[1:] if pixels > math.prod(whole.size) else []
    if rows:
        finest = max(math.prod(shard.sizes(row)[0]) / shard.boxes[row].area for row in rows)
        area = min(finest * math.prod(size), finest_area(PAGE_RESOLUTION), pixels)
        growth = min(math.sqrt(area / math.prod(whole.size)), LONGEST_JPEG_SIDE / max(whole.size))
        whole = whole.resize([int(side * max(growth, 1)) for side in whole.size], Image.Resampling.BILINEAR)
    scale = np.divide(whole.size, size)
    for row in rows:
        box = shard.boxes[row]
        corner, end = np.rint(scale * [box[:2], np.add(box[:2], box[2:])]).astype(int)
        whole.paste(opened(shard.thumbnail(row)).resize((end - corner).clip(1).tolist()), corner.tolist())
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
