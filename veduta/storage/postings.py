"""Inverted files, and the keypoints that have one. All are derived from a shard, so a store may lack them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veduta.kernels.geometry.inverted_file import Postings, Vocabulary
from veduta.kernels.packing import Packed
from veduta.storage import runs, schema
from veduta.storage.arrays import Group
from veduta.storage.runs import Run, Runs
from veduta.storage.schema import Variable
from veduta.storage.shards import Shard

KEYPOINTS = "keypoints"

_ROOTS = np.sqrt(64 * np.arange(256)).round().clip(0, 127).astype(np.uint8)
_SQUARES = (np.arange(128) ** 2 / 64).round().astype(np.uint8)


class StoredKeypoints:
    """Those of a shard's thumbnails, under `shards/SHARD/keypoints`. They depend on no model."""

    def __init__(self, shard: Shard) -> None:
        self.group = Group(shard.group.location, f"{shard.group.path}/{KEYPOINTS}")

    @staticmethod
    def arrays(lean: bool) -> list[Variable]:
        descriptors = runs.packed_form(schema.KEYPOINT_DESCRIPTORS) if lean else schema.KEYPOINT_DESCRIPTORS
        return [schema.KEYPOINT_ENDS, schema.KEYPOINT_PLACES, descriptors]

    def write(self, images: Sequence[tuple[np.ndarray, Run]], lean: bool) -> None:
        """Each image has its places and its descriptors. Those are packed as their roots, which compare."""
        places, descriptors = zip(*images, strict=True)
        if lean:
            roots = (run if isinstance(run, Packed) else _ROOTS[run] for run in descriptors)
            descriptors = tuple(runs.packed(run, runs.keypoint_packing) for run in roots)
        self.group.add(schema.KEYPOINT_ENDS, np.cumsum([0, *map(len, places)]))
        self.group.add(schema.KEYPOINT_PLACES, np.concatenate(places))
        self.group.complete(packings=runs.write_runs(self.group, schema.KEYPOINT_DESCRIPTORS, descriptors))

    @cached_property
    def ends(self) -> np.ndarray:
        return self.group.read(schema.KEYPOINT_ENDS)

    @cached_property
    def _descriptors(self) -> Runs:
        return Runs(self.group, schema.KEYPOINT_DESCRIPTORS, np.diff(self.ends), self.group.attributes())

    def read(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        values = self._descriptors.read(row)
        return self._places(row), _SQUARES[values] if self._descriptors.packing else values

    def as_stored(self, row: int) -> tuple[np.ndarray, Run]:
        return self._places(row), self._descriptors.as_stored(row)

    def _places(self, row: int) -> np.ndarray:
        return self.group.read(schema.KEYPOINT_PLACES, slice(*self.ends[row : row + 2]))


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
