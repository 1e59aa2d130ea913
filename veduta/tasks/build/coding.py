"""Derive a shard's codes from its cells, and its coarse cells from those."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.scan.coarse import pool_codes
from veduta.storage import schema
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard


def encode_shard(location: str, model: str, id: str, features: Sequence[str]) -> None:
    shard = Shard(location, id)
    write_codes(shard, model, features, [shard.cells(name) for name in features])


def write_codes(shard: Shard, model: str, features: Sequence[str], cells: Sequence[np.ndarray]) -> None:
    group = shard.code_group(model)
    group.add(schema.CODES, StoredModel(group.location, model).coder(features).encode(cells))
    group.complete()


def pool_shard(location: str, model: str, id: str) -> None:
    shard = Shard(location, id)
    (group := shard.coarse_group(model)).add(schema.COARSE, pool_codes(shard.codes(model), shard.levels))
    group.complete()
