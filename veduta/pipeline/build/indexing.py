"""Check what `index` is asked to do, take the store's lock, and publish the update."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import say
from veduta.errors import check_count
from veduta.images.reader import MAX_PIXELS
from veduta.pipeline.build import cataloguing
from veduta.pipeline.build.planning import Survey
from veduta.pipeline.build.recovering import recover_root
from veduta.pipeline.build.removals import RemovalGuard, source_arguments, to_remember
from veduta.pipeline.build.settings import computers, identified, settle
from veduta.pipeline.build.updating import Update
from veduta.pipeline.snapshot.summary import Info, summarise
from veduta.results.files import check_outside_stores
from veduta.sources import catalogue_keys, open_source
from veduta.sources.catalogue import Catalogue, Choices, choose, read_catalogue
from veduta.sources.listing import Listing
from veduta.sources.selection import Files, Patterns, select
from veduta.sources.sheets import Table
from veduta.storage.files import locks
from veduta.storage.files.places import is_remote, locate
from veduta.storage.manifest import Manifest, is_vacant, publish, read_manifest
from veduta.storage.shards import shard_ids
from veduta.text import plain_path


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
    metadata: Table | None = None,
    shard_size: int | None = None,
    max_pixels: int = MAX_PIXELS,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
    columns: Choices = None,
    drop_features: str | Sequence[str] | None = None,
    confirm: Callable[[str], bool] | None = None,
    siglip_model: str | os.PathLike[str] | None = None,
) -> Info:
    """Create a store from the images under a folder, bring it up to date, or resume a run that was cut short.

    A file that cannot be read is skipped, and named in the summary that is returned. A run that removes
    more than half of the images gives a warning, with the command that brings them back.

    Args:
        folder: Where the images are: a folder, s3://BUCKET/PATH, or a IIIF manifest or collection. That is
            an address, a .json file, or a .txt file with one of those on each line.
        store: The Zarr store to write, likewise.
        features: Which to compute. By default the store's own, or hog, filterbank and ssim. Any that the
            store lacks are added to it.
        resolution: The long side, in pixels, of the finest level of a 4:3 image; other shapes get
            the same area. By default the store's own, or 400.
        dino_model: For the feature dino, a DINOv2 model's name on the Hugging Face Hub, or its folder.
        siglip_model: Likewise for the feature siglip.
        include, exclude: Patterns that choose among the folder's images.
        files: The images to take, as a list or as a text file with one a line. Images that are not chosen
            leave the collection.
        metadata: A CSV or .xlsx file, or a pandas DataFrame, with the column `image`. It replaces the
            store's table.
        shard_size: Images in a shard at most; each page counts. It never changes a result.
        max_pixels: A larger image is skipped.
        client: A Dask client, an address or a `Cluster`. By default a cluster is started here.
        workers: How many processes that cluster has. By default one a core, if each gets 1 GB.
        progress: Show the dashboard's link and progress bars on standard error.
        columns: Which of the table's columns hold the `image`, `date`, `latitude` or `longitude`, as in
            `{"date": "Made"}`.
        drop_features: Which of the store's features to remove. `compact` then frees their space.
        confirm: Is given a question before more than half of the images are removed. If it returns False,
            the run ends with an `InputError`, and the collection stays as it was.
    """
    location, source = locate(store), open_source(folder)
    models = {"dino": dino_model, "siglip": siglip_model}
    check_count("max_pixels", max_pixels, 1, 10**12)
    if shard_size is not None:
        check_count("shard_size", shard_size, 1, 10_000)
    alarms = [recovery.note] if (recovery := recover_root(location, resolution)) else []
    if (old := _manifest(location)) is None and not is_remote(location):
        check_outside_stores(location)
    wanted = partial(settle, features=features, resolution=resolution, models=models, drop=drop_features)
    computers(wanted(old))  # refuses before the long listing
    whole = source.listing()
    listing, absent = select(whole, source.location, include, exclude, files)
    names = [file.name for file in listing.files]
    given = None if metadata is None else read_catalogue(metadata, source.location, columns)
    if listing.facts:
        given = cataloguing.with_facts(
            listing, given, cataloguing.if_whole(location, old.catalogue if old else None)
        )
    if given and cataloguing.in_force(location, old.catalogue if old else None, given) is given:
        catalogue_keys.check(given, names)
    with (
        connect(client, workers, processes=True, progress=progress) as dask,
        locks.sole_writer(location) as still_mine,
    ):
        old = _manifest(location)
        with computing():
            settings = identified(dask, wanted(old), old)
        if old is None:
            publish(location, old := Manifest(settings))
        table = cataloguing.in_force(location, old.catalogue, given)
        replaced = cataloguing.if_whole(location, old.catalogue) if given and table is given else None
        if metadata is not None or columns:
            table = choose(table, columns)
        update = Update(dask, location, old, settings, listing, shard_size, max_pixels, progress)
        guard = RemovalGuard(location, old.images, old.source, confirm)
        with computing():
            update.take_stock()
            guard.check(update.survey.surely_removed())
            new, changes = update.run()
        gone = set(changes.removed)
        guard.check(removed := sum(record.name in gone for record in update.survey.before))
        alarms += guard.warnings(removed)
        notes: list[str] = []
        if table:
            table, notes = _tied(location, table, replaced, update.survey, whole)
            notes += cataloguing.notes(table, names) if given or columns else []
        new = replace(
            new,
            catalogue=table.write(location) if table else None,
            skipped=tuple(sorted([*new.skipped, *absent])),
            source=to_remember(old, new, source_arguments(source.location, include, exclude, files)),
        )
        still_mine()
        publish(location, new)
        update.disown_dropped()
    for message in [*notes, *[f"Files: {changes}."] * bool(old.model)] * progress:
        say(message)
    for message in alarms:
        warnings.warn(message, stacklevel=2)
    return replace(summarise(new), changes=changes, notes=(*alarms, *notes))


def _tied(
    location: str, table: Catalogue, replaced: Catalogue | None, survey: Survey, whole: Listing
) -> tuple[Catalogue, list[str]]:
    before, after = cataloguing.digests(survey.before), cataloguing.digests(survey.images.values())
    present = {*after, *(plain_path(file.name) for file in whole.files)}
    earlier = [(plain_path(name), digest) for name, digest in survey.spare]
    moves = cataloguing.Moves(before, after, present, survey.likeness(location), earlier)
    table, denied = cataloguing.tie(table, moves, replaced)
    return table, [
        f"New pictures under the name of one that left, whose row of the metadata they do not take: "
        f"{len(denied):,}, such as {name}. To give them one, edit the table and give it again."
        for name in denied[:1]
    ]


def _manifest(location: str) -> Manifest | None:
    """None also where nothing was ever stored, since then the settings do not bind."""
    old = None if is_vacant(location) else read_manifest(location)
    return old if old and (old.model or shard_ids(location)) else None
