"""Look keys up in some shards' hash codes, and return the best few of the windows that come back."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from veduta.kernels.hashing.lookup import best_of, look_up
from veduta.storage import schema
from veduta.storage.hashes import Shape, StoredHashes
from veduta.tasks.search.cache import SHARD_CODES
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.grid_scan import GridRequest


@dataclass(frozen=True, kw_only=True)
class HashRequest(GridRequest):
    """Scores only the windows whose codes, for a `model` and a `shape`, are within `radius` of a key.

    `functions` is a digest of the hash functions, since those that are dropped are learned anew in one place.
    """

    model: str
    shape: Shape
    functions: str
    keys: np.ndarray
    radius: int

    def find(self, cached: CachedShard, rows: np.ndarray) -> Iterator[np.ndarray]:
        group = StoredHashes(cached.location, self.model).codes(self.shape, cached.listed.id)
        size = cached.listed.cells * np.dtype(schema.HASHES.dtype).itemsize
        codes = cached.keep(
            (group.path, self.functions), size, SHARD_CODES, partial(group.read, schema.HASHES)
        )
        middles, done = look_up(codes, self.keys, self.radius), 0
        for cells, levels, spans in cached.pieces(self.features, rows, singly=bool(self.only)):
            # A piece of one image counts its cells from that image's first.
            first = cached.shard.cell_spans[rows[done], 0] - levels[spans[0, 0], 0]
            inside = middles[slice(*np.searchsorted(middles, [first, first + len(cells[0])]))] - first
            yield best_of(inside, cells, levels, spans, self.template, self.windows)
            done += len(spans)
