"""A page as maps of one size: its ink, what is not paper, and the chance of each kind of figure."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

AREA_PIXELS = 640_000
SIDE_PIXELS = math.isqrt(AREA_PIXELS)

_PAPER_WINDOW_PIXELS = 41
_FAINTEST_INK = 0.06
_MOUNT_GREY_LEVELS = 12


@dataclass(frozen=True)
class Page:
    """`depth` is the share of the paper's light that a stroke takes, as a share of what the darkest take.

    `tint` is the distance from the paper's colour in grey levels. `chances` has a map for each kind.
    """

    depth: np.ndarray
    tint: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, image: Image.Image, chances: np.ndarray) -> Self:
        """`chances` is (rows, columns, kinds) on the grid of patches."""
        import cv2

        cv2.setNumThreads(0)  # Dask runs the cores
        scale = math.sqrt(AREA_PIXELS / math.prod(image.size))
        size = max(round(image.width * scale), 8), max(round(image.height * scale), 8)
        colours = np.asarray(image.resize(size, Image.Resampling.BILINEAR).convert("RGB"))
        grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
        paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((_PAPER_WINDOW_PIXELS,) * 2, np.uint8))
        depth = (paper - grey) / (paper + np.float32(20))
        depth /= max(np.percentile(depth[::3, ::3], 99.5), _FAINTEST_INK)
        maps = np.stack([cv2.resize(kind, size) for kind in chances.astype(np.float32).transpose(2, 0, 1)])
        tint = np.abs(colours - _paper_colour(colours[::4, ::4], maps[:, ::4, ::4].sum(0)))
        return cls(depth, np.maximum(np.maximum(tint[..., 0], tint[..., 1]), tint[..., 2]), maps)

    @cached_property
    def ink(self) -> np.ndarray:
        return self.depth > 0.4

    @cached_property
    def islands(self) -> tuple[np.ndarray, np.ndarray]:
        return islands_of(self.ink)

    @cached_property
    def letter_height(self) -> float:
        """Most islands of ink that are more than specks are letters."""
        heights = self.islands[1][1:, 3] - self.islands[1][1:, 1]
        return float(np.median([*heights[heights > 4], 10]))


def islands_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's island, from 1, and each island's left, top, right and bottom."""
    import cv2

    _, numbers, facts, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return numbers, np.c_[facts[:, :2], facts[:, :2] + facts[:, 2:4]]


def mounting(image: Image.Image) -> np.ndarray:
    """Three signs of pictures on a mount, from 0 to 1. A network's vector mostly tells what they show.

    The rim has one colour; what differs from that fills rectangles; and there are several of those.
    """
    colours = np.asarray(image.resize((96, 96), Image.Resampling.BOX).convert("RGB")).astype(np.int16)
    rim = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    mount = np.median(rim, 0)
    plain = (np.abs(rim - mount).max(1) <= _MOUNT_GREY_LEVELS).mean() ** 2
    numbers, boxes = islands_of(np.abs(colours - mount).max(2) > _MOUNT_GREY_LEVELS)
    covered, around = np.bincount(numbers.ravel())[1:], (boxes[1:, 2:] - boxes[1:, :2]).prod(1)
    worth = (covered / around) ** 4 * (covered / covered.sum().clip(1))
    return plain * np.array([1, worth.sum(), worth.sum() - worth.max(initial=0)])


def _paper_colour(colours: np.ndarray, figures: np.ndarray) -> np.ndarray:
    """The mean of the commonest colours outside the figures."""
    bins = (colours // 32).astype(int) @ [64, 8, 1]
    commonest = np.bincount(bins.ravel(), (1.001 - figures).ravel()).argmax()
    return np.rint(colours[bins == commonest].mean(0)).astype(np.int16)
