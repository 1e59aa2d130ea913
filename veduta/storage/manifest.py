"""The root of a store: its settings and the list of what is live, replaced in one atomic write."""

import json
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from typing import Any

import msgspec
import zarr

from veduta.errors import StoreError
from veduta.storage import locks
from veduta.storage.arrays import writing
from veduta.storage.places import children, connect
from veduta.storage.schema import FORMAT_VERSION


@dataclass(frozen=True)
class Network:
    """The model of a backbone's `feature`. An empty `revision` or `precision` is not known."""

    feature: str
    model: str
    revision: str = ""
    precision: str = ""


@dataclass(frozen=True)
class Settings:
    """What fixes the cells. `versions` has each feature's version, which for a backbone is its model."""

    features: tuple[str, ...]
    resolution: int
    versions: dict[str, str]
    networks: tuple[Network, ...] = ()

    @property
    def backbones(self) -> tuple[str, ...]:
        return tuple(network.feature for network in self.networks)

    @property
    def grid_features(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if name not in self.backbones)


@dataclass(frozen=True)
class Listed:
    """A live shard: how many images and cells it holds, and the rows that no longer count."""

    id: str
    images: int
    cells: int
    removed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """A collection as one run of `index` left it. It has no model until the first run ends.

    `fitted_on` is the number of images when the model was learned, and `added_since` that of the files
    that were new or edited after. `skipped` has (name, reason) pairs. `broken` has the name, size and
    modification time of those that no other run could read either. `unread` counts the pictures of each
    kind that is not read. `retired` has the time at which `compact` found each folder of a bucket unused.
    """

    settings: Settings
    shards: tuple[Listed, ...] = ()
    model: str | None = None
    fitted_on: int = 0
    skipped: tuple[tuple[str, str], ...] = ()
    unread: tuple[tuple[str, int], ...] = ()
    added_since: int = 0
    broken: tuple[tuple[str, int, int], ...] = ()
    catalogue: str | None = None
    retired: tuple[tuple[str, float], ...] = ()

    @property
    def images(self) -> int:
        return sum(shard.images - len(shard.removed) for shard in self.shards)


def is_vacant(location: str) -> bool:
    """Whether a new store can go here without overwriting anything."""
    try:
        names = set(children(location)) - {".DS_Store"}
        if locks.FOLDER in names and set(children(location, locks.FOLDER)) <= locks.NAMES:
            names.remove(locks.FOLDER)
    except OSError:
        return False
    return all(fnmatch(name, "zarr.*.partial") for name in names)


def read_manifest(location: str) -> Manifest:
    """Return the last manifest that was published."""
    if is_vacant(location):
        raise StoreError(f"There is no store at {location}. Make one with `veduta index FOLDER STORE`.")
    try:
        root: dict[str, Any] = dict(zarr.open_group(connect(location), mode="r", zarr_format=3).attrs)
    except PermissionError as error:
        raise StoreError(f"Cannot read the store {location}: {error.strerror}.") from error
    except (OSError, ValueError, KeyError, TypeError):
        root = {}
    if root.get("format") != "veduta":
        raise StoreError(f"{location} is not a Veduta store, or its zarr.json is damaged.")
    if (version := root.get("format_version")) != FORMAT_VERSION:
        raise StoreError(
            f"The store {location} has format {version}, and this Veduta reads {FORMAT_VERSION}. "
            "Upgrade Veduta."
        )
    try:
        settings = root["settings"]
        if "dino" in settings["versions"]:  # release 0.2.0 had this one backbone, and listed none
            settings.setdefault("networks", [{"feature": "dino", "model": settings["versions"]["dino"]}])
        return msgspec.convert(root["manifest"] | {"settings": settings}, Manifest)
    except (KeyError, TypeError, ValueError) as error:
        raise StoreError(f"The manifest of the store {location} is damaged ({error!r}).") from error


def publish(location: str, manifest: Manifest) -> None:
    """Make a manifest the current one. Readers see the old one or the new one."""
    live = asdict(manifest)
    root = {
        "format": "veduta",
        "format_version": FORMAT_VERSION,
        "settings": live.pop("settings"),
        "manifest": live,
    }
    with writing(location) as store:
        if is_vacant(location):
            zarr.create_group(store, attributes=root, zarr_format=3)
        else:
            group = zarr.open_group(store, mode="r+", zarr_format=3)
            if dict(group.attrs) != json.loads(json.dumps(root)):
                group.update_attributes(root)
