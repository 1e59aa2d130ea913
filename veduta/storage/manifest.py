"""The root of a store: its settings and the list of what is live, replaced in one atomic write."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from typing import Any

import msgspec
import zarr
from zarr.core.buffer import cpu
from zarr.core.sync import sync

from veduta.errors import DamageError, StoreError
from veduta.storage.arrays import Group, writing
from veduta.storage.files import locks
from veduta.storage.files.places import children, connect
from veduta.storage.schema import FORMAT_VERSION
from veduta.storage.shards import Detail, Shard, Stamp, shard_ids

_BACKUP = "backup"
"""A group with the same attributes as the root."""
_MALFORMED = ValueError, KeyError, TypeError, AttributeError


class NoStoreError(StoreError):
    """A new store can go here."""


@dataclass(frozen=True)
class Network:
    """The model of a backbone's `feature`. An empty `revision` or `precision` is not known."""

    feature: str
    model: str
    revision: str = ""
    precision: str = ""


@dataclass(frozen=True)
class Settings:
    """What fixes the cells. `versions` has each feature's version, which for a backbone is its model.

    A `lean` store packs its cells, patches and keypoints. One of format 1 keeps them exact. If it has
    `close_ups`, its figures are seen more finely than the rest; that is None in a store from before there
    were any. It `finds_figures` if it has the network that the finder needs.
    """

    features: tuple[str, ...]
    resolution: int
    versions: dict[str, str]
    networks: tuple[Network, ...] = ()
    lean: bool = False
    close_ups: bool | None = None
    finds_figures: bool = False
    resolution_was_raised: bool = False

    @property
    def detail(self) -> Detail:
        return Detail(self.resolution, bool(self.close_ups), self.finds_figures)

    def accepts(self, detail: Detail) -> bool:
        """Whether images that were seen in some detail need not be read again."""
        resolutions = [self.resolution] if self.resolution_was_raised else [self.resolution, None]
        return (
            detail.resolution in resolutions
            and detail.close_ups == bool(self.close_ups)
            and (detail.finds_figures or not self.finds_figures)
        )

    @property
    def backbones(self) -> tuple[str, ...]:
        return tuple(network.feature for network in self.networks)

    @property
    def grid_features(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if name not in self.backbones)


@dataclass(frozen=True)
class Listed:
    """A live shard: how much it holds, and the images that no longer count. Their figures do not either."""

    id: str
    images: int
    cells: int
    removed: tuple[int, ...] = ()
    close_ups: int = 0
    figures: int = 0

    @classmethod
    def of(cls, shard: Shard, removed: Iterable[int] = ()) -> "Listed":
        images, gone = len(shard.frames), set(removed)
        figures = sum(len(zones) for image, zones in enumerate(shard.figures) if image not in gone)
        cells, close_ups = int(shard.cell_spans[-1, 1]), len(shard.owners) - images
        return cls(shard.id, images, cells, tuple(sorted(gone)), close_ups, figures)

    @property
    def rows(self) -> int:
        return self.images + self.close_ups

    @property
    def live_images(self) -> list[int]:
        return sorted(set(range(self.images)).difference(self.removed))


@dataclass(frozen=True)
class Loss:
    """A file that could not be read, or one `page` of its `pages`."""

    stamp: Stamp
    reason: str
    page: int = 0
    pages: int = 0

    @property
    def skipped(self) -> tuple[str, str]:
        return self.stamp[0], f"page {self.page}: {self.reason}" if self.page else self.reason


