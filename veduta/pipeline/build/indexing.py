"""Check what `index` is asked to do, take the store's lock, and publish the update."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import say
from veduta.errors import DamageError, StoreError, check_count
from veduta.images.reader import MAX_PIXELS
from veduta.pipeline.build import cataloguing, choosing, identities, idling, tables
from veduta.pipeline.build.planning import Survey
from veduta.pipeline.build.recovering import recover_root
from veduta.pipeline.build.removals import RemovalGuard, count_removed
from veduta.pipeline.build.settings import computers, identified, settle
from veduta.pipeline.build.updating import Update
from veduta.pipeline.snapshot.changes import Changes
from veduta.pipeline.snapshot.image_table import with_image_table
from veduta.pipeline.snapshot.summary import Info, index_command, summarise
from veduta.results.files import check_outside_stores
from veduta.sources import Source, open_source
from veduta.sources.catalogue import Choices, read_catalogue
from veduta.sources.iiif.library import Library
from veduta.sources.listing import Listing
from veduta.sources.patterns import Patterns
from veduta.sources.selection import Files, listed_paths, select
from veduta.sources.sheets import Table
from veduta.sources.zones import misfits, read_zones
from veduta.storage.choices import Choice
from veduta.storage.files import locks
from veduta.storage.files.places import is_remote, locate
from veduta.storage.lineages import Lineage
from veduta.storage.manifest import Manifest, NoStoreError, publish, read_manifest
from veduta.storage.schema import FORMAT_VERSION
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
    all_files: bool = False,
    yes: bool = False,
    cells: str | None = None,
    zones: Table | None = None,
    close_ups: bool | None = None,
) -> Info:
    """Create a store from the images under a folder, bring it up to date, or resume a run that was cut short.

    A file that cannot be read is skipped, and named in the summary that is returned. A run that would
    remove more than 5% of the images, and more than one, raises an `InputError` unless it has a yes.

    Args:
        folder: Where the images are: a folder, s3://BUCKET/PATH, or a IIIF manifest or collection. That is
            an address, a .json file, or a .txt file with one of those on each line.
        store: The Zarr store to write, likewise.
        features: Which to compute. By default the store's own, or hog, filterbank, ssim and dino. Any that
            the store lacks are added to it.
        resolution: The long side, in pixels, of the finest level of a 4:3 image; other shapes get
            the same area. By default the store's own, or 400. If it is raised, every image is read again.
        dino_model: For the feature dino, a DINOv2 model's name on the Hugging Face Hub, or its folder.
        siglip_model: Likewise for the feature siglip.
        include, exclude: Patterns that choose among the folder's images.
        files: The images to take, as a list or as a text file with one a line. Images that are not chosen
            leave the collection. The store remembers each of these three until it is given again.
        all_files: Forget the store's choice of files.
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
        confirm: Is given the question before a large removal, and returns whether to go on.
        yes: Allow a large removal without that question.
        cells: "lean" packs the cells, patches and keypoints, and "full" keeps them exact, in four times the
            space. By default as the store has them, or lean.
        zones: Your own figures, in place of those that would be found: a table with the columns `image`, `x`,
            `y`, `width` and `height`, or a folder of ALTO or PAGE files. Each image keeps its zones.
        close_ups: Whether figures and large pictures are also indexed more finely. By default as the store
            has it, and in a new store unless `resolution` is given. A change reads every image again.
    """
    location, source = locate(store), open_source(folder)
    models = {"dino": dino_model, "siglip": siglip_model}
    check_count("max_pixels", max_pixels, 1, 10**12)
    if shard_size is not None:
        check_count("shard_size", shard_size, 1, 10_000)
    alarms, published = [], None
    try:
        published = _published(location)
    except DamageError:
        alarms = [recovery.note] if (recovery := recover_root(location, resolution)) else []
        published = _published(location)
    if (old := _binding(location, published)) is None and not is_remote(location):
        check_outside_stores(location)
    wanted = partial(settle, features=features, resolution=resolution, models=models, drop=drop_features)
    wanted = partial(wanted, cells=cells, close_ups=close_ups)
    computers(wanted(old))  # refuses before the long listing
    earlier = choosing.remembered(location, published, if_whole=all_files)
    whole = _listing(source, location, old)
    paths = None if files is None else listed_paths(files, source.location, whole)
    choice = choosing.changed(Choice() if all_files else earlier, include, exclude, paths)
    listing, absent = select(whole, source.location, choice)
    given = None if metadata is None else read_catalogue(metadata, source.location, columns)
    inputs = partial(idling.inputs_of, listing, choice)
    is_routine = not columns and zones is None
    if (
        old
        and is_routine
        and idling.is_up_to_date(location, old, inputs(wanted(old)), given, source.location)
    ):
        changes = Changes((), (), {}, (), unchanged=old.files)
        return _reported(old, old, changes, choosing.notes(earlier, choice), alarms, progress)
    tables.in_force(location, old, listing, given, columns)  # refuses before a cluster starts
    zoned, zone_notes = ({}, []) if zones is None else read_zones(zones, [f.name for f in listing.files])
    with (
        connect(client, workers, processes=True, progress=progress) as dask,
        locks.sole_writer(location) as still_mine,
    ):
        if choosing.remembered(location, published := _published(location), if_whole=all_files) != earlier:
            raise StoreError("Another run has just changed the store's choice of files. Run this one again.")
        old = _binding(location, published)
        with computing():
            settings = identified(dask, wanted(old), old)
        if old is None:
            publish(location, old := Manifest(settings))  # first, since a store begins with its root
            publish(location, old := replace(old, choice=choice.write(location)))
        table = tables.in_force(location, old, listing, given, columns)
        update = Update(dask, location, old, settings, listing, zoned, shard_size, max_pixels, progress)
        guard, survey = RemovalGuard(old.images, confirm, yes), update.survey
        with computing():
            update.take_stock()
            guard.check(survey.surely_removed())
            new, changes = update.run()
            lineage = identities.trace(dask, location, old, survey, progress)
        guard.check(removed := count_removed(lineage, survey.before, survey.images.values(), changes))
        moves = _moves(survey, lineage, whole, listing)
        catalogue, table_notes = table.tied(moves) if table else (None, [])
        new = replace(
            new,
            catalogue=catalogue.write(location) if catalogue else None,
            choice=choice.write(location),
            lineage=lineage.write(location),
            excluded=old.excluded or not moves.before.keys().isdisjoint(moves.excluded),
            skipped=tuple(sorted([*new.skipped, *absent])),
            source=choosing.source(old, new, source.location),
            inputs=inputs(settings) if update.is_settled else None,
            given_table=given.source if given else None,
            files=len({record.name for record in survey.images.values()}),
            format_version=FORMAT_VERSION,
        )
        new = with_image_table(location, new)
        still_mine()
        publish(location, new)
        update.disown_dropped()
    notes = [*table_notes, *choosing.notes(earlier, choice), *zone_notes]
    notes += misfits({**survey.earlier_zones, **zoned}, survey.images.values())
    if guard.is_large(removed):
        notes.append(_way_back(location, old, removed, earlier if earlier != choice else None))
    return _reported(old, new, changes, notes, alarms, progress)


def _reported(
    old: Manifest, new: Manifest, changes: Changes, notes: list[str], alarms: list[str], progress: bool
) -> Info:
    if progress:
        for message in [*notes, f"Files: {changes}."] if old.model else notes:
            say(message)
    for message in alarms:
        warnings.warn(message, stacklevel=3)
    return replace(summarise(new), changes=changes, notes=(*alarms, *notes))


def _listing(source: Source, location: str, old: Manifest | None) -> Listing:
    """A library is first asked for the manifests that the store lacks."""
    if isinstance(source, Library) and old:
        return source.listing(tables.if_whole(location, old.catalogue))
    return source.listing()


def _moves(survey: Survey, lineage: Lineage, whole: Listing, chosen: Listing) -> cataloguing.Moves:
    before, after = cataloguing.digests(survey.before), cataloguing.digests(survey.images.values())
    listed, taken = ({plain_path(file.name) for file in listing.files} for listing in (whole, chosen))
    return cataloguing.Moves(
        before,
        after,
        present=listed | after.keys(),
        predecessors=identities.earlier_files(lineage, survey.images.values(), survey.departed.values()),
        departed={(plain_path(record.name), record.digest) for record in survey.departed.values()},
        excluded=listed - taken - after.keys(),
    )


def _way_back(location: str, old: Manifest, removed: int, choice: Choice | None) -> str:
    flags = [] if choice is None else ["--all-files", *choosing.flags(choice)]
    command = index_command(location, [*(old.source[:1] or ["FOLDER"]), *flags, "--yes"])
    return (
        f"This run removed {removed:,} of the store's {old.images:,} images. Once the files are there, "
        f"`{command}` brings them back with their metadata. Until `veduta compact`, that decodes none."
    )


def _published(location: str) -> Manifest | None:
    try:
        return read_manifest(location)
    except NoStoreError:
        return None


def _binding(location: str, published: Manifest | None) -> Manifest | None:
    """None also where nothing was ever stored, since then the settings do not bind."""
    return published if published and (published.model or shard_ids(location)) else None
