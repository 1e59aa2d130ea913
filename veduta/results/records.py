"""The plain records that a search produces."""

from __future__ import annotations

from dataclasses import dataclass

from veduta.boxes import Box


@dataclass(frozen=True)
class Match:
    """One place in the collection that looks like the query.

    Attributes:
        image: The file's path, relative to the indexed folder.
        box: Where the match lies, in pixels of the original, upright image.
        score: Higher is better. An unrelated image scores about 5, and a convincing match 11 or more.
        image_size: Width and height of the original, upright image.
        page: The page of a multi-page TIFF, from 1; None for any other file.
        mirrored: Whether it was the query's mirror image that matched.
        angle: Degrees by which the query, after any mirroring, was turned clockwise; from 0 to under 360.
    """

    image: str
    box: Box
    score: float
    image_size: tuple[int, int]
    page: int | None = None
    mirrored: bool = False
    angle: float = 0.0


@dataclass(frozen=True)
class Round:
    """One round of mining hard negatives and retraining.

    Attributes:
        seconds: How long the round took.
        negatives: How many new hard negatives it found.
        feature_weights: Each feature's share of the template afterwards.
    """

    seconds: float
    negatives: int
    feature_weights: dict[str, float]
