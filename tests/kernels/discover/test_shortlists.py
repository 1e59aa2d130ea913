"""A shortlist that is kept shard by shard is the head of the whole ranking."""

import numpy as np
import pytest

from veduta.kernels.discover.shortlists import keep_best


@pytest.mark.parametrize("shards", [1, 3, 40])
def test_the_best_rows_are_those_of_a_full_sort(shards):
    random = np.random.default_rng(0)
    scores, names = random.integers(1, 20, (3, 40)) / 4, random.permutation(40)
    scores[2, 4:] = 0
    best, places = np.zeros((3, 6, 3), np.int64), np.array_split(np.arange(40), shards)
    for shard, rows in enumerate(places):
        keep_best(best, scores[:, rows].copy(), names[rows], shard, rows - rows[0])
    for own, ranked in zip(scores, best, strict=True):
        expected = [row for row in np.lexsort((names, own))[:-7:-1] if own[row]]
        assert [places[shard][row] for key, shard, row in ranked if key] == expected
