"""Choose the pairs to believe.

Keypoints agree only between impressions of one block, or photos of one thing. A network's patches also
agree between figures of one kind, so a pair of those must stand clear of its figures' other partners.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from veduta.boxes import Box
from veduta.kernels.discover.grouping import AKIN, Pair, is_inside

GAP, SHARE = 1.4, 0.6
"""A score must be this multiple of the next partner's, and of the best one's, or lie above one that is."""
LOOKALIKE_SCORE_ON_PAGES = 3.0
"""Figures of one style score up to this, though they may have no third partner that shows it."""
LARGEST_STRETCH = 1.5
"""A copyist keeps a figure's proportions."""

_Ends = dict[int, list[tuple[Box, int, float]]]
"""For each image, the box, the partner and the score of each pair."""


def believed(exact: Sequence[Pair], loose: Sequence[Pair], pages: Collection[int] = ()) -> list[Pair]:
    """Return the exact pairs, and then those of the others that are clear and say something new."""
    proven, rivals = _ends(exact), _ends(loose)

    def holds(pair: Pair) -> bool:
        (one, other), (long, short) = pair.images, np.linalg.svd(pair.transform[:2, :2], compute_uv=False)
        same = [(box, score) for box, partner, score in proven[one] if partner == other]
        is_known = any(
            is_inside(box, pair.boxes[0])
            and (box.overlap(pair.boxes[0]) > AKIN or score >= SHARE * pair.score)
            for box, score in same
        )  # a scrap of keypoints does not stand for a whole figure
        chance = LOOKALIKE_SCORE_ON_PAGES if one in pages and other in pages else 1
        return (
            long <= LARGEST_STRETCH * short
            and not is_known
            and _is_clear(rivals[one], pair.boxes[0], other, chance)
            and _is_clear(rivals[other], pair.boxes[1], one, chance)
        )

    return [*exact, *filter(holds, loose)]


def _ends(pairs: Sequence[Pair]) -> _Ends:
    ends: _Ends = defaultdict(list)
    for score, images, boxes, _ in pairs:
        for image, box, partner in zip(images, boxes, images[::-1], strict=True):
            ends[image].append((box, partner, score))
    return ends


def _is_clear(ends: Sequence[tuple[Box, int, float]], box: Box, partner: int, chance: float) -> bool:
    """`ends` come best first. The next partner of each scores at least what `chance` gives."""
    best: dict[int, float] = {}
    for other, image, score in ends:
        if is_inside(box, other):
            best.setdefault(image, score)
    scores = np.array([*best.values(), 1])
    clear = scores[:-1] >= np.maximum(GAP * scores[1:].clip(chance), SHARE * scores[0])
    return bool(clear[list(best).index(partner) :].any())
