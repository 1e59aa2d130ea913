"""Write what follows from a model: the backbones' statistics, and each shard's coarse cells and postings."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from dask import delayed
from distributed import Client

from veduta import backbones
from veduta.cluster.progress import follow
from veduta.kernels.deep import calibration
from veduta.pipeline.build.fitting import in_parts, sample_of, total, with_close_ups
from veduta.storage.manifest import Manifest
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import ImageRecord, Shard
from veduta.tasks.build import inverting, statistics
from veduta.tasks.build.coding import pool_shard


def derive(
    client: Client,
    location: str,
    manifest: Manifest,
    images: Mapping[tuple[str, int], ImageRecord],
    progress: bool,
    added: Collection[str] = (),
) -> Manifest:
    """Write what a manifest still lacks: each backbone's statistics, and what follows for each shard.

    Any statistics of a backbone that is just `added` are from before it was dropped, and do not count.
    """
    model, settings = str(manifest.model), manifest.settings
    sample = cache(lambda: with_close_ups(location, sample_of(images, settings.resolution)))
    for name in settings.backbones:
        if name in added or not StoredModel(location, model).deep_group(name).is_complete():
            parts = in_parts(sample())
            sums = total([delayed(statistics.patch_sums)(location, name, part) for part in parts])
            client.compute(delayed(statistics.write_deep)(location, model, name, sums)).result()
        if not StoredModel(location, model).calibration(name):
            few = list(sample().values())[: calibration.IMAGES]
            client.submit(statistics.calibrate, location, model, name, few, pure=False).result()
    sizes = {
        client.submit(pool_shard, location, model, shard.id, pure=False): shard.images
        for shard in manifest.shards
        if not Shard(location, shard.id).coarse_group(model).is_complete()
    }
    follow(client, "Pooling", sizes, progress)
    sizes = {
        client.submit(inverting.detect_keypoints, location, shard.id, settings.lean, pure=False): shard.images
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
    client.gather([client.submit(inverting.learn_words, f, [*sample().values()], pure=False) for f in fresh])
    for file in files:
        sizes = {
            client.submit(inverting.invert_shard, file, shard.id, shard.rows, pure=False): shard.images
            for shard in manifest.shards
            if not file.group(shard.id).is_complete()
        }
        follow(client, f"Filing {file.feature}", sizes, progress)
    return replace(manifest, inverted=names, coarse=True)
