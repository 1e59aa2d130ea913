"""Inverted files, and the keypoints that have one. All are derived from a shard, so a store may lack them."""

from functools import cached_property

import numpy as np

from veduta.kernels.geometry.inverted_file import Postings, Vocabulary
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.shards import Shard

KEYPOINTS = "keypoints"


class StoredKeypoints:
    """Those of a shard's thumbnails, under `shards/SHARD/keypoints`. They depend on no model."""

    ARRAYS = schema.KEYPOINT_ENDS, schema.KEYPOINT_PLACES, schema.KEYPOINT_DESCRIPTORS

    def __init__(self, shard: Shard) -> None:
        self.group = Group(shard.group.location, f"{shard.group.path}/{KEYPOINTS}")

    def write(self, images: list[tuple[np.ndarray, np.ndarray]]) -> None:
        ends = np.cumsum([0, *(len(places) for places, _ in images)])
        for array, values in zip(
            self.ARRAYS, (ends, *map(np.concatenate, zip(*images, strict=True))), strict=True
        ):
            self.group.add(array, values)
        self.group.complete()

    @cached_property
    def ends(self) -> np.ndarray:
        return self.group.read(schema.KEYPOINT_ENDS)

    def read(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(*self.ends[row : row + 2])
        return self.group.read(schema.KEYPOINT_PLACES, span), self.group.read(
            schema.KEYPOINT_DESCRIPTORS, span
        )


class InvertedFile:
    """Over keypoints or a backbone's patches, under one model."""

    WORDS = schema.WORD_CENTRES, schema.WORD_PLANES
    POSTINGS = schema.POSTING_STARTS, schema.POSTING_ROWS, schema.POSTING_SIGNATURES

    def __init__(self, location: str, model: str, feature: str) -> None:
        self.location, self.model, self.feature = location, model, feature
        self.words = Group(location, f"models/{model}/{feature}/words")

    def group(self, shard: str) -> Group:
        return Group(self.location, f"codes/{self.model}/{shard}/{self.feature}")

    def write_vocabulary(self, vocabulary: Vocabulary) -> None:
        for array in self.WORDS:
            self.words.add(array, getattr(vocabulary, array.name))
        self.words.complete()

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(*map(self.words.read, self.WORDS))

    def write_postings(self, shard: str, postings: Postings) -> None:
        for array, values in zip(self.POSTINGS, postings, strict=True):
            self.group(shard).add(array, values)
        self.group(shard).complete()

    def postings(self, shard: str) -> Postings:
        return Postings(*map(self.group(shard).read, self.POSTINGS))
