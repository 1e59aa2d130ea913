"""What a search reads of every shard, in two files under `codes/MODEL/SHARD/ID`.

`tables` opens the shard, and `scans` has all that is scanned of each of its images. A store of format 1 has
no bundles. It has the same arrays as files of their own.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from veduta.kernels.geometry.inverted_file import Postings
from veduta.kernels.scan.coarse import CELL_BYTES, Layout, packed, pool_codes
from veduta.storage import inventory, schema
from veduta.storage.arrays import Group
from veduta.storage.held import Held
from veduta.storage.manifest import Listed, Manifest, Settings
from veduta.storage.models import StoredModel
from veduta.storage.shards import Shard


class Scans(NamedTuple):
    """A shard's packed coarse cells, or none, and its postings by the name of their descriptors."""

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

    def group(self, shard: str, held: Held | None = None) -> Group:
        return self._derived(shard, str(self.id), held)

    def shard(self, id: str) -> Shard:
        """Open a shard, with one request."""
        held = Held.from_bytes(self.group(id).read_bytes(schema.TABLES_BUNDLE)) if self.id else None
        return Shard(self.location, id, held)

    def scans(self, shard: Shard, with_coarse: bool = True) -> Scans:
        """Read them with one request."""
        if not self.id:
            return Scans(self._unbundled_coarse(shard), self._postings(shard, None))
        size = Layout.of(shard.levels).cells * CELL_BYTES
        content = self._read_scans(shard, slice(0 if with_coarse else size, None))
        coarse, rest = np.split(content, [size if with_coarse else 0])
        return Scans(coarse.reshape(-1, CELL_BYTES).copy(), self._postings(shard, Held.from_bytes(rest)))

    def coarse(self, shard: Shard, first: int, end: int) -> np.ndarray:
        """Read some of the coarse cells in a bundle."""
        return self._read_scans(shard, slice(first * CELL_BYTES, end * CELL_BYTES)).reshape(-1, CELL_BYTES)

    def write(self, shard: Shard, settings: Settings, scans: Scans) -> None:
        postings, tables, group = Held(), _tables(shard, settings), self.group(shard.id)
        for name, filed in scans.postings.items():
            rows = filed.rows.astype(np.promote_types(np.min_scalar_type(len(shard.owners)), np.uint16))
            for variable, values in zip(schema.POSTINGS, filed._replace(rows=rows), strict=True):
                postings.arrays[self._derived(shard.id, name).path_of(variable)] = values
        group.add(schema.SCANS_BUNDLE, np.r_[scans.coarse.ravel(), postings.to_bytes()])
        tables.layouts[group.path_of(schema.SCANS_BUNDLE)] = group.layout(schema.SCANS_BUNDLE)
        group.add(schema.TABLES_BUNDLE, tables.to_bytes())
        group.complete()

    def _read_scans(self, shard: Shard, span: slice) -> np.ndarray:
        return self.group(shard.id, shard.group.held).read(schema.SCANS_BUNDLE, span)

    def _postings(self, shard: Shard, held: Held | None) -> dict[str, Postings]:
        return {
            name: Postings(*map(self._derived(shard.id, name, held).read, schema.POSTINGS))
            for name in self.inverted
        }

    def _unbundled_coarse(self, shard: Shard) -> np.ndarray:
        if self.has_coarse:
            return packed(self._derived(shard.id, inventory.POOLED).read(schema.COARSE))
        return pool_codes(StoredModel(self.location, self.model).codes(shard), shard.levels)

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
