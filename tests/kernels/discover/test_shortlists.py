"""A shortlist that is kept shard by shard is the head of the whole ranking."""

import numpy as np
import pytest

from veduta.kernels.discover.shortlists import keep_best


@pytest.mark.parametrize("shards", [1, 3, 40])
def test_the_best_rows_are_those_of_a_full_sort(shards):
    keys = np.random.default_rng(0).permutation(120).reshape(3, 40) + 1
    keys[2, 4:] = 0
    best, places = np.zeros((3, 6, 3), np.int64), np.array_split(np.arange(40), shards)
    for shard, rows in enumerate(places):
        keep_best(best, keys[:, rows].copy(), shard, rows - rows[0])
    assert best[..., 0].tolist() == np.sort(keys)[:, :-7:-1].tolist()
    for own, ranked in zip(keys, best, strict=True):
        assert all(own[places[shard][row]] == key for key, shard, row in ranked if key)
