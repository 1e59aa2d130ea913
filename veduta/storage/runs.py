"""A shard's cells, patches or keypoints: a run of vectors for each image, which a lean store packs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from veduta.kernels.packing import Packed, Packing
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.schema import Variable

Run = np.ndarray | Packed


def cell_packing(channels: int) -> Packing:
    """One axis for three channels, which is 13 bytes for a cell of the default features."""
    return Packing(channels, axes=2 * math.ceil(max(channels / 3, min(channels, 6)) / 2), block=2048)


def patch_packing(channels: int) -> Packing:
    return Packing(channels, axes=2 * math.ceil(min(channels, 80) / 2), block=1024)


def keypoint_packing(channels: int) -> Packing:
    return Packing(channels, axes=64, block=1024)


def packed_form(exact: Variable) -> Variable:
    return replace(schema.PACKED.of(exact.name), meaning=f"The packed form of {exact.name}")


def packed(run: Run, packing_of: Callable[[int], Packing]) -> Packed:
    """An array has one packing, so what was packed in another way is packed again."""
    packing = packing_of(run.shape[-1])
    if not isinstance(run, Packed):
        return packing.pack(run)
    if run.packing == packing:
        return run
    vectors = run.packing.unpack(run.content, [math.prod(run.shape[:-1])], "int8")
    return packing.pack(vectors.reshape(run.shape))


def kept_cells(cells: Run, lean: bool) -> Run:
    return packed(cells, cell_packing) if lean else cells


def write_runs(group: Group, exact: Variable, runs: Sequence[Run]) -> dict[str, dict[str, int]]:
    """Write runs that are all packed or all exact. Return what the group's attribute `packings` gains."""
    if packs := [run for run in runs if isinstance(run, Packed)]:
        group.add(packed_form(exact), np.concatenate([pack.content for pack in packs]))
        return {exact.name: asdict(packs[0].packing)}
    group.add(exact, np.concatenate([np.asarray(run).reshape(-1, run.shape[-1]) for run in runs]))
    return {}


class Runs:
    """Reads an array whose images have some `counts` of vectors, given its group's `attributes`."""

    def __init__(
        self, group: Group, exact: Variable, counts: np.ndarray, attributes: Mapping[str, Any]
    ) -> None:
        self._group, self._exact, self._counts = group, exact, counts.tolist()
        if not attributes:
            raise group.damage(FileNotFoundError())
        described = attributes.get("packings", {}).get(exact.name)
        self.packing = Packing(**described) if described else None
        self._bounds = np.r_[0, np.cumsum(self.packing.size(counts) if self.packing else counts)].tolist()

    @cached_property
    def channels(self) -> int:
        return self.packing.channels if self.packing else self._group.read(self._exact, slice(0)).shape[1]

    def read(self, row: int | None = None) -> np.ndarray:
        """Return (vectors, channels) of one image, or of all."""
        span = slice(None) if row is None else slice(*self._bounds[row : row + 2])
        if not self.packing:
            return self._group.read(self._exact, span)
        content = self._group.read(packed_form(self._exact), span)
        counts = self._counts if row is None else [self._counts[row]]
        return self.packing.unpack(content, counts, self._exact.dtype)

    def as_stored(self, row: int, grid: Sequence[int] = ()) -> Run:
        """An image's vectors for another shard, in their `grid` if they have one."""
        shape = *(grid or [self._counts[row]]), self.channels
        if not self.packing:
            return self.read(row).reshape(shape)
        content = self._group.read(packed_form(self._exact), slice(*self._bounds[row : row + 2]))
        return Packed(content, shape, self.packing)
