"""Tell the figures of a page from its text, rules and paper, and choose the regions worth a look-up.

Letters are small islands of ink, and a figure is a large one. Nearly all of a photo counts as a figure.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from veduta.boxes import Box

SEED, MOST_SEEDS = 96, 12
"""The descriptors of one region, and the regions of one image."""

_FIGURE = 0.1
"""An island whose shorter side has this share of the image's mean side is fully a figure."""
_RULE = 0.2
"""A level or upright line of this share of that side is a rule, a frame or the edge of the page."""
_FAINTEST, _INK = 3, 0.15  # in grey levels, and as a share of the strongest ink
_MARGIN, _STILL = 0.15, 0.05
_LEAST_WEIGHT = 4
_NEIGHBOURHOOD = 32
_COLOUR_GAIN = 5
_PLAIN_OUTLINES = 14  # in sides of the picture


def figure_map(image: Image.Image) -> np.ndarray:
    """From 0 to 1, how much each pixel belongs to a figure."""
    import cv2

    cv2.setNumThreads(0)  # Dask runs the cores
    grey, side = np.asarray(image.convert("L"), np.float32), math.sqrt(math.prod(image.size))
    depth = cv2.GaussianBlur(grey, (0, 0), side / 80) - cv2.GaussianBlur(grey, (0, 0), 0.7)
    ink = (depth > max(_INK * np.percentile(depth[::2, ::2], 99), _FAINTEST)).astype(np.uint8)
    line = np.ones((1, int(_RULE * side) | 1), np.uint8)
    level, upright = (cv2.morphologyEx(ink, cv2.MORPH_OPEN, shape) for shape in (line, line.T))
    ink[cv2.dilate(level + upright, np.ones((5, 5))) > 0] = 0
    _, islands, boxes, _ = cv2.connectedComponentsWithStats(ink)
    sizes = np.r_[0, boxes[1:, 2:4].min(1) / (_FIGURE * side)].clip(0, 1).astype(np.float32) ** 2
    return np.minimum(3 * cv2.blur(sizes[islands], (int(side / 20) | 1,) * 2), 1)


def inked(image: Image.Image) -> np.ndarray:
    """A float32 grey in which coloured ink is deeper, so that a red stamp stands out from black text."""
    grey, *chroma = np.asarray(image.convert("YCbCr"), np.float32).transpose(2, 0, 1)
    return grey - _COLOUR_GAIN * np.hypot(*(channel - np.median(channel) for channel in chroma))


def is_plain(initial: np.ndarray) -> bool:
    """Whether a grey picture is of a bare letter: its outlines are short, for its size."""
    import cv2

    ink = cv2.threshold(cv2.GaussianBlur(initial, (0, 0), 1), 0, 1, cv2.THRESH_OTSU)[1]
    outlines = np.count_nonzero(ink[1:] != ink[:-1]) + np.count_nonzero(ink[:, 1:] != ink[:, :-1])
    return bool(outlines < _PLAIN_OUTLINES * math.sqrt(ink.size))


def lie_in(points: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    """Whether each point lies in any of some boxes."""
    corners, sides = np.reshape(boxes, (-1, 1, 2, 2)).transpose(2, 0, 1, 3)
    return ((points >= corners) & (points <= corners + sides)).all(2).any(0)


def weights_at(figures: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Read a `figure_map` at places that are shares of the image's sides."""
    x, y = np.minimum(places * figures.shape[::-1], np.subtract(figures.shape[::-1], 1)).astype(int).T
    return figures[y, x]


def choose_seeds(points: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return the numbers of each region's descriptors: compact sets of heavy ones, the heaviest first."""
    from scipy.spatial import KDTree

    if len(points) < _NEIGHBOURHOOD // 2:
        return []
    centres = np.flatnonzero(weights > 0.1)[::2]
    around = KDTree(points).query(points[centres], min(_NEIGHBOURHOOD, len(points)))[1]
    seeds, left = list[np.ndarray](), weights.copy()
    while len(centres) and len(seeds) < MOST_SEEDS and (heft := left[around].sum(1)).max() >= _LEAST_WEIGHT:
        distances = np.linalg.norm(points - points[centres[heft.argmax()]], axis=1) + 1
        chosen = np.argsort(distances / (weights + 1e-3), kind="stable")[:SEED]
        seeds.append(chosen[weights[chosen] > 0.05])
        left[chosen] = left[around[heft.argmax()]] = 0
    return seeds


def discount(one: np.ndarray, other: np.ndarray) -> float:
    """What stays at one place in the margin belongs to the scanner or the library, and counts for little.

    The places are shares of two images' sides.
    """
    return 0.25 if np.abs(one - 0.5).max() > 0.5 - _MARGIN and np.abs(one - other).max() < _STILL else 1.0
