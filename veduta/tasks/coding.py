"""Derive a shard's codes from its cells."""

from collections.abc import Sequence

from veduta.storage import schema
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard


def encode_shard(location: str, model: str, shard: str, features: Sequence[str]) -> None:
    stored, cells = StoredModel(location, model), Shard(location, shard)
    group = cells.code_group(model)
    group.add(schema.CODES, stored.coder(features).encode([cells.cells(name) for name in features]))
    group.complete()
