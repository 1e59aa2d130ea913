"""Search the images that no earlier run has, and group all pairs into motifs."""

import os
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from distributed import Client

from veduta.cluster.connection import computing
from veduta.cluster.progress import follow
from veduta.errors import InputError, StoreError
from veduta.pipeline.discover import listing, motifs, originals
from veduta.pipeline.discover.correcting import Present
from veduta.pipeline.discover.decisions import Grouping
from veduta.pipeline.feature_registry import choose
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.provenance import provenance
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.motifs import Motifs
from veduta.storage import discoveries, outputs
from veduta.storage.discoveries import Members, Pairs, StoredDiscovery
from veduta.storage.files import locks
from veduta.storage.files.places import locate
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.discover.descriptors import Descriptors
from veduta.tasks.discover.pairing import Job, find_pairs
from veduta.tasks.discover.screening import screen_pairs

METHOD = 1
"""Raise this when pairs are found otherwise, so that those kept are not used."""
SCREENING = 1
"""Raise this when pairs are screened otherwise. Those that were found are then screened again."""

PART = 8, 128
"""The fewest and the most images of a task. Each reads every inverted file, so it grows with those."""
_FEW = 200


Places = Mapping[int, Sequence[Place]]


def work_of(corpus: Corpus, work: str | os.PathLike[str] | None) -> str:
    """No store keeps the names of another's images, which its own compactions would never erase."""
    if work is not None:
        return locate(work)
    if len(corpus.stores) > 1:
        raise InputError("A discovery of several stores is kept outside them. Name a folder with `work`.")
    return f"{corpus.stores[0].location}/{discoveries.FOLDER}"


def discover(
    connect: Callable[[bool], AbstractContextManager[Client]],
    corpus: Corpus,
    location: str,
    progress: bool,
    *,
    features: str | Sequence[str] | None,
    mirror: bool,
    min_size: int,
    chosen: Mapping[str, Any],
    owned: Mapping[str, Grouping],
) -> Motifs:
    """`chosen` has the filters, and `owned` the motifs that the scholar has corrected."""
    kinds, notes = _kinds(corpus, features), list[str]()
    if chosen:
        corpus, notes = filters.narrowed(corpus, chosen)
    present, sight = Present(corpus), [part for store in corpus.stores for part in _sight(store)]
    settings = METHOD, [kind.feature for kind in kinds], mirror, sorted(chosen.items()), *sight
    work, screened = StoredDiscovery(location, settings), StoredDiscovery(location, (settings, SCREENING))
    _claim(location)
    with locks.sole_writer(location):
        left, found = _resumed(screened, places := present.places)
        if left:
            stores = corpus.without([place for copies in places.values() for place in copies[1:]]).scanned
            live = [
                (store.bundles, listed, store.bitmaps[listed.id])
                for store in stores
                for listed in store.manifest.shards
                if listed.id in store.bitmaps
            ]
            with connect(len(left) > _FEW) as client:
                found += _search(client, Job(live, kinds, mirror, work, screened), places, left, progress)
        pairs = originals.without_ghosts(_best_first(found, places))
        members = motifs.gather(present, originals.on_largest_copies(pairs, present.sizes), min_size)
        options = {"features": features, "mirror": mirror, "min_size": min_size or None, **chosen}
        work.publish(pairs, *present.names(pairs.ids), members, record := provenance(corpus.stores, options))
    return listing.listed(present, members, owned, location, record, notes)


def last_members(location: str) -> tuple[Members, dict[str, Any]] | None:
    """Those of the last finished discovery, with its provenance."""
    return StoredDiscovery(location).members() if outputs.check_free(location, discoveries.KIND) else None


def last_discovery(corpus: Corpus, location: str, owned: Mapping[str, Grouping]) -> Motifs:
    if not ((kept := last_members(location)) or owned):
        raise InputError(f"There is no finished discovery at {location}. Run `veduta discover` first.")
    members, record = kept or (Members.of([]), provenance(corpus.stores, {}))
    return listing.listed(Present(corpus), members, owned, location, record)


