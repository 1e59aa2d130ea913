"""Keep each question's best rows, while the shards are scanned one after another."""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def keep_best(best: np.ndarray, scores: np.ndarray, names: np.ndarray, shard: int, rows: np.ndarray) -> None:
    """`best` has each question's (key, shard, row), the highest key first. `scores` is (questions, rows).

    A key holds a score and then 40 bits that name the row, so that ties do not depend on the shards.
    """
    for question in range(len(best)):
        ranked = best[question]
        for n in range(len(names)):
            steps = np.int64(scores[question, n] * (1 << 20))
            key = (steps << 40 | names[n]) * (steps > 0)
            if key <= ranked[-1, 0]:
                continue
            place = len(ranked) - 1
            while place and key > ranked[place - 1, 0]:
                for field in range(3):
                    ranked[place, field] = ranked[place - 1, field]
                place -= 1
            ranked[place, 0], ranked[place, 1], ranked[place, 2] = key, shard, rows[n]
