"""A store as it was when it was opened, with its model read once."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from veduta.errors import StoreError
from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.geometry.inverted_file import Vocabulary
from veduta.kernels.learn.background import Background
from veduta.kernels.scan.windows import Template
from veduta.sources.catalogue import Catalogue
from veduta.storage.files.places import locate
from veduta.storage.manifest import Manifest, read_manifest
from veduta.storage.models import StoredModel
from veduta.storage.postings import InvertedFile
from veduta.storage.revisions import revision
from veduta.storage.shards import Shard

T = TypeVar("T")


class Snapshot:
    """A published store. `features` are those on the grid. For `preload`, see `veduta.open`.

    Its matches give `name` as their store. A narrowed copy has another `manifest` than the `published`.
    """

    def __init__(self, store: str | os.PathLike[str], preload: bool = True, name: str | None = None) -> None:
        self.location, self.preload, self.name = locate(store), preload, name
        self._revision = revision(self.location)  # first, so that it is never newer than the manifest
        self.manifest = self.published = read_manifest(self.location)
        if self.manifest.model is None:
            raise StoreError(
                f"The store {self.location} holds no finished collection. Run `veduta index` on it again."
            )
        self.features = self.manifest.settings.grid_features
        self.model, self._model = self.manifest.model, StoredModel(self.location, self.manifest.model)
        self._read: dict[str, Any] = {}
        self.shard_ids = {listed.id for listed in self.manifest.shards}
        self.shard = cache(partial(Shard, self.location))

    def is_outdated(self) -> bool:
        """Whether another manifest has been published since."""
        now = revision(self.location)
        if now is not None and now == self._revision:
            return False
        if read_manifest(self.location) != self.published:
            return True
        self._revision = now
        return False

    def without(self, places: Iterable[tuple[str, int]]) -> Snapshot:
        """Return the collection less some images, given as (shard, row)."""
        gone = {listed.id: set(listed.removed) for listed in self.manifest.shards}
        for id, row in places:
            gone.get(id, set()).add(row)
        shards = tuple(
            replace(listed, removed=tuple(sorted(gone[listed.id]))) for listed in self.manifest.shards
        )
        return self._with(replace(self.manifest, shards=shards))

    @property
    def live(self) -> np.ndarray:
        """For each row of each shard, end to end, whether it counts."""
        live = np.ones((starts := self._starts)[-1], bool)
        for listed, start in zip(self.manifest.shards, starts, strict=False):
            live[start + np.array(listed.removed, int)] = False
        return live

    def keeping(self, live: np.ndarray) -> Snapshot:
        """Return the collection with another mask of `live` rows."""
        gone = (np.flatnonzero(~own).tolist() for own in np.split(live, self._starts[1:]))
        shards = (
            replace(listed, removed=tuple(rows))
            for listed, rows in zip(self.manifest.shards, gone, strict=False)
        )
        return self._with(replace(self.manifest, shards=tuple(shards)))

    @property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(listed.images for listed in self.manifest.shards)])

    def _with(self, manifest: Manifest) -> Snapshot:
        (other := copy(self)).manifest = manifest
        return other

    def has(self, id: str, row: int) -> bool:
        return any(listed.id == id and row not in listed.removed for listed in self.manifest.shards)

    def only(self, places: Collection[tuple[str, int]]) -> Snapshot:
        """Return a collection of a few images, given as (shard, row)."""
        ids, narrowed = {id for id, _ in places}, copy(self)
        shards = tuple(
            replace(
                listed, removed=tuple(row for row in range(listed.images) if (listed.id, row) not in places)
            )
            for listed in self.manifest.shards
            if listed.id in ids
        )
        narrowed.manifest, narrowed.preload = replace(self.manifest, shards=shards), False
        return narrowed

    @property
    def places(self) -> dict[tuple[str, int], tuple[str, int]]:
        """The shard and row of each (name, page) of the whole collection."""

        def read() -> dict[tuple[str, int], tuple[str, int]]:
            shards = [(self.shard(listed.id), set(listed.removed)) for listed in self.published.shards]
            return {
                (name, shard.frames[row][0]): (shard.id, row)
                for shard, removed in shards
                for row, name in enumerate(shard.names)
                if row not in removed
            }

        return self.once("places", read)

    @property
    def catalogue(self) -> Catalogue:
        return self.once("catalogue", lambda: Catalogue.read(self.location, self.manifest.catalogue))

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
        return self.once(f"words/{feature}", InvertedFile(self.location, self._model.id, feature).vocabulary)

    def once(self, name: str, read: Callable[[], T]) -> T:
        """Narrowed copies share what was read."""
        if name not in self._read:
            self._read[name] = read()
        return self._read[name]

    def on_codes(self, template: Template, features: Sequence[str]) -> Template:
        """Turn a template on some features' cells into one on the codes."""
        owners = np.repeat(self.features, [len(self.backgrounds[name].mean) for name in self.features])
        return self._model.coder.template(
            template, np.concatenate([np.flatnonzero(owners == name) for name in features])
        )
