"""Check a group of a store, and copy live images into a new shard."""

from collections.abc import Sequence
from contextlib import suppress

from veduta.errors import DamageError
from veduta.storage.arrays import Group
from veduta.storage.manifest import Settings
from veduta.storage.postings import StoredKeypoints
from veduta.storage.runs import kept_cells
from veduta.storage.schema import Variable
from veduta.storage.shard_writer import ShardWriter, in_row_order
from veduta.storage.shards import Shard


def check_group(location: str, path: str, arrays: Sequence[Variable]) -> list[tuple[str, str]]:
    """Return the file and the reason for each chunk that cannot be read."""
    group = Group(location, path)
    marker = [] if group.is_complete() else [(f"{path}/zarr.json", "it is missing or not marked complete")]
    return marker + [fault for array in arrays for fault in group.faults(array)]


def merge_shard(location: str, id: str, places: Sequence[tuple[str, int]], settings: Settings) -> None:
    """`places` are (shard, row). If the settings are lean, what is exact gets packed."""
    sources, new = {source: Shard(location, source) for source, _ in places}, Shard(location, id)
    images, features = [(sources[source], image) for source, image in places], settings.grid_features
    rows = in_row_order([(shard, row) for row in shard.rows_of(image)] for shard, image in images)
    lean, keypoints = settings.lean, {id: StoredKeypoints(s) for id, s in sources.items()}
    writer = ShardWriter(new)
    for backbone in settings.backbones:
        stored = (shard.stored_embedding(backbone, row) for shard, row in rows)
        writer.add_embeddings(backbone, [embedding.kept(lean) for embedding in stored])
    cells = [[kept_cells(shard.cell_runs(f).as_stored(row), lean) for f in features] for shard, row in rows]
    writer.add_cells(features, cells)
    if all(stored.group.is_complete() for stored in keypoints.values()):
        with suppress(DamageError):  # they are then detected anew
            StoredKeypoints(new).write([keypoints[shard.id].as_stored(row) for shard, row in rows], lean)
    pages = {shard.names[image]: shard.pages.get(shard.names[image], 0) for shard, image in images}
    writer.complete(
        [shard.entry(image) for shard, image in images], settings.versions, pages, settings.detail
    )
