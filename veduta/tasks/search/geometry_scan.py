"""Propose images for a query in any pose, and verify that one map takes its descriptors to theirs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from veduta.kernels.deep.patches import unit
from veduta.kernels.deep.whitening import cosines_with
from veduta.kernels.geometry import keypoints, matching
from veduta.kernels.geometry.poses import TILTED_POSES, project
from veduta.kernels.int8.products import Matrix
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.cache import IMAGE, TABLES
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders

TRIED = 2
"""Poses whose vectors are nearest an image's, which are verified besides the upright one."""
FEWEST_POINTS = 8
"""A pose with fewer, as a mask may leave it, is not tried."""
_KEYPOINT_BYTES = 136


class Pose(NamedTuple):
    """A query's raw descriptors and their points, the way `back` to its pixels, and any backbone's vector."""

    descriptors: np.ndarray
    points: np.ndarray
    back: np.ndarray
    vector: np.ndarray

    def sought(self, corners: np.ndarray) -> np.ndarray:
        """Whether each point lies in the query's box, and not in its surroundings."""
        places = project(self.back, self.points)
        return ((corners[0] <= places) & (places <= corners[2])).all(1)


@dataclass(frozen=True)
class VotesRequest(Request):
    """Asks for the images with the most votes in an inverted file. Each pose has its words and signatures."""

    feature: str
    poses: Sequence[tuple[np.ndarray, np.ndarray]]

    def best(self, parts: Sequence[Looked]) -> list[Hit]:
        best = leaders(parts, (part.found.max(1) for part in parts), self.images)
        hits = (
            cached.hit(rows[n], float(votes[n].max()))._replace(part=int(votes[n].argmax()))
            for (cached, rows, votes), n in best
        )
        return best_hits((hit for hit in hits if hit.score), self.images)

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return [cached.fetch_scans]

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        """Votes are scaled as a cosine is, so that neither a busy image nor a large pose is favoured."""
        images, postings = cached.listed.rows, cached.scans().postings[self.feature]
        count = partial(np.bincount, postings.rows, None, images)
        sizes = 50 + cached.keep(("postings", self.feature, cached.bundles), images * 8, TABLES, count)
        votes = np.stack([postings.votes(*pose, images) for pose in self.poses], 1)[rows]
        return votes / np.sqrt(np.outer(sizes[rows], [len(words) + 1 for words, _ in self.poses]))


@dataclass(frozen=True)
class FitRequest(Request):
    """Asks for the best map into each image, as a hit without a box.

    The poses are of a backbone's `stored` patches, or else of keypoints. `hints` has a pose to try for some
    images, `usual` is an unrelated image's score, and `corners` are the query's.
    """

    stored: Embeddings | None
    poses: Sequence[Pose]
    hints: Mapping[Place, int]
    usual: float
    corners: np.ndarray

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        if self.stored:
            return self.stored.reads(cached, rows)
        return [partial(_keypoints, cached, row) for row in rows.tolist()]

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        fits, hits = partial(self._by_patches, self.stored) if self.stored else self._by_keypoints, []
        for row, n, fit, units in fits(cached, rows.tolist()):
            if fit.score > 0:
                hit = cached.hit(row, float(fit.score))
                transform = cached.to_image(row, units) @ fit.transform
                hits.append(hit._replace(transform=transform @ np.linalg.inv(self.poses[n].back), part=n))
        return hits

    def _by_keypoints(
        self, cached: CachedShard, rows: list[int]
    ) -> Iterator[tuple[int, int, matching.Fit, tuple]]:
        ((descriptors, points, back, _),) = self.poses
        rounded, corners = keypoints.rounded(descriptors), project(np.linalg.inv(back), self.corners)
        for row in rows:
            places, values = _keypoints(cached, row)
            if len(places) >= 3:
                units, likeness = cached.shard.sizes(row)[0], Matrix(*keypoints.rounded(values))(*rounded)
                yield row, 0, matching.match_keypoints(likeness, points, corners, places * units), units

    def _by_patches(
        self, stored: Embeddings, cached: CachedShard, rows: list[int]
    ) -> Iterator[tuple[int, int, matching.Fit, tuple]]:
        numbers = range(len(self.poses))
        background, (directions, starts) = stored.background, stored.directions(cached)
        vectors = unit(np.stack([pose.vector for pose in self.poses]) - background.centre)
        white = cache(lambda n: background.whiten(self.poses[n].descriptors))
        sought = [pose.sought(self.corners) for pose in self.poses]
        usable = {n for n in numbers if sought[n].sum() >= FEWEST_POINTS}
        for row in rows if usable else ():
            cosines, fits = cosines_with(stored.whitened(cached, row)), dict[int, matching.Fit]()
            shape = tuple(cached.shard.grids(stored.backbone)[row, :2].tolist())
            nearest = np.argsort(-(directions[starts[row] : starts[row + 1]] @ vectors.T).max(0))[:TRIED]
            likely = {min(usable), self.hints.get((cached.listed.id, row), 0), *nearest.tolist()}
            # The last poses are tilted or wide. They are tried where another has shown promise.
            for tried in (likely, set(numbers[-len(TILTED_POSES) - 1 :])):
                for n in sorted(tried & usable - set(fits)):
                    fits[n] = matching.match_patches(
                        cosines(white(n)), self.poses[n].points, shape, sought[n]
                    )
                if fits[best := max(fits, key=lambda n: fits[n].score)].score < self.usual:
                    break
            yield row, best, fits[best], shape[::-1]


def _keypoints(cached: CachedShard, row: int) -> tuple[np.ndarray, np.ndarray]:
    stored = cached.keypoints()
    size = int(np.ptp(stored.ends[row : row + 2])) * _KEYPOINT_BYTES
    return cached.keep((KEYPOINTS, row), size, IMAGE, partial(stored.read, row))
