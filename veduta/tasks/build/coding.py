"""Derive a shard's coarse cells from its cells."""

from collections.abc import Iterable, Sequence

import numpy as np

from veduta.kernels.scan.coarse import pool_codes
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard


def pool_shard(location: str, model: str, id: str) -> None:
    shard, stored = Shard(location, id), StoredModel(location, model)
    shard.write_coarse(model, pool_codes(stored.codes(shard), shard.levels))


def write_coarse(shard: Shard, model: StoredModel, cells: Iterable[Sequence[np.ndarray]]) -> None:
    """`cells` has the shard's in some parts, each with one array a feature."""
    codes = np.concatenate([model.coder.encode(part) for part in cells])
    shard.write_coarse(model.id, pool_codes(codes, shard.levels))
