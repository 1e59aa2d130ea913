"""What a manifest needs of a store's files, and what it does not."""

import re
from collections.abc import Collection, Iterable, Mapping

from veduta.storage import catalogues, choices, lineages, runs, schema
from veduta.storage.arrays import Group
from veduta.storage.files.places import Stat
from veduta.storage.hashes import FUNCTIONS, StoredHashes
from veduta.storage.manifest import Listed, Manifest, Settings
from veduta.storage.models import StoredModel
from veduta.storage.postings import KEYPOINTS, InvertedFile, StoredKeypoints
from veduta.storage.schema import Variable
from veduta.storage.shards import Shard

POOLED = "pooled"
IMAGE_TABLES = "images"

_FOLDERS = "shards/", "models/", "codes/", "hashes/", "catalogues/", "choices/", "lineages/", "images/"

Groups = dict[str, list[Variable]]
"""The arrays of some groups, by each group's path."""


def needed(location: str, manifest: Manifest) -> Groups:
    """Return all that is live."""
    if manifest.model is None:
        return {}
    groups = model_groups(location, manifest)
    if manifest.catalogue:
        table = [schema.CATALOGUE_KEYS, schema.CATALOGUE_COLUMNS, schema.CATALOGUE]
        groups[catalogues.group(location, manifest.catalogue).path] = table
    if manifest.choice:
        groups[choices.group(location, manifest.choice).path] = [*choices.ARRAYS]
    if manifest.lineage:
        groups[lineages.group(location, manifest.lineage).path] = [*lineages.ARRAYS]
    if manifest.image_table:
        groups[f"{IMAGE_TABLES}/{manifest.image_table}"] = [*schema.IMAGE_TABLE]
    for listed in manifest.shards:
        shard, derived = Shard(location, listed.id), f"codes/{manifest.model}/{listed.id}"
        groups |= shard_groups(shard, listed, manifest.settings, KEYPOINTS in manifest.inverted)
        if manifest.bundles:
            groups[f"{derived}/{manifest.bundles}"] = [schema.TABLES_BUNDLE, schema.SCANS_BUNDLE]
            continue
        groups |= {f"{derived}/{name}": [*schema.POSTINGS] for name in manifest.inverted}
        if manifest.coarse:
            groups[f"{derived}/{POOLED}"] = [schema.COARSE]
    hashes, live = StoredHashes(location, manifest.model), {listed.id for listed in manifest.shards}
    for shape, shards in hashes.published().items():
        groups[hashes.functions(shape).path] = [*FUNCTIONS]
        groups |= {hashes.codes(shape, id).path: [schema.HASHES] for id in sorted(shards & live)}
    return groups


def model_groups(location: str, manifest: Manifest) -> Groups:
    settings, model = manifest.settings, StoredModel(location, str(manifest.model))
    statistics = [
        array.of(name) for name in settings.grid_features for array in (schema.MEAN, schema.COVARIANCE)
    ]
    groups = {model.group.path: [*statistics, schema.PROJECTION, schema.GAINS, schema.DECODER]}
    for name in settings.backbones:
        arrays = schema.PATCH_MEAN, schema.PATCH_COVARIANCE, schema.CENTRE
        groups[model.deep_group(name).path] = [array.of(name) for array in arrays]
    for name in manifest.inverted:
        groups[InvertedFile(location, model.id, name).words.path] = [*InvertedFile.WORDS]
    return groups


def shard_groups(shard: Shard, listed: Listed, settings: Settings, has_keypoints: bool) -> Groups:
    groups = {shard.group.path: shard_arrays(listed, settings.features, settings.backbones, settings.lean)}
    if has_keypoints:
        groups[StoredKeypoints(shard).group.path] = StoredKeypoints.arrays(settings.lean)
    return groups


def shard_arrays(
    listed: Listed, features: Iterable[str], backbones: Collection[str], lean: bool
) -> list[Variable]:
    arrays = list(schema.TABLES)
    if listed.close_ups:
        arrays.append(schema.CLOSE_UPS)
    if listed.figures:
        arrays += [schema.FIGURES, schema.FIGURE_KINDS]
    for name in features:
        exact = (schema.PATCHES if name in backbones else schema.CELLS).of(name)
        arrays.append(runs.packed_form(exact) if lean else exact)
        if name in backbones:
            arrays += [schema.VECTORS.of(name), schema.GRIDS.of(name)]
    return arrays


def suspects(location: str, groups: Mapping[str, list[Variable]], files: Mapping[str, Stat]) -> set[str]:
    """The groups that `verify` last named, and those with a file that is absent or newer than their end."""
    found = set(damage_record(location).attributes().get("groups", ())) & groups.keys()
    for path, arrays in groups.items():
        end = files.get(f"{path}/zarr.json")
        keys = [f"{path}/{array.name}/zarr.json" for array in arrays]
        for array in arrays:
            if (key := f"{path}/{array.name}/{array.file}") in files or array not in schema.OFTEN_EMPTY:
                keys.append(key)
        present = map(files.get, keys)
        if not end or not all(file and file.modified <= end.modified for file in present):
            found.add(path)
    return found


def damage_record(location: str) -> Group:
    return Group(location, "damage")


def unused(manifest: Manifest, keys: Iterable[str], backbones: Collection[str]) -> dict[str, list[str]]:
    """Return the files of each folder that the manifest does not name. A stray draft stands for itself."""
    live = {manifest.model, manifest.catalogue, manifest.choice, manifest.lineage}
    live |= {manifest.bundles, manifest.image_table, *(shard.id for shard in manifest.shards)}
    dropped = [
        f"models/{manifest.model}/{name}" for name in backbones if name not in manifest.settings.features
    ]
    folders: dict[str, list[str]] = {}
    for key in keys:
        ids = re.finditer("(?<=/)[0-9a-f]{16}(?=/)", key)
        ours = key.startswith(_FOLDERS)
        if ours and (dead := next((found for found in ids if found[0] not in live), None)):
            folders.setdefault(key[: dead.end()], []).append(key)
        elif folder := next((path for path in dropped if key.startswith(f"{path}/")), None):
            folders.setdefault(folder, []).append(key)
        elif manifest.bundles and (unbundled := re.match(r"codes/\w+/\w+/(?![0-9a-f]{16}/)\w+(?=/)", key)):
            folders.setdefault(unbundled[0], []).append(key)
        elif re.search(r"\.[0-9a-f]{32}\.partial$", key):
            folders[key] = [key]
    return folders
