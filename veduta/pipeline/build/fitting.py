"""The Dask reduction that learns a collection's model."""

import hashlib
import heapq
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dask import delayed
from distributed import Client

from veduta import backbones
from veduta.cluster.progress import follow
from veduta.kernels.deep import calibration
from veduta.kernels.features.grid import FEATURES
from veduta.kernels.features.pyramid import RESOLUTION, finest_area
from veduta.storage.manifest import Manifest, Settings
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import ImageRecord, Shard
from veduta.tasks.build import inverting, statistics
from veduta.tasks.build.coding import encode_shard, pool_shard

SAMPLE_IMAGES = 256
SAMPLE_TILES = 8192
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
    sample = _sample(images, settings.resolution)
    keys = list(sample)
    own = [settings.versions[name] for name in settings.grid_features if name not in FEATURES]
    id = hashlib.sha256(json.dumps([settings.grid_features, keys, *own]).encode()).hexdigest()[:16]
    if StoredModel(location, id).group.is_complete():
        return id
    features, most = settings.grid_features, SAMPLE_TILES // len(keys)
    tiles = [delayed(statistics.sample_tiles)(location, part, features, most) for part in _parts(sample)]
    sums = _total([delayed(statistics.cell_sums)(part) for part in tiles])
    spectra = _total([delayed(statistics.periodograms)(part, sums) for part in tiles])
    client.compute(delayed(statistics.write_model)(location, id, features, sums, spectra)).result()
    return id


def derive(
    client: Client,
    location: str,
    manifest: Manifest,
    images: Mapping[tuple[str, int], ImageRecord],
    progress: bool,
    added: Collection[str] = (),
) -> Manifest:
    """Write what a manifest still lacks: each backbone's statistics, and each shard's codes and postings.

    Any statistics of a backbone that is just `added` are from before it was dropped, and do not count.
    """
    model, settings = str(manifest.model), manifest.settings
    for name in settings.backbones:
        if name in added or not StoredModel(location, model).deep_group(name).is_complete():
            parts = _parts(_sample(images, settings.resolution))
            sums = _total([delayed(statistics.patch_sums)(location, name, part) for part in parts])
            client.compute(delayed(statistics.write_deep)(location, model, name, sums)).result()
        if not StoredModel(location, model).calibration(name):
            few = list(_sample(images, settings.resolution).values())[: calibration.IMAGES]
            client.submit(statistics.calibrate, location, model, name, few, pure=False).result()
    sizes = {
        client.submit(
            encode_shard, location, model, shard.id, settings.grid_features, pure=False
        ): shard.images
        for shard in manifest.shards
        if not Shard(location, shard.id).code_group(model).is_complete()
    }
    follow(client, "Encoding", sizes, progress)
    sizes = {
        client.submit(pool_shard, location, model, shard.id, pure=False): shard.images
        for shard in manifest.shards
        if not Shard(location, shard.id).coarse_group(model).is_complete()
    }
    follow(client, "Pooling", sizes, progress)
    sizes = {
        client.submit(inverting.detect_keypoints, location, shard.id, pure=False): shard.images
        for shard in manifest.shards
        if not StoredKeypoints(Shard(location, shard.id)).group.is_complete()
    }
    follow(client, "Finding keypoints", sizes, progress)
    names = KEYPOINTS, *(name for name in settings.backbones if backbones.find(name).fit_scale)
    files = [InvertedFile(location, model, name) for name in names]
    fresh = [file for file in files if file.feature in added or not file.words.is_complete()]
    for group in (file.group(shard.id) for file in fresh for shard in manifest.shards):
        if group.is_complete():  # so that a run that is cut short leaves none under other words
            group.update(complete=False)
    sample = list(_sample(images, settings.resolution).values()) if fresh else []
    client.gather([client.submit(inverting.learn_words, file, sample, pure=False) for file in fresh])
    for file in files:
        sizes = {
            client.submit(inverting.invert_shard, file, shard.id, shard.images, pure=False): shard.images
            for shard in manifest.shards
            if not file.group(shard.id).is_complete()
        }
        follow(client, f"Filing {file.feature}", sizes, progress)
    return replace(manifest, inverted=names, coarse=True)


def _sample(images: Mapping[tuple[str, int], ImageRecord], resolution: int) -> dict[tuple, tuple[str, int]]:
    """The (shard, row) of each distinct image of the sample, by its digest and page."""
    names = sample_names((record.name for record in images.values()), resolution)
    distinct = {(r.digest, r.page): place for place, r in images.items() if r.name in names}
    return {key: distinct[key] for key in sorted(distinct, key=_hashed)[: _wanted(resolution)]}


def _parts(sample: Mapping[tuple, tuple[str, int]]) -> list[list[tuple[str, int]]]:
    return [list(sample.values())[n::PARTS] for n in range(min(PARTS, len(sample)))]


def _wanted(resolution: int) -> int:
    return max(int(SAMPLE_IMAGES * min(finest_area(RESOLUTION) / finest_area(resolution), 1)), 64)


def _hashed(key: object) -> bytes:
    return hashlib.sha256(repr(key).encode()).digest()


def _total(terms: Sequence[Any]) -> Any:
    """Add in a tree of fixed shape."""
    half = len(terms) // 2
    return delayed(statistics.add)(_total(terms[:half]), _total(terms[half:])) if half else terms[0]
