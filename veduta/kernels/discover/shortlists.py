"""Keep each question's best rows, while the shards are scanned one after another."""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def keep_best(best: np.ndarray, keys: np.ndarray, shard: int, rows: np.ndarray) -> None:
    """`best` has each question's (key, shard, row), the highest key first. `keys` is (questions, rows)."""
    for question, ranked in enumerate(best):
        for n, key in enumerate(keys[question]):
            place = len(ranked)
            while place and key > ranked[place - 1, 0]:
                place -= 1
                if place + 1 < len(ranked):
                    for field in range(3):
                        ranked[place + 1, field] = ranked[place, field]
            if place < len(ranked):
                ranked[place, 0], ranked[place, 1], ranked[place, 2] = key, shard, rows[n]
