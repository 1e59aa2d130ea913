"""Boxes and their traits, given the chances that a probe might find."""

import numpy as np
import pytest
from books import design
from PIL import Image

from veduta.kernels.figures.finder import KINDS, proposed_on
from veduta.kernels.figures.proposals import overlaps
from veduta.samples.pages import page

PROBE = np.array([[0, 0, 0, 12, 0], [6, 0, 0, 0, 0]])
"""It takes a patch whose one value is 1 for an initial."""


def test_the_ink_gives_a_figure_its_exact_edges_where_the_patches_are_rough():
    (sheet := page(1, {}, size=(600, 800))).paste(
        Image.new("RGB", (110, 110), sheet.getpixel((5, 5))), (195, 295)
    )
    sheet.paste(design(1, 90), (205, 305))
    (patches := np.zeros((32, 24, 1)))[12:17, 7:12] = 1
    boxes, traits, kinds = proposed_on(sheet, patches, PROBE)
    overlap = overlaps(boxes, np.array([205, 305, 295, 395]) / [600, 800, 600, 800])
    assert overlap.max() > 0.93
    assert KINDS[kinds[overlap.argmax()]] == "initial"
    assert np.isfinite(traits).all()


@pytest.mark.parametrize(("size", "tone"), [((600, 800), 255), ((16, 16), 0), ((20_000, 16), 128)])
def test_a_blank_page_of_any_shape_has_no_boxes(size, tone):
    assert len(proposed_on(Image.new("L", size, tone), np.zeros((4, 4, 1)), PROBE).boxes) == 0
