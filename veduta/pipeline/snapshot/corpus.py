"""The stores that a search covers, as one collection with one model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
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
    A store that began as a copy of another shares images with it. In `scanned`, only the first has those.
    """

    def __init__(self, stores: Sequence[Snapshot]) -> None:
        self.stores, self.scanned, self.whole = tuple(stores), _distinct(stores), self
        self.settings = _shared([store.manifest.settings for store in sorted(stores, key=_largest_first)])
        every = {name for store in stores for name in store.manifest.settings.features}
        self.left_out = sorted(every - set(self.settings.features))
        sizes = np.array([store.images or 1 for store in self.scanned])
        self._shares = dict(zip(self.scanned, (sizes / sizes.sum()).tolist(), strict=True))
        self.space, self.deep = lru_cache(24)(self._space), cache(self._deep)

    @property
    def images(self) -> int:
        return sum(store.images for store in self.scanned)

    @property
    def folder(self) -> str | None:
        """That of the images, if there is one store."""
        return self.stores[0].folder if len(self.whole.stores) == 1 else None

    @property
    def close_ups(self) -> int:
        """Those of images that are left out count too."""
        return sum(listed.close_ups for store in self.scanned for listed in store.manifest.shards)

    def image_of(self, id: str, row: int) -> Place:
        """The image that a row shows, or shows a part of."""
        return id, int(self.shard(id).owners[row])

    def has(self, id: str, row: int) -> bool:
        return any(store.has(id, row) for store in self.stores)

    def holder(self, id: str, row: int) -> Snapshot:
        """The first store in which an image counts."""
        return next(store for store in (*self.stores, *self.whole.stores) if store.has(id, row))

    def shard(self, id: str) -> Shard:
        return next(store for store in self.stores if id in store.shard_ids).shard(id)

    def lacking(self, feature: str, version: str | None = None) -> Snapshot:
        """Return a store that lacks a feature, or one version of it. If none does, their models differ."""
        for store in self.stores:
            stored = store.manifest.settings.versions.get(feature)
            if stored is None or version not in (None, stored):
                return store
        raise InputError(f"The stores have {feature} from different models, whose scores do not compare.")

    def among(self, stores: Iterable[Snapshot]) -> Corpus:
        """Return the corpus with only some of its stores, which may be narrowed. Its model stays."""
        narrowed = copy(self)
        narrowed.stores = tuple(stores)
        narrowed.scanned = _distinct(narrowed.stores)
        return narrowed

    def inverted(self, feature: str) -> Corpus:
        """Return the stores that have an inverted file of some local descriptors."""
        return self.among(store for store in self.stores if feature in store.manifest.inverted)

    def without(self, places: Collection[Place]) -> Corpus:
        return self.among(store.without(places) for store in self.stores)

    def only(self, places: Collection[Place]) -> Corpus:
        return self.among(
            store.only({place for place in places if whole.has(*place)})
            for store, whole in zip(self.stores, self.whole.stores, strict=True)
        )

    def sample(self, every: int) -> Corpus:
        return self.among(store.sample(every) for store in self.scanned)

    def computers(self, features: Sequence[str]) -> list[GridFeature]:
        """What computes some of the grid features, as the stores have them."""
        return [feature_registry.stored(self.settings, name) for name in features]

    def embeddings(self, backbone: str) -> Embeddings:
        return Embeddings(
            backbone, tuple(Share(s.location, s.model, share) for s, share in self._shares.items())
        )

    def calibration(self, backbone: str) -> Calibration:
        each = [store.calibration(backbone) for store in self._shares]
        return Calibration(*np.average(each, 0, list(self._shares.values())).tolist())

    def _deep(self, backbone: str) -> DeepBackground:
        return DeepBackground.pooled(
            [store.deep(backbone) for store in self._shares], list(self._shares.values())
        )

    def _space(self, feature: str, shape: tuple[int, int], raw: bool) -> RawSpace:
        each = [store.backgrounds[feature] for store in self._shares]
        return (RawSpace if raw else WhiteSpace)(Background.pooled(each, list(self._shares.values())), shape)


def _distinct(stores: Sequence[Snapshot]) -> tuple[Snapshot, ...]:
    """Take from each store the images that an earlier one has. A store that has no others is dropped."""
    kept: list[Snapshot] = []
    for store in stores:
        sharing = [other for other in kept if not store.shard_ids.isdisjoint(other.shard_ids)]
        if not sharing:
            kept.append(store)
            continue
        rest = store.without(place for other in sharing for place in other.places(np.flatnonzero(other.live)))
        if rest.images:
            kept.append(rest)
    return tuple(kept)


def _largest_first(store: Snapshot) -> int:
    return -sum(listed.cells for listed in store.manifest.shards)


def _shared(each: Sequence[Settings]) -> Settings:
    """The first settings, with only the features that all have in one version, and in one revision."""
    first = each[0]
    known = {(n.feature, n.revision) for settings in each for n in settings.networks if n.revision}
    revisions = Counter(feature for feature, _ in known)
    versions = {
        name: version
        for name, version in first.versions.items()
        if all(settings.versions.get(name) == version for settings in each) and revisions[name] < 2
    }
    if not (features := tuple(name for name in first.features if name in versions)):
        raise InputError("The stores have no feature in common, so their scores would not compare.")
    networks = tuple(network for network in first.networks if network.feature in versions)
    lean = any(settings.lean for settings in each)
    return replace(first, features=features, versions=versions, networks=networks, lean=lean)
