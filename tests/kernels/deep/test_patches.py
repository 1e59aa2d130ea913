"""What is done with a backbone's patches, on random ones: calibration, sketches, and what pictures share."""

from functools import reduce

import numpy as np
import pytest

from veduta import Box
from veduta.kernels.deep.calibration import IMAGES, Calibration
from veduta.kernels.deep.detector import DeepBackground, moments
from veduta.kernels.deep.patches import Embedding, quantise
from veduta.kernels.deep.sharing import shared_boxes
from veduta.kernels.deep.sketch import SketchDetector, sketch_cells
from veduta.tasks.build.statistics import add


def collection(count, channels=64, grid=(14, 14)):
    rng = np.random.default_rng(0)
    images = [
        Embedding(*(quantise(rng.normal(size=(*n, channels))) for n in (grid, (2,)))) for _ in range(count)
    ]
    return images, DeepBackground.estimate(reduce(add, map(moments, images)))


def test_calibration_follows_the_width_of_the_network():
    """Random vectors' cosines spread by one over the root of their length, and the default counts half."""
    for channels in (32, 256):
        measured = Calibration.measure(*collection(IMAGES, channels, (8, 8)))
        assert measured.cosine_spread == pytest.approx((0.11 / channels**0.5) ** 0.5, rel=0.1)
        assert measured.usual < Calibration().usual


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_images_leave_the_defaults(count):
    assert Calibration.measure(*collection(count)) == pytest.approx(Calibration(), rel=0.01)


@pytest.mark.parametrize("step", [1, 2])
def test_a_sketch_is_found_although_its_parts_have_moved_and_it_is_all_ink(step):
    (images, background), rng = collection(9), np.random.default_rng(1)
    down, across = np.indices((8, 8)) + rng.integers(-1, 2, (2, 8, 8))
    drawn = images[0].patches[3 + down, 4 + across] // 2 + rng.integers(-40, 40, 64)
    ink = np.ones((8, 8))
    ink[2:5, 2:5], drawn[2:5, 2:5] = 0, images[1].patches[:3, :3]
    detector = SketchDetector(*sketch_cells(drawn, ink, background.whiten), 1, background.whiten, step)
    found = np.concatenate([detector.boxes(own.patches.repeat(step, 0).repeat(step, 1), 1) for own in images])
    assert found[0, 0] > 0.7 > 2 * found[1:, 0].max()
    assert Box(*found[0, 1:] / step).overlap(Box(4, 3, 8, 8)) > 0.7


def test_what_pictures_share_is_boxed():
    images, background = collection(4)
    thing, corners = images.pop().patches[:5, :6], [(0, 0), (9, 2), (4, 8)]
    for image, (y, x) in zip(images, corners, strict=True):
        image.patches[y : y + 5, x : x + 6] = thing
    boxes = shared_boxes([image.patches for image in images], background.whiten)
    for (down, across), (y, x) in zip(boxes, corners, strict=True):
        edges = down.start, down.stop, across.start, across.stop
        assert edges == pytest.approx((y, y + 5, x, x + 6), abs=1)  # the blur may add a cell
    assert shared_boxes([thing], background.whiten) == [(slice(0, 5), slice(0, 6))]
