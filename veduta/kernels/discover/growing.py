"""Verify that a region of one image lies in another, and grow the match to all that the two share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veduta.kernels.geometry.poses import project
from veduta.kernels.geometry.ransac import LARGEST_STRETCH, fit_affine
from veduta.kernels.int8.products import Matrix
from veduta.kernels.jit import kernel

STEPS = 3
_GAP = 24
"""Descriptors that agree are parts of one figure if they lie in touching squares of this side."""


class Rules(NamedTuple):
    """How one kind of descriptor is matched. Lengths are in pixels of the finest pyramid level.

    Two descriptors agree if they lie within `reach` and have a cosine above `alike`. A match must have
    `fewest` nearest neighbours that fit one map, and the weight of what agrees must come to `enough`.
    """

    reach: float
    alike: float
    fewest: float
    enough: float


KEYPOINT_RULES = Rules(reach=4, alike=0.85, fewest=4.5, enough=6)
PATCH_RULES = Rules(reach=20, alike=0.3, fewest=8, enough=15)


@dataclass(frozen=True)
class Local:
    """An image's int8 descriptors, the `scales` that give them a length of 1, and their points, by x."""

    descriptors: np.ndarray
    scales: np.ndarray
    points: np.ndarray

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.descriptors, self.scales)


class Grown(NamedTuple):
    """The map (3 x 3) from one image to the other, and the numbers of the first's descriptors that agree."""

    score: float
    transform: np.ndarray
    agreeing: np.ndarray


def grow(query: Local, weights: np.ndarray, seed: np.ndarray, other: Local, rules: Rules) -> Grown | None:
    """The score is 1 for a match that is just enough."""
    if len(other.points) < rules.fewest:
        return None
    cosines = other.matrix(query.descriptors[seed], query.scales[seed])
    nearest, likeness = cosines.argmax(1), cosines.max(1)
    order = np.argsort(-likeness, kind="stable")[: (likeness > rules.alike).sum()]
    order = order[_distinct(query.points[seed[order]])]
    pairs = np.c_[query.points[seed], other.points[nearest], np.ones(len(seed))][order]
    matrix, shares = fit_affine(pairs, rules.reach, rules.reach)
    if shares.sum() < rules.fewest:
        return None
    agreeing, transform = seed[order[shares > 0]], np.vstack([matrix, [0, 0, 1]])
    for _ in range(STEPS):
        landed = project(transform, query.points)
        partners, likeness = _partners(
            query.descriptors,
            query.scales,
            landed,
            other.descriptors,
            other.scales,
            other.points,
            rules.reach,
        )
        worth = weights * ((likeness - rules.alike) / (1 - rules.alike)).clip(0)
        if len(agreeing := _joined(query.points, worth, agreeing)) < rules.fewest:
            return None
        pairs = np.c_[query.points, other.points[partners], np.ones(len(partners))][agreeing]
        if not np.ptp(pairs[:, 2:4], axis=0).all():
            return None  # the map would be rounding errors, which can pass for any shape
        root = np.sqrt(worth[agreeing, None])
        transform[:2] = np.linalg.lstsq(root * pairs[:, [0, 1, 4]], root * pairs[:, 2:4])[0].T
    long, short = np.linalg.svd(transform[:2, :2], compute_uv=False)
    if long > LARGEST_STRETCH * short or np.linalg.det(transform) <= 0:
        return None
    return Grown(float(worth[agreeing].sum() / rules.enough), transform, agreeing)


def alike_share(one: Local, other: Local, transform: np.ndarray) -> float:
    """The share of keypoints, in the image that has fewer, with a like one near where a map takes them."""
    landed, reach = project(transform, one.points), 2 * KEYPOINT_RULES.reach
    partners, likeness = _partners(
        one.descriptors, one.scales, landed, other.descriptors, other.scales, other.points, reach
    )
    alike = np.unique(partners[likeness > KEYPOINT_RULES.alike])
    return len(alike) / max(min(len(one.points), len(other.points)), 1)


def _distinct(points: np.ndarray) -> np.ndarray:
    """SIFT may give one place several descriptors."""
    return np.sort(np.unique(np.rint(points / 2) @ [1, 1 << 16], return_index=True)[1])


def _joined(points: np.ndarray, worth: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return one cluster of the points of some worth: that with the most of those to `start` from."""
    from scipy.ndimage import label

    kept = np.flatnonzero(worth > 0.03)
    x, y = (points / _GAP).astype(int).T
    filled = np.zeros((y.max() + 1, x.max() + 1), bool)
    filled[y[kept], x[kept]] = True
    clusters = label(filled, np.ones((3, 3)))[0][y, x]
    return kept[clusters[kept] == np.bincount(clusters[start], worth[start]).argmax()]


@kernel
def _partners(
    descriptors: np.ndarray,
    scales: np.ndarray,
    landed: np.ndarray,
    others: np.ndarray,
    gains: np.ndarray,
    points: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """For each descriptor, the likest of the others near where it has landed, and their cosine."""
    partners, likeness, across = np.zeros(len(landed), np.int64), np.zeros(len(landed)), points[:, 0].copy()
    for n in range(len(landed)):
        x, y, descriptor = landed[n, 0], landed[n, 1], descriptors[n]
        for m in range(np.searchsorted(across, x - reach), np.searchsorted(across, x + reach)):
            if (across[m] - x) ** 2 + (points[m, 1] - y) ** 2 <= reach**2:
                total, other = np.int32(0), others[m]
                for c in range(len(descriptor)):
                    total = np.int32(total + np.int32(descriptor[c]) * np.int32(other[c]))
                if total * scales[n] * gains[m] > likeness[n]:
                    partners[n], likeness[n] = m, total * scales[n] * gains[m]
    return partners, likeness
