"""A whole run on photos that come with the dependencies."""

import os
from pathlib import Path

from veduta.cluster.connection import Where, connect
from veduta.pipeline import collection
from veduta.pipeline.build.indexing import index
from veduta.results.page import write_html
from veduta.results.result import Result
from veduta.samples import write_samples


def demo(
    folder: str | os.PathLike[str],
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Index sample photos in a folder, search them with a sketch, and write results.html there."""
    folder = Path(folder).expanduser()
    sample, store = write_samples(folder), folder / "photos.zarr"
    with connect(client, workers, progress=progress) as dask:
        index(sample.photos, store, client=dask, progress=progress)
        with collection.open(store, client=dask) as photos:
            result = photos.search(sample.sketch, top=6, keep_out=3)
    write_html(result, folder / "results.html")
    return result
