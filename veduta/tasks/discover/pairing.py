"""Find what some images share with any others: look their regions up, then verify and grow the best."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple, Self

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

RANKS = 0, 1, 2, 3, 5, 9, 17, 33, 63
"""A region's partners that are tried. The leaps tie a common ornament together without trying every pair."""
MISSES = 3
"""A region is given up once this many partners have failed, or fallen far behind its best."""
COPIES = 3
"""Images of the most alike fingerprints that are compared in full."""

_MARGIN = 6  # pixels of the finest level around the outermost descriptors of a box
_MERGED = 2048  # images whose votes are held at once


class Job:
    """What all tasks of a run share. Dask looks inside lists and dataclasses, and leaves this alone.

    The first of the `kinds` is the keypoints. `work` keeps the pairs as found, and `screened` what remains.
    """

    def __init__(
        self,
        location: str,
        shards: Sequence[Listed],
        kinds: Sequence[Descriptors],
        mirror: bool,
        work: StoredDiscovery,
        screened: StoredDiscovery,
    ) -> None:
        self.location, self.shards, self.kinds, self.mirror = location, shards, kinds, mirror
        self.work, self.screened = work, screened


@dataclass(frozen=True)
class StoredImage:
    """One image of a shard. Its `size` is that of the file, and its `level` that of the finest level."""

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


class Link(NamedTuple):
    """A box in each of two images, and the map (3 x 3) from the first file's pixels to the second's."""

    first: StoredImage
    second: StoredImage
    score: float
    boxes: np.ndarray
    transform: np.ndarray
    kind: str

    @classmethod
    def of_copies(cls, first: StoredImage, second: StoredImage, transform: np.ndarray) -> Self:
        """`transform` is between the unit squares of two copies of a picture."""
        in_pixels = np.diag([*second.size, 1]) @ transform / [*first.size, 1]
        return cls(
            first, second, np.inf, np.array([[0, 0, *first.size], [0, 0, *second.size]]), in_pixels, COPY
        )

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform) < 0)

    @property
    def row(self) -> tuple:
        """As `Pairs` holds it."""
        return (self.first.id, self.second.id), self.score, self.boxes, self.transform, self.kind

    def reversed(self) -> "Link":
        back = np.linalg.inv(self.transform)
        return Link(self.second, self.first, self.score, self.boxes[::-1], back, self.kind)

    def in_unit_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """The map and the first box, with x and y as shares of each image's sides."""
        transform = np.linalg.inv(np.diag([*self.second.size, 1])) @ self.transform * [*self.first.size, 1]
        return transform, self.boxes[0] / np.tile(self.first.size, 2)


@dataclass(frozen=True)
class _Regions:
    """The `seeds` of an image in one kind of descriptor, with each one's words and signatures."""

    image: StoredImage
    mirrored: bool
    weights: np.ndarray
    seeds: list[np.ndarray]
    words: list[tuple[np.ndarray, np.ndarray]]


def find_pairs(job: Job, places: Sequence[Place]) -> Pairs:
    """Write one part of the work, and return its pairs."""
    shards = open_shards(job)
    images, collection = [StoredImage(shards[id], row) for id, row in places], list(shards.values())
    links = list(_copies(images, collection))
    copied = {(link.first.id, link.second.id) for link in links}
    links += figure_links(images, collection, job.kinds, [False, True] if job.mirror else [False], copied)
    job.work.write_part([image.id for image in images], pairs := Pairs.of([link.row for link in links]))
    return pairs


def open_shards(job: Job) -> dict[str, CachedShard]:
    CACHE.memory_limit = get_worker().memory_manager.memory_limit
    return {listed.id: CachedShard(job.location, listed, False) for listed in job.shards}


