"""Give a store whose root is damaged a new one: from the backup, or else from what its groups say."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from veduta import backbones
from veduta.errors import DamageError, StoreError
from veduta.kernels.features.pyramid import RESOLUTION, RESOLUTIONS, level_sizes
from veduta.pipeline import feature_registry
from veduta.storage import catalogues, choices, inventory, lineages
from veduta.storage.arrays import Group
from veduta.storage.files import locks, places
from veduta.storage.files.places import Stat
from veduta.storage.manifest import Listed, Manifest, Network, Settings, publish, read_backup, read_manifest
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard, Stamp
from veduta.tasks.build import figures


class Recovery(NamedTuple):
    """Unless the new root is `exact`, it takes a run of `index` to put the collection right."""

    note: str
    exact: bool


def recover_root(location: str, resolution: int | None = None) -> Recovery | None:
    """Do nothing unless the location surely is a store with a damaged root. No image is read.

    `resolution` is taken if the stored images fit it as well as any other.
    """
    if not _is_damaged(location):
        return None
    with locks.sole_writer(location) as still_mine:
        if not _is_damaged(location):
            return None
        files, backup = places.files(location), read_backup(location)
        # Release 0.2.0 leaves a backup as it is, though it may delete what the backup names.
        if backup and all(f"{path}/zarr.json" in files for path in inventory.needed(location, backup)):
            manifest, how = backup, "is restored from its backup."
        else:
            manifest = _piece_together(location, files, resolution)
            how = f"is rebuilt from the shards, at resolution {manifest.settings.resolution}"
            how += ", with the metadata that was stored last." if manifest.catalogue else "."
        still_mine()
        publish(location, manifest)
    return Recovery(f"The store's zarr.json was damaged, and {how}", manifest is backup)


def _is_damaged(location: str) -> bool:
    try:
        read_manifest(location)
    except StoreError as error:
        return isinstance(error, DamageError)
    return False


def _piece_together(location: str, files: Mapping[str, Stat], resolution: int | None) -> Manifest:
    """Take the last model that some shards were coded under, with those. Their removed rows are not known."""
    shards = []
    for shard in (Shard(location, id) for id in _newest_first(files, "shards")):
        with suppress(DamageError):
            if shard.group.is_complete() and shard.records and len(shard.levels):
                shards.append(shard)
    if not shards:
        raise StoreError(f"The store {location} has lost its zarr.json and its shards. Index into a new one.")
    resolution = shards[0].detail.resolution or _resolution(location, shards, resolution)
    tables: dict[str, Any] = {
        "catalogue": _newest(location, files, catalogues.FOLDER),
        "choice": _newest(location, files, choices.FOLDER),
        "lineage": _newest(location, files, lineages.FOLDER),
    }
    derived = _coded(files)
    for model in (StoredModel(location, id) for id in _newest_first(files, "models")):
        coded = [shard for shard in shards if (model.id, shard.id) in derived]
        if coded and model.group.is_complete():
            deep = [name for name in backbones.names() if model.deep_group(name).is_complete()]
            versions = coded[0].group.attributes()["features"]
            versions = {
                n: v for n, v in versions.items() if n in [*model.group.attributes()["features"], *deep]
            }
            listed = _listed(s for s in coded if s.group.attributes()["features"].items() >= versions.items())
            images = sum(shard.images - len(shard.removed) for shard in listed)
            return Manifest(_settings(versions, resolution, coded[0]), listed, model.id, images, **tables)
    return Manifest(_settings(shards[0].group.attributes()["features"], resolution, shards[0]), **tables)


def _newest(location: str, files: Mapping[str, Stat], folder: str) -> str | None:
    ids = _newest_first(files, folder)
    return next((id for id in ids if Group(location, f"{folder}/{id}").is_complete()), None)


def _newest_first(files: Mapping[str, Stat], folder: str) -> list[str]:
    ends = ((key.split("/"), file.modified) for key, file in files.items())
    times = {path[1]: time for path, time in ends if path[::2] == [folder, "zarr.json"]}
    return sorted(times, key=lambda id: (times[id], id), reverse=True)


def _coded(files: Iterable[str]) -> set[tuple[str, str]]:
    """Each model and shard for which something was derived."""
    return {(path[1], path[2]) for key in files if len(path := key.split("/")) > 4 and path[0] == "codes"}


def _settings(versions: dict[str, str], resolution: int, example: Shard) -> Settings:
    names = tuple(name for name in feature_registry.known(versions) if name in versions)
    networks = tuple(Network(name, versions[name]) for name in names if name in backbones.names())
    detail = example.detail
    close_ups = detail.close_ups if detail.resolution else None
    finds_figures = detail.finds_figures and figures.BACKBONE in versions
    settings = Settings(names, detail.resolution or resolution, versions, networks, example.is_lean())
    return replace(settings, close_ups=close_ups, finds_figures=finds_figures)


def _listed(shards: Iterable[Shard]) -> tuple[Listed, ...]:
    """Of each file, keep the version that the first of the shards has."""
    stamps, seen, listed = dict[str, Stamp](), set[tuple[str, int]](), []
    for shard in shards:
        removed, void = [], shard.group.attributes()["void"]
        for row, record in enumerate(shard.records):
            current = stamps.setdefault(record.name, record.stamp) == record.stamp
            if current and row not in void and (record.name, record.page) not in seen:
                seen.add((record.name, record.page))
            else:
                removed.append(row)
        if len(removed) < len(shard.records):
            listed.append(Listed.of(shard, removed))
    return tuple(listed)


def _resolution(location: str, shards: Iterable[Shard], asked: int | None) -> int:
    """One that gives the stored pyramids. Small images leave a choice, and then the roundest is taken."""
    pyramids = {(r.width, r.height): s.sizes(row) for s in shards for row, r in enumerate(s.records)}
    fitting: list[int] = []
    for size in sorted(pyramids, key=lambda size: size[0] * size[1], reverse=True)[:20]:
        choices = fitting or range(RESOLUTIONS[0], RESOLUTIONS[1] + 1)
        fitting = [n for n in choices if level_sizes(size, n) == pyramids[size]] or fitting
    if not fitting:
        raise StoreError(f"The store {location} has lost its zarr.json, and its resolution cannot be told.")
    return min(fitting, key=lambda n: (n != asked, n != RESOLUTION, n % 100 > 0, n % 10 > 0, n))
