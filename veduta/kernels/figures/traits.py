"""Describe each proposed box by what lies inside it, along its edges and beside it."""

import numpy as np

from veduta.kernels.figures.page import SIDE_PIXELS, Page

_EDGE_PIXELS = 4
_BESIDE_PIXELS = 24


class Means:
    """The mean of a map in any boxes. What lies outside the map counts as 0."""

    def __init__(self, values: np.ndarray) -> None:
        import cv2

        self._sums, self._limits = cv2.integral(values.astype(np.float32)), np.tile(values.shape[::-1], 2)

    def __call__(self, boxes: np.ndarray) -> np.ndarray:
        left, top, right, bottom = np.moveaxis(np.rint(boxes).astype(int).clip(0, self._limits), -1, 0)
        sums = self._sums
        total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return total / (boxes[..., 2:] - boxes[..., :2]).prod(-1).clip(1)


def chances_in(page: Page, boxes: np.ndarray) -> np.ndarray:
    """Return (boxes, kinds)."""
    return np.stack([Means(chance)(boxes) for chance in page.chances], 1)


def traits_of(page: Page, boxes: np.ndarray) -> np.ndarray:
    """Return a row of numbers for each box."""
    sides = boxes[:, 2:] - boxes[:, :2]
    inside, figure = chances_in(page, boxes), Means(page.chances.sum(0))
    beside, margins = _strips(boxes, _BESIDE_PIXELS), _strips(boxes, -sides.min(1) / 4)
    same_kind = np.stack([Means(chance)(beside) for chance in page.chances])
    same_kind = same_kind[inside.argmax(1), :, np.arange(len(boxes))].T
    columns = [*_logit(inside.T), _logit(inside.sum(1)), inside.sum(1), figure(margins).min(0)]
    columns += [figure(beside).max(0), figure(beside).mean(0), same_kind.max(0), same_kind.mean(0)]
    for values in (page.ink, page.tint > 20):
        mean = Means(values)
        within, without = mean(_strips(boxes, -_EDGE_PIXELS)), mean(_strips(boxes, _EDGE_PIXELS))
        columns += [mean(boxes), within.min(0), within.mean(0), without.max(0), without.mean(0)]
    ink, heights = Means(page.ink), Means(_island_heights(page))
    tall, tall_beside = heights(boxes) / ink(boxes).clip(1e-3), heights(beside) / ink(beside).clip(1e-3)
    columns += [*np.sqrt(ink(beside)), tall, *np.minimum(tall_beside[[0, 2]] - tall, 1)]
    columns += [*np.log(sides.T / SIDE_PIXELS), np.log(sides[:, 1] / page.letter_height)]
    columns += [np.abs(np.log(sides[:, 0] / sides[:, 1])), np.log(sides[:, 1] / page.letter_height) - tall]
    to_edges = np.minimum(boxes[:, :2], page.ink.shape[::-1] - boxes[:, 2:]).min(1)
    return np.stack([*columns, np.minimum(to_edges / _BESIDE_PIXELS, 1)], 1)


def _strips(boxes: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """The strips outside the left, top, right and bottom edges, or inside them if the width is negative."""
    strips = np.tile(boxes.astype(float), (4, 1, 1))
    for edge, outward in enumerate((-1, -1, 1, 1)):
        ends = boxes[:, edge], boxes[:, edge] + outward * width
        strips[edge, :, edge % 2], strips[edge, :, edge % 2 + 2] = np.minimum(*ends), np.maximum(*ends)
    return strips


def _island_heights(page: Page) -> np.ndarray:
    """On the ink, the logarithm of its island's height in letters."""
    numbers, boxes = page.islands
    heights = np.log(np.maximum((boxes[1:, 3] - boxes[1:, 1]) / page.letter_height, 1))
    return np.r_[0, heights].astype(np.float32)[numbers]


def _logit(chances: np.ndarray) -> np.ndarray:
    return np.log((chances + 0.003) / (1.003 - chances))
