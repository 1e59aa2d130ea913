"""The Dask reduction that learns a collection's model."""

import hashlib
import heapq
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from dask import delayed
from distributed import Client

from veduta.kernels.features.grid import FEATURES
from veduta.kernels.features.pyramid import RESOLUTION, finest_area
from veduta.storage.manifest import Settings
from veduta.storage.models import StoredModel
from veduta.storage.shards import ImageRecord, Place, Shard
from veduta.tasks.build import statistics

SAMPLE_IMAGES = 256
SAMPLE_TILES = 8192
SAMPLE_CLOSE_UPS = 3
PARTS = 8


def sample_names(names: Iterable[str], resolution: int) -> set[str]:
    """The files that a model is learned from. Names decide, because they are known before any is read."""
    return set(heapq.nsmallest(_wanted(resolution), set(names), key=_hashed))


def fit_model(
    client: Client, location: str, settings: Settings, images: Mapping[tuple[str, int], ImageRecord]
) -> str:
    """Learn a model from the images, given by (shard, row), and return its id.

    The sample's parts and the order of the sums follow from the files' digests. So the model is the
    same whatever the shards, the workers and the order in which images came.
    """
    sample = sample_of(images, settings.resolution)
    keys = list(sample)
    custom = [settings.versions[name] for name in settings.grid_features if name not in FEATURES]
    form = ["lean"] if settings.lean else []
    if settings.close_ups is not None or settings.resolution_was_raised:
        form.append(repr(settings.detail))
    id = hashlib.sha256(json.dumps([settings.grid_features, keys, *custom, *form]).encode()).hexdigest()[:16]
    if StoredModel(location, id).group.is_complete():
        return id
    sample = with_close_ups(location, sample)
    features, most = settings.grid_features, SAMPLE_TILES // len(sample)
    tiles = [delayed(statistics.sample_tiles)(location, part, features, most) for part in in_parts(sample)]
    sums = total([delayed(statistics.cell_sums)(part) for part in tiles])
    spectra = total([delayed(statistics.periodograms)(part, sums) for part in tiles])
    client.compute(delayed(statistics.write_model)(location, id, features, sums, spectra)).result()
    return id


def sample_of(images: Mapping[tuple[str, int], ImageRecord], resolution: int) -> dict[tuple, tuple[str, int]]:
    """The (shard, row) of each distinct image of the sample, by its digest and page."""
    names = sample_names((record.name for record in images.values()), resolution)
    distinct = {(r.digest, r.page): place for place, r in images.items() if r.name in names}
    return {key: distinct[key] for key in sorted(distinct, key=_hashed)[: _wanted(resolution)]}


def with_close_ups(location: str, sample: Mapping[tuple, Place]) -> dict[tuple, Place]:
    """A search meets those as often as whole images. Each image is followed by its largest few."""
    shard = cache(partial(Shard, location))
    return {
        (*key, n): (id, row)
        for key, (id, image) in sample.items()
        for n, row in enumerate(shard(id).rows_of(image)[: 1 + SAMPLE_CLOSE_UPS])
    }


def in_parts(sample: Mapping[tuple, tuple[str, int]]) -> list[list[tuple[str, int]]]:
    return [list(sample.values())[n::PARTS] for n in range(min(PARTS, len(sample)))]


def _wanted(resolution: int) -> int:
    return max(int(SAMPLE_IMAGES * min(finest_area(RESOLUTION) / finest_area(resolution), 1)), 64)


def _hashed(key: object) -> bytes:
    return hashlib.sha256(repr(key).encode()).digest()


def total(terms: Sequence[Any]) -> Any:
    """Add in a tree of fixed shape."""
    half = len(terms) // 2
    return delayed(statistics.add)(total(terms[:half]), total(terms[half:])) if half else terms[0]
