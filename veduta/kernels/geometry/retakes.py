"""Tell whether two pictures are takes of one page or photo: a rescan, or a new shot in another framing.

Keypoints propose a map. It is believed only if the pictures then agree all over, and so not where only a
frame, a woodcut or a colour target is the same.
"""

import math

import numpy as np
from PIL import Image

from veduta.kernels.features import copies
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.matching import match_keypoints
from veduta.kernels.geometry.overlays import Overlay, area_ratio, detailed, overlay, reduced
from veduta.kernels.geometry.poses import corners_of, project

Keypoints = tuple[np.ndarray, np.ndarray]
"""Places (n, 2) as shares of a picture's sides, and their uint8 descriptors, as a store keeps them."""

LARGEST_GAIN = 3.0
"""A picture that is fainter than another by more than this factor is its ghost on another leaf."""

_SMALLEST_SIDE_PIXELS = 32
_DETECTION_AREA_PIXELS = 50_000
_MATCHED_KEYPOINTS = 800
_LARGEST_AREA_RATIO = 6.0
_LARGEST_STRETCH = 1.3
_LEAST_KEPT_SHARE = 0.6  # of each picture's detail, which the other must show too
_LEAST_AGREEING_SHARE = 0.03  # of the middle of what both show
_LARGEST_DIFFERENCE_SHARE = 0.004  # of what both show, for one connected patch that differs
_ALL_DIFFERENCES_SHARE = 0.02


def retake_transform(
    first: Image.Image,
    second: Image.Image,
    stored: tuple[Keypoints, Keypoints] | None = None,
) -> np.ndarray | None:
    """Return the map (3 x 3) from the first's unit square to the second's, if they show the same as a whole.

    `stored` has the keypoints of both pictures, which saves detecting them. A picture with no detail,
    such as a blank leaf, is a retake of nothing.
    """
    if min(*first.size, *second.size) < _SMALLEST_SIDE_PIXELS:
        return None
    if _are_framed_alike(first, second) and _shows_the_same(first, second, np.eye(3)):
        return np.eye(3)
    transform = _fit(first, second, *(stored or (_detect(first), _detect(second))))
    return transform if transform is not None and _shows_the_same(first, second, transform) else None


def differences(laid: Overlay) -> np.ndarray:
    """Mark what differs, but for a dark table around all that agrees."""
    rows, columns = np.nonzero(laid.agreeing)
    table = laid.dark.copy()
    if len(rows):
        (top, left), (bottom, right) = np.percentile([rows, columns], [6, 94], axis=1).astype(int)
        table[top:bottom, left:right] = False
    return laid.differing & ~table


def _are_framed_alike(first: Image.Image, second: Image.Image) -> bool:
    one, other = copies.fingerprint(first), copies.fingerprint(second)
    aspects = np.array([second.width / second.height])
    return bool(copies.resemble(one, first.width / first.height, other[None], aspects)[0])


def _detect(image: Image.Image) -> Keypoints:
    small = reduced(image, _DETECTION_AREA_PIXELS)
    places, descriptors = keypoints.detect(small)
    return places / small.size, descriptors


def _fit(first: Image.Image, second: Image.Image, ones: Keypoints, others: Keypoints) -> np.ndarray | None:
    """The map between unit squares that the most keypoints agree with, if it keeps a picture's shape."""
    if min(len(ones[0]), len(others[0])) < 3:
        return None
    step = math.ceil(len(ones[0]) / _MATCHED_KEYPOINTS)
    cosines = keypoints.rooted(ones[1][::step]) @ keypoints.rooted(others[1]).T
    # `match_keypoints` counts in hundredths of the first's mean side, and in pixels of the second.
    sides = 100 * np.divide(first.size, math.sqrt(math.prod(first.size)))
    other_sides = 350 * np.divide(second.size, math.sqrt(math.prod(second.size)))
    corners = corners_of((0, 0, *sides))
    fit = match_keypoints([cosines], ones[0][::step] * sides, corners, others[0] * other_sides)
    if not fit.score:
        return None
    middle, right, below = project(fit.transform, sides / 2 + [[0, 0], [1, 0], [0, 1]])
    transform = np.diag([*1 / other_sides, 1]) @ fit.transform @ np.diag([*sides, 1])
    sound = (
        np.linalg.cond([right - middle, below - middle]) < _LARGEST_STRETCH
        and 1 / _LARGEST_AREA_RATIO < area_ratio(transform) < _LARGEST_AREA_RATIO
    )
    return transform / transform[2, 2] if sound else None


def _shows_the_same(first: Image.Image, second: Image.Image, transform: np.ndarray) -> bool:
    import cv2

    if _kept_share(detailed(second), np.linalg.inv(transform)) < _LEAST_KEPT_SHARE:
        return False
    laid = overlay(first, second, transform)
    if not laid.agreeing.any() or not 1 / LARGEST_GAIN < laid.gain < LARGEST_GAIN:
        return False
    differing, area = differences(laid), laid.shared.sum()
    patches = cv2.connectedComponentsWithStats(differing.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return bool(
        patches.max(initial=0) <= _LARGEST_DIFFERENCE_SHARE * area
        and patches.sum() <= _ALL_DIFFERENCES_SHARE * area
        and _middle(laid).mean() >= _LEAST_AGREEING_SHARE
        and _kept_share(laid.detailed, transform) >= _LEAST_KEPT_SHARE
    )


def _middle(laid: Overlay) -> np.ndarray:
    """What agrees away from the margins, where frames, running heads and colour targets lie."""
    rows, columns = np.nonzero(laid.shared)
    top, bottom = np.rint(rows.min() + np.ptp(rows) * np.array([0.22, 0.78])).astype(int)
    left, right = np.rint(columns.min() + np.ptp(columns) * np.array([0.22, 0.78])).astype(int)
    return laid.agreeing[top : bottom + 1, left : right + 1]


def _kept_share(marked: np.ndarray, transform: np.ndarray) -> float:
    """The share of a picture's marked pixels that a map takes into the unit square."""
    places = (np.argwhere(marked)[::7, ::-1] + 0.5) / marked.shape[::-1]
    inside = (np.abs(project(transform, places) - 0.5) <= 0.5).all(1)
    return float(inside.mean()) if len(inside) else 1.0
