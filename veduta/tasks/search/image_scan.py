"""Answer the requests that look at images one by one: a backbone's, and those of geometry."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Assignment, Rows, Spot, best_hits, live_rows

Wanted = Sequence[tuple[CachedShard, np.ndarray]]
"""Some shards, each with the rows to look at."""


class ImageRequest(Protocol):
    """Asks for the spots of the best `images`, among all or `only` some."""

    @property
    def images(self) -> int: ...
    @property
    def only(self) -> Rows | None: ...
    def spots(self, wanted: Wanted) -> Iterable[Spot]: ...


def scan_images(work: Assignment[ImageRequest]) -> list[list[Spot]]:
    shards, answers = [CachedShard(work.location, listed, work.preload) for listed in work.shards], []
    for request in work.requests:
        wanted = [(cached, rows) for cached in shards if len(rows := live_rows(cached.listed, request.only))]
        answers.append(best_hits(request.spots(wanted) if wanted else (), request.images))
    return answers


def leading_rows(wanted: Wanted, scores: Sequence[np.ndarray], images: int) -> list[tuple[int, int]]:
    """Given a score for each row of each shard, return the best images: a shard's number, and the row."""
    own = [values[rows] for (_, rows), values in zip(wanted, scores, strict=True)]
    least = np.sort(np.concatenate(own))[-images:][0]
    return [(n, row) for n, (_, rows) in enumerate(wanted) for row in rows[own[n] >= least].tolist()]


def whole_image(cached: CachedShard, row: int, score: float) -> Spot:
    page, width, height = cached.shard.frames[row]
    return Spot(score, cached.shard.names[row], page, cached.shard.id, row, (width, height))
