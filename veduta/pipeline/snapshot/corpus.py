"""The stores that a search covers, as one collection with one model."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from veduta.errors import InputError
from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.features.grid import GridFeature
from veduta.kernels.learn.background import Background
from veduta.kernels.learn.whitening import RawSpace, WhiteSpace
from veduta.pipeline import feature_registry
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Settings
from veduta.storage.models import Share
from veduta.storage.shards import Place, Shard
from veduta.tasks.search.backbone_scan import Embeddings


class Corpus:
    """Cells and patches depend on no store's model, so one template scores the images of all stores alike.

    It is whitened by their statistics, pooled. `settings` has the features that all of them have in one
    version, and `left_out` names the others. Only codes and inverted files remain each store's own.
    """

    def __init__(self, stores: Sequence[Snapshot]) -> None:
        self.stores, self.whole = tuple(stores), self
        self.settings = _shared([own.manifest.settings for own in sorted(stores, key=_largest_first)])
        every = {name for own in stores for name in own.manifest.settings.features}
        self.left_out = sorted(every - set(self.settings.features))
        self.inverted = set.intersection(*(set(own.manifest.inverted) for own in stores))
        sizes = np.array([own.published.images or 1 for own in stores])
        self._shares = (sizes / sizes.sum()).tolist()
        self.space, self.deep = lru_cache(24)(self._space), cache(self._deep)

    @classmethod
    def open(cls, locations: Mapping[str | None, str | os.PathLike[str]], preload: bool = True) -> Corpus:
        """Open stores under the names that their matches are to have, which is None for one alone."""
        stores: list[Snapshot] = []
        for name, location in locations.items():
            stores.append(Snapshot(location, preload, name, after=stores))
        return cls(stores)

    @property
    def images(self) -> int:
        return sum(own.manifest.images for own in self.stores)

    def has(self, id: str, row: int) -> bool:
        return any(own.has(id, row) for own in self.stores)

    def holder(self, id: str, row: int) -> Snapshot:
        """The store of an image."""
        *others, last = self.whole.stores
        return next((own for own in others if own.has(id, row)), last)

    def shard(self, id: str) -> Shard:
        *others, last = self.whole.stores
        return next((own for own in others if any(id == s.id for s in own.manifest.shards)), last).shard(id)

    def lacking(self, feature: str, version: str | None = None) -> Snapshot:
        """The first store that keeps the corpus from having a feature, perhaps in some version."""
        versions = [own.manifest.settings.versions.get(feature) for own in self.stores]
        wanted = version or next(filter(None, versions), "")
        return next((own for own, has in zip(self.stores, versions, strict=True) if has != wanted))

    def each(self, narrow: Callable[[Snapshot], Snapshot]) -> Corpus:
        """Return the corpus with each store narrowed. Its model stays."""
        (narrowed := copy(self)).stores = tuple(map(narrow, self.stores))
        return narrowed

    def without(self, places: Iterable[Place]) -> Corpus:
        gone = list(places)
        return self.each(lambda store: store.without(gone))

    def only(self, places: Collection[Place]) -> Corpus:
        return self.each(lambda store: store.only({own for own in places if store.whole.has(*own)}))

    def computers(self, features: Sequence[str]) -> list[GridFeature]:
        """What computes some of the grid features, as the stores have them."""
        return [feature_registry.stored(self.settings, name) for name in features]

    def embeddings(self, backbone: str) -> Embeddings:
        models = zip(self.stores, self._shares, strict=True)
        return Embeddings(backbone, tuple(Share(own.location, own.model, share) for own, share in models))

    def calibration(self, backbone: str) -> Calibration:
        each = [own.calibration(backbone) for own in self.stores]
        return Calibration(*np.average(each, 0, self._shares).tolist())

    def _deep(self, backbone: str) -> DeepBackground:
        return DeepBackground.pooled([own.deep(backbone) for own in self.stores], self._shares)

    def _space(self, feature: str, shape: tuple[int, int], raw: bool) -> RawSpace:
        background = Background.pooled([own.backgrounds[feature] for own in self.stores], self._shares)
        return (RawSpace if raw else WhiteSpace)(background, shape)


def _largest_first(store: Snapshot) -> int:
    return -sum(listed.cells for listed in store.manifest.shards)


def _shared(each: Sequence[Settings]) -> Settings:
    """The first settings, with only the features that all have."""
    first = each[0]
    versions = {n: v for n, v in first.versions.items() if all(own.versions.get(n) == v for own in each)}
    if not (features := tuple(name for name in first.features if name in versions)):
        raise InputError("The stores have no feature in common, so their scores would not compare.")
    networks = tuple(network for network in first.networks if network.feature in versions)
    return replace(first, features=features, versions=versions, networks=networks)
