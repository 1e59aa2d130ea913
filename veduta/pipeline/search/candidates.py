"""The table of candidates: a column for each piece of evidence, and a row for each image and mirroring.

A close-up has rows of its own, so that the evidence on two figures of a page is never added up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from veduta.kernels.geometry.poses import mirroring
from veduta.kernels.learn.combination import MIRRORED_SHARE, Scale
from veduta.pipeline.search.views import View
from veduta.tasks.search.hits import Hit, Key, whole_of


class Column(NamedTuple):
    """A piece of evidence. Its `role` names its coefficients in the fitted model.

    Columns of one role, such as the same cue of two networks, share those. Where the model has none, the
    column adds `weight` points to the score for each of its own. Its places may be `exact` to a pixel, and it
    may tell what a network has learned `of_family`.
    """

    name: str
    role: str
    weight: float = 0
    exact: bool = False
    of_family: bool = False


Scored = dict[Column, list[Hit]]


class Row(NamedTuple):
    image: Key
    mirrored: bool


class Detection(NamedTuple):
    """What a cue found in an image. Any `transform` takes the query's true pixels to the image's."""

    value: float
    transform: np.ndarray | None


@dataclass
class Candidates:
    """Each column has the detections of some rows, the best first.

    The query's picture has a `width`, and its box an `outline`. `vectors` are the first network's, if any.
    The query has been laid over the rows that are `compared`.
    """

    width: int
    outline: np.ndarray
    mirrored_share: float = MIRRORED_SHARE
    images: dict[Key, Hit] = field(default_factory=dict)
    columns: dict[Column, dict[Row, list[Detection]]] = field(default_factory=dict)
    vectors: dict[Key, np.ndarray] = field(default_factory=dict)
    compared: set[Row] = field(default_factory=set)

    @classmethod
    def of(cls, query: View, mirrored_share: float = MIRRORED_SHARE) -> Self:
        return cls(query.picture.true_size[0], query.outline, mirrored_share)

    def add(self, view: View, scored: Scored) -> None:
        mirror, share = mirroring(self.width, view.mirrored), self.mirrored_share if view.mirrored else 1
        for column, hits in scored.items():
            for hit in hits:
                self.images.setdefault(hit.image, hit)
                if hit.direction is not None:
                    self.vectors.setdefault(hit.image, hit.direction)
                placed = view.onto(hit.box) if hit.box else hit.transform
                found = self.columns.setdefault(column, {}).setdefault(Row(hit.image, view.mirrored), [])
                found.append(Detection(share * hit.score, None if placed is None else placed @ mirror))
                found.sort(key=lambda detection: -detection.value)

    def rows(self) -> list[Row]:
        """Those in which some cue has placed the query, in order of name."""
        cells = (cell for column in self.columns.values() for cell in column.items())
        return sorted({row for row, detections in cells if detections[0].transform is not None})

    def scales(self) -> dict[Column, Scale]:
        """An image counts once, whatever rows it has."""
        rows = self.rows()
        numbers = {image: n for n, image in enumerate(dict.fromkeys(whole_of(row.image) for row in rows))}
        images = np.array([numbers[whole_of(row.image)] for row in rows], int)
        return {c: Scale.of(values, images, c.of_family) for c, values in self.values(rows).items()}

    def values(self, rows: Sequence[Row]) -> dict[Column, np.ndarray]:
        """Each column's best value in some rows. Where a cue has not looked, that is the 0 of chance."""
        return {
            column: np.array([cells[row][0].value if row in cells else 0.0 for row in rows])
            for column, cells in self.columns.items()
        }
