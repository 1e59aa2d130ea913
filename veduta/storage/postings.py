"""Inverted files, and the keypoints that have one. All are derived from a shard, so a store may lack them."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veduta.kernels.geometry.vocabulary import Vocabulary
from veduta.kernels.packing import Packed
from veduta.storage import runs, schema
from veduta.storage.arrays import Group
from veduta.storage.held import Held
from veduta.storage.runs import Run, Runs
from veduta.storage.schema import Variable
from veduta.storage.shards import Shard

KEYPOINTS = "keypoints"

_ROOTS = np.sqrt(64 * np.arange(256)).round().clip(0, 127).astype(np.uint8)
_SQUARES = (np.arange(128) ** 2 / 64).round().astype(np.uint8)


class StoredKeypoints:
    """Those of a shard's thumbnails, under `shards/SHARD/keypoints`. They depend on no model."""

    def __init__(self, shard: Shard) -> None:
        self.group = Group(shard.group.location, f"{shard.group.path}/{KEYPOINTS}", held=shard.group.held)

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
    """The words for keypoints or a backbone's patches, under one model. The postings are in `Scans`."""

    WORDS = schema.WORD_CENTRES, schema.WORD_PLANES

    def __init__(self, location: str, model: str, feature: str, held: Held | None = None) -> None:
        self.location, self.model, self.feature = location, model, feature
        self.words = Group(location, f"models/{model}/{feature}/words", held=held)

    def write_vocabulary(self, vocabulary: Vocabulary) -> None:
        for array in self.WORDS:
            self.words.add(array, getattr(vocabulary, array.name))
        self.words.complete(digest=_digest(vocabulary))

    def digest(self) -> str:
        """It changes with the words. Format 1 does not record it."""
        return self.words.attributes().get("digest") or _digest(self.vocabulary())

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(*map(self.words.read, self.WORDS))


def _digest(vocabulary: Vocabulary) -> str:
    return hashlib.sha256(vocabulary.centres.tobytes() + vocabulary.planes.tobytes()).hexdigest()
