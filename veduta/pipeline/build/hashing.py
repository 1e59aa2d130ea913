"""Build a store's hash codes: learn the functions, hash each shard, publish."""

import hashlib
import os
from collections.abc import Callable, Sequence

from distributed import Client

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import follow, say
from veduta.errors import InputError
from veduta.kernels.learn.exemplar import LONGEST, MOST_CELLS
from veduta.pipeline.build.planning import live_images
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.summary import DECODED
from veduta.storage.files import locks
from veduta.storage.hashes import Shape, StoredHashes, parse_shape, shape_name
from veduta.tasks.build.hashing import hash_shard, learn_hashes

SHAPES = "12x12", "14x10", "10x14"
SAMPLE_IMAGES = 256


def build_hashes(
    store: str | os.PathLike[str],
    shapes: str | Sequence[str] | None = None,
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> list[str]:
    """Compute the codes that `miner="hash"` needs, and return every shape that is now up to date.

    What is already there is kept, so this also resumes a run and catches up with a store that has grown.

    Args:
        store: A store that `index` wrote.
        shapes: Windows as width x height in cells. By default "12x12", "14x10" and "10x14".
        client: A Dask client, an address or a `Cluster`. By default a cluster is started in this process.
        workers: How many threads that cluster has. By default one a core.
        progress: Show the dashboard's link and progress bars on standard error.
    """
    wanted = list(dict.fromkeys(map(_shape, [shapes] if isinstance(shapes, str) else shapes or SHAPES)))
    location = Snapshot(store).location
    with connect(client, workers, progress=progress) as dask, locks.sole_writer(location) as still_mine:
        return _build(dask, Snapshot(location), wanted, still_mine, progress)


def _build(
    dask: Client, snapshot: Snapshot, wanted: Sequence[Shape], still_mine: Callable[[], None], progress: bool
) -> list[str]:
    stored = StoredHashes(snapshot.location, str(snapshot.manifest.model))
    if progress and snapshot.manifest.settings.lean:
        say(DECODED)
    with computing():
        if unlearned := [shape for shape in wanted if not stored.functions(shape).is_complete()]:
            sample = _sample(snapshot)
            sizes = {
                dask.submit(learn_hashes, snapshot.location, stored.model, shape, sample, pure=False): 1
                for shape in unlearned
            }
            follow(dask, "Learning", sizes, progress)
            still_mine()
        sizes = {
            dask.submit(
                hash_shard, snapshot.location, stored.model, shard.id, lacking, pure=False
            ): shard.images
            for shard in snapshot.manifest.shards
            if (lacking := [shape for shape in wanted if not stored.codes(shape, shard.id).is_complete()])
        }
        follow(dask, "Hashing", sizes, progress)
    live = {shard.id for shard in snapshot.manifest.shards}
    for shape in wanted:
        still_mine()
        stored.publish(shape, live)
    return [shape_name(shape) for shape, shards in stored.published().items() if live <= shards]


def _shape(name: str) -> Shape:
    try:
        rows, columns = parse_shape(str(name).lower())
    except ValueError:
        rows = columns = 0
    if min(rows, columns) < 2 or max(rows, columns) > LONGEST or rows * columns > MOST_CELLS:
        raise InputError(
            f"A shape is a width and a height in cells, such as 14x10: each from 2 to {LONGEST}, "
            f"and {MOST_CELLS} cells at most. Got {name!r}."
        )
    return rows, columns


def _sample(snapshot: Snapshot) -> list[tuple[str, int]]:
    """Some live images as (shard, row), chosen and ordered by their content."""
    places = {
        hashlib.sha256(repr((record.digest, record.page)).encode()).digest(): place
        for place, record in live_images(snapshot.location, snapshot.manifest).items()
    }
    return [places[key] for key in sorted(places)[:SAMPLE_IMAGES]]
