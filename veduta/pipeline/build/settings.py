"""What `index` is to compute, from its arguments and from what the store already has."""

from __future__ import annotations

from collections.abc import Sequence

from veduta.backbones import dino
from veduta.errors import InputError, StoreError, check_count
from veduta.kernels.features.grid import CLASSICAL
from veduta.kernels.features.pyramid import RESOLUTION
from veduta.pipeline import feature_registry
from veduta.storage.manifest import DINO, Manifest, Settings
from veduta.tasks.build.indexing import Features

RESOLUTIONS = 128, 8000


def settle(
    stored: Manifest | None, features: str | Sequence[str] | None, resolution: int | None, dino_model: object
) -> Settings:
    """Fill in the settings that were left out. A store's features may grow, and nothing else may change."""
    if resolution is not None:
        check_count("resolution", resolution, *RESOLUTIONS)
    old = stored.settings if stored else None
    versions = dict(old.versions) if old else {}
    choices = feature_registry.known(versions)
    if features is None:
        features = [*versions] or [feature.name for feature in CLASSICAL]
    asked = set(feature_registry.choose(features, choices))
    if old and resolution not in (None, old.resolution):
        raise StoreError(
            f"The store has resolution {old.resolution}. Leave that option out, or index into a new store."
        )
    if asked == {DINO} and not old:
        asked.add("hog")  # a store needs a pyramid, and this one costs little beside the network
    for name in asked - versions.keys():
        versions[name] = dino.model_name(dino_model) if name == DINO else feature_registry.find(name).version
    if dino_model is not None and DINO not in versions:
        raise InputError("A DINOv2 model is named, but dino is not among the features.")
    if dino_model is not None and dino.model_name(dino_model) != versions[DINO]:
        raise StoreError(f"The store has dino from {versions[DINO]}. Another model needs a new store.")
    names = tuple(name for name in choices if name in versions)
    return Settings(names, int(resolution or (old.resolution if old else RESOLUTION)), versions)


def computers(settings: Settings) -> Features:
    grid = tuple(feature_registry.stored(settings, name) for name in settings.grid_features)
    return Features(grid, dino.model_name(settings.versions[DINO]) if DINO in settings.versions else None)
