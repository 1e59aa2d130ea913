"""Find what some images share with any others: look their regions up, then verify and grow the best."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from distributed import get_worker

from veduta.boxes import Box
from veduta.kernels.discover import figures
from veduta.kernels.discover.growing import Grown, Local, grow
from veduta.kernels.features import copies
from veduta.kernels.geometry.poses import box_around, corners_of, mirroring, project
from veduta.storage.bundles import Bundles
from veduta.storage.discoveries import Pairs, StoredDiscovery
from veduta.storage.manifest import Listed
from veduta.storage.shards import Place
from veduta.tasks.discover import stamps
from veduta.tasks.discover.descriptors import Descriptors, Sought
from veduta.tasks.discover.links import Link, StoredImage
from veduta.tasks.discover.partners import MISSES, RANKS, best_rows, most_voted
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import CachedShard

COPIES = 3
"""Images of the most alike fingerprints that are compared in full."""
WHOLE_FIGURE_OVERLAP = 0.5
"""A match that overlaps a figure by this much takes that figure's box."""

_MARGIN = 6  # pixels of the finest level around the outermost descriptors of a box


class Job:
    """What all tasks of a run share. Dask looks inside lists and dataclasses, and leaves this alone.

    Each of the `shards` comes with its store's bundles and its live images' bitmap. The first of the
    `kinds` is the keypoints. `work` keeps the pairs as found, and `screened` what remains.
    """

    def __init__(
        self,
        shards: Sequence[tuple[Bundles, Listed, bytes]],
        kinds: Sequence[Descriptors],
        mirror: bool,
        work: StoredDiscovery,
        screened: StoredDiscovery,
    ) -> None:
        self.shards, self.kinds, self.mirror, self.work, self.screened = shards, kinds, mirror, work, screened


def find_pairs(job: Job, places: Sequence[Place]) -> Pairs:
    """Write one part of the work, and return its pairs."""
    collection, images = opened(job, places)
    links = list(_copies(images, collection))
    copied = {(link.first.id, link.second.id) for link in links}
    links += figure_links(images, collection, job.kinds, [False, True] if job.mirror else [False], copied)
    job.work.write_part([image.id for image in images], pairs := Pairs.of([link.row for link in links]))
    return pairs


def opened(job: Job, places: Iterable[Place]) -> tuple[list[CachedShard], list[StoredImage]]:
    """Return all of the shards, and some of their images."""
    CACHE.memory_limit = get_worker().memory_manager.memory_limit
    collection = [CachedShard(*shard) for shard in job.shards]
    by_id = {cached.listed.id: cached for cached in collection}
    return collection, [StoredImage(by_id[id], row) for id, row in places]


def figure_links(
    images: Sequence[StoredImage],
    collection: Sequence[CachedShard],
    kinds: Sequence[Descriptors],
    mirrorings: Sequence[bool],
    copied: Collection[tuple[int, int]] = (),
) -> Iterator[Link]:
    """Find the figures of some images in the others, but not between the ids that are `copied`."""
    regions = {kind: list[tuple[Sought, np.ndarray]]() for kind in kinds}
    for row, boxes in (each for image in images for each in _pictures(image).items()):
        drawn = figures.figure_map(row.thumbnail())
        for kind in kinds:
            regions[kind] += [_regions(row, boxes, drawn, kind, mirrored) for mirrored in mirrorings]
    for kind in kinds:
        ranked = iter(most_voted(collection, kind, [each for each, _ in regions[kind]]))
        for each, weights in regions[kind]:
            yield from _verified(each, weights, kind, [next(ranked) for _ in each.seeds], copied)
    for mirrored in mirrorings:
        yield from stamps.line_links(images, collection, kinds, mirrored, copied)


def _pictures(image: StoredImage) -> dict[StoredImage, list[Box]]:
    """The rows whose descriptors are looked up, each with the boxes that those must lie in."""
    if image.figures is None:
        return {image: [image.box]}
    rows: dict[StoredImage, list[Box]] = {}
    for box in (zone.box for zone in image.figures if zone.kind not in stamps.KINDS):
        rows.setdefault(image.showing(box), []).append(box)
        if box == image.box:  # a large picture may recur as a small one
            rows[image] = [box]
    return rows


