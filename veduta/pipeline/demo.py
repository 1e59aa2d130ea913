"""A whole run on photos that come with the dependencies."""

import os
import re
from pathlib import Path

from veduta.cluster.connection import Where, connect
from veduta.cluster.progress import say
from veduta.errors import InputError, StoreError
from veduta.paths import user_path
from veduta.pipeline import opening
from veduta.pipeline.build.indexing import index
from veduta.pipeline.build.planning import live_images
from veduta.pipeline.query.queries import Query
from veduta.results.exports.page import write_html
from veduta.results.result import Batch, Result
from veduta.samples import PHOTOS, has_samples, negative, pages, write_samples
from veduta.storage.files.places import locate
from veduta.storage.manifest import is_vacant, read_manifest

_COMPARED = {"turned negative": None, "turned negative without the network": "hog,filterbank,ssim"}


def demo(
    folder: str | os.PathLike[str],
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Index sample photos in a folder, search them with a sketch, and write results.html there.

    It then searches with a turned negative, with the network and without, and writes negative.html. It also
    discovers the woodcuts that repeat on some made-up pages, and writes book/motifs.html.

    Raises:
        InputError: One of the demo's names is taken by a file or a store that the demo did not make.
    """
    folder = user_path(folder)
    store, page, book = folder / "photos.zarr", folder / "results.html", folder / "book"
    negative_page, checks = folder / "negative.html", {store: _is_own_store, book: _is_own_book}
    for path, is_ours in (checks | dict.fromkeys((page, negative_page), _is_own_page)).items():
        if os.path.lexists(path) and not is_ours(path):
            raise InputError(f"{path} exists and is not the demo's. Move it, or choose another folder.")
    sample = write_samples(folder)
    with connect(client, workers, progress=progress) as dask:
        index(sample.photos, store, client=dask, progress=progress)
        with opening.open(store, client=dask) as photos:
            result = photos.search(sample.sketch, top=6, keep_out=3)
            compared = [
                photos.search(Query(negative(sample.photos), name=name), top=3, keep_out=3, features=features)
                for name, features in _COMPARED.items()
            ]
        write_html(result, page)
        write_html(Batch(compared), negative_page)
        for each in compared if progress else ():
            best = each.matches[0]
            say(f"The {each.query} finds {best.image}, with a probability of {best.probability:.2f}.")
        pages.write_pages(book)
        index(book / "pages", book / "pages.zarr", metadata=book / "catalogue.csv", client=dask)
        with opening.open(book / "pages.zarr", client=dask) as prints:
            write_html(prints.discover(), book / "motifs.html")
    return result


def _is_own_store(store: Path) -> bool:
    """Whether it holds no images but the demo's, and others of the `photos` beside it."""
    if is_vacant(location := locate(store)):
        return True
    try:
        names = {record.name for record in live_images(location, read_manifest(location)).values()}
    except StoreError:
        return False
    beside = all((store.with_name("photos") / name).is_file() for name in names - PHOTOS)
    return names == PHOTOS or (beside and has_samples(store.parent))


def _is_own_page(page: Path) -> bool:
    if not (page.is_file() and has_samples(page.parent)):
        return False
    with page.open("rb") as file:
        return bool(re.search("<title>(sketch.png|2 queries) · Veduta</title>".encode(), file.read(1 << 16)))


def _is_own_book(book: Path) -> bool:
    table = book / "catalogue.csv"
    return table.is_file() and table.read_bytes() == pages.CATALOGUE.encode()
