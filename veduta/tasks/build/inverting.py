"""Derive a shard's keypoints from its thumbnails, learn words, and file a shard's descriptors under them."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from veduta.kernels.deep.patches import unit
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.inverted_file import SAMPLES_A_WORD, WORDS, Postings, Vocabulary
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.shards import Place, Shard


def detect_keypoints(location: str, id: str, lean: bool) -> None:
    shard, images = Shard(location, id), []
    for row in range(len(shard.owners)):
        places, descriptors = keypoints.detect(thumbnail := Image.open(io.BytesIO(shard.thumbnail(row))))
        images.append((places / thumbnail.size, descriptors))
    StoredKeypoints(shard).write(images, lean)


def learn_words(file: InvertedFile, images: Sequence[Place]) -> None:
    """Learn from evenly spaced descriptors of each (shard, row)."""
    readers, most = {id: _reader(file, id) for id, _ in images}, WORDS * SAMPLES_A_WORD // len(images)
    each = (readers[id](row) for id, row in images)
    file.write_vocabulary(
        Vocabulary.fit(np.concatenate([own[:: len(own) // most + 1].copy() for own in each]))
    )


def invert_shard(file: InvertedFile, id: str, rows: int) -> None:
    vocabulary, descriptors = file.vocabulary(), _reader(file, id)
    file.write_postings(id, Postings.of([vocabulary.encode(descriptors(row)) for row in range(rows)]))


def _reader(file: InvertedFile, id: str) -> Callable[[int], np.ndarray]:
    shard = Shard(file.location, id)
    if file.feature == KEYPOINTS:
        stored = StoredKeypoints(shard)
        return lambda row: keypoints.rooted(stored.read(row)[1])
    background = StoredModel(file.location, file.model).deep(file.feature)
    return lambda row: unit(background.whiten(shard.patches(file.feature, row)).astype(np.float32))
