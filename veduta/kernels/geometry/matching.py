"""Pair a query's local descriptors with an image's, and score the pairs that one map explains."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from veduta.kernels.deep.patches import TILE, Shape, centres
from veduta.kernels.geometry.poses import mirroring, project
from veduta.kernels.geometry.ransac import fit_affine, guide, landing
from veduta.kernels.int8.tiles import recast
from veduta.kernels.jit import kernel

RATIO = 0.88
"""A keypoint's nearest partner must be this much nearer than its second (Lowe's ratio test)."""
MOST_PAIRS = 300
BY_CHANCE, FOR_PERSPECTIVE = 6, 12
"""The agreeing keypoints that an unrelated image reaches, and those that may fix a homography."""
KEYPOINTS_BY_CHANCE = 0, 0.2
"""The mean and standard deviation of their score in an unrelated image."""
FEWEST_POINTS = 8
"""A pose with fewer, as a mask may leave it, is not tried."""
LUCK = 0.016
"""What chance adds to the best fit of patches, each time that an image's area grows by the factor e."""
HUB_SHARE = 0.5
"""A patch is a worse partner by this share of its best likeness, or a few would draw all of the query."""
WAY_BACK = 0.2
"""A patch leads back if its nearest in the query lies within this share of the query's side."""


class Pose(NamedTuple):
    """A query's raw descriptors and their points, the way `back` to its pixels, and any backbone's vector."""

    descriptors: np.ndarray
    points: np.ndarray
    back: np.ndarray
    vector: np.ndarray

    @classmethod
    def of(cls, seen: tuple[np.ndarray, np.ndarray], back: np.ndarray) -> Self:
        """A network has `seen` a vector and a grid of patches. Here `back` starts from their unit square."""
        vector, patches = seen
        rows, columns, channels = patches.shape
        return cls(patches.reshape(-1, channels), centres((rows, columns)), back / [columns, rows, 1], vector)

    def flipped(self, width: float) -> Self:
        """The same descriptors, at their places in the mirror image of a picture of some width."""
        return self._replace(
            points=self.points * [-1, 1], back=mirroring(width, True) @ self.back * [-1, 1, 1]
        )

    def sought(self, corners: np.ndarray) -> np.ndarray:
        """Whether each point lies in the query's box, and not in its surroundings."""
        places = project(self.back, self.points)
        return ((corners[0] <= places) & (places <= corners[2])).all(1)


class Fit(NamedTuple):
    """`transform` (3 x 3) takes the query's points to the image's."""

    score: float
    transform: np.ndarray


def match_patches(cosines: np.ndarray, points: np.ndarray, grid: Shape, sought: np.ndarray) -> Fit:
    """Score the mean likeness of the `sought` patches to their partners, where those agree with the map.

    The query's other patches surround those, and only help to find the map. That is then refined, and a third
    of the mean likeness to the best patch close by is added. So is what the image's patches say in return.
    Points count in patches. Several patches may share a partner, as they must where the match is small.
    """
    cosines, transform = cosines.reshape(-1, *grid), np.eye(3)
    pairs = _paired(cosines.astype(np.float32, copy=False), points)
    order = np.argsort(-pairs[:, 4], kind="stable")
    matrix, shares = fit_affine(pairs[order], 2.0, 3 / 16 * len(points) ** 0.5)
    score = shares[sought[order]].mean() - LUCK * math.log(max(math.prod(grid) / TILE**2, 1))
    if shares.any():
        matrix, close_by = guide(cosines, points, matrix)
        score += close_by[sought].mean() / 3
        score += _in_return(cosines, points, np.flatnonzero(sought), matrix)
    transform[:2] = matrix
    return Fit(score, transform)


