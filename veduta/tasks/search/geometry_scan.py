"""Propose images for a query in any pose, and verify that one map takes its descriptors to theirs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.deep.patches import fit_grid, unit
from veduta.kernels.geometry import keypoints, matching
from veduta.kernels.geometry.poses import project
from veduta.storage.manifest import Network
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import tile_directions
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import IMAGE, SHARD_CODES, TABLES, CachedShard
from veduta.tasks.search.hits import Rows, Spot
from veduta.tasks.search.image_scan import Wanted, whole_image

TRIED = 2
"""Poses whose vectors are nearest an image's, which are verified besides the upright one."""
VARIANTS = 3
"""The last poses are upright too, but tilted or small. They are tried where another has shown promise."""
_POSTING_BYTES = 12 * 800  # of an image


class Pose(NamedTuple):
    """A query's raw descriptors and their points, the way `back` to its pixels, and any backbone's vector."""

    descriptors: np.ndarray
    points: np.ndarray
    back: np.ndarray
    vector: np.ndarray


def describe_pose(network: Network, image: Image.Image, patches: int) -> tuple[np.ndarray, np.ndarray]:
    net = backbones.load(network)
    return net.run([net.pixels(image, fit_grid(image.size, patches))])[0]


@dataclass(frozen=True)
class VectorsRequest:
    """Asks for the images whose vectors are nearest one of the poses'."""

    backbone: str
    model: str
    vectors: np.ndarray
    images: int
    only: Rows | None = None

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        cosines = [_cosines(cached, self.backbone, self.model, self.vectors) for cached, _ in wanted]
        return _leaders(wanted, cosines, self.images)


@dataclass(frozen=True)
class VotesRequest:
    """Asks for the images with the most votes in an inverted file. Each pose has its words and signatures."""

    feature: str
    model: str
    poses: Sequence[tuple[np.ndarray, np.ndarray]]
    images: int
    only: Rows | None = None

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        return _leaders(wanted, [self._votes(cached) for cached, _ in wanted], self.images)

    def _votes(self, cached: CachedShard) -> np.ndarray:
        """Votes are scaled as a cosine is, so that neither a busy image nor a large pose is favoured."""
        images, load = cached.listed.images, InvertedFile(cached.location, self.model, self.feature).postings
        key = "postings", self.feature, self.model
        postings = cached.keep(key, images * _POSTING_BYTES, SHARD_CODES, partial(load, cached.listed.id))
        sizes = np.bincount(postings.rows, minlength=images) + 50
        return np.stack(
            [postings.votes(*pose, images) / np.sqrt(sizes * (len(pose[0]) + 1)) for pose in self.poses], 1
        )


@dataclass(frozen=True)
class FitRequest:
    """Asks for the best map into each image, as a spot without a box.

    `hints` has a pose to try for some, `usual` is an unrelated image's score, and `corners` are the query's.
    """

    feature: str
    model: str
    poses: Sequence[Pose]
    images: int
    only: Rows
    hints: Mapping[Place, int]
    usual: float
    corners: np.ndarray

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        fits = self._by_keypoints if self.feature == KEYPOINTS else self._by_patches
        for cached, rows in wanted:
            for row, n, fit, units in fits(cached, rows.tolist()):
                if fit.score > 0:
                    spot = whole_image(cached, row, float(fit.score))
                    to_pixels = np.diag([*np.divide(spot.size, units), 1])
                    yield spot._replace(
                        transform=to_pixels @ fit.transform @ np.linalg.inv(self.poses[n].back), pose=n
                    )

    def _by_keypoints(
        self, cached: CachedShard, rows: list[int]
    ) -> Iterator[tuple[int, int, matching.Fit, tuple]]:
        stored = cached.keep(
            KEYPOINTS, cached.listed.images * 8, TABLES, partial(StoredKeypoints, cached.shard)
        )
        ((descriptors, points, back, _),) = self.poses
        own, corners = keypoints.rooted(descriptors), project(np.linalg.inv(back), self.corners)
        for row in rows:
            if (count := int(np.ptp(stored.ends[row : row + 2]))) >= 3:
                places, values = cached.keep((KEYPOINTS, row), count * 136, IMAGE, partial(stored.read, row))
                units, cosines = cached.shard.sizes(row)[0], own @ keypoints.rooted(values).T
                yield row, 0, matching.match_keypoints(cosines, points, corners, places * units), units

    def _by_patches(
        self, cached: CachedShard, rows: list[int]
    ) -> Iterator[tuple[int, int, matching.Fit, tuple]]:
        name, background = self.feature, _background(cached, self.feature, self.model)
        cosines = _cosines(cached, name, self.model, np.stack([pose.vector for pose in self.poses]))
        white, numbers = cache(lambda n: background.whiten(self.poses[n].descriptors)), range(len(self.poses))
        for row in rows:
            shape = tuple(cached.shard.grids(name)[row, :2].tolist())
            size, load = math.prod(shape) * len(background.mean), partial(cached.shard.patches, name, row)
            patches = background.whiten(cached.keep(("patches", name, row), size, IMAGE, load))
            hint, fits = self.hints.get((cached.listed.id, row), 0), dict[int, matching.Fit]()
            for tried in ({0, hint, *np.argsort(-cosines[row])[:TRIED].tolist()}, numbers[-VARIANTS:]):
                for n in sorted(set(tried) - set(fits)):
                    fits[n] = matching.match_patches(white(n) @ patches.T, self.poses[n].points, shape)
                if fits[best := max(fits, key=lambda n: fits[n].score)].score < self.usual:
                    break
            yield row, best, fits[best], shape[::-1]


def _background(cached: CachedShard, backbone: str, model: str) -> DeepBackground:
    load = partial(StoredModel(cached.location, model).deep, backbone)
    return CACHE.get(cached.location, (model, backbone), 1 << 21, TABLES, load) or load()


def _cosines(cached: CachedShard, backbone: str, model: str, vectors: np.ndarray) -> np.ndarray:
    """Return (images, poses): the cosine of each pose's vector with that of the image's best tile."""
    centre, tiles = _background(cached, backbone, model).centre, cached.shard.grids(backbone)[:, 2] - 1
    directions = tile_directions(cached, backbone, model, centre)
    cosines = np.stack([(directions * vector).sum(1) for vector in unit(vectors - centre)], 1)
    return np.maximum.reduceat(cosines, tiles.cumsum() - tiles)


def _leaders(wanted: Wanted, scores: Sequence[np.ndarray], images: int) -> Iterator[Spot]:
    """Yield the best images with their best poses, given (images, poses) for each shard."""
    best = [own[rows].max(1) for (_, rows), own in zip(wanted, scores, strict=True)]
    least = np.sort(np.concatenate(best))[-images:][0]
    for (cached, rows), own, top in zip(wanted, scores, best, strict=True):
        for row in rows[(top >= least) & (top > 0)].tolist():
            yield whole_image(cached, row, float(own[row].max()))._replace(pose=int(own[row].argmax()))
