"""Propose boxes that may be figures. The ink gives edges, and the network sees what belongs together."""

import numpy as np

from veduta.kernels.figures.page import Page, islands_of

SHORTEST_PIXELS, LEAST_LONG_PIXELS = 9, 20
MOST_OF_A_SOURCE = 60


def propose(page: Page) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct boxes as left, top, right and bottom, and which of the sources gave each."""
    sources = _of_ink(page), _of_tint(page), *_of_chances(page)
    boxes, numbers = np.unique(np.concatenate(sources), axis=0, return_inverse=True)
    given = np.zeros((len(boxes), len(sources)))
    given[numbers.ravel(), np.repeat(np.arange(len(sources)), [len(each) for each in sources])] = 1
    return boxes, given


def _of_ink(page: Page) -> np.ndarray:
    """Faint and dark islands, and those that strokes make where they nearly touch."""
    masks = page.depth > 0.2, page.ink, page.depth > 0.65, _closed(page.ink, 4), _closed(page.depth > 0.2, 7)
    boxes = np.concatenate([_large(islands_of(mask)[1][1:]) for mask in masks])
    return boxes[boxes[:, 3] - boxes[:, 1] > 1.5 * page.letter_height]


def _of_tint(page: Page) -> np.ndarray:
    """Areas of paint, and photos that are pasted in. Strokes are too thin to be among them."""
    masks = [_opened(page.tint > level, side) for level, side in ((10, 3), (25, 5), (60, 7))]
    masks.append(_opened(_closed(page.ink, 5), 19))
    return np.concatenate([_large(islands_of(mask)[1][1:]) for mask in masks])


def _of_chances(page: Page) -> tuple[np.ndarray, np.ndarray]:
    """The islands of each kind and of any, as they are and as the ink within them lies."""
    maps = *page.chances[:, ::4, ::4], page.chances[:, ::4, ::4].sum(0)
    rough = [
        islands_of(chance > level)[1][1:] * 4 for chance in maps for level in (0.15, 0.3, 0.5, 0.7, 0.85)
    ]
    boxes = np.minimum(np.concatenate([_large(each) for each in rough]), np.tile(page.ink.shape[::-1], 2))
    islands, snapped = page.islands[1][1:], [np.empty((0, 4), int)]
    islands = islands[(islands[:, 2:] - islands[:, :2]).max(1) > 3]
    for box in boxes:
        if len(within := islands[shared_areas(islands, box) > 0.6 * areas(islands)]):
            snapped.append(np.r_[within[:, :2].min(0), within[:, 2:].max(0)][None])
    return boxes, _large(np.concatenate(snapped), len(snapped))


def _large(boxes: np.ndarray, most: int = MOST_OF_A_SOURCE) -> np.ndarray:
    sides = boxes[:, 2:] - boxes[:, :2]
    boxes = boxes[(sides.min(1) >= SHORTEST_PIXELS) & (sides.max(1) >= LEAST_LONG_PIXELS)]
    return boxes[np.argsort(boxes[:, 1] - boxes[:, 3], kind="stable")[:most]]


def _closed(mask: np.ndarray, side: int) -> np.ndarray:
    import cv2

    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))


def _opened(mask: np.ndarray, side: int) -> np.ndarray:
    import cv2

    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def shared_areas(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    return sides.clip(0).prod(-1)


def overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    shared = shared_areas(one, other)
    return shared / (areas(one) + areas(other) - shared)
