"""Check a group of a store, and copy live images into a new shard."""

from collections.abc import Sequence

from veduta.storage.arrays import Group
from veduta.storage.manifest import Settings
from veduta.storage.schema import Variable
from veduta.storage.shards import Shard


def check_group(location: str, path: str, arrays: Sequence[Variable]) -> list[tuple[str, str]]:
    """Return the file and the reason for each chunk that cannot be read."""
    group = Group(location, path)
    marker = [] if group.is_complete() else [(f"{path}/zarr.json", "it is missing or not marked complete")]
    return marker + [fault for array in arrays for fault in group.faults(array)]


def merge_shard(location: str, id: str, places: Sequence[tuple[str, int]], settings: Settings) -> None:
    """`places` are (shard, row)."""
    sources, new = {source: Shard(location, source) for source, _ in places}, Shard(location, id)
    rows, features = [(sources[source], row) for source, row in places], settings.grid_features
    entries = [shard.entry(row) for shard, row in rows]
    for backbone in settings.backbones:
        new.add_embeddings(backbone, [shard.embedding(backbone, row) for shard, row in rows])
    new.add_cells(features, [[shard.cells(name, row) for name in features] for shard, row in rows])
    pages = {shard.names[row]: shard.pages.get(shard.names[row], 0) for shard, row in rows}
    new.write(entries, settings.versions, pages)
