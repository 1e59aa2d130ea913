"""Derive from a shard what a search scans: its keypoints, its coarse cells and its inverted files."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.deep.patches import unit
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.inverted_file import Postings
from veduta.kernels.geometry.vocabulary import SAMPLES_A_WORD, WORDS, Vocabulary
from veduta.kernels.scan.coarse import pool_codes
from veduta.storage import inventory, schema
from veduta.storage.arrays import hold
from veduta.storage.bundles import Bundles, Scans
from veduta.storage.manifest import Listed, Settings
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import Place, Shard


def detect_keypoints(shard: Shard, lean: bool) -> None:
    images = []
    for row in range(len(shard.owners)):
        places, descriptors = keypoints.detect(thumbnail := Image.open(io.BytesIO(shard.thumbnail(row))))
        images.append((places / thumbnail.size, descriptors))
    StoredKeypoints(shard).write(images, lean)


def add_keypoints(location: str, id: str, lean: bool) -> None:
    detect_keypoints(Shard(location, id), lean)


def learn_words(file: InvertedFile, images: Sequence[Place]) -> None:
    """Learn from evenly spaced descriptors of each (shard, row)."""
    background, most = _background(file), WORDS * SAMPLES_A_WORD // len(images)
    readers = {id: _Descriptors(Shard(file.location, id), file.feature, background) for id, _ in images}
    each = (readers[id].of(row) for id, row in images)
    file.write_vocabulary(
        Vocabulary.fit(
            np.concatenate([descriptors[:: len(descriptors) // most + 1].copy() for descriptors in each])
        )
    )


def bundle_shard(bundles: Bundles, id: str, settings: Settings) -> None:
    """For a shard that was built before its model. It is read once, and whole."""
    shard = Shard(bundles.location, id)
    groups = inventory.shard_groups(shard, Listed.of(shard), settings, has_keypoints=True)
    groups[shard.group.path].remove(schema.THUMBNAILS)
    write_bundles(bundles, Shard(bundles.location, id, hold(bundles.location, groups)), settings)


def write_bundles(bundles: Bundles, shard: Shard, settings: Settings) -> None:
    model, learned = _learned(bundles)
    rows, postings = range(len(shard.owners)), {}
    for feature, (vocabulary, background) in learned.items():
        descriptors = _Descriptors(shard, feature, background)
        postings[feature] = Postings.of([vocabulary.encode(descriptors.of(row)) for row in rows])
    codes = np.concatenate([model.codes(shard, row) for row in rows])
    bundles.write(shard, settings, Scans(pool_codes(codes, shard.levels), postings))


class _Descriptors:
    """A shard's keypoints or patches, as a vocabulary takes them."""

    def __init__(self, shard: Shard, feature: str, background: DeepBackground | None) -> None:
        self._shard, self._feature, self._background = shard, feature, background
        self._keypoints = StoredKeypoints(shard)

    def of(self, row: int) -> np.ndarray:
        if self._background is None:
            return keypoints.rooted(self._keypoints.read(row)[1])
        return unit(self._background.whiten(self._shard.patches(self._feature, row)).astype(np.float32))


@lru_cache(1)
def _learned(bundles: Bundles) -> tuple[StoredModel, dict[str, tuple[Vocabulary, DeepBackground | None]]]:
    """A process reads the model once. The bundles' id follows from its words, so it is never stale."""
    files = [InvertedFile(bundles.location, bundles.model, name) for name in bundles.inverted]
    learned = {file.feature: (file.vocabulary(), _background(file)) for file in files}
    return StoredModel(bundles.location, bundles.model), learned


def _background(file: InvertedFile) -> DeepBackground | None:
    return None if file.feature == KEYPOINTS else StoredModel(file.location, file.model).deep(file.feature)
