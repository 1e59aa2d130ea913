"""The classes that a classifier gives to some images."""

import os
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from veduta.results.exports.spreadsheet import as_text, write_rows


@dataclass(frozen=True, eq=False)
class Predictions:
    """`scores[i, k]` is the SVM's score of `images[i]` for `classes[k]`. `skipped` has names and reasons."""

    images: list[str]
    classes: list[str]
    scores: np.ndarray
    skipped: list[tuple[str, str]]

    @property
    def labels(self) -> list[str]:
        """The best class of each image."""
        return [self.classes[n] for n in self.scores.argmax(1)]

    def write_csv(self, file: str | os.PathLike[str] | TextIO) -> None:
        """Write the columns `image`, `class`, and `score_NAME` for each class."""
        rows = [
            [as_text(image, "./"), as_text(label, "'"), *(f"{score:.4f}" for score in scores)]
            for image, label, scores in zip(self.images, self.labels, self.scores, strict=True)
        ]
        write_rows([["image", "class", *(f"score_{name}" for name in self.classes)], *rows], file)