def figure_links(
    images: Sequence[StoredImage],
    collection: Sequence[CachedShard],
    kinds: Sequence[Descriptors],
    mirrorings: Sequence[bool],
    copied: Collection[tuple[int, int]] = (),
) -> Iterator[Link]:
    """Find the figures of some images in the others, but not between the ids that are `copied`."""
    regions = {kind: list[_Regions]() for kind in kinds}
    for image in images:
        drawn = figures.figure_map(image.thumbnail())
        for kind in kinds:
            regions[kind] += [_regions(image, drawn, kind, mirrored) for mirrored in mirrorings]
    for kind in kinds:
        poses = [words for each in regions[kind] for words in each.words]
        request = VotesRequest(kind.feature, kind.model, poses, images=0)
        ranked = iter(_best(collection, request.look, RANKS[-1] + 2) if poses else ())
        for each in regions[kind]:
            yield from _verified(each, kind, [next(ranked) for _ in each.seeds], copied)


def _regions(image: StoredImage, drawn: np.ndarray, kind: Descriptors, mirrored: bool) -> _Regions:
    local = kind.read(image.cached, image.row, mirrored)
    weights = figures.weights_at(drawn[:, ::-1] if mirrored else drawn, local.points / image.level)
    seeds = figures.choose_seeds(local.points, weights)
    words = [kind.words(image.cached, local.descriptors[seed]) for seed in seeds]
    return _Regions(image, mirrored, weights, seeds, words)


def _best(
    collection: Sequence[CachedShard], look: Callable[[CachedShard, np.ndarray], np.ndarray], count: int
) -> list[list[StoredImage]]:
    """`look` scores some rows from 0 to 8 for each of some questions. Return each question's best images.

    A key holds the score and then the image's id, so that ties do not depend on the shards.
    """
    keys, numbers, held = list[np.ndarray](), list[np.ndarray](), 0
    for n, cached in enumerate(collection):
        rows = np.array(cached.listed.live_images)
        scores = (look(cached, rows).T * (1 << 20)).astype(np.int64)
        keys.append((scores > 0) * (scores << 40 | cached.shard.ids[rows] >> 20))
        numbers.append(np.broadcast_to(n << 32 | rows, scores.shape))
        if (held := held + len(rows)) > _MERGED or cached is collection[-1]:
            every, held = np.hstack(keys), 0
            kept = np.argpartition(-every, min(count, every.shape[1]) - 1)[:, :count]
            keys, numbers = ([np.take_along_axis(own, kept, 1)] for own in (every, np.hstack(numbers)))
    return [
        [
            StoredImage(collection[n >> 32], n & 0xFFFFFFFF)
            for key, n in sorted(zip(*own, strict=True))[::-1]
            if key
        ]
        for own in zip(keys[0].tolist(), numbers[0].tolist(), strict=True)
    ]


def _copies(images: Sequence[StoredImage], collection: Sequence[CachedShard]) -> Iterator[Link]:
    prints = np.array([image.cached.shard.fingerprints[image.row] for image in images])
    aspects = np.divide(*np.transpose([image.size for image in images]))

    def look(cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        _, widths, heights = np.transpose(cached.shard.frames)[:, rows]
        return copies.resemblance(prints, aspects, cached.shard.fingerprints[rows], widths / heights)

    for image, others in zip(images, _best(collection, look, COPIES + 1), strict=True):
        picture = cache(image.thumbnail)
        for other in others:
            if other != image and copies.are_copies(picture(), other.thumbnail()):
                yield Link.of_copies(image, other, np.eye(3))


def _verified(
    regions: _Regions,
    kind: Descriptors,
    partners: Sequence[Sequence[StoredImage]],
    copied: Collection[tuple[int, int]],
) -> Iterator[Link]:
    """A region that lies in an earlier one's match is not tried again in that partner."""
    image, read = regions.image, lru_cache(12)(lambda other: kind.read(other.cached, other.row))
    own, matched = (
        cache(lambda: kind.read(image.cached, image.row, regions.mirrored)),
        dict[StoredImage, set[int]](),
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
            link = _link(regions, other, own(), grown, kind.feature)
            misses, best = misses + (link.score < max(best / 2, 1)), max(best, link.score)
            matched[other].update(grown.agreeing.tolist())
            if link.score >= 1:
                yield link


def _link(regions: _Regions, other: StoredImage, own: Local, grown: Grown, kind: str) -> Link:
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
    score = grown.score * figures.discount(*centres)
    return Link(image, other, score, np.array(boxes), second @ np.linalg.inv(first), kind)
