"""Choose the parts of an image that are also indexed as pictures of their own, and how finely."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from veduta.boxes import Box, inside
from veduta.kernels.features.pyramid import RESOLUTION, finest_area

PAGE_RESOLUTION = 1600
"""A page's figures are seen as if all of it had this resolution, if the file has the pixels."""

PICTURE_RESOLUTION = 1100
"""No figure gets more pixels than a photo has at this resolution."""

SMALLEST_DETAIL_SHARE = 0.06
"""Of an image's long side: what a search finds with those resolutions."""

SMALL_FIGURE_PIXELS = 160**2
MOST_ENLARGEMENT = 3
"""A smaller figure is enlarged to that area, but along each side by no more than this."""

LEAST_GAIN = 3.5
"""A close-up must give its figure so many times the pixels that the whole image's finest level gives it."""

FEWEST_PIXELS = finest_area(RESOLUTION) / 16
MOST_CLOSE_UPS = 64
"""Of one image. The largest figures are taken."""

MARGIN_SHARE, MOST_MARGIN_SHARE = 0.15, 0.025
"""Around a figure, as shares of its mean side and of the image's. A query's box often reaches beyond it."""


class Framing(NamedTuple):
    """A close-up's box in the original image, and the area of its finest level."""

    box: Box
    area: float


def frame_figures(figures: Iterable[Box], size: tuple[int, int], pixels: int, seen: int) -> list[Framing]:
    """The boxes count in an image of some `size`. Its file has so many `pixels`, and so many are `seen`."""
    whole, at_hand, framings = math.prod(size), min(pixels, finest_area(PAGE_RESOLUTION)), []
    for x, y, width, height in sorted(set(figures), key=lambda box: (-box.width * box.height, box)):
        share = width * height / whole
        area = min(share * at_hand, finest_area(PICTURE_RESOLUTION))
        area = max(area, min(SMALL_FIGURE_PIXELS, MOST_ENLARGEMENT**2 * share * at_hand))
        if area >= max(LEAST_GAIN * share * seen, FEWEST_PIXELS):
            margin = min(MARGIN_SHARE * share**0.5, MOST_MARGIN_SHARE) * whole**0.5
            around = inside(x - margin, y - margin, x + width + margin, y + height + margin, size)
            framings.append(Framing(around, area * around.width * around.height / (width * height)))
    return framings[:MOST_CLOSE_UPS]
