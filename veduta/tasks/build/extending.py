"""Give a shard the features that it lacks."""

from collections.abc import Mapping
from functools import partial
from itertools import groupby

import numpy as np

from veduta.errors import ImageError, InputError
from veduta.sources.listing import ImageFile
from veduta.storage.runs import kept_cells
from veduta.storage.shard_writer import ShardWriter
from veduta.storage.shards import Shard, StoredEmbedding
from veduta.tasks.build.describing import Features, RowFeatures, close_up
from veduta.tasks.build.turns import host_turns

_ANY_SIZE = 10**12  # these images were let in before


def extend_shard(location: str, id: str, files: Mapping[int, ImageFile], features: Features) -> None:
    """`files` has the file of each image that still counts. The others get zeros, and become void."""
    shard = Shard(location, id)
    writer = ShardWriter(shard)
    described, rows = _described(shard, files, features), range(len(shard.owners))
    for backbone, made in features.embed(list(described.values())):
        embeddings = dict(zip(described, made, strict=True))
        nothing = np.zeros_like(made[0].vectors[:2])
        blank = StoredEmbedding(nothing[None, :1], nothing).kept(features.lean)
        writer.add_embeddings(backbone, [embeddings.get(row, blank) for row in rows])

    def blank_cells(row: int) -> list:
        shapes = [(np.ptp(shard.cell_spans[row]), feature.channels) for feature in features.grid]
        return [kept_cells(np.zeros(shape, np.uint8), features.lean) for shape in shapes]

    cells = [described[row].cells if row in described else blank_cells(row) for row in rows]
    writer.add_cells([feature.name for feature in features.grid], cells)
    writer.extend(features.versions, set(range(len(shard.records))) - files.keys())


def _described(shard: Shard, files: Mapping[int, ImageFile], features: Features) -> dict[int, RowFeatures]:
    described, turn = {}, host_turns()
    area = partial(features.area_to_read, has_zones=len(shard.owners) > len(shard.records))
    for file, images in groupby(sorted(files), files.__getitem__):
        try:
            with file.local(area, turn) as path:
                for image in images:
                    picture = file.read(path, shard.records[image].page, area, _ANY_SIZE)
                    described[image] = features.of(picture.image, shard.sizes(image))
                    for row in shard.rows_of(image)[1:]:
                        sizes = shard.sizes(row)
                        described[row] = features.of(close_up(picture, shard.boxes[row], sizes[0]), sizes)
        except ImageError as error:
            raise InputError(f"To add a feature, {file.name} must be read again, but {error}.") from error
    return described
