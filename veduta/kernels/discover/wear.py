"""Lay the impressions of one block over each other, to compare their lines and not their paper."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

BROADEST_STROKE_SHARE = 0.15
"""Of the longer side. Anything dark that is broader counts as paper."""
LINE_SCALES = 1.0, 4.0
"""The blurs, in a scan's pixels, between which lines are compared."""
_NEAR_SHARE = 0.015  # of the longer side: ink that is this near to shared ink belongs to the figure
_MOST_SHIFT_SHARE = 0.15


class Compared(NamedTuple):
    """Each impression's `ink` from 0 to 1, the mask of the `figure`, and each pair's `agreement` up to 1."""

    ink: np.ndarray
    figure: np.ndarray
    agreement: np.ndarray


def compare(greys: Sequence[np.ndarray], enlargement: float = 1) -> Compared:
    """`greys` are of one size, and roughly aligned. Agreement is the correlation of the figure's lines.

    `enlargement` is from the scans, which have no finer lines than their own pixels.
    """
    inks = np.array([_ink(grey) for grey in greys])
    lines = np.array([_lines(ink, enlargement).ravel() for ink in inks])
    typical = inks[(lines @ lines.sum(0) / np.linalg.norm(lines, axis=1).clip(1e-6)).argmax()]
    inks = np.array([_registered(ink, typical) for ink in inks])
    figure = _figure(inks)
    inks = np.array([_evenly_inked(ink, figure) for ink in inks])
    lines = np.array([_lines(ink, enlargement)[figure] for ink in inks])
    lines -= lines.mean(1, keepdims=True)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True).clip(1e-6)
    return Compared(inks * figure, figure, lines @ lines.T)


def _ink(grey: np.ndarray) -> np.ndarray:
    """How much darker each pixel is than the paper around it."""
    import cv2

    side, tones = 2 * round(BROADEST_STROKE_SHARE * max(grey.shape) / 2) + 1, grey.astype(np.float32)
    paper = cv2.morphologyEx(cv2.GaussianBlur(tones, (0, 0), 1), cv2.MORPH_CLOSE, np.ones((side, side)))
    ink = 1 - tones / cv2.blur(paper, (side, side)).clip(1)
    return _evenly_inked(ink, np.ones(ink.shape, bool))


def _evenly_inked(ink: np.ndarray, figure: np.ndarray) -> np.ndarray:
    """Stretch the tones, so that the paper is 0 and full ink is 1 however heavily it was printed."""
    from skimage.filters import threshold_otsu

    tones = ink[figure]
    if np.ptp(tones) < 1e-3:
        return np.zeros_like(ink)
    cut = threshold_otsu(tones)
    paper, full = np.median(tones[tones <= cut]), np.quantile(tones[tones > cut], 0.7)
    return ((ink - paper) / (full - paper)).clip(0, 1).astype(np.float32)


def _lines(ink: np.ndarray, enlargement: float) -> np.ndarray:
    import cv2

    fine, coarse = (cv2.GaussianBlur(ink, (0, 0), scale * enlargement) for scale in LINE_SCALES)
    return fine - coarse


def _registered(ink: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """Refine by an affine map alone, as paper shrinks. A freer one would also hide how a copy differs."""
    import cv2

    warp, steps = np.eye(2, 3, dtype=np.float32), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
    corners = np.array([[0, 0, 1], [ink.shape[1], 0, 1], [0, ink.shape[0], 1], [*ink.shape[::-1], 1]])
    for blur in (max(ink.shape) / 60, 1.5):
        with suppress(cv2.error):  # pictures that are too unlike stay as the match has laid them
            target, moving = (cv2.GaussianBlur(picture, (0, 0), blur) for picture in (onto, ink))
            found = cv2.findTransformECC(target, moving, warp.copy(), cv2.MOTION_AFFINE, steps)[1]
            if np.abs(corners @ found.T - corners[:, :2]).max() < _MOST_SHIFT_SHARE * max(ink.shape):
                warp = np.asarray(found, np.float32)
    return cv2.warpAffine(ink, warp, ink.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _figure(inks: np.ndarray) -> np.ndarray:
    """The outline of the ink that most impressions have. The text beside them differs, and falls outside."""
    import cv2
    from scipy import ndimage
    from skimage.morphology import convex_hull_image

    shared = np.sort(inks, 0)[(len(inks) - 1) // 2] > 0.5
    reach = np.ones([2 * math.ceil(_NEAR_SHARE * max(shared.shape) / 2) + 1] * 2, np.uint8)
    parts, count = ndimage.label(cv2.dilate(shared.astype(np.uint8), reach))
    if not count:
        return np.ones(shared.shape, bool)
    ink = ndimage.sum_labels(shared, parts, range(count + 1))
    return convex_hull_image(np.isin(parts, np.flatnonzero(ink >= 0.2 * ink.max())))
