"""Find what some images share with any others: look their regions up, then verify and grow the best."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from distributed import get_worker
from PIL import Image

from veduta.kernels.discover import figures
from veduta.kernels.discover.growing import Grown, Local, grow
from veduta.kernels.features import copies
from veduta.kernels.geometry.poses import box_around, project
from veduta.storage.discoveries import COPY, Pairs, StoredDiscovery
from veduta.storage.manifest import Listed
from veduta.storage.shards import Place
from veduta.tasks.discover.descriptors import Descriptors
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.geometry_scan import VotesRequest
from veduta.tasks.search.hits import live_rows

RANKS = 0, 1, 2, 3, 5, 9, 17, 33, 63
"""A region's partners that are tried. The leaps tie a common ornament together without trying every pair."""
MISSES = 3
"""A region is given up once this many partners have failed, or fallen far behind its best."""
COPIES = 3
"""Images of the most alike fingerprints that are compared in full."""

_MARGIN = 6  # pixels of the finest level around the outermost descriptors of a box
_MERGED = 2048  # images whose votes are held at once


class Job:
    """What all tasks of a run share. Dask looks inside lists and dataclasses, and leaves this alone."""

    def __init__(
        self,
        location: str,
        shards: Sequence[Listed],
        kinds: Sequence[Descriptors],
        mirror: bool,
        work: StoredDiscovery,
    ) -> None:
        self.location, self.shards, self.kinds, self.mirror, self.work = location, shards, kinds, mirror, work


@dataclass(frozen=True)
class _Image:
    cached: CachedShard
    row: int

    @property
    def id(self) -> int:
        return int(self.cached.shard.ids[self.row])

    @property
    def size(self) -> list[int]:
        return self.cached.shard.frames[self.row][1:]

    @property
    def level(self) -> tuple[int, int]:
        return self.cached.shard.sizes(self.row)[0]

    def thumbnail(self) -> Image.Image:
        return Image.open(io.BytesIO(self.cached.shard.thumbnail(self.row)))


@dataclass(frozen=True)
class _Regions:
    """The `seeds` of an image in one kind of descriptor, with each one's words and signatures."""

    image: _Image
    mirrored: bool
    weights: np.ndarray
    seeds: list[np.ndarray]
    words: list[tuple[np.ndarray, np.ndarray]]


def find_pairs(job: Job, places: Sequence[Place]) -> Pairs:
    """Write one part of the work, and return its pairs."""
    CACHE.memory_limit = get_worker().memory_manager.memory_limit
    shards = {listed.id: CachedShard(job.location, listed, False) for listed in job.shards}
    images, collection = [_Image(shards[id], row) for id, row in places], list(shards.values())
    rows, regions = list(_copies(images, collection)), {kind: list[_Regions]() for kind in job.kinds}
    known = {ids for ids, *_ in rows}
    for image in images:
        drawn = figures.figure_map(image.thumbnail())
        for kind, own in regions.items():
            own += [_regions(image, drawn, kind, mirrored) for mirrored in (False, True)[: 1 + job.mirror]]
    for kind, own in regions.items():
        request = VotesRequest(
            kind.feature, kind.model, [words for each in own for words in each.words], images=0
        )
        ranked = iter(_best(collection, request.look, RANKS[-1] + 2) if request.poses else ())
        for each in own:
            rows += _verified(each, kind, [next(ranked) for _ in each.seeds], known)
    job.work.write_part([image.id for image in images], pairs := Pairs.of(rows))
    return pairs


def _regions(image: _Image, drawn: np.ndarray, kind: Descriptors, mirrored: bool) -> _Regions:
    local = kind.read(image.cached, image.row, mirrored)
    weights = figures.weights_at(drawn[:, ::-1] if mirrored else drawn, local.points / image.level)
    seeds = figures.choose_seeds(local.points, weights)
    words = [kind.words(image.cached, local.descriptors[seed]) for seed in seeds]
    return _Regions(image, mirrored, weights, seeds, words)


