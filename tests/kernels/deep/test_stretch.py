"""Boxes that are free in aspect."""

import numpy as np
import pytest

from veduta.boxes import Box
from veduta.kernels.deep import stretch
from veduta.kernels.deep.patches import pool


def slow_score(responses, left, top, width, height):
    """Enlarge the grid until the template's cells have whole edges, which needs a box in quarters."""
    down, across = responses.shape[:2]
    fine = responses.repeat(4 * down, 2).repeat(4 * across, 3)
    y, x, tall, wide = (int(4 * value) for value in (top * down, left * across, height, width))
    return sum(
        fine[i, j, y + i * tall :, x + j * wide :][:tall, :wide].mean() for i, j in np.ndindex(down, across)
    )


def planted(boxes, shape=(24, 32)):
    """Responses of a 4 x 4 template, each of whose cells answers to its own part of each box."""
    responses = np.zeros((4, 4, *shape), np.float32)
    for (x, y, width, height), strength in boxes.items():
        for i, j in np.ndindex(4, 4):
            part = np.zeros((4, 4, 1))
            part[i, j] = strength
            responses[i, j, y : y + height, x : x + width] = pool(part, (height, width))[..., 0]
    return responses - 0.2 * responses.any((0, 1))


@pytest.mark.parametrize("seed", range(4))
def test_scores_follow_the_formula(seed):
    responses = np.random.default_rng(seed).normal(size=(3, 2, 9, 11)).astype(np.float32)
    box = 1.25, 0.5, 7.75, 8.5
    assert stretch.box_score(responses, *box) == pytest.approx(slow_score(responses, *box), abs=1e-5)
    ((score, *found),) = stretch.best_boxes(responses, 1.0, 2.0)
    penalty = 2 * np.log(found[2] / found[3]) ** 2
    assert score == pytest.approx(stretch.box_score(responses, *found) - penalty, abs=1e-4)


def test_finds_each_box_in_its_own_aspect_best_first():
    boxes = {(17, 2, 12, 20): 2, (0, 12, 16, 12): 1}
    found = stretch.best_boxes(planted(boxes), 1.0, 0.1, 2)
    for box, (_, *own) in zip(boxes, found, strict=True):
        assert Box(*box).overlap(Box(*own)) > 0.85


@pytest.mark.parametrize(("shape", "count"), [((1, 1), 1), ((2, 3), 1), ((1, 200), 0)])
def test_small_and_thin_grids(shape, count):
    found = stretch.best_boxes(np.ones((4, 4, *shape), np.float32), 1.0, 1.0)
    assert len(found) == count
    assert (found[:, 1:3] + found[:, 3:] <= shape[::-1]).all()
