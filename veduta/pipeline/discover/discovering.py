"""Search the images that no earlier run has, and group all pairs into motifs."""

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from distributed import Client

from veduta.cluster.connection import computing
from veduta.cluster.progress import follow
from veduta.errors import InputError, StoreError
from veduta.pipeline.discover import motifs
from veduta.pipeline.feature_registry import choose
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.provenance import provenance
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.motifs import Motifs
from veduta.storage import discoveries, outputs
from veduta.storage.discoveries import Pairs, StoredDiscovery
from veduta.storage.files import locks
from veduta.storage.files.places import locate
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.discover.descriptors import Descriptors
from veduta.tasks.discover.pairing import Job, find_pairs

METHOD = 1
"""Raise this when pairs are found otherwise, so that those kept are not used."""

PART = 8, 32
"""The fewest and the most images of a task. Each task reads every inverted file once."""
_FEW = 200


def work_of(snapshot: Snapshot, work: str | os.PathLike[str] | None) -> str:
    return f"{snapshot.location}/{discoveries.FOLDER}" if work is None else locate(work)


def discover(
    connect: Callable[[bool], AbstractContextManager[Client]],
    snapshot: Snapshot,
    location: str,
    progress: bool,
    *,
    features: str | Sequence[str] | None,
    mirror: bool,
    min_size: int,
    chosen: Mapping[str, Any],
) -> Motifs:
    """`chosen` has the filters."""
    kinds, notes = _kinds(snapshot, features), list[str]()
    if chosen:
        kept, notes = filters.narrowed(Corpus([snapshot]), chosen)
        (snapshot,) = kept.stores
    places = motifs.places_by_id(snapshot)
    work = StoredDiscovery(
        location, (METHOD, [kind.feature for kind in kinds], mirror, sorted(chosen.items()))
    )
    _claim(location)
    with locks.sole_writer(location):
        parts = work.parts()
        left = places.keys() - {id for searched, _ in parts for id in searched.tolist()}
        found = [pairs for _, pairs in parts]
        if left:
            distinct = snapshot.without(place for own in places.values() for place in own[1:])
            live = [listed for listed in distinct.manifest.shards if len(listed.removed) < listed.images]
            job = Job(snapshot.location, live, kinds, mirror, work)
            with connect(len(left) > _FEW) as client:
                found += _search(client, job, sorted(places[id][0] for id in left), progress)
        pairs = Pairs.joined(found)
        pairs = pairs.at(np.flatnonzero(np.isin(pairs.ids, list(places)).all(1)))
        pairs = pairs.at(np.lexsort((*pairs.boxes.reshape(-1, 8).T, *pairs.ids.T, -pairs.scores)))
        members = motifs.gather(snapshot, places, pairs, min_size)
        record = provenance(
            [snapshot], {"features": features, "mirror": mirror, "min_size": min_size or None, **chosen}
        )
        work.publish(pairs, *motifs.names_of(snapshot, places, pairs.ids), members, record)
    return motifs.listed(snapshot, members, location, record, notes)


def last_discovery(snapshot: Snapshot, location: str) -> Motifs:
    if outputs.check_free(location, discoveries.KIND) and (kept := StoredDiscovery(location).members()):
        return motifs.listed(snapshot, kept[0], location, kept[1])
    raise InputError(f"There is no finished discovery at {location}. Run `veduta discover` first.")


def _kinds(snapshot: Snapshot, features: str | Sequence[str] | None) -> list[Descriptors]:
    """The keypoints stand for the classical features."""
    manifest, settings = snapshot.manifest, snapshot.manifest.settings
    chosen = settings.features if features is None else choose(features, settings.features)
    if KEYPOINTS not in manifest.inverted:
        raise StoreError(
            f"The store {snapshot.location} has no keypoints yet. Run `veduta index` on it again."
        )
    names = [KEYPOINTS, *sorted(name for name in manifest.inverted if name in chosen)]
    return [Descriptors(name, snapshot.model) for name in names]


def _claim(location: str) -> None:
    try:
        if not outputs.check_free(location, discoveries.KIND):
            outputs.create(location, discoveries.KIND)
    except StoreError as error:
        raise InputError(f"{error} Name another place for the discovery with `work`.") from error


def _search(client: Client, job: Job, places: Sequence[Place], progress: bool) -> list[Pairs]:
    size, run = int(np.clip(len(places) // 32, *PART)), uuid.uuid4().hex
    with computing():
        shared = client.submit(_itself, job, key=f"plan_discovery-{run}")
        parts = [places[first : first + size] for first in range(0, len(places), size)]
        tasks = {
            client.submit(find_pairs, shared, part, key=f"find_pairs-{run}-{n}"): len(part)
            for n, part in enumerate(parts)
        }
        return follow(client, "Discovering", tasks, progress)


def _itself(job: Job) -> Job:
    """As a task's result, the job goes to each worker once, and is made again if they are lost."""
    return job
