"""A Gram matrix on disk, with the sets that it compares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from veduta.errors import StoreError
from veduta.kernels.pfm.sets import Block
from veduta.storage import outputs
from veduta.storage.files.places import connect
from veduta.storage.schema import Variable

if TYPE_CHECKING:
    import xarray as xr

SAMPLE = Variable("descriptors", ("sample", "component"), "float32", "What the codebook was learned from")
CODEBOOK = Variable("codebook", ("word", "component"), "float32", "The k-means centres")
_NAMES = Variable("name", ("set",), "str", "The image or set")
_FEATURES = Variable("features", ("feature", "value"), "float32", "All sets end to end")
_ENDS = Variable("end", ("set",), "int64", "Where each set ends among the features")
_C = Variable("c", ("c",), "float64", "The weight of the quadratic term")
_LABELS = [Variable(axis, (axis,), "str", "The image or set") for axis in ("row", "column")]

Pieces = list[tuple[str, int, int]]
"""Some adjacent sets, as a part and the first and end set in it."""


class StoredGram:
    """Reads and writes one output. Its sets lie in parts, and its matrix has a chunk for each block."""

    def __init__(self, location: str, several: bool) -> None:
        """`several` gives the matrix a first dimension, for the values of C."""
        self.location = location
        self.root = outputs.root(location)
        self.words = outputs.root(location, "words")
        self._matrix = Variable(
            "gram", ("c", "row", "column")[not several :], "float64", "Similarity of sets"
        )
        self._several = several

    def claim(self, inputs: str, settings: dict[str, Any]) -> None:
        """Start an output, or go on with one that has the same digest of its `inputs`."""
        if not (found := outputs.check_free(self.location, "gram")):
            outputs.create(self.location, "gram", inputs=inputs, **settings)
        elif found.get("inputs") != inputs:
            raise StoreError(
                f"{self.location} holds a Gram matrix of other inputs or settings. "
                "Delete it, or choose another path."
            )

    def part(self, name: str) -> dict[str, Any]:
        """The `sets` count, `most` features in a set and `skipped` files of a part; empty if unfinished."""
        found = outputs.root(self.location, f"sets/{name}").attributes()
        return found if found.get("complete") else {}

    def write_part(
        self, name: str, names: Sequence[str], block: Block | None, skipped: Sequence = ()
    ) -> None:
        group = outputs.root(self.location, f"sets/{name}")
        if block is not None:
            group.add(_NAMES, names)
            group.add(_FEATURES, block[0])
            group.add(_ENDS, block[1][1:])
        group.complete(sets=len(names), most=int(np.diff(block[1]).max()) if block else 0, skipped=skipped)

    def names(self, part: str) -> list[str]:
        return outputs.root(self.location, f"sets/{part}").read(_NAMES).tolist()

    def sets(self, pieces: Pieces) -> Block:
        features, sizes = [], []
        for part, first, end in pieces:
            group = outputs.root(self.location, f"sets/{part}")
            starts = np.r_[0, group.read(_ENDS)][first : end + 1]
            features.append(group.read(_FEATURES, slice(starts[0], starts[-1])))
            sizes += np.diff(starts).tolist()
        return np.concatenate(features), np.cumsum([0, *sizes])

    def lay_out(self, names: Sequence[Sequence[str]], cs: Sequence[float], sides: Sequence[int]) -> None:
        """Write the coordinates and an empty matrix, unless they are there. Blocks to come read as NaN."""
        if self.root.attributes().get("laid_out"):
            return
        for variable, values in zip(_LABELS, names, strict=True):
            self.root.add(variable, values)
        if self._several:
            self.root.add(_C, cs)
        first = [len(cs)] if self._several else []
        self.root.declare(self._matrix, (*first, *map(len, names)), (*first, *sides), fill_value=np.nan)
        self.root.update(laid_out=True)

    def has_block(self, rows: slice, columns: slice) -> bool:
        try:
            self.root.read(self._matrix, (..., rows, columns))
        except StoreError:
            return False
        return True

    def write_block(self, rows: slice, columns: slice, values: np.ndarray) -> None:
        self.root.write(self._matrix, (..., rows, columns), values if self._several else values[0])

    def open(self) -> xr.DataArray:
        import xarray as xr

        dataset = xr.open_zarr(connect(self.location), consolidated=False)
        return dataset["gram"].assign_attrs(skipped=dataset.attrs["skipped"])
