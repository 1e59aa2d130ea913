"""Open one store or several."""

import os
from collections.abc import Sequence

from veduta.cluster.connection import Where
from veduta.errors import InputError
from veduta.pipeline.collection import Collection
from veduta.storage.files.places import locate


def open(
    store: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    client: Where = None,
    workers: int | None = None,
    preload: bool = True,
    progress: bool = False,
) -> Collection:
    """Open a store for searching. Close it, or use it in a `with` block.

    Args:
        store: A store that `index` wrote, or a list of stores to search as one.
        client: A Dask client, an address or a `Cluster`. By default a cluster is started in this process.
        workers: How many threads that cluster has, or processes for a discovery. By default one a core.
        preload: The first search reads as much of the store as the workers can cache, which makes later
            ones fast. Without it, each search reads only the images that it needs, and an embedded
            cluster starts without its dashboard.
        progress: Show the dashboard's link and progress bars on standard error.
    """
    if isinstance(store, str | os.PathLike):
        return Collection(locate(store), client, workers, preload, progress)
    if not (names := {locate(path): os.fspath(path) for path in store}):
        raise InputError("The list of stores is empty.")
    return Collection(names, client, workers, preload, progress)
