"""What a search reads of every shard, in two files under `codes/MODEL/SHARD/ID`.

`tables` opens the shard, and `scans` has all that is scanned of each of its images. A store of format 1 has
no bundles. It has the same arrays as files of their own, at the paths that they have inside the bundles.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from veduta.kernels.geometry.inverted_file import Postings
from veduta.kernels.scan import codes
from veduta.kernels.scan.coarse import packed, pool_codes
from veduta.storage import inventory, schema
from veduta.storage.arrays import Group
from veduta.storage.held import Held
from veduta.storage.manifest import Listed, Manifest, Settings
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard


class Scans(NamedTuple):
    """A shard's packed coarse cells, and its postings by the name of their descriptors."""

    coarse: np.ndarray
    postings: Mapping[str, Postings]


@dataclass(frozen=True)
class Bundles:
    """Those of a store's shards under one `model`. `inverted` names the descriptors that have postings.

    Without an `id` there are none, and release 0.2.0 did not store the coarse cells either.
    """

    location: str
    model: str
    id: str | None
    inverted: tuple[str, ...]
    has_coarse: bool = True

    @classmethod
    def of(cls, location: str, manifest: Manifest) -> Self:
        return cls(location, str(manifest.model), manifest.bundles, manifest.inverted, manifest.coarse)

    def group(self, shard: str) -> Group:
        return self._derived(shard, str(self.id))

    def shard(self, id: str) -> Shard:
        """Open a shard, with one request."""
        return Shard(self.location, id, self._read(id, schema.TABLES_BUNDLE))

    def scans(self, shard: Shard) -> Scans:
        held = self._read(shard.id, schema.SCANS_BUNDLE)
        postings = {
            name: Postings(*map(self._derived(shard.id, name, held).read, schema.POSTINGS))
            for name in self.inverted
        }
        if not self.has_coarse:
            return Scans(
                pool_codes(StoredModel(self.location, self.model).codes(shard), shard.levels), postings
            )
        coarse = self._derived(shard.id, inventory.POOLED, held).read(schema.COARSE)
        has_whole_bytes = coarse.shape[1] == codes.LENGTH  # as in format 1
        return Scans(packed(coarse) if has_whole_bytes else coarse, postings)

    def write(self, shard: Shard, settings: Settings, scans: Scans) -> None:
        coarse = self._derived(shard.id, inventory.POOLED).path_of(schema.COARSE)
        arrays = {coarse: scans.coarse}
        for name, postings in scans.postings.items():
            for variable, values in zip(schema.POSTINGS, postings, strict=True):
                arrays[self._derived(shard.id, name).path_of(variable)] = variable.typed(values)
        group = self.group(shard.id)
        group.add(schema.SCANS_BUNDLE, Held(arrays).to_bytes())
        group.add(schema.TABLES_BUNDLE, _tables(shard, settings).to_bytes())
        group.complete()

    def _read(self, shard: str, bundle: schema.Variable) -> Held | None:
        return Held.from_bytes(self.group(shard).read_bytes(bundle)) if self.id else None

    def _derived(self, shard: str, name: str, held: Held | None = None) -> Group:
        return Group(self.location, f"codes/{self.model}/{shard}/{name}", held=held)


def _tables(shard: Shard, settings: Settings) -> Held:
    """The arrays that are read whole, and how to read a part of the others."""
    tables = Held()
    groups = inventory.shard_groups(shard, Listed.of(shard), settings, has_keypoints=True)
    for path, variables in groups.items():
        group = Group(shard.group.location, path, held=shard.group.held)
        tables.attributes[path] = group.attributes()
        for variable in variables:
            if not variable.chunk:
                tables.arrays[group.path_of(variable)] = group.read(variable)
                continue
            with suppress(OSError, ValueError):  # it is empty or damaged, and left to Zarr
                tables.layouts[group.path_of(variable)] = group.layout(variable)
    return tables
