"""A store as it was when it was opened, with its model read once."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from veduta.errors import StoreError
from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.geometry.vocabulary import Vocabulary
from veduta.kernels.learn.background import Background
from veduta.kernels.scan.windows import Template
from veduta.pipeline.snapshot.image_table import Facts, ImageTable
from veduta.storage import inventory
from veduta.storage.arrays import hold
from veduta.storage.bundles import Bundles
from veduta.storage.files.places import concurrently, is_remote, locate
from veduta.storage.manifest import read_manifest
from veduta.storage.models import StoredModel
from veduta.storage.postings import InvertedFile
from veduta.storage.revisions import revision
from veduta.storage.shards import Place

T = TypeVar("T")

OPEN_SHARDS = 128
"""The driver keeps the tables of so many, at about a megabyte each."""


class Snapshot:
    """A published store. `features` are those on the grid. For `preload`, see `veduta.open`.

    Its matches give `name` as their store. Its images are numbered as in its `table`, and `live` says
    which of them count. A narrowed copy has fewer.
    """

    def __init__(self, store: str | os.PathLike[str], preload: bool = True, name: str | None = None) -> None:
        self.location, self.preload, self.name = locate(store), preload, name
        self._revision = revision(self.location)  # first, so that it is never newer than the manifest
        self.manifest = read_manifest(self.location)
        if self.manifest.model is None:
            raise StoreError(
                f"The store {self.location} holds no finished collection. Run `veduta index` on it again."
            )
        self.features, self.model = self.manifest.settings.grid_features, self.manifest.model
        self.bundles, self._read = Bundles.of(self.location, self.manifest), dict[str, Any]()
        self._reading = threading.RLock()
        self.shard = lru_cache(OPEN_SHARDS)(self.bundles.shard)
        self._starts = np.cumsum([0, *(listed.images for listed in self.manifest.shards)])
        self._first = {listed.id: int(self._starts[n]) for n, listed in enumerate(self.manifest.shards)}
        self.shard_ids, self.live = self._first.keys(), np.ones(self._starts[-1], bool)
        for listed in self.manifest.shards:
            self.live[self._first[listed.id] + np.array(listed.removed, int)] = False

    def is_outdated(self) -> bool:
        """Whether another manifest has been published since."""
        now = revision(self.location)
        if now is not None and now == self._revision:
            return False
        if read_manifest(self.location) != self.manifest:
            return True
        self._revision = now
        return False

    @property
    def state(self) -> str:
        """A digest that changes with the store's images, its model and its metadata."""
        parts = self.manifest.settings, self.model, self.manifest.catalogue, self.manifest.shards
        return self.once("state", lambda: hashlib.sha256(ascii(parts).encode()).hexdigest()[:16])

    @property
    def folder(self) -> str | None:
        """Where the images were indexed, if that is a folder of this machine."""
        source = self.manifest.source
        return source[0] if source and not self.name and Path(source[0]).is_dir() else None

    @property
    def images(self) -> int:
        return int(np.count_nonzero(self.live))

    def number(self, place: Place) -> int:
        return self._first[place[0]] + place[1]

    def places(self, numbers: np.ndarray) -> list[Place]:
        shards = np.searchsorted(self._starts, numbers, "right") - 1
        rows = zip(shards.tolist(), (numbers - self._starts[shards]).tolist(), strict=True)
        return [(self.manifest.shards[n].id, row) for n, row in rows]

    def has(self, id: str, row: int) -> bool:
        return id in self._first and bool(self.live[self.number((id, row))])

    def keeping(self, live: np.ndarray) -> Snapshot:
        """Return the collection with another mask of `live` images."""
        narrowed = copy(self)
        narrowed.live = live
        vars(narrowed).pop("bitmaps", None)
        return narrowed

    def without(self, places: Iterable[Place]) -> Snapshot:
        return self.keeping(self.live & ~self._mask(places))

    def only(self, places: Iterable[Place]) -> Snapshot:
        """Return a collection of a few images."""
        narrowed = self.keeping(self._mask(places))
        narrowed.preload = False
        return narrowed

    def sample(self, every: int) -> Snapshot:
        """Return about one image in `every`, by their contents alone. Identical files count once."""
        ids, mask = self.table.ids, np.zeros_like(self.live)
        numbers = np.flatnonzero(self.live & (ids % every == 0))
        mask[numbers[np.unique(ids[numbers], return_index=True)[1]]] = True
        return self.keeping(mask)

    def _mask(self, places: Iterable[Place]) -> np.ndarray:
        mask = np.zeros_like(self.live)
        mask[[self.number(place) for place in places if place[0] in self._first]] = True
        return mask

    @cached_property
    def bitmaps(self) -> dict[str, bytes]:
        """For each shard that has live images, a bit for each of its images."""
        masks = zip(self._first, np.split(self.live, self._starts[1:-1]), strict=True)
        return {id: np.packbits(mask).tobytes() for id, mask in masks if mask.any()}

    def read_ahead(self, places: Iterable[Place]) -> None:
        """Open at once the shards of some rows, where each request takes a while."""
        if is_remote(self.location):
            ids = [id for id in dict.fromkeys(id for id, _ in places) if id in self._first]
            concurrently(self.location, self.shard, ids[:OPEN_SHARDS])

    @property
    def table(self) -> ImageTable:
        return self.once("table", partial(ImageTable.of, self.location, self.manifest))

    def facts(self, place: Place) -> Facts:
        return self.table.facts(self.number(place))

    @property
    def _model(self) -> StoredModel:
        def read() -> StoredModel:
            groups = inventory.model_groups(self.location, self.manifest)
            return StoredModel(self.location, self.model, hold(self.location, groups))

        return self.once("model", read)

    @property
    def backgrounds(self) -> dict[str, Background]:
        return self.once("backgrounds", lambda: self._model.backgrounds(self.features))

    def deep(self, backbone: str) -> DeepBackground:
        return self.once(f"deep/{backbone}", partial(self._model.deep, backbone))

    def calibration(self, backbone: str) -> Calibration:
        return self.once(
            f"calibration/{backbone}", lambda: self._model.calibration(backbone) or Calibration()
        )

    def vocabulary(self, feature: str) -> Vocabulary:
        return self.once(
            f"words/{feature}",
            InvertedFile(self.location, self.model, feature, self._model.group.held).vocabulary,
        )

    def once(self, name: str, read: Callable[[], T]) -> T:
        """Narrowed copies share what was read."""
        with self._reading:
            if name not in self._read:
                self._read[name] = read()
        return self._read[name]

    def on_codes(self, template: Template, features: Sequence[str]) -> Template:
        """Turn a template on some features' cells into one on the codes."""
        owners = np.repeat(self.features, [len(self.backgrounds[name].mean) for name in self.features])
        return self._model.coder.template(
            template, np.concatenate([np.flatnonzero(owners == name) for name in features])
        )
