"""Check what `index` is asked to do, take the store's lock, and publish the update."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import say
from veduta.errors import check_count
from veduta.images.reader import MAX_PIXELS
from veduta.pipeline.build import cataloguing
from veduta.pipeline.build.settings import computers, identified, settle
from veduta.pipeline.build.updating import Update
from veduta.pipeline.snapshot.summary import Info, summarise
from veduta.sources import open_source
from veduta.sources.catalogue import read_catalogue
from veduta.sources.selection import Files, Patterns, select
from veduta.storage import locks
from veduta.storage.manifest import Manifest, is_vacant, publish, read_manifest
from veduta.storage.places import locate
from veduta.storage.shards import shard_ids


def index(
    folder: str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    features: str | Sequence[str] | None = None,
    resolution: int | None = None,
    dino_model: str | os.PathLike[str] | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
    files: Files = None,
    metadata: str | os.PathLike[str] | None = None,
    shard_size: int | None = None,
    max_pixels: int = MAX_PIXELS,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Info:
    """Create a store from the images under a folder, bring it up to date, or resume a run that was cut short.

    A file that cannot be read is skipped, and named in the summary that is returned.

    Args:
        folder: Where the images are: a folder, or s3://BUCKET/PATH.
        store: The Zarr store to write, likewise.
        features: Which to compute. By default the store's own, or hog, filterbank and ssim. Any that the
            store lacks are added to it.
        resolution: The long side, in pixels, of the finest level of a 4:3 image; other shapes get
            the same area. By default the store's own, or 400.
        dino_model: For the feature dino, a DINOv2 model's name on the Hugging Face Hub, or its folder.
        include, exclude: Patterns that choose among the folder's images.
        files: The images to take, as a list or as a text file with one a line. Images that are not chosen
            leave the collection.
        metadata: A CSV file with the column `image`, which replaces the store's table.
        shard_size: Files in a shard at most. It never changes a result.
        max_pixels: A larger image is skipped.
        client: A Dask client, an address or a `Cluster`. By default a cluster is started here.
        workers: How many processes that cluster has. By default one a core, if each gets 1 GB.
        progress: Show the dashboard's link and progress bars on standard error.
    """
    location, source, models = locate(store), open_source(folder), {"dino": dino_model}
    check_count("max_pixels", max_pixels, 1, 10**12)
    if shard_size is not None:
        check_count("shard_size", shard_size, 1, 10_000)
    old = _manifest(location)
    computers(settle(old, features, resolution, models))  # refuses before the long listing
    listing, absent = select(source.listing(), source.location, include, exclude, files)
    names = [file.name for file in listing.files]
    given = (
        listing.facts if metadata is None else read_catalogue(Path(metadata).expanduser(), source.location)
    )
    if given and cataloguing.in_force(location, old.catalogue if old else None, given) is given:
        cataloguing.check(given, names)
    with (
        connect(client, workers, processes=True, progress=progress) as dask,
        locks.sole_writer(location) as still_mine,
    ):
        old = _manifest(location)
        with computing():
            settings = identified(dask, settle(old, features, resolution, models), old)
        if old is None:
            publish(location, old := Manifest(settings))
        table = cataloguing.in_force(location, old.catalogue, given)
        with computing():
            new, changes = Update(
                dask, location, old, settings, listing, shard_size, max_pixels, progress
            ).run()
        table = table and cataloguing.tie(table, names, changes, fresh=table is given)
        catalogue = table.write(location) if table else None
        still_mine()
        publish(
            location, new := replace(new, catalogue=catalogue, skipped=tuple(sorted([*new.skipped, *absent])))
        )
    notes = cataloguing.warnings(table, names) if table and given else []
    for message in [*notes, *[f"Files: {changes}."] * bool(old.model)] * progress:
        say(message)
    return replace(summarise(new), changes=changes, notes=tuple(notes))


def _manifest(location: str) -> Manifest | None:
    """None also where nothing was ever stored, since then the settings do not bind."""
    old = None if is_vacant(location) else read_manifest(location)
    return old if old and (old.model or shard_ids(location)) else None
