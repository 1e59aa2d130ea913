"""Where the convincing matches end."""

import numpy as np
import pytest

from veduta.kernels.learn import verdict

NOISE = np.linspace(8, 5, 60)
LOOKALIKES = np.linspace(24, 6, 60)


@pytest.mark.parametrize(
    ("best", "rest", "proven", "convincing"),
    [
        ([], NOISE, [], 0),
        ([12], NOISE, [], 1),
        ([10.9], NOISE, [], 0),
        ([], LOOKALIKES, [], 0),
        ([60, 46], LOOKALIKES, [], 2),
        ([60, 26, 24], NOISE, [], 2),
        ([19, 18, 18, 17], NOISE, [], 4),
        ([50, 15], NOISE, [], 1),
        ([50, 15], NOISE, [1], 2),
        ([40] * 70, NOISE, [], 0),
        ([40] * 70, NOISE, range(70), 70),
        ([12], [], [], 1),
    ],
)
def test_convincing_matches_stand_above_a_gap(best, rest, proven, convincing):
    scores = np.r_[best, rest]
    assert (scores >= verdict.threshold(scores, np.isin(range(len(scores)), proven))).sum() == convincing


@pytest.mark.parametrize(("best", "convincing"), [([11.5], 0), ([12.5], 1), ([13, 11.5], 0), ([14, 13], 2)])
def test_a_network_needs_a_wider_gap(best, convincing):
    scores = np.r_[best, NOISE]
    assert (scores >= verdict.threshold(scores, scores < 0, verdict.NETWORK_GAP)).sum() == convincing


def test_a_query_that_matches_everything():
    assert [verdict.matches_everything(own) for own in (NOISE, LOOKALIKES, LOOKALIKES[:5])] == [
        False,
        True,
        False,
    ]
