"""One image's stored features as labelled arrays."""

import numpy as np
import xarray as xr

from veduta.kernels.features.cells import CELL
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.summary import DECODED


def labelled_pyramid(corpus: Corpus, image: str, page: int | None) -> xr.DataTree:
    id, row = find_image(corpus, image, page)
    shard = (snapshot := corpus.holder(id, row)).shard(id)
    (own_page, width, height), nodes = shard.frames[row], {}
    cells = {name: shard.pyramid(name, row) for name in snapshot.features}
    for n, (across, down) in enumerate(shard.sizes(row)):
        level = {name: levels[n] for name, levels in cells.items()}
        nodes[f"level_{n}"] = _grid(level, CELL * width / across, CELL * height / down)
    for name in snapshot.manifest.settings.backbones:
        patches = shard.patches(name, row)
        nodes[name] = _grid({name: patches}, width / patches.shape[1], height / len(patches))
    root = xr.Dataset(attrs={"image": image, "page": own_page, "width": width, "height": height})
    if snapshot.manifest.settings.lean:
        root.attrs["note"] = DECODED
    return xr.DataTree.from_dict({"/": root, **nodes})


def _grid(features: dict[str, np.ndarray], wide: float, tall: float) -> xr.Dataset:
    """`x` and `y` are the cells' centres, in pixels of the original image."""
    rows, columns, _ = next(iter(features.values())).shape
    return xr.Dataset(
        {name: (("y", "x", f"{name}_channel"), cells) for name, cells in features.items()},
        {"y": (np.arange(rows) + 0.5) * tall, "x": (np.arange(columns) + 0.5) * wide},
    )
