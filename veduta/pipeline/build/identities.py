"""Follow each picture through a rescan, an edit of its file, or a move to another page."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

import numpy as np
from distributed import Client

from veduta.cluster.progress import follow
from veduta.errors import DamageError
from veduta.pipeline.build.planning import Survey
from veduta.sources.catalogue import stem
from veduta.storage.lineages import Lineage
from veduta.storage.manifest import Manifest
from veduta.storage.shards import ImageRecord, Place, Shard
from veduta.tasks.build.comparing import find_successions

CLOSEST_PAGES = 2
"""A new image is compared with this many of the pages that its file had before, besides its own."""
IMAGES_A_TASK = 64

Images = Mapping[Place, ImageRecord]
Fingerprint = Callable[[Place], np.ndarray]


def trace(client: Client, location: str, old: Manifest, survey: Survey, progress: bool) -> Lineage:
    """Return the store's lineage, with each new version that shows the same as an image that has left."""
    # Format 1 has no lineage, so its images are all compared with what the store still has of earlier ones.
    known = {record.id for record in survey.before} if old.format_version > 1 else set()
    arrived = {place: record for place, record in survey.images.items() if record.id not in known}
    shards = cache(partial(Shard, location))
    candidates = list(
        _candidates(
            arrived, survey.departed, set(survey.before), lambda at: shards(at[0]).fingerprints[at[1]]
        )
    )
    parts = [candidates[first : first + IMAGES_A_TASK] for first in range(0, len(candidates), IMAGES_A_TASK)]
    tasks = {client.submit(find_successions, location, part, pure=False): len(part) for part in parts}
    found = follow(client, "Comparing versions", tasks, progress)
    return if_whole(location, old.lineage).extended(succession for part in found for succession in part)


def if_whole(location: str, id: str | None) -> Lineage:
    with suppress(DamageError):
        return Lineage.read(location, id)
    return Lineage()


def earlier_files(
    lineage: Lineage, live: Iterable[ImageRecord], departed: Iterable[ImageRecord]
) -> dict[str, set[str]]:
    """For the digest of each live file, those of the departed files of which it is another version.

    Two books are versions of each other if they share half of the pictures of the shorter one.
    """
    then, now = _pictures_by_digest(lineage, departed), _pictures_by_digest(lineage, live)
    holders = defaultdict(set)
    for digest, pictures in then.items():
        for picture in pictures:
            holders[picture].add(digest)
    return {
        digest: {
            old
            for old in set().union(*(holders.get(picture, ()) for picture in pictures)) - {digest}
            if 2 * len(pictures & then[old]) >= min(len(pictures), len(then[old]))
        }
        for digest, pictures in now.items()
        if not holders.keys().isdisjoint(pictures)
    }


def _pictures_by_digest(lineage: Lineage, records: Iterable[ImageRecord]) -> dict[str, set[int]]:
    pictures = defaultdict(set)
    for record in records:
        pictures[record.digest].add(lineage.picture(record.id))
    return pictures


def _candidates(
    arrived: Images, departed: Images, were_live: Collection[ImageRecord], fingerprint: Fingerprint
) -> Iterator[tuple[Place, list[Place]]]:
    """Yield each new image with those that it may replace, the likeliest first.

    Those are an image with the very same fingerprint, under any name, and the closest pages of its own file.
    """
    if not arrived:
        return
    files: dict[str, list[Place]] = defaultdict(list)
    twins: dict[tuple[str, bytes], deque[Place]] = defaultdict(deque)
    for place, record in sorted(departed.items(), key=lambda item: (item[1] not in were_live, item[1].page)):
        with suppress(DamageError):
            for name in (record.name, ""):
                twins[name, fingerprint(place).tobytes()].append(place)
            files[stem(record.name)].append(place)
    file_prints = cache(lambda name: _standardised([fingerprint(place) for place in files[name]]))
    for place, record in sorted(arrived.items(), key=lambda item: (item[1].name, item[1].page)):
        if not files:
            return
        # Equal pages, such as blank ones, are paired in their order.
        key = fingerprint(place).tobytes()
        equal = twins.get((record.name, key)) or twins.get(("", key))
        found = [equal.popleft()] if equal else []
        if pages := files.get(stem(record.name)):
            correlations = file_prints(stem(record.name)) @ _standardised([fingerprint(place)])[0]
            ranked = [pages[n] for n in np.argsort(-correlations, kind="stable")]
            ranked.sort(key=lambda page: departed[page] not in were_live)
            found += (
                ranked[:CLOSEST_PAGES] + [page for page in ranked if departed[page].page == record.page][:1]
            )
        if others := [old for old in dict.fromkeys(found) if departed[old].id != record.id]:
            yield place, others


def _standardised(fingerprints: list[np.ndarray]) -> np.ndarray:
    centred = fingerprints - np.mean(fingerprints, 1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1)
