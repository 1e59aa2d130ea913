"""Pictures to show: a collection's own, by name, and those that users bring."""

import io
import os
from pathlib import Path
from typing import NamedTuple, cast

from PIL import Image

from veduta.errors import ImageError, InputError, check_count
from veduta.images.reader import MAX_PIXELS, Picture, count_pages, read_picture, with_page
from veduta.paths import user_path
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Match
from veduta.sources import Source
from veduta.sources.listing import ImageFile
from veduta.storage.files.places import locate
from veduta.storage.shards import Place
from veduta.text import paged, plain_path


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


def find_image(corpus: Corpus, image: str | Match | Indexed, page: int | None = None) -> Place:
    """Return the shard and row of a match, or of a name as results give it.

    A name may have a page, as in `book.tif#2`, and one of several stores, as in `maps.zarr:venice.jpg`.
    """
    name, page = (image.image, image.page) if isinstance(image, Match | Indexed) else (image, page)
    if not isinstance(name, str):
        raise InputError(f"An image of the collection is named as results name it, and not by {name!r}.")
    if store := getattr(image, "store", None):
        named = [own for own in corpus.stores if own.name == store]
        tries = [(own, name) for own in named or corpus.stores if named or own.location == locate(store)]
        if not tries:
            raise InputError(f"The image {name!r} is from the store {store}, which is not open here.")
    else:
        tries = [(own, name.removeprefix(f"{own.name}:") if own.name else name) for own in corpus.stores]
    found = {place: own.name for own, text in tries if (place := _named(own, text, page))}
    if not found:
        raise InputError(
            f"The collection has no image {name!r}{f' with a page {page}' * (page is not None)}."
        )
    if len(found) > 1:
        names = " or ".join(f"{store}:{name}" for store in found.values())
        raise InputError(f"The image {name!r} is in several stores. Name it as {names}.")
    return next(iter(found))


def _named(store: Snapshot, image: str, page: int | None) -> Place | None:
    file, _, number = image.rpartition("#")
    tries = [(image, page or 1), *[(image, 0)] * (page in (None, 1))]
    if page is None and number.isdecimal():
        tries.append((file, int(number)))
    for name, own in tries:
        if place := store.places.get((name, own)) or store.places.get((plain_path(name), own)):
            return place
    if page is None and (pages := [key for key in store.places if key[0] == image]):
        return store.places[min(pages)]  # its first page could not be read
    return None


def thumbnail(store: Snapshot | Corpus, id: str, row: int) -> Picture:
    _, width, height = (shard := store.shard(id)).frames[row]
    return Picture(Image.open(io.BytesIO(shard.thumbnail(row))), (width, height))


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
