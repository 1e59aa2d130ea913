"""Find the damage in a store, and clear the way for `index` to rebuild it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from distributed import Client

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import follow
from veduta.errors import StoreError
from veduta.pipeline.build.recovering import recover_root
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage import inventory
from veduta.storage.arrays import Group
from veduta.storage.bundles import Bundles
from veduta.storage.files import locks, places
from veduta.storage.manifest import Manifest
from veduta.storage.postings import KEYPOINTS
from veduta.storage.schema import Variable
from veduta.tasks.build.upkeep import check_group


class Damage(NamedTuple):
    """A file of a store, by its path there, and what is wrong with it."""

    file: str
    reason: str


def verify(
    store: str | os.PathLike[str],
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> list[Damage]:
    """Read every chunk of the published collection, and return those that are missing or damaged.

    Damage is noted in the store, if that can be written, so that `index` rebuilds just those parts.
    A damaged root is restored at once, with a warning.
    """
    root = []
    if (recovery := recover_root(location := places.locate(store))) and recovery.exact:
        warnings.warn(recovery.note, stacklevel=2)
    elif recovery:
        root = [Damage("zarr.json", f"{recovery.note} Until the next `index`, it may list the wrong images.")]
    with locks.reader(location):
        groups = inventory.needed(location, Snapshot(location).manifest)
        with connect(client, workers, progress=progress) as dask, computing():
            found = find_damage(dask, location, groups, progress)
    if found:
        with suppress(StoreError):
            inventory.damage_record(location).update(groups=list(found))
    return root + [damage for damages in found.values() for damage in damages]


def find_damage(
    client: Client, location: str, groups: Mapping[str, Sequence[Variable]], progress: bool
) -> dict[str, list[Damage]]:
    """Return the faults of each group that has any."""
    sizes = {
        client.submit(check_group, location, path, arrays, pure=False): 1 for path, arrays in groups.items()
    }
    faults = zip(groups, follow(client, "Verifying", sizes, progress), strict=True)
    return {path: [Damage(*fault) for fault in damaged] for path, damaged in faults if damaged}


def discard_damage(client: Client, location: str, manifest: Manifest, progress: bool) -> list[str]:
    """Check the groups that are in doubt, mark the damaged ones as unfinished, and return their paths."""
    groups, files = inventory.needed(location, manifest), places.files(location)
    doubtful = {path: groups[path] for path in sorted(inventory.suspects(location, groups, files))}
    damaged = list(find_damage(client, location, doubtful, progress))
    # A shard's bundles follow from its keypoints, so they go first.
    bundles = Bundles.of(location, manifest)
    shards = [path.split("/")[1] for path in damaged if path.endswith(KEYPOINTS)]
    for id in shards if bundles.id else ():
        bundles.group(id).update(complete=False)
    places.delete(location, [f"{path}/zarr.json" for path in damaged])
    for path in damaged:
        Group(location, path).update()
    if any(path.startswith("hashes/") for path in damaged):
        places.delete(location, [key for key in files if key.startswith("hashes/")])
    if (record := inventory.damage_record(location)).attributes().get("groups"):
        record.update(groups=[])
    return damaged
