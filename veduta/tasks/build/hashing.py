"""Learn hash functions, and derive a shard's hash codes from its cell codes."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.hashing.fitting import fit_hasher, sample_windows
from veduta.storage import schema
from veduta.storage.hashes import Shape, StoredHashes
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard

SAMPLE_WINDOWS = 8192


def learn_hashes(location: str, model: str, shape: Shape, images: Sequence[tuple[str, int]]) -> None:
    """Learn from as many windows of each (shard, row). An image's place in the list seeds its draw."""
    shards, windows, stored = {id: Shard(location, id) for id, _ in images}, [], StoredModel(location, model)
    for seed, (id, row) in enumerate(images):
        pyramid = shards[id].by_level(stored.codes(shards[id], row), row)
        windows.append(sample_windows(pyramid, shape, SAMPLE_WINDOWS // len(images), seed))
    StoredHashes(location, model).write_hasher(fit_hasher(np.concatenate(windows)))


def hash_shard(location: str, model: str, id: str, shapes: Sequence[Shape]) -> None:
    stored, shard = StoredHashes(location, model), Shard(location, id)
    codes = StoredModel(location, model).codes(shard)
    for shape in shapes:
        group = stored.codes(shape, id)
        group.add(schema.HASHES, stored.hasher(shape).encode(codes, shard.levels))
        group.complete()
