"""Tell which stored image, if any, a new one is another version of."""

import io
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from PIL import Image

from veduta.errors import DamageError
from veduta.kernels.geometry.retakes import retake_transform
from veduta.storage.lineages import Succession
from veduta.storage.shards import Place, Shard


def find_successions(location: str, candidates: Sequence[tuple[Place, Sequence[Place]]]) -> list[Succession]:
    """Each new image comes with its possible predecessors. The first that shows the same thing is taken."""
    shards, found = cache(partial(Shard, location)), []
    for (id, row), predecessors in candidates:
        for old_id, old_row in predecessors:
            new, old = shards(id), shards(old_id)
            if (transform := _transform(old, old_row, new, row)) is not None:
                before, after = old.records[old_row], new.records[row]
                in_pixels = (
                    np.diag([after.width, after.height, 1]) @ transform / [before.width, before.height, 1]
                )
                found.append(Succession(before.id, after.id, in_pixels))
                break
    return found


def _transform(old: Shard, old_row: int, new: Shard, new_row: int) -> np.ndarray | None:
    """The map between the two images' unit squares, if they show the same."""
    try:
        before = old.thumbnail(old_row)
    except DamageError:
        return None
    after = new.thumbnail(new_row)
    if before == after and old.names[old_row] == new.names[new_row]:  # this holds for a blank leaf too
        return np.eye(3)
    return retake_transform(Image.open(io.BytesIO(before)), Image.open(io.BytesIO(after)))