def _best(
    collection: Sequence[CachedShard], look: Callable[[CachedShard, np.ndarray], np.ndarray], count: int
) -> list[list[_Image]]:
    """`look` scores some rows from 0 to 8 for each of some questions. Return each question's best images.

    A key holds the score and then the image's id, so that ties do not depend on the shards.
    """
    keys, numbers, held = list[np.ndarray](), list[np.ndarray](), 0
    for n, cached in enumerate(collection):
        rows = live_rows(cached.listed, None)
        scores = (look(cached, rows).T * (1 << 20)).astype(np.int64)
        keys.append((scores > 0) * (scores << 40 | cached.shard.ids[rows] >> 20))
        numbers.append(np.broadcast_to(n << 32 | rows, scores.shape))
        if (held := held + len(rows)) > _MERGED or cached is collection[-1]:
            every, held = np.hstack(keys), 0
            kept = np.argpartition(-every, min(count, every.shape[1]) - 1)[:, :count]
            keys, numbers = ([np.take_along_axis(own, kept, 1)] for own in (every, np.hstack(numbers)))
    return [
        [
            _Image(collection[n >> 32], n & 0xFFFFFFFF)
            for key, n in sorted(zip(*own, strict=True))[::-1]
            if key
        ]
        for own in zip(keys[0].tolist(), numbers[0].tolist(), strict=True)
    ]


def _copies(images: Sequence[_Image], collection: Sequence[CachedShard]) -> Iterator[tuple]:
    prints = np.array([image.cached.shard.fingerprints[image.row] for image in images])
    aspects = np.divide(*np.transpose([image.size for image in images]))

    def look(cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        _, widths, heights = np.transpose(cached.shard.frames)[:, rows]
        return copies.resemblance(prints, aspects, cached.shard.fingerprints[rows], widths / heights)

    for image, others in zip(images, _best(collection, look, COPIES + 1), strict=True):
        picture = cache(image.thumbnail)
        for other in others:
            if other != image and copies.are_copies(picture(), other.thumbnail()):
                stretch = np.diag([*np.divide(other.size, image.size), 1])
                yield (image.id, other.id), np.inf, ((0, 0, *image.size), (0, 0, *other.size)), stretch, COPY


def _verified(
    regions: _Regions, kind: Descriptors, partners: Sequence[Sequence[_Image]], copied: set[tuple[int, int]]
) -> Iterator[tuple]:
    """A region that lies in an earlier one's match is not tried again in that partner."""
    image, read = regions.image, lru_cache(12)(lambda other: kind.read(other.cached, other.row))
    own, matched = (
        cache(lambda: kind.read(image.cached, image.row, regions.mirrored)),
        dict[_Image, set[int]](),
    )
    for seed, ranked in zip(regions.seeds, partners, strict=True):
        others, misses = (
            [other for other in ranked if other != image and (image.id, other.id) not in copied],
            0,
        )
        best = 1.0
        for other in (others[rank] for rank in RANKS if rank < len(others) and misses < MISSES):
            if len(matched.setdefault(other, set()).intersection(seed.tolist())) > len(seed) // 8:
                continue
            grown = grow(own(), regions.weights, seed, read(other), kind.rules)
            if not grown or 2 * len(matched[other].intersection(grown.agreeing.tolist())) > len(
                grown.agreeing
            ):
                misses += 1
                continue
            ids, score, *rest = _pair(regions, other, own(), grown)
            misses, best = misses + (score < max(best / 2, 1)), max(best, score)
            matched[other].update(grown.agreeing.tolist())
            if score >= 1:
                yield ids, score, *rest, kind.feature


def _pair(regions: _Regions, other: _Image, own: Local, grown: Grown) -> tuple:
    """From pixels of the finest levels to those of the files."""
    image, points = regions.image, own.points[grown.agreeing]
    first, second = (np.diag([*np.divide(each.size, each.level), 1]) for each in (image, other))
    first = first @ [[-1, 0, image.level[0]], [0, 1, 0], [0, 0, 1]] if regions.mirrored else first
    points, second = np.vstack([points - _MARGIN, points + _MARGIN]), second @ grown.transform
    boxes = box_around(project(first, points)), box_around(project(second, points))
    centres = [
        np.add(box[:2], np.divide(box[2:], 2)) / each.size
        for box, each in zip(boxes, (image, other), strict=True)
    ]
    return (
        (image.id, other.id),
        grown.score * figures.discount(*centres),
        boxes,
        second @ np.linalg.inv(first),
    )