def _regions(
    row: StoredImage, boxes: Sequence[Box], drawn: np.ndarray, kind: Descriptors, mirrored: bool
) -> tuple[Sought, np.ndarray]:
    """Return the seeds of a row, and how much each of its descriptors belongs to a figure."""
    local = kind.read(row.cached, row.row, mirrored)
    points = project(mirroring(row.level[0], mirrored), local.points)
    weights = figures.weights_at(drawn, points / row.level) * figures.lie_in(
        project(row.to_file, points), boxes
    )
    return Sought(row, mirrored, figures.choose_seeds(local.points, weights)), weights


def _copies(images: Sequence[StoredImage], collection: Sequence[CachedShard]) -> Iterator[Link]:
    prints = np.array([image.cached.shard.fingerprints[image.row] for image in images])
    aspects = np.divide(*np.transpose([image.size for image in images]))

    def look(cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        _, widths, heights = np.transpose(cached.shard.frames)
        alike = copies.resemblance(prints, aspects, cached.shard.fingerprints, widths / heights)
        return np.pad(alike, [(0, cached.listed.close_ups), (0, 0)])[rows].T

    for image, others in zip(images, best_rows(collection, look, len(images), COPIES + 1), strict=True):
        picture = cache(image.thumbnail)
        for other in others:
            if other != image and copies.are_copies(picture(), other.thumbnail()):
                yield Link.of_copies(image, other, np.eye(3))


def _verified(
    regions: Sought,
    weights: np.ndarray,
    kind: Descriptors,
    partners: Sequence[Sequence[StoredImage]],
    copied: Collection[tuple[int, int]],
) -> Iterator[Link]:
    """A region that lies in an earlier one's match is not tried again in that partner."""
    image, read = regions.image, lru_cache(12)(lambda other: kind.read(other.cached, other.row))
    query = cache(lambda: kind.read(image.cached, image.row, regions.mirrored))
    matched = dict[StoredImage, set[int]]()
    for seed, ranked in zip(regions.seeds, partners, strict=True):
        others = [
            other for other in ranked if not other.coincides(image) and (image.id, other.id) not in copied
        ]
        misses = 0
        best = 1.0
        for other in (others[rank] for rank in RANKS if rank < len(others) and misses < MISSES):
            if len(matched.setdefault(other, set()).intersection(seed.tolist())) > len(seed) // 8:
                continue
            grown = grow(query(), weights, seed, read(other), kind.rules)
            if not grown or 2 * len(matched[other].intersection(grown.agreeing.tolist())) > len(
                grown.agreeing
            ):
                misses += 1
                continue
            link = _link(regions, other, query(), grown, kind.feature)
            misses, best = misses + (link.score < max(best / 2, 1)), max(best, link.score)
            matched[other].update(grown.agreeing.tolist())
            if link.score >= 1:
                yield link


def _link(regions: Sought, other: StoredImage, query: Local, grown: Grown, kind: str) -> Link:
    """From pixels of the finest levels to those of the files."""
    image, points = regions.image, query.points[grown.agreeing]
    first = image.to_file @ mirroring(image.level[0], regions.mirrored)
    transform = other.to_file @ grown.transform @ np.linalg.inv(first)
    outline = project(first, np.vstack([points - _MARGIN, points + _MARGIN]))
    for zone in image.figures or ():
        if zone.box != image.whole.box and zone.box.overlap(box_around(outline)) >= WHOLE_FIGURE_OVERLAP:
            outline = corners_of(zone.box)
    boxes = box_around(outline), box_around(project(transform, outline))
    centres = [
        np.add(box[:2], np.divide(box[2:], 2)) / each.size
        for box, each in zip(boxes, (image, other), strict=True)
    ]
    score = grown.score * figures.discount(*centres)
    return Link(image.whole, other.whole, score, np.array(boxes), transform, kind)
