"""Read and write declared arrays, so that a missing or damaged chunk is an error and never zeros."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import ByteRequest, Store
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore, WrapperStore

from veduta.errors import StoreError
from veduta.storage.schema import Variable


class _Strict(WrapperStore):
    """Zarr reads an absent file as the fill value. Every chunk is written, so here it means loss."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        value = await self._store.get(key, prototype, byte_range)
        if value is None:
            raise FileNotFoundError(f"{key} is missing")
        return value


def connect(location: str, *, write: bool = False) -> Store:
    """Return the Zarr store at a location."""
    return LocalStore(location, read_only=not write)


@contextmanager
def writing(location: str) -> Iterator[Store]:
    """Yield the store for writing, and say plainly why a write failed."""
    try:
        yield connect(location, write=True)
    except OSError as error:
        raise StoreError(f"Cannot write to the store {location}: {error.strerror or error}.") from error


class Group:
    """A group that is never changed once it is complete, so its arrays are opened once."""

    def __init__(self, location: str, path: str) -> None:
        self.location, self.path = location, path
        self._arrays: dict[str, zarr.Array] = {}

    def read(self, variable: Variable, rows: slice = slice(None)) -> np.ndarray:
        """Return some rows of an array, after checking their checksums."""
        path = f"{self.path}/{variable.name}"
        try:
            if path not in self._arrays:
                store = _Strict(connect(self.location))
                self._arrays[path] = zarr.open_array(store, path=path, mode="r", zarr_format=3)
            return np.asarray(self._arrays[path][rows])
        except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
            reason = "a checksum does not match" if "checksum" in str(error) else str(error).rstrip(".")
            raise StoreError(
                f"The store {self.location} is damaged or out of reach at {path}: {reason}."
            ) from error

    def attributes(self) -> dict[str, Any]:
        """Return the group's attributes, which are empty until it is complete."""
        try:
            return dict(
                zarr.open_group(connect(self.location), path=self.path, mode="r", zarr_format=3).attrs
            )
        except (FileNotFoundError, ValueError):
            return {}

    def is_complete(self) -> bool:
        return bool(self.attributes().get("complete"))

    def add(self, variable: Variable, values: Any) -> None:
        """Write a whole array as one file."""
        text = variable.dtype == "str"
        values = np.asarray(values, np.dtypes.StringDType() if text else variable.dtype)
        rows, rest = min(variable.chunk or len(values), len(values)), values.shape[1:]
        with writing(self.location) as store:
            zarr.create_array(
                store,
                name=f"{self.path}/{variable.name}",
                shape=values.shape,
                dtype=str if text else values.dtype,
                chunks=(rows, *rest),
                shards=(-(-len(values) // rows) * rows, *rest) if variable.chunk else None,
                compressors=[Crc32cCodec()],
                dimension_names=variable.dimensions,
                attributes={"long_name": variable.meaning},
                config={"write_empty_chunks": True},
                overwrite=True,
            )[...] = values

    def complete(self, **attributes: Any) -> None:
        """Mark the group as whole. This comes after its last array."""
        with writing(self.location) as store:
            group = zarr.open_group(store, path=self.path, mode="r+", zarr_format=3)
            group.update_attributes({**attributes, "complete": True})
