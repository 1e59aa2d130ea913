"""Give a shard the features that it lacks."""

from collections.abc import Mapping
from functools import partial
from itertools import groupby

import numpy as np

from veduta.errors import ImageError, InputError
from veduta.kernels.features.pyramid import finest_area
from veduta.sources.listing import ImageFile
from veduta.storage.runs import kept_cells
from veduta.storage.shards import Shard, StoredEmbedding
from veduta.tasks.build.indexing import Features
from veduta.tasks.build.turns import host_turns

_ANY_SIZE = 10**12  # these images were let in before


def extend_shard(
    location: str, id: str, files: Mapping[int, ImageFile], features: Features, resolution: int
) -> None:
    """`files` has the file of each row that still counts. The other rows get zeros, and become void."""
    shard, cells, views = Shard(location, id), [], {}
    area, turn = partial(finest_area, resolution), host_turns()
    for file, rows in groupby(range(len(shard.records)), files.get):
        if file is None:
            counts = (np.ptp(shard.cell_spans[row]) for row in rows)
            blanks = ([np.zeros((n, own.channels), np.uint8) for own in features.grid] for n in counts)
            cells += [[kept_cells(run, features.lean) for run in blank] for blank in blanks]
            continue
        try:
            with file.local(area, turn) as path:
                for row in rows:
                    picture = file.read(path, shard.records[row].page, area, _ANY_SIZE)
                    own, views[row] = features.of(picture.image, shard.sizes(row))
                    cells.append(own)
        except ImageError as error:
            raise InputError(f"To add a feature, {file.name} must be read again, but {error}.") from error
    for backbone, made in features.embed(list(views.values())):
        embeddings = dict(zip(views, made, strict=True))
        nothing = np.zeros_like(made[0].vectors[:2])
        blank = StoredEmbedding(nothing[None, :1], nothing).kept(features.lean)
        shard.add_embeddings(backbone, [embeddings.get(row, blank) for row in range(len(cells))])
    shard.add_cells([feature.name for feature in features.grid], cells)
    shard.extended(features.versions, set(range(len(cells))) - files.keys())