def _kinds(corpus: Corpus, features: str | Sequence[str] | None) -> list[Descriptors]:
    """The keypoints stand for the classical features."""
    chosen = corpus.settings.features if features is None else choose(features, corpus.settings.features)
    for store in corpus.stores:
        if KEYPOINTS not in store.manifest.inverted:
            raise StoreError(
                f"The store {store.location} has no keypoints yet. Run `veduta index` on it again."
            )
    networks = [name for name in chosen if corpus.inverted(name).stores == corpus.stores]
    return [Descriptors(corpus.embeddings(name)) for name in (KEYPOINTS, *sorted(networks))]


def _sight(snapshot: Snapshot) -> list:
    """What else pairs depend on. A store of release 0.3.0 has none of it, and so keeps its pairs."""
    manifest = snapshot.manifest
    zones = [
        (int(shard.ids[n]), shard.figures[n])
        for shard in (snapshot.shard(listed.id) for listed in manifest.shards if listed.figures)
        for n in range(len(shard.frames))
        if shard.is_zoned(n) and snapshot.has(shard.id, n)
    ]
    settings = manifest.settings
    differs = zones or settings.finds_figures or settings.resolution_was_raised
    return [repr(settings.detail), repr(sorted(zones))] if differs else []


def _claim(location: str) -> None:
    try:
        if not outputs.check_free(location, discoveries.KIND):
            outputs.create(location, discoveries.KIND)
    except StoreError as error:
        raise InputError(f"{error} Name another place for the discovery with `work`.") from error


def _resumed(work: StoredDiscovery, ids: Collection[int]) -> tuple[set[int], list[Pairs]]:
    """Return the images that no finished part has, and the pairs of those parts."""
    parts = work.parts()
    return set(ids) - {id for searched, _ in parts for id in searched.tolist()}, [pairs for _, pairs in parts]


def _best_first(found: Sequence[Pairs], ids: Collection[int]) -> Pairs:
    """The pairs among some images, in an order that does not depend on the parts."""
    pairs = Pairs.joined(found).among(ids)
    return pairs.at(np.lexsort((*pairs.boxes.reshape(-1, 8).T, *pairs.ids.T, -pairs.scores)))


def _search(client: Client, job: Job, places: Places, left: set[int], progress: bool) -> list[Pairs]:
    """Find the pairs of the images that are `left`, unless those are kept, and then screen them."""
    (unsearched, found), run = _resumed(job.work, left), uuid.uuid4().hex
    with computing():
        shared = client.submit(_itself, job, key=f"plan_discovery-{run}")
        tasks = {}
        for n, part in enumerate(_parts(unsearched, places)):
            images = [places[id][0] for id in part]
            tasks[client.submit(find_pairs, shared, images, key=f"find_pairs-{run}-{n}")] = len(part)
        if tasks:
            found += follow(client, "Discovering", tasks, progress)
        pairs, tasks = _best_first(found, places), {}
        for n, part in enumerate(_parts(left, places)):
            given = pairs.at(np.flatnonzero(np.isin(pairs.ids[:, 0], part)))
            ends = {id: places[id][0] for id in np.unique(given.ids).tolist()}
            task = client.submit(screen_pairs, shared, part, given, ends, key=f"screen_pairs-{run}-{n}")
            tasks[task] = len(part)
        return follow(client, "Screening", tasks, progress)


def _parts(ids: Collection[int], places: Places) -> list[list[int]]:
    """Share some images out among tasks, in the order of their shards."""
    ordered, size = sorted(ids, key=lambda id: places[id][0]), int(np.clip(len(ids) ** 0.5, *PART))
    return [ordered[first : first + size] for first in range(0, len(ordered), size)]


def _itself(job: Job) -> Job:
    """As a task's result, the job goes to each worker once, and is made again if they are lost."""
    return job
