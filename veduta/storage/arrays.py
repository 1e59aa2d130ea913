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
    """Zarr reads an absent or empty file as the fill value. Every chunk is written, so here it means loss."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        value = await self._store.get(key, prototype, byte_range)
        if not value:
            raise FileNotFoundError(f"{key} is missing or empty")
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
        except (OSError, ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
            message = self._explain(path, error)
        raise StoreError(message)  # with no cause attached: some of Zarr's errors cannot travel from a worker

    def _explain(self, path: str, error: Exception) -> str:
        if isinstance(error, PermissionError):
            return f"Cannot read {path} in the store {self.location}: {error.strerror}."
        if not Group(self.location, "").attributes():
            return f"The store {self.location} is out of reach. Every worker must see it at that path."
        reason = "a checksum does not match" if "checksum" in str(error) else str(error).rstrip(".")
        folder, command = ("hashes", "hash") if path.startswith("hashes/") else (self.path, "index")
        return (
            f"The store {self.location} is damaged at {path}: {reason}. "
            f"Delete its folder {folder} and run `veduta {command}` again to rebuild that part."
        )

    def attributes(self) -> dict[str, Any]:
        """Return the group's attributes, which are empty until it is complete."""
        try:
            return dict(
                zarr.open_group(connect(self.location), path=self.path, mode="r", zarr_format=3).attrs
            )
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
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
