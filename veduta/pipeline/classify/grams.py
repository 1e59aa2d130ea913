"""Gram matrices of sets, block by block on Dask."""

import math
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, as_completed

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import bar
from veduta.errors import InputError
from veduta.kernels.pfm.sets import Block, Measure, check_matrix

BLOCK_FEATURES = 2304
"""Features along the side of a block: 256 sets of nine, which is a task of about a second."""
BLOCK_VALUES = 1024 * BLOCK_FEATURES
"""Longer features make smaller blocks of a matrix in memory."""


def gram(
    sets: Any,
    others: Any = None,
    *,
    c: float | Sequence[float] = 5.0,
    constraint: str = "both",
    similarity: str = "pfm",
    feature_kernel: str = "chi2",
    gamma: float = 1.0,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Return the similarity of each of `sets` to each of `others` or, without them, to each other.

    A matrix of one block is computed here, unless a client or workers are given. For one that is too
    large for memory, use `write_gram`.

    Args:
        sets: An array (images, features, values), or a list of arrays (features, values) of any sizes.
        others: The same for the columns of a rectangular matrix.
        c: From 0 to infinity. A list gives one matrix for each, along a first axis, at little more cost.
        constraint: As for `match`. "x" and "y" both give the mean of the two, which is symmetric.
        similarity: "pfm", or one of its special cases, to which `c` and `constraint` do not apply:
            "summation", "max-selection" or "optimal-assignment".
        feature_kernel: "chi2" is `exp(-gamma sum((a - b)^2 / (a + b)))` for histograms, "rbf" is
            `exp(-gamma |a - b|^2)`, and "cosine" is the cosine of the angle.
        gamma: The scale of "chi2" and "rbf".
        client: A Dask client, an address or a `Cluster`. By default a cluster is started in this process.
        workers: How many threads that cluster has. By default one a core.
        progress: Show the dashboard's link and a progress bar on standard error.
    """
    measure = Measure.of(c, constraint, similarity, feature_kernel, gamma)
    width = width_of(sets, "sets")
    rows = list(blocks_of(sets, "sets", measure, width, most := BLOCK_VALUES / width))
    columns = None if others is None else list(blocks_of(others, "others", measure, width, most))
    if client is None and workers is None and len(rows) == len(columns or rows) == 1:
        matrices = measure.between(rows[0][1], columns[0][1] if columns else None)
    else:
        with connect(client, workers, progress=progress) as dask, computing():
            matrices = _compute(dask, measure, rows, columns, progress)
    return matrices if np.ndim(c) else matrices[0]


def width_of(sets: Any, name: str) -> int:
    """The number of values in a feature of the first set."""
    if isinstance(sets, str) or not hasattr(sets, "__getitem__") or np.isscalar(sets) or not len(sets):
        raise InputError(
            f"`{name}` must be an array (images, features, values) or a list of sets, with at least one."
        )
    return check_matrix(sets[0], f"{name}[0]", "(features, values)").shape[1]


def blocks_of(
    sets: Any, name: str, measure: Measure, width: int, most: float = math.inf
) -> Iterator[tuple[slice, Block]]:
    """Read and check the sets, one block at a time, of about `most` features at most."""
    width_of(sets, name)
    step = math.ceil(min(BLOCK_FEATURES, most) / len(sets[0]))
    for first in range(0, len(sets), step):
        part = slice(first, min(first + step, len(sets)))
        values = sets[part]
        yield (
            part,
            measure.pack(np.asarray(values) if hasattr(values, "dtype") else values, name, first, width),
        )


def _compute(
    client: Client,
    measure: Measure,
    rows: list[tuple[slice, Block]],
    columns: list[tuple[slice, Block]] | None,
    progress: bool,
) -> np.ndarray:
    """A square matrix computes only the blocks on and above its diagonal."""
    # Each block of sets travels in a graph of its own, which keeps graphs small and outlives a worker.
    left, right = (
        [(part, client.submit(tuple, block, pure=False)) for part, block in side]
        for side in (rows, columns or [])
    )
    right = right or left
    pairs = [(a, b) for n, a in enumerate(left) for b in right[n if columns is None else 0 :]]
    futures = [
        client.submit(measure.between, a[1], None if a is b else b[1], key=f"gram_block-{uuid4().hex}")
        for a, b in pairs
    ]
    places = {future: (a[0], b[0]) for future, (a, b) in zip(futures, pairs, strict=True)}
    matrices = np.empty((len(measure.cs), left[-1][0].stop, right[-1][0].stop))
    try:
        with bar("Matching", len(futures), progress) as advance:
            for future in as_completed(futures, loop=client.loop):
                (down, across), block = places.pop(future), future.result()
                future.release()
                matrices[:, down, across] = block
                if columns is None:
                    matrices[:, across, down] = block.swapaxes(1, 2)
                advance(1)
    finally:
        client.cancel(list(places))
    return matrices
