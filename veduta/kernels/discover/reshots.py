"""Tell a figure that was printed again from a page that was photographed again."""

import math

import numpy as np
from PIL import Image

from veduta.kernels.discover.figures import figure_map
from veduta.kernels.geometry.overlays import overlay
from veduta.kernels.geometry.retakes import differences

LEAST_ALIKE_SHARE = 0.15
"""Two shots of a page are alike in at least this share of their keypoints. Others need no closer look."""

_TEXT_FIGURE_SHARE = 0.3
_LEAST_AGREEING_SHARE = 0.1  # of what both pictures show
_LARGEST_DIFFERENCE_RATIO = 0.1  # to what agrees


def agree_around(first: Image.Image, second: Image.Image, transform: np.ndarray, box: np.ndarray) -> bool:
    """Whether the text around a figure is the same too, as far as both pictures show it.

    `transform` is between unit squares, and `box` has the figure's x, y, width and height in the first's.
    """
    laid = overlay(first, second, transform)
    rows, columns = laid.shared.shape
    left, top, right, bottom = np.r_[box[:2], box[:2] + box[2:]].clip(0) * [columns, rows, columns, rows]
    inside = np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
    around, is_text = laid.agreeing.copy(), figure_map(first.resize((columns, rows))) < _TEXT_FIGURE_SHARE
    around[inside] &= is_text[inside]  # a match grows over the text too, if that is the same
    return bool(
        around.sum() > _LEAST_AGREEING_SHARE * laid.shared.sum()
        and differences(laid).sum() < _LARGEST_DIFFERENCE_RATIO * around.sum()
    )
