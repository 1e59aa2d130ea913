"""Tell printed ink from its ghost: what shows through a leaf, or has set off on the facing page.

A ghost is the mirror image of a figure, at the same size, and much fainter.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from veduta.kernels.geometry.overlays import aligned, area_ratio
from veduta.kernels.geometry.poses import project

FAINT_DEPTH = 0.35
"""Ink that takes less than this share of the paper's light may be a ghost."""

_AREA_PIXELS = 300_000
_PAPER_WINDOW_SHARE = 0.04  # of a page's mean side: the lightest pixel within this is paper
_SLACK_PIXELS = 3  # the side of the window in which a line's counterpart is sought
_LARGEST_AREA_RATIO = 1.7
_LARGEST_SHIFT_SHARE = 0.15
_DEPTH_RATIO_IN_PLACE = 0.65  # for a figure that lies just where its ghost would
_DEPTH_RATIO_ELSEWHERE = 0.4  # as for the ghost of another impression, or in a photo of an open book
_BARE_DEPTH_RATIO = 0.7


class Ink(NamedTuple):
    """How much of the paper's light the ink of one figure takes, from 0 to 1, in each of two pictures.

    `shared` is measured on the lines that both have, so text over a ghost does not count. `deepest` is that
    of the darkest lines in the box.
    """

    shared: np.ndarray
    deepest: np.ndarray


def measure_ink(first: Image.Image, second: Image.Image, transform: np.ndarray, box: np.ndarray) -> Ink:
    """`transform` is between unit squares, and `box` has x, y, width and height in the first's."""
    import cv2

    grey, laid, _ = aligned(first, second, transform, _AREA_PIXELS)
    sides = np.array(grey.shape[::-1])
    left, top = (box[:2] * sides).astype(int).clip(0, sides - 1)
    right, bottom = np.ceil((box[:2] + box[2:]) * sides).astype(int).clip([left + 1, top + 1])
    window = np.ones((int(_PAPER_WINDOW_SHARE * math.sqrt(grey.size)) | 1,) * 2)
    depths = []
    for picture in (grey, laid):
        part = picture[top:bottom, left:right] + 1
        depth = 1 - part / cv2.morphologyEx(part, cv2.MORPH_CLOSE, window)
        depths.append(cv2.dilate(depth, np.ones((_SLACK_PIXELS,) * 2)).ravel())
    deepest = np.percentile(depths, 95, axis=1)
    # The lower quartile of one picture under the other's darkest lines: other ink does not cover that many.
    under = [np.percentile(depths[1 - n][depths[n] >= deepest[n]], 25) for n in (0, 1)]
    source = int(np.argmax(np.multiply(under, deepest)))
    return Ink(np.where(np.arange(2) == source, deepest[source], under[source]), deepest)


def ghost_end(ink: Ink, transform: np.ndarray, box: np.ndarray) -> int | None:
    """Return which picture, 0 or 1, shows only the ghost of a figure that is mirrored in the other."""
    if not 1 / _LARGEST_AREA_RATIO < area_ratio(transform) < _LARGEST_AREA_RATIO:
        return None
    centre = box[:2] + box[2:] / 2
    (landed,) = project(transform, centre[None])
    # A leaf is turned about its side or, as in a notepad, about its top.
    shift = min(np.abs(landed - np.abs(centre - axis)).max() for axis in np.eye(2))
    limit = _DEPTH_RATIO_IN_PLACE if shift < _LARGEST_SHIFT_SHARE else _DEPTH_RATIO_ELSEWHERE
    fainter = int(ink.shared.argmin())
    return fainter if ink.shared[fainter] < limit * ink.shared[1 - fainter] else None


def is_bare(ink: Ink, ghost: int) -> bool:
    """Whether a ghost has its place to itself, with no text or other figure printed over it."""
    return bool(ink.deepest[ghost] < _BARE_DEPTH_RATIO * ink.shared[1 - ghost])
