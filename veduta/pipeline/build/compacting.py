"""Rewrite a store's ragged shards, learn its model again, and delete what no search can still need."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real

from distributed import Client

from veduta import backbones
from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import follow
from veduta.cluster.workers import worker_threads
from veduta.errors import DamageError, InputError, check_choice
from veduta.pipeline.build import forgetting
from veduta.pipeline.build.deriving import derive
from veduta.pipeline.build.fitting import fit_model
from veduta.pipeline.build.planning import SHARD_CELLS, live_images
from veduta.pipeline.snapshot.image_table import with_image_table
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage import inventory
from veduta.storage.files import locks, places
from veduta.storage.manifest import Listed, Manifest, publish
from veduta.storage.shards import Place, Shard
from veduta.tasks.build.upkeep import merge_shard


@dataclass(frozen=True)
class Compaction:
    """The store's bytes `before` and `after`, and those still `held` for searches that may be open."""

    before: int
    after: int
    held: int


def compact(
    store: str | os.PathLike[str],
    *,
    grace: float = 24,
    cells: str | None = None,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Compaction:
    """Erase the images that have left, and reclaim the space of old models and unfinished runs.

    No image is read. In a folder, nothing is deleted while a collection has an earlier state open. On S3,
    where that cannot be known, a run deletes what an earlier one found unused at least `grace` hours before.
    An image that was excluded is erased there at once.

    With `cells="lean"`, a store that keeps its exact cells becomes a lean one. That cannot be undone.
    """
    if cells is not None:
        check_choice("cells", cells, ("lean",))
    if not isinstance(grace, Real) or not float(grace) >= 0:
        raise InputError(f"`grace` must be a number of hours, from 0 up, not {grace!r}.")
    location = Snapshot(store).location
    with locks.sole_writer(location) as still_mine:
        before, old = _size(location), Snapshot(location).manifest
        if unsound := [s.id for s in old.shards if not Shard(location, s.id).group.is_complete()]:
            raise DamageError(
                f"The store {location} is damaged at shards/{unsound[0]}. Run `veduta index` to rebuild it."
            )
        with connect(client, workers, progress=progress) as dask, computing():
            settings = replace(old.settings, lean=old.settings.lean or cells == "lean")
            parts = _plan(location, replace(old, settings=settings), len(worker_threads(dask)))
            old, _ = _sweep(location, old, grace, still_mine, spared=set(parts))  # the disk may be full
            new = _merge(dask, location, replace(old, settings=settings), parts, progress)
            images = live_images(location, new)
            model = fit_model(dask, location, new.settings, images)
            new = replace(new, model=model, fitted_on=new.images, added_since=0)
            new = derive(dask, location, new, images, progress)
        new = with_image_table(location, forgetting.forget_in_tables(location, new, images.values()))
        still_mine()
        publish(location, new)
        new, held = _sweep(location, new, 0 if new.excluded else grace, still_mine, spared=set())
        forgetting.forget_in_discovery(Snapshot(location))
        publish(location, replace(new, excluded=False))
        return Compaction(before, _size(location), held)


def _plan(location: str, manifest: Manifest, threads: int) -> dict[str, list[Place]]:
    """Share out the images of shards that are small, or hold removed rows, dropped features or exact cells.

    A part's id follows from it.
    """
    shards = {listed.id: Shard(location, listed.id) for listed in manifest.shards}
    settings = manifest.settings
    wasteful = {
        listed.id
        for listed in manifest.shards
        if listed.removed
        or shards[listed.id].group.attributes()["features"] != settings.versions
        or shards[listed.id].is_lean() != settings.lean
    }
    ragged = [listed for listed in manifest.shards if listed.id in wasteful or listed.cells < SHARD_CELLS / 2]
    cells = {
        (listed.id, image): _cells_of(shards[listed.id], image)
        for listed in ragged
        for image in listed.live_images
    }
    total = sum(cells.values())
    count = min(math.ceil(total / SHARD_CELLS / threads) * threads, len(cells))
    if count >= len(ragged) and not wasteful:
        return {}
    parts: list[list[Place]] = [[] for _ in range(count)]
    done = 0
    for place, group in cells.items():
        parts[done * count // total].append(place)
        done += group
    return {
        hashlib.sha256(repr([part, manifest.settings]).encode()).hexdigest()[:16]: part
        for part in parts
        if part
    }


def _cells_of(shard: Shard, image: int) -> int:
    return sum(end - start for start, end in shard.cell_spans[shard.rows_of(image)].tolist())


def _merge(
    client: Client, location: str, old: Manifest, parts: Mapping[str, list[Place]], progress: bool
) -> Manifest:
    sizes = {
        client.submit(merge_shard, location, id, part, old.settings, pure=False): len(part)
        for id, part in parts.items()
        if not Shard(location, id).group.is_complete()
    }
    follow(client, "Merging", sizes, progress)
    gone = {id for part in parts.values() for id, _ in part}
    merged = [Listed.of(Shard(location, id)) for id in parts]
    return replace(old, shards=(*(shard for shard in old.shards if shard.id not in gone), *merged))


def _sweep(
    location: str, manifest: Manifest, grace: float, still_mine: Callable[[], None], spared: set[str]
) -> tuple[Manifest, int]:
    """Delete what is unused and due. Return the manifest as it is now, and the bytes that must wait."""
    files, now, known = places.files(location), time.time(), dict(manifest.retired)
    unused = {
        path: keys
        for path, keys in inventory.unused(manifest, files, backbones.names()).items()
        if path.split("/")[-1] not in spared
    }
    still_mine()
    if places.is_remote(location):
        waiting = {path: known.get(path, now) for path in unused if now - known.get(path, now) < grace * 3600}
        publish(location, manifest := replace(manifest, retired=tuple(waiting.items())))
    else:
        waiting = dict.fromkeys(unused if locks.has_readers(location) else (), now)
    places.delete(location, [key for path, keys in unused.items() if path not in waiting for key in keys])
    return manifest, sum(files[key].size for path in waiting for key in unused[path])


def _size(location: str) -> int:
    return sum(file.size for file in places.files(location).values())