@dataclass(frozen=True)
class Manifest:
    """A collection as one run of `index` left it. It has no model until the first run ends.

    `fitted_on` is the number of images when the model was learned, and `added_since` that of the files
    that were new or edited after. `skipped` has (name, reason) pairs. `unreadable` has those that no other
    run could read either. `unread` counts the pictures of each kind that is not read, and `passed_over` the
    wastebaskets and the like, by name. `retired` has the time at which `compact` found each folder of a
    bucket unused. `source` has the run's folder, and in format 1 also the flags that chose among its images.
    `inverted` names the local descriptors of which every shard has an inverted file, and `coarse` says
    whether every shard has its coarse cells. `catalogue`, `choice`, `lineage`, `bundles` and `image_table`
    are ids of groups. `excluded` says that an image was excluded since the last compaction. `inputs` is a
    digest of the listing and the settings, with which `index` would have nothing to do, and
    `given_table` one of the table that the last run was given. `files` counts those that have live images.
    """

    settings: Settings
    shards: tuple[Listed, ...] = ()
    model: str | None = None
    fitted_on: int = 0
    skipped: tuple[tuple[str, str], ...] = ()
    unread: tuple[tuple[str, int], ...] = ()
    added_since: int = 0
    unreadable: tuple[Loss, ...] = ()
    catalogue: str | None = None
    retired: tuple[tuple[str, float], ...] = ()
    passed_over: tuple[tuple[str, int], ...] = ()
    source: tuple[str, ...] = ()
    inverted: tuple[str, ...] = ()
    coarse: bool = False
    choice: str | None = None
    lineage: str | None = None
    excluded: bool = False
    bundles: str | None = None
    image_table: str | None = None
    inputs: str | None = None
    given_table: str | None = None
    files: int = 0
    format_version: int = FORMAT_VERSION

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
    """Return the last manifest that was published. `DamageError` means a store whose root is damaged."""
    try:
        root: dict[str, Any] = dict(zarr.open_group(connect(location), mode="r", zarr_format=3).attrs)
    except (FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError, *_MALFORMED):
        root = {}
    except OSError as error:
        raise StoreError(f"Cannot read the store {location}: {error.strerror or error}.") from error
    if not root and is_vacant(location):
        raise NoStoreError(f"There is no store at {location}. Make one with `veduta index FOLDER STORE`.")
    if root.get("format") != "veduta" and (root or not _has_parts_of_a_store(location)):
        raise StoreError(f"{location} is not a Veduta store, or its zarr.json is damaged.")
    if manifest := _parse(location, root):
        return manifest
    raise DamageError(
        f"The store {location} is damaged at zarr.json. Run `veduta verify` or `veduta index` to restore it."
    )


def read_backup(location: str) -> Manifest | None:
    return _parse(location, Group(location, _BACKUP).attributes())


def _parse(location: str, root: dict[str, Any]) -> Manifest | None:
    if (version := root.get("format_version", FORMAT_VERSION)) not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"The store {location} has format {version}, and this Veduta reads {FORMAT_VERSION}. "
            "Upgrade Veduta."
        )
    try:
        settings = root["settings"]
        if "dino" in settings["versions"]:  # release 0.2.0 had this one backbone, and listed none
            settings.setdefault("networks", [{"feature": "dino", "model": settings["versions"]["dino"]}])
        return msgspec.convert(root["manifest"] | {"settings": settings, "format_version": version}, Manifest)
    except _MALFORMED:
        return None


def _has_parts_of_a_store(location: str) -> bool:
    try:
        return Group(location, _BACKUP).attributes().get("format") == "veduta" or any(
            Shard(location, id).group.attributes().keys() >= {"complete", "features", "void"}
            for id in shard_ids(location)
        )
    except OSError:
        return False


def publish(location: str, manifest: Manifest) -> None:
    """Make a manifest the current one, in today's format. Readers see the old one or the new one."""
    live = asdict(manifest)
    del live["format_version"]
    root = {
        "format": "veduta",
        "format_version": FORMAT_VERSION,
        "settings": live.pop("settings"),
        "manifest": live,
    }
    groups = [Group(location, _BACKUP), Group(location, "")]
    # A new store gets its root first, since anything else in the folder would look like another's data.
    for group in groups[::-1] if is_vacant(location) else groups:
        if group.attributes() != json.loads(json.dumps(root)):
            _overwrite(group, root)


def _overwrite(group: Group, attributes: dict[str, Any]) -> None:
    """Replace a group's own file in one step, whatever it holds."""
    content = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()
    with writing(group.location) as store:
        sync(store.set(f"{group.path}/zarr.json".lstrip("/"), cpu.Buffer.from_bytes(content)))