@kernel
def _paired(cosines: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each of the query's patches with its partner and their likeness, as `fit_affine` takes them."""
    flat, columns = cosines.reshape(len(points), -1), cosines.shape[2]
    hubs, worth, pairs = _hubs(flat), np.empty(flat.shape[1], np.float32), np.empty((len(points), 5))
    for n in range(len(flat)):
        for k in range(len(hubs)):
            worth[k] = np.float32(2) + flat[n, k] - hubs[k]
        partner = _argmax(worth)
        pairs[n, 0], pairs[n, 1] = points[n, 0], points[n, 1]
        pairs[n, 2], pairs[n, 3] = partner % columns + 0.5, partner // columns + 0.5
        pairs[n, 4] = max(flat[n, partner], 0)
    return pairs


@kernel
def _in_return(cosines: np.ndarray, points: np.ndarray, sought: np.ndarray, matrix: np.ndarray) -> float:
    """The mean likeness of the patches that the query lands on to their nearest, where those lead back.

    Two things of one kind or texture share many likenesses, but not in the same places.
    """
    total, reach = 0.0, WAY_BACK**2 * len(sought)
    for n in sought:
        x, y = points[n, 0], points[n, 1]
        u, v = landing(matrix, points[n])
        if 0 <= v < cosines.shape[1] and 0 <= u < cosines.shape[2]:
            likeness, best, nearest = cosines[:, int(v), int(u)], np.float32(-2), sought[0]
            for other in sought:
                if likeness[np.uint64(other)] > best:
                    best, nearest = likeness[np.uint64(other)], other
            apart = (points[nearest, 0] - x) ** 2 + (points[nearest, 1] - y) ** 2
            total += float(best) * max(1 - apart / reach, 0)
    return total / len(sought)


@kernel
def likeness_under(maps: np.ndarray, points: np.ndarray, cosines: np.ndarray, grid: Shape) -> np.ndarray:
    """The mean likeness of a pose's patches to those on which each affine map lands them, or 0 outside.

    The `maps` (n, 3, 3) start from its `points`. Hubs are discounted, or a map would gain by shrinking.
    """
    hubs, means, (rows, columns) = _hubs(cosines), np.zeros(len(maps)), grid
    for m in range(len(maps)):
        for n in range(len(points)):
            x, y = landing(maps[m], points[n])
            if 0 <= x < columns and 0 <= y < rows:
                landed = int(y) * columns + int(x)
                means[m] += (cosines[n, landed] - hubs[landed]) / len(points)
    return means


def match_keypoints(
    bands: Iterable[np.ndarray], points: np.ndarray, corners: np.ndarray, others: np.ndarray
) -> Fit:
    """Score the root of how many more pairs agree with the map than chance gives. Each place counts once.

    The `bands` have the cosines as float32 from 0 up, a row for each of the query's points. Those and its
    corners count in hundredths of its box's side, and the image's points in pixels.
    """
    nearest, ratios = map(np.concatenate, zip(*map(_ratio_test, bands), strict=True))
    chosen = np.argsort(ratios, kind="stable")[: min((ratios < RATIO).sum(), 2 * MOST_PAIRS)]
    for places in (others[nearest] / 2, points):
        chosen = chosen[np.sort(np.unique(np.rint(places[chosen]) @ [1, 1 << 16], return_index=True)[1])]
    pairs = np.c_[points, others[nearest], np.ones(len(points))][chosen[:MOST_PAIRS]]
    matrix, shares = fit_affine(pairs, 5.0, 4.0)
    affine = Fit(max(shares.sum() - BY_CHANCE, 0) ** 0.5, np.vstack([matrix, [0, 0, 1]]))
    return _in_perspective(affine, pairs, corners) if shares.sum() >= FOR_PERSPECTIVE else affine


@kernel
def _ratio_test(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest partner, and the ratio of its distance to the second's. It alters the rows."""
    nearest, ratios = np.empty(len(cosines), np.int64), np.empty(len(cosines), np.float32)
    for n in range(len(cosines)):
        line = cosines[n]
        nearest[n] = _argmax(line)
        first, line[nearest[n]] = line[nearest[n]], 0
        ratios[n] = np.sqrt((1.001 - first) / (1.001 - line[_argmax(line)]))
    return nearest, ratios


@kernel
def _argmax(values: np.ndarray) -> int:
    """Of float32 values from 0 up. Those are in the order of their bits, and integers vectorise."""
    top, place = np.int32(0), np.int32(len(values))
    for n in range(len(values)):
        top = max(top, recast(values[n]))
    for n in range(len(values)):
        place = min(place, np.int32(n) if recast(values[n]) == top else np.int32(len(values)))
    return int(place)


@kernel
def _hubs(cosines: np.ndarray) -> np.ndarray:
    """What each of the image's patches loses as a partner: a share of its best likeness."""
    best = cosines[0].copy()
    for n in range(len(cosines)):
        for k in range(len(best)):
            best[k] = max(best[k], cosines[n, k])
    return np.float32(HUB_SHARE) * best


def _in_perspective(affine: Fit, pairs: np.ndarray, corners: np.ndarray) -> Fit:
    """Take a homography if it explains clearly more, and keeps the whole query well before the horizon."""
    import cv2

    def agreement(transform: np.ndarray) -> float:
        errors = ((project(transform, pairs[:, :2]) - pairs[:, 2:4]) ** 2).sum(1)
        return (1 - errors / 2**2).clip(0).sum()

    transform = cv2.findHomography(pairs[:, :2].copy(), pairs[:, 2:4].copy(), cv2.RANSAC, 2.0)[0]
    if transform is None:
        return affine
    depths = np.c_[corners, np.ones(4)] @ transform[2]
    sound = depths.min() > depths.max() / 3 and np.linalg.det(transform) > 0
    return (
        Fit(affine.score, transform)
        if sound and agreement(transform) > agreement(affine.transform) + 3
        else affine
    )
