"""Features by name: the built-in ones, those of installed packages, and those that a program registers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

import numpy as np

from veduta import backbones
from veduta.errors import InputError, StoreError, check_count
from veduta.kernels.features.grid import FEATURES, GridFeature
from veduta.storage.manifest import Settings
from veduta.storage.schema import RESERVED_NAMES

GROUP = "veduta.features"

_registered: dict[str, GridFeature] = {}


def register_feature(feature: GridFeature) -> None:
    """Make a feature of your own known to this process, under its name. `index` sends it to the workers.

    A package can instead list the object under the entry point group `veduta.features`.
    """
    _registered[_checked(feature).name] = feature


def known(stored: Iterable[str] = ()) -> list[str]:
    """Every feature's name, with those that are `stored`, in the order in which a store lists them."""
    others = {*stored, *_registered, *entry_points(group=GROUP).names} - {*FEATURES, *backbones.names()}
    return [*FEATURES, *sorted(others), *backbones.names()]


def choose(names: str | Sequence[str], choices: Sequence[str]) -> tuple[str, ...]:
    """Check a list or comma-separated string of features, and put it in the order of `choices`."""
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    wanted = {name.strip().lower() for given in listed for name in str(given).split(",")} - {""}
    if not wanted or not wanted <= set(choices):
        unknown = ", ".join(sorted(wanted - set(choices))) or "an empty list"
        raise InputError(f"The features to choose from are {', '.join(choices)}, not {unknown}.")
    return tuple(name for name in choices if name in wanted)


def find(name: str) -> GridFeature:
    if feature := FEATURES.get(name) or _registered.get(name):
        return feature
    for entry in entry_points(group=GROUP, name=name):
        try:
            feature = entry.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"The feature {name} cannot be loaded from {entry.value}: {error}.") from error
        if _checked(feature).name != name:
            raise InputError(f"The entry point {name} gives a feature that is named {feature.name}.")
        return feature
    raise _unknown(name)


def is_known(name: str) -> bool:
    """Entry points are slow to list, so they come last."""
    return name in (*FEATURES, *_registered, *backbones.names()) or name in known()


@dataclass(frozen=True)
class Absent:
    """Stands in for a store's feature that is not known here, and objects only when its cells are needed."""

    name: str
    version: str
    channels: int = 0

    def cells(self, pixels: np.ndarray) -> np.ndarray:
        raise _unknown(self.name)


def _unknown(name: str) -> StoreError:
    return StoreError(
        f"The store has the feature {name}, which is not known here. Install its package, call "
        f"`veduta.register_feature` in Python, or remove it by `veduta index` with `--drop-feature {name}`."
    )


def stored(settings: Settings, name: str) -> GridFeature:
    """Return the feature that made a store's cells."""
    if (feature := find(name)).version != settings.versions[name]:
        raise StoreError(
            f"The store has version {settings.versions[name]} of the feature {name}, "
            f"and this is version {feature.version}. Use that one, or index into a new store."
        )
    return feature


def _checked(feature: GridFeature) -> GridFeature:
    if isinstance(feature, type) or not isinstance(feature, GridFeature):
        raise InputError(
            f"A feature is an object with name, channels, version and cells, unlike {feature!r}."
        )
    if not isinstance(feature.name, str) or not re.fullmatch("[a-z][a-z0-9]{0,31}", feature.name):
        raise InputError(
            f"A feature's name is up to 32 lower-case letters and digits, starting with a letter, "
            f"unlike {feature.name!r}."
        )
    if feature.name in {*FEATURES, *backbones.names(), *RESERVED_NAMES}:
        raise InputError(f"Veduta itself uses the name {feature.name}. Give the feature another.")
    if not isinstance(feature.version, str):
        raise InputError(f"A feature's version is a string, not {feature.version!r}.")
    check_count("channels", feature.channels, 1, 256)
    return feature
