"""Look keys up in some shards' hash codes, and return the best few of the windows that come back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from veduta.kernels.hashing_lookup import best_of, look_up
from veduta.storage import schema
from veduta.storage.hashes import Shape, StoredHashes
from veduta.tasks import scanning
from veduta.tasks.cache import CACHE
from veduta.tasks.holdings import Held
from veduta.tasks.scanning import Assignment, Hit, Request

_PRIORITY = 1  # in the cache, that of a shard's cell codes


@dataclass(frozen=True, kw_only=True)
class HashRequest(Request):
    """Scores only the windows whose codes, for a `model` and a `shape`, are within `radius` of a key."""

    model: str
    shape: Shape
    keys: np.ndarray
    radius: int


def look_up_shards(work: Assignment) -> list[list[Hit]]:
    """As `scan_shards`, for hash requests."""
    shards = {listed.id: Held(work.location, listed) for listed in work.shards}
    parts: list[list[tuple[Held, np.ndarray, np.ndarray]]] = [[] for _ in work.requests]
    for held in shards.values():
        for request, part in zip(work.requests, parts, strict=True):
            if len(rows := scanning._rows(held.listed, request)):
                part.append((held, rows, _windows(held, rows, cast(HashRequest, request))))
        held.release()
    answers = []
    for request, part in zip(work.requests, parts, strict=True):
        hits = scanning.best_hits(scanning._leaders(part, request), request.images)
        cut = [scanning._with_cells(hit, shards[hit.shard], request) for hit in hits[: request.cut]]
        answers.append(cut + hits[request.cut :])
    return answers


def _windows(held: Held, rows: np.ndarray, request: HashRequest) -> np.ndarray:
    middles, found, done = look_up(_codes(held, request), request.keys, request.radius), [], 0
    for cells, levels, spans in held.pieces(request.features, rows):
        # A piece of one image counts its cells from that image's first.
        first = held.shard.cell_spans[rows[done], 0] - levels[spans[0, 0], 0]
        own = middles[slice(*np.searchsorted(middles, [first, first + len(cells[0])]))] - first
        found.append(best_of(own, cells, levels, spans, request.template, request.windows))
        done += len(spans)
    return np.concatenate(found)


def _codes(held: Held, request: HashRequest) -> np.ndarray:
    group = StoredHashes(held.location, request.model).codes(request.shape, held.listed.id)
    load, size = (
        partial(group.read, schema.HASHES),
        held.listed.cells * np.dtype(schema.HASHES.dtype).itemsize,
    )
    codes = CACHE.get(held.location, group.path, size, _PRIORITY, load)
    return load() if codes is None else codes
