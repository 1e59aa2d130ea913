"""A shard on a disk is read image by image, until reading it whole pays."""

import math

import pytest

from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import CachedShard, Codes


@pytest.mark.parametrize(("room", "is_whole_at_last"), [(math.inf, True), (0, False)])
def test_a_shard_is_cached_whole_after_as_many_single_reads_as_it_has_rows(small, room, is_whole_at_last):
    def read(layer, row):
        return CachedShard(store.bundles, listed, store.bitmaps[listed.id], room).image(layer, row)

    store = Snapshot(small.store)
    (listed,) = store.manifest.shards
    for layer in ("hog", Codes(store.model)):
        singly = [read(layer, row) for row in range(listed.rows)]
        assert not CACHE.has(store.location, (listed.id, layer))
        assert all((read(layer, row) == cells).all() for row, cells in enumerate(singly))
        assert CACHE.has(store.location, (listed.id, layer)) == is_whole_at_last
