"""Propose images for a query in any pose, and verify that one map takes its descriptors to theirs."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap

import numpy as np

from veduta.kernels.deep.patches import Shape, unit
from veduta.kernels.deep.whitening import cosines_with
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.consensus import agreed
from veduta.kernels.geometry.inverted_file import Ballot
from veduta.kernels.geometry.matching import (
    FEWEST_POINTS,
    Fit,
    Pose,
    likeness_under,
    match_keypoints,
    match_patches,
)
from veduta.kernels.geometry.poses import TILTED_POSES, project
from veduta.kernels.int8.products import Matrix
from veduta.kernels.learn.combination import MARGIN_KNEE, softened
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.cache import IMAGE, TABLES
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders

TRIED = 2
"""Poses whose vectors are nearest an image's, which are verified besides the upright one."""
_KEYPOINT_BYTES = 136
_KEYPOINTS_A_BAND = 192  # whose cosines stay in the processor's cache

_Fitted = tuple[int, Fit, Sequence[float]]
"""A row, a fit from the query's pixels, and the row's width and height in that fit's units."""


@dataclass(frozen=True)
class VotesRequest(Request):
    """Asks for the images with the most votes in an inverted file. A hit's `part` is its best question."""

    feature: str
    ballot: Ballot

    def best(self, parts: Sequence[Looked]) -> list[Hit]:
        best = leaders(parts, (part.found[0] for part in parts), self.images)
        hits = (
            cached.hit(rows[n], float(votes[n]))._replace(part=int(questions[n]))
            for (cached, rows, (votes, questions)), n in best
        )
        return best_hits((hit for hit in hits if hit.score), self.images)

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return [cached.fetch_scans]

    def look(self, cached: CachedShard, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's most votes, and the question that gave them."""
        votes = self.votes(cached, rows)
        return votes.max(0), votes.argmax(0)

    def votes(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        """Return (questions, rows)."""
        images, postings = cached.listed.rows, cached.scans().postings[self.feature]
        count = partial(np.bincount, postings.rows, minlength=images)
        sizes = cached.keep(("postings", self.feature, cached.bundles), images * 8, TABLES, count)
        return postings.votes(self.ballot, sizes, rows)


@dataclass(frozen=True)
class FitRequest(Request):
    """Asks for the best map into each image, as a hit without a box.

    The poses are of a backbone's `stored` patches, or else of keypoints. `hints` has a pose to try for some
    images, and `corners` are the query's. An unrelated image's score has the mean and spread `by_chance`.
    """

    stored: Embeddings | None
    poses: Sequence[Pose]
    hints: Mapping[Place, int]
    by_chance: tuple[float, float]
    corners: np.ndarray

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        if self.stored:
            return self.stored.reads(cached, rows)
        return [partial(_keypoints, cached, row) for row in rows.tolist()]

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        find = partial(self._by_patches, self.stored) if self.stored else self._by_keypoints
        (usual, spread), hits = self.by_chance, []
        for row, fit, units in find(cached, rows.tolist()):
            if fit.score > 0:
                hit = cached.hit(row, float(fit.score - usual) / spread)
                hits.append(hit._replace(transform=cached.to_image(row, units) @ fit.transform))
        return hits

    def _by_keypoints(self, cached: CachedShard, rows: list[int]) -> Iterator[_Fitted]:
        points, (forth,) = self.poses[0].points, self._forth
        corners = project(forth, self.corners)
        for row in rows:
            places, values = _keypoints(cached, row)
            if len(places) >= 3:
                units = cached.shard.sizes(row)[0]
                cosines = starmap(Matrix(*keypoints.rounded(values)), self._keypoint_bands)
                score, transform = match_keypoints(cosines, points, corners, places * units)
                yield row, Fit(score, transform @ forth), units

    def _by_patches(self, stored: Embeddings, cached: CachedShard, rows: list[int]) -> Iterator[_Fitted]:
        numbers, usable = range(len(self.poses)), self._usable
        nearness = stored.cosines(cached, np.array(rows), self._vectors)
        for row, near in zip(rows, nearness.T, strict=True) if usable else ():
            cosines_of, cosines, fits = cosines_with(stored.whitened(cached, row)), {}, dict[int, Fit]()
            shape = tuple(cached.shard.grids(stored.backbone)[row, :2].tolist())
            nearest = np.argsort(-near)[:TRIED]
            likely = {min(usable), self.hints.get((cached.listed.id, row), 0), *nearest.tolist()}
            # The last poses are tilted or wide. They are tried where another has shown promise.
            for tried in (likely, set(numbers[-len(TILTED_POSES) - 1 :])):
                for n in sorted(tried & usable - set(fits)):
                    pose, cosines[n] = self.poses[n], cosines_of(self._white[n])
                    score, transform = match_patches(cosines[n], pose.points, shape, self._sought[n])
                    fits[n] = Fit(score, transform @ self._forth[n])
                if (best := max(fits.values(), key=lambda fit: fit.score)).score < self.by_chance[0]:
                    break
            else:
                best = Fit(best.score, self._agreed(fits.values(), cosines, shape))
            yield row, best, shape[::-1]

    def _agreed(self, fits: Iterable[Fit], cosines: Mapping[int, np.ndarray], shape: Shape) -> np.ndarray:
        """The poses' mean map. One counts more for its score, and if the other poses' patches bear it out.

        The surroundings have as much say in that as all the poses together.
        """
        (usual, spread), fits = self.by_chance, [fit for fit in fits if fit.score > 0]
        scores, maps = map(np.array, zip(*fits, strict=True))
        support = {
            n: likeness_under(maps @ self.poses[n].back, self.poses[n].points, each, shape)
            for n, each in cosines.items()
        }
        surroundings = support.get(len(self.poses) - 1, 0)
        trust = softened((scores - usual) / spread, MARGIN_KNEE)
        return agreed(maps, trust + (np.mean([*support.values()], 0) + surroundings) / spread, self.corners)

    @cached_property
    def _sought(self) -> list[np.ndarray]:
        return [pose.sought(self.corners) for pose in self.poses]

    @cached_property
    def _usable(self) -> set[int]:
        return {n for n, sought in enumerate(self._sought) if sought.sum() >= FEWEST_POINTS}

    @cached_property
    def _forth(self) -> list[np.ndarray]:
        """The maps from the query's pixels to each pose's points."""
        return [np.linalg.inv(pose.back) for pose in self.poses]

    @cached_property
    def _keypoint_bands(self) -> list[tuple[np.ndarray, np.ndarray]]:
        descriptors = self.poses[0].descriptors
        count = math.ceil(len(descriptors) / _KEYPOINTS_A_BAND)
        return [keypoints.rounded(band) for band in np.array_split(descriptors, count)]

    @cached_property
    def _vectors(self) -> np.ndarray:
        assert self.stored
        return unit(np.stack([pose.vector for pose in self.poses]) - self.stored.background.centre)

    @cached_property
    def _white(self) -> list[np.ndarray]:
        assert self.stored
        return [self.stored.background.whiten(pose.descriptors) for pose in self.poses]


def _keypoints(cached: CachedShard, row: int) -> tuple[np.ndarray, np.ndarray]:
    stored = cached.keypoints()
    size = int(np.ptp(stored.ends[row : row + 2])) * _KEYPOINT_BYTES
    return cached.keep((KEYPOINTS, row), size, IMAGE, partial(stored.read, row))
