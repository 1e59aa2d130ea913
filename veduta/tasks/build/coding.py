"""Derive a shard's codes from its cells."""

from collections.abc import Sequence

import numpy as np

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
