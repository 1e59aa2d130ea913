"""A whole run on photos that come with the dependencies."""

import os
from pathlib import Path

from veduta.cluster.connection import Where, connect
from veduta.errors import InputError, StoreError
from veduta.paths import user_path
from veduta.pipeline import opening
from veduta.pipeline.build.indexing import index
from veduta.pipeline.build.planning import live_images
from veduta.results.exports.page import write_html
from veduta.results.result import Result
from veduta.samples import PHOTOS, has_samples, pages, write_samples
from veduta.storage.files.places import locate
from veduta.storage.manifest import is_vacant, read_manifest


def demo(
    folder: str | os.PathLike[str],
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Index sample photos in a folder, search them with a sketch, and write results.html there.

    It also discovers the woodcuts that repeat on some made-up pages, and writes book/motifs.html.

    Raises:
        InputError: One of the demo's names is taken by a file or a store that the demo did not make.
    """
    folder = user_path(folder)
    store, page, book = folder / "photos.zarr", folder / "results.html", folder / "book"
    for path, is_ours in (store, _is_own_store), (page, _is_own_page), (book, _is_own_book):
        if os.path.lexists(path) and not is_ours(path):
            raise InputError(f"{path} exists and is not the demo's. Move it, or choose another folder.")
    sample = write_samples(folder)
    with connect(client, workers, progress=progress) as dask:
        index(sample.photos, store, client=dask, progress=progress)
        with opening.open(store, client=dask) as photos:
            result = photos.search(sample.sketch, top=6, keep_out=3)
        write_html(result, page)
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
        return "<title>sketch.png · Veduta</title>".encode() in file.read(1 << 16)


def _is_own_book(book: Path) -> bool:
    table = book / "catalogue.csv"
    return table.is_file() and table.read_bytes() == pages.CATALOGUE.encode()
