"""What `index` is to compute, from its arguments and from what the store already has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from distributed import Client

from veduta import backbones
from veduta.cluster.models import provide
from veduta.errors import InputError, StoreError, check_choice, check_count
from veduta.kernels.features.grid import CLASSICAL, GridFeature
from veduta.kernels.features.pyramid import RESOLUTION, RESOLUTIONS
from veduta.pipeline import feature_registry
from veduta.storage.manifest import Manifest, Network, Settings
from veduta.tasks.build import figures
from veduta.tasks.build.describing import Features

DEFAULT_FEATURES = *(feature.name for feature in CLASSICAL), "dino"
FORMS = "lean", "full"

_LOADERS = 16


def settle(
    stored: Manifest | None,
    features: str | Sequence[str] | None,
    resolution: int | None,
    models: Mapping[str, object],
    drop: str | Sequence[str] | None = None,
    cells: str | None = None,
    close_ups: bool | None = None,
) -> Settings:
    """Fill in the settings that were left out. A store's features may come and go, and its detail may rise.

    `models` has the model that the user named for a backbone, if any.
    """
    if resolution is not None:
        check_count("resolution", resolution, *RESOLUTIONS)
    old = stored.settings if stored else None
    names = _feature_names(old.versions if old else {}, features, drop)
    if old and resolution and resolution < old.resolution:
        raise StoreError(
            f"The store has resolution {old.resolution}, which cannot be lowered. "
            "Leave that option out, or index into a new store."
        )
    (versions, networks), lean = _versions(old, names, models), _is_lean(old, cells)
    if old is None:
        close_ups = resolution is None if close_ups is None else bool(close_ups)
        return Settings(names, int(resolution or RESOLUTION), versions, networks, lean, close_ups)
    return Settings(
        names,
        int(resolution or old.resolution),
        versions,
        networks,
        lean,
        close_ups=old.close_ups if close_ups is None else bool(close_ups),
        finds_figures=old.finds_figures and figures.BACKBONE in names,
        resolution_was_raised=old.resolution_was_raised or (resolution or 0) > old.resolution,
    )


def _feature_names(
    stored: Mapping[str, str], features: str | Sequence[str] | None, drop: str | Sequence[str] | None
) -> tuple[str, ...]:
    """The store's own features and those that are asked for, less those that are dropped."""
    choices, networks = feature_registry.known(stored), set(backbones.names())
    dropped = set(feature_registry.choose(drop, choices) if drop else ())
    if features is None:
        asked = set(stored or DEFAULT_FEATURES)
    else:
        asked = set(feature_registry.choose(features, choices))
        if both := asked & dropped:
            raise InputError(f"The feature {min(both)} cannot be both computed and dropped.")
    if not stored and asked - dropped <= networks:
        asked.add("hog")  # a store needs a pyramid, and this one costs little beside the network
    if (kept := (asked | stored.keys()) - dropped) <= networks:
        raise InputError("A store needs a feature on the grid of cells, such as hog, so one must stay.")
    return tuple(name for name in choices if name in kept)


def _versions(
    old: Settings | None, names: Sequence[str], models: Mapping[str, object]
) -> tuple[dict[str, str], tuple[Network, ...]]:
    """Return each feature's version, and the networks among them. What the store has stays as it is."""
    versions = {name: version for name, version in old.versions.items() if name in names} if old else {}
    networks = {network.feature: network for network in old.networks} if old else {}
    for name in names:
        if name in versions:
            continue
        if name in backbones.names():
            networks[name] = backbones.choose(name, models.get(name))
            versions[name] = networks[name].model
        else:
            versions[name] = feature_registry.find(name).version
    for name, model in models.items():
        if model is not None and name not in versions:
            raise InputError(f"A model is named for {name}, which is not among the features.")
        if model is not None and backbones.choose(name, model).model != versions[name]:
            raise StoreError(f"The store has {name} from {versions[name]}. Another model needs a new store.")
    return versions, tuple(networks[name] for name in names if name in networks)


def _is_lean(old: Settings | None, cells: str | None) -> bool:
    if cells is None:
        return old.lean if old else True
    check_choice("cells", cells, FORMS)
    if old and old.lean and cells == "full":
        raise StoreError("The store is lean, and its exact cells are gone. Index into a new store.")
    if old and not old.lean and cells == "lean":
        raise StoreError(
            "The store keeps its exact cells. `veduta compact STORE --cells lean` discards them."
        )
    return cells == "lean"


def identified(client: Client, settings: Settings, stored: Manifest | None) -> Settings:
    """Ask a worker for the revision and the precision of each network that is new to the store.

    A few others load it meanwhile, so that they do not start later.
    """
    known, count = stored.settings.networks if stored else (), min(len(client.nthreads()), _LOADERS) or 1
    for network in set(settings.networks) - set(known):
        provide(client, network)
    asked = {
        network: [client.submit(backbones.identify, network, pure=False) for _ in range(count)]
        for network in settings.networks
        if network not in known
    }
    networks = tuple(asked[n][0].result() if n in asked else n for n in settings.networks)
    return _with_finder(client, replace(settings, networks=networks), stored.settings if stored else None)


def _with_finder(client: Client, settings: Settings, old: Settings | None) -> Settings:
    """A store begins to find figures when it gains the finder's network, or its images are read anyway."""
    network = next((network for network in settings.networks if network.feature == figures.BACKBONE), None)
    is_unchanged = old and network in old.networks and settings.accepts(old.detail)
    if network is None or is_unchanged:
        return settings
    provide(client, network)
    if not client.submit(figures.suits_finder, network, pure=False).result():
        return settings
    close_ups = settings.resolution == RESOLUTION if settings.close_ups is None else settings.close_ups
    return replace(settings, finds_figures=True, close_ups=close_ups)


def computers(settings: Settings) -> Features:
    """A feature that is not known here stops a run only when an image has to be decoded."""
    grid: list[GridFeature] = [
        feature_registry.stored(settings, name)
        if feature_registry.is_known(name)
        else feature_registry.Absent(name, settings.versions[name])
        for name in settings.grid_features
    ]
    detail = settings.resolution, bool(settings.close_ups), settings.finds_figures
    return Features(tuple(grid), settings.networks, settings.lean, *detail)
