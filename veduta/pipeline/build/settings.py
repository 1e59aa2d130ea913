"""What `index` is to compute, from its arguments and from what the store already has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from distributed import Client

from veduta import backbones
from veduta.errors import InputError, StoreError, check_count
from veduta.kernels.features.grid import CLASSICAL
from veduta.kernels.features.pyramid import RESOLUTION
from veduta.pipeline import feature_registry
from veduta.storage.manifest import Manifest, Settings
from veduta.tasks.build.indexing import Features

RESOLUTIONS = 128, 8000


def settle(
    stored: Manifest | None,
    features: str | Sequence[str] | None,
    resolution: int | None,
    models: Mapping[str, object],
) -> Settings:
    """Fill in the settings that were left out. A store's features may grow, and nothing else may change.

    `models` has the model that the user named for a backbone, if any.
    """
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
    networks = {network.feature: network for network in (old.networks if old else ())}
    if asked <= set(backbones.names()) and not old:
        asked.add("hog")  # a store needs a pyramid, and this one costs little beside the network
    for name in asked - versions.keys():
        if name in backbones.names():
            networks[name] = backbones.choose(name, models.get(name))
        versions[name] = networks[name].model if name in networks else feature_registry.find(name).version
    for name, model in models.items():
        if model is not None and name not in versions:
            raise InputError(f"A model is named for {name}, which is not among the features.")
        if model is not None and backbones.choose(name, model).model != versions[name]:
            raise StoreError(f"The store has {name} from {versions[name]}. Another model needs a new store.")
    names = tuple(name for name in choices if name in versions)
    resolution = int(resolution or (old.resolution if old else RESOLUTION))
    return Settings(names, resolution, versions, tuple(networks[name] for name in names if name in networks))


def identified(client: Client, settings: Settings, stored: Manifest | None) -> Settings:
    """Ask a worker for the revision and the precision of each network that is new to the store."""
    known = stored.settings.networks if stored else ()
    networks = [
        n if n in known else client.submit(backbones.identify, n, pure=False) for n in settings.networks
    ]
    return replace(settings, networks=tuple(client.gather(networks)))


def computers(settings: Settings) -> Features:
    for name in settings.backbones:
        backbones.choose(name)
    return Features(
        tuple(feature_registry.stored(settings, name) for name in settings.grid_features), settings.networks
    )
