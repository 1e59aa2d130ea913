"""Find an image of the collection by its name, or by a match that may be older than the last update."""

from dataclasses import replace

import numpy as np

from veduta.boxes import inside
from veduta.errors import InputError
from veduta.kernels.geometry.poses import corners_of, project
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import Indexed, indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.versions import in_name_order, lineage_of
from veduta.results.records import Match
from veduta.storage.files.places import locate
from veduta.storage.shards import Place
from veduta.text import encodable, plain_path


def find_image(corpus: Corpus, image: str | Match | Indexed, page: int | None = None) -> Place:
    """Return the shard and row of a match's picture, or of a name as results give it.

    A name may have a page, as in `book.tif#2`, and one of several stores, as in `maps.zarr:venice.jpg`.
    """
    name, page = (image.image, image.page) if isinstance(image, Match | Indexed) else (image, page)
    if not isinstance(name, str):
        raise InputError(f"An image of the collection is named as results name it, and not by {name!r}.")
    tries = _names_in_stores(corpus, name, getattr(image, "store", None))
    if isinstance(image, Match) and image.version is not None:
        found = {place: s.name for s, text in tries if (place := _showing(s, text, page, image.version))}
        if not found:
            raise InputError(f"The picture that was {name!r} has left the collection.")
    else:
        found = {place: s.name for s, text in tries if (place := _named(s, text, page))}
        if not found:
            with_page = "" if page is None else f" with a page {page}"
            raise InputError(f"The collection has no image {name!r}{with_page}.")
    if len(found) > 1:
        names = " or ".join(f"{store}:{name}" for store in found.values())
        raise InputError(f"The image {name!r} is in several stores. Name it as {names}.")
    return next(iter(found))


def _names_in_stores(corpus: Corpus, name: str, holder: str | None) -> list[tuple[Snapshot, str]]:
    """The stores that may have an image, each with the name that it would have there."""
    if not holder:
        return [
            (store, name.removeprefix(f"{store.name}:") if store.name else name) for store in corpus.stores
        ]
    stores = [store for store in corpus.stores if store.name == holder]
    stores = stores or [store for store in corpus.stores if store.location == locate(holder)]
    if not stores:
        raise InputError(f"The image {name!r} is from the store {holder}, which is not open here.")
    return [(store, name) for store in stores]


def with_present_box(corpus: Corpus, match: Match, place: Place) -> Match:
    """Move a match's box onto the present scan of its picture, which `find_image` has found."""
    present = _version(corpus, place)
    if match.version in (None, present):
        return match
    transform = lineage_of(corpus.holder(*place)).transform(match.version or present, present)
    corners, size = project(transform, corners_of(match.box)), indexed(corpus, *place).size
    (left, top), (right, bottom) = corners.min(0), corners.max(0)
    across, down = corners[1] - corners[0]
    angle = (match.angle + 90 * round(np.degrees(np.arctan2(down, across)) / 90)) % 360
    return replace(match, box=inside(left, top, right, bottom, size), angle=angle, image_size=size)


def _version(store: Snapshot | Corpus, place: Place) -> int:
    shard, row = place
    return int(store.shard(shard).ids[row])


def _showing(store: Snapshot, name: str, page: int | None, version: int) -> Place | None:
    """The image that shows a version's picture now. Among copies, the name decides."""
    lineage, named = lineage_of(store), _named(store, name, page)
    if named and lineage.picture(_version(store, named)) == lineage.picture(version):
        return named
    picture, ids = lineage.picture(version), store.table.ids
    later = [id for id, version in lineage.versions.items() if version.picture == picture]
    if not len(showing := np.flatnonzero(store.live & np.isin(ids, [picture, *later]))):
        return None
    present = version if version in ids[showing] else ids[showing].max()
    return store.places(in_name_order(store, showing[ids[showing] == present]))[0]


def _named(store: Snapshot, image: str, page: int | None) -> Place | None:
    file, _, number = image.rpartition("#")
    tries = [(image, 1), (image, 0)] if page in (None, 1) else [(image, page or 1)]
    if page is None and number.isdecimal():
        tries.append((file, int(number)))
    for name, own_page in tries:
        if place := _pages(store, name).get(own_page) or _pages(store, plain_path(name)).get(own_page):
            return place
    if page is None and (pages := _pages(store, image)):
        return pages[min(pages)]  # its first page could not be read
    return None


def _pages(store: Snapshot, name: str) -> dict[int, Place]:
    """The images of one file, by page. A file without pages has the page 0."""
    if not name or name != encodable(name):
        return {}
    numbers = np.flatnonzero(store.table.names == name)
    return dict(zip(store.table.frames[numbers, 0].tolist(), store.places(numbers), strict=True))
