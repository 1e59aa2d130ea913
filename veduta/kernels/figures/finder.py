"""Three small fitted models that find figures, given a network's view of an image.

The first tells a page from a picture. The second gives each patch its chance of each kind of figure. The
third scores the boxes that those chances and the ink propose.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit, softmax

from veduta.boxes import Zone, inside
from veduta.kernels.figures.page import Page, mounting
from veduta.kernels.figures.proposals import areas, overlaps, propose, shared_areas
from veduta.kernels.figures.traits import chances_in, traits_of

KINDS = "picture", "ornament", "initial", "stamp"

LEAST_SCORE, LEAST_DOUBTFUL_SCORE = 0.35, 0.12
"""A doubtful figure is not listed, but is worth a close-up: a faint stamp is often one."""

MARGIN_PIXELS = 2
"""Of the page's maps. A box is drawn this far outside the ink."""

_SAME_OVERLAP = 0.5
_MOST_OVERLAP, _MOST_INSIDE_SHARE = 0.25, 0.6


class Proposed(NamedTuple):
    """Boxes as left, top, right and bottom in shares of the sides, with their traits and kinds' numbers."""

    boxes: np.ndarray
    traits: np.ndarray
    kinds: np.ndarray


@dataclass(frozen=True)
class Finder:
    """Each array is an affine map whose last row is its bias.

    `page` takes an image's traits to the logit that it is a page. `probe` takes a patch to the logits of no
    figure and of each kind. `hidden` and `output` are the layers of a perceptron on a box's traits.
    """

    page: np.ndarray
    probe: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    def page_chance(self, image: Image.Image, vector: np.ndarray) -> float:
        return float(expit(_affine(page_traits(image, vector), self.page)))

    def figures(self, image: Image.Image, patches: np.ndarray, size: tuple[int, int]) -> list[Zone]:
        """Return a page's figures and doubtful ones from the top down, in the pixels of some `size`."""
        return self.choose(proposed_on(image, patches, self.probe), size)

    def choose(self, proposed: Proposed, size: tuple[int, int]) -> list[Zone]:
        """The best box is taken first, as the mean of those that nearly coincide with it.

        They count by their odds, since the scores of a good box and a perfect one are both near 1.
        """
        boxes, traits, kinds = proposed
        logits = _affine(_affine(traits, self.hidden).clip(0), self.output)
        scores = expit(logits)
        taken: list[tuple[np.ndarray, str, float]] = []
        for n in np.argsort(-logits, kind="stable")[: (scores >= LEAST_DOUBTFUL_SCORE).sum()]:
            kind = KINDS[kinds[n]]
            if not any(_clash(boxes[n], kind, *other[:2]) for other in taken):
                near = overlaps(boxes, boxes[n]) > _SAME_OVERLAP
                taken.append((softmax(2 * logits[near]) @ boxes[near], kind, round(float(scores[n]), 3)))
        zones = []
        for edges, kind, score in taken:
            left, top, right, bottom = edges * np.tile(size, 2)
            zones.append(Zone(inside(left, top, right, bottom, size), kind, score))
        return sorted(zones, key=lambda zone: (zone.box.y, zone.box.x))


def page_traits(image: Image.Image, vector: np.ndarray) -> np.ndarray:
    """The signs of a mount are scaled to weigh about as much as the whole vector."""
    return np.r_[vector, np.linalg.norm(vector) * mounting(image)]


def proposed_on(image: Image.Image, patches: np.ndarray, probe: np.ndarray) -> Proposed:
    page = Page.of(image, softmax(_affine(patches, probe), 2)[..., 1:])
    boxes, sources = propose(page)
    shares = (boxes + np.multiply([-1, -1, 1, 1], MARGIN_PIXELS)) / np.tile(page.ink.shape[::-1], 2)
    return Proposed(shares, np.c_[traits_of(page, boxes), sources], chances_in(page, boxes).argmax(1))


def _clash(box: np.ndarray, kind: str, other: np.ndarray, other_kind: str) -> bool:
    """Only a stamp may lie on a figure of another kind."""
    is_stamped = (kind == "stamp") != (other_kind == "stamp")
    is_inside = shared_areas(box, other) > _MOST_INSIDE_SHARE * min(areas(box), areas(other))
    return bool(overlaps(box, other) > _MOST_OVERLAP or (is_inside and not is_stamped))


def _affine(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values @ weights[:-1] + weights[-1]
