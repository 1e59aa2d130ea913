"""Write what follows from a model: the backbones' statistics, the words, and each shard's bundles."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from dask import delayed
from distributed import Client

from veduta import backbones
from veduta.cluster.progress import follow
from veduta.kernels.deep import calibration
from veduta.pipeline.build.fitting import in_parts, sample_of, total, with_close_ups
from veduta.storage.bundles import Bundles
from veduta.storage.files.places import concurrently
from veduta.storage.manifest import Listed, Manifest
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import ImageRecord, Place, Shard
from veduta.tasks.build import deriving, statistics


def derive(
    client: Client,
    location: str,
    manifest: Manifest,
    images: Mapping[Place, ImageRecord],
    progress: bool,
    added: Collection[str] = (),
) -> Manifest:
    """Write what a manifest's model and shards still lack.

    Any statistics of a backbone that is just `added` are from before it was dropped, and do not count.
    """
    _add_keypoints(client, location, manifest, progress)
    bundles = _learn(client, location, manifest, images, added)

    def is_bundled(listed: Listed) -> bool:
        return bundles.group(listed.id).is_complete()

    sizes = {
        client.submit(deriving.bundle_shard, bundles, listed.id, manifest.settings, pure=False): listed.images
        for listed, done in zip(
            manifest.shards, concurrently(location, is_bundled, manifest.shards), strict=True
        )
        if not done
    }
    follow(client, "Filing", sizes, progress)
    return replace(manifest, inverted=bundles.inverted, coarse=True, bundles=bundles.id)


def _add_keypoints(client: Client, location: str, manifest: Manifest, progress: bool) -> None:
    """A shard lacks them if release 0.2.0 wrote it, or after damage."""

    def has_keypoints(listed: Listed) -> bool:
        return StoredKeypoints(Shard(location, listed.id)).group.is_complete()

    lean, shards = manifest.settings.lean, manifest.shards
    sizes = {
        client.submit(deriving.add_keypoints, location, listed.id, lean, pure=False): listed.images
        for listed, done in zip(shards, concurrently(location, has_keypoints, shards), strict=True)
        if not done
    }
    follow(client, "Finding keypoints", sizes, progress)


def _learn(
    client: Client,
    location: str,
    manifest: Manifest,
    images: Mapping[Place, ImageRecord],
    added: Collection[str],
) -> Bundles:
    """Give the model its backbones' statistics and its words."""
    model, settings = StoredModel(location, str(manifest.model)), manifest.settings
    sample = cache(lambda: with_close_ups(location, sample_of(images, settings.resolution)))
    for name in settings.backbones:
        if name in added or not model.deep_group(name).is_complete():
            parts = in_parts(sample())
            sums = total([delayed(statistics.patch_sums)(location, name, part) for part in parts])
            client.compute(delayed(statistics.write_deep)(location, model.id, name, sums)).result()
        if not model.calibration(name):
            few = list(sample().values())[: calibration.IMAGES]
            client.submit(statistics.calibrate, location, model.id, name, few, pure=False).result()
    names = KEYPOINTS, *(name for name in settings.backbones if backbones.find(name).fit_scale)
    files = [InvertedFile(location, model.id, name) for name in names]
    fresh = [file for file in files if file.feature in added or not file.words.is_complete()]
    client.gather([client.submit(deriving.learn_words, f, [*sample().values()], pure=False) for f in fresh])
    basis = settings.versions, settings.networks, [file.digest() for file in files]
    return Bundles(location, model.id, hashlib.sha256(repr(basis).encode()).hexdigest()[:16], names)
