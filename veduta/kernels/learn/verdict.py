"""Tell from a query's own scores, one an image and best first, which of its matches to believe."""

import numpy as np

from veduta.kernels.learn.fusion import GRID

LOWEST, CERTAIN = 11.0, 25.0
"""No lower score is convincing, and any higher one is, unless the query matches everything."""

GAP, SHARE = 1.7, 0.7
"""A match's lead over an unrelated image must be this multiple of the next one's, and of the best one's."""

NETWORK_GAP = 4.0
"""A network also lifts a few close lookalikes clear of the rest, so with one the gap must be this wide."""

COMMON = 9.0
"""What a great many images score by the untrained template of a block of text. Training hides that."""

JUDGED = 40
"""Images whose scores count. Every search ranks that many, so the verdict does not depend on `top`."""


def threshold(scores: np.ndarray, proven: np.ndarray, least_gap: float = 0) -> float:
    """Return the least convincing score: that of the last image that is `proven`, or stands above a gap.

    Lookalikes, such as other prints in one style, fall off smoothly, however high they score.
    """
    leads = np.r_[scores - GRID.usual, 0][:JUDGED]
    needed = np.maximum(GAP * leads[1:], leads[1:] + least_gap)
    clear = np.flatnonzero(leads[:-1] >= np.maximum(needed, SHARE * leads[0]))
    certain = np.inf if matches_everything(scores) else CERTAIN
    return float(min([certain, *(score for score in (*scores[clear], *scores[proven]) if score >= LOWEST)]))


def matches_everything(scores: np.ndarray, least: float = LOWEST) -> bool:
    """Whether even the last image that counts scores as a match would."""
    return len(scores) >= JUDGED // 2 and bool(scores[:JUDGED][-1] >= least)
