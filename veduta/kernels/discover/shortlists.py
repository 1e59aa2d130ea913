"""Keep each question's best rows, while the shards are scanned one after another."""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def keep_best(best: np.ndarray, scores: np.ndarray, names: np.ndarray, shard: int, rows: np.ndarray) -> None:
    """`best` has each question's (key, shard, row), the highest key first. `scores` is (questions, rows).

    A key holds a score and then 40 bits that name the row, so that ties do not depend on the shards.
    """
    for question, ranked in enumerate(best):
        for n, score in enumerate(scores[question]):
            steps, place = np.int64(score * (1 << 20)), len(ranked)
            key = steps << 40 | names[n] if steps > 0 else 0
            while place and key > ranked[place - 1, 0]:
                place -= 1
                if place + 1 < len(ranked):
                    for field in range(3):
                        ranked[place + 1, field] = ranked[place, field]
            if place < len(ranked):
                ranked[place, 0], ranked[place, 1], ranked[place, 2] = key, shard, rows[n]
