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

    def __init__(self, location: str, path: str, remedy: str | None = None) -> None:
        """`remedy` says what to do about damage, where that is not to rebuild a part of a collection."""
        self.location, self.path, self._remedy = location, path, remedy
        self._arrays: dict[str, zarr.Array] = {}

    def read(self, variable: Variable, rows: Any = slice(None)) -> np.ndarray:
        """Return some rows of an array, after checking their checksums."""
        path = self._path(variable)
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
        remedy = (
            self._remedy
            or f"Delete its folder {folder} and run `veduta {command}` again to rebuild that part."
        )
        return f"The store {self.location} is damaged at {path}: {reason}. {remedy}"

    def _path(self, variable: Variable) -> str:
        return f"{self.path}/{variable.name}".lstrip("/")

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
        values = np.asarray(values, np.dtypes.StringDType() if variable.dtype == "str" else variable.dtype)
        rows, rest = min(variable.chunk or len(values), len(values)), values.shape[1:]
        shards = (-(-len(values) // rows) * rows, *rest) if variable.chunk else None
        with writing(self.location):
            self.declare(variable, values.shape, (rows, *rest), shards=shards)[...] = values

    def declare(
        self, variable: Variable, shape: tuple[int, ...], chunks: tuple[int, ...], **layout: Any
    ) -> zarr.Array:
        """Create an array that has no chunks yet."""
        with writing(self.location) as store:
            return zarr.create_array(
                store,
                name=self._path(variable),
                shape=shape,
                dtype=str if variable.dtype == "str" else variable.dtype,
                chunks=chunks,
                compressors=[Crc32cCodec()],
                dimension_names=variable.dimensions,
                attributes={"long_name": variable.meaning},
                config={"write_empty_chunks": True},
                overwrite=True,
                **layout,
            )

    def write(self, variable: Variable, place: Any, values: np.ndarray) -> None:
        """Write whole chunks of a declared array."""
        with writing(self.location) as store:
            array = zarr.open_array(store, path=self._path(variable), mode="r+", zarr_format=3)
            array.with_config({"write_empty_chunks": True})[place] = values

    def update(self, **attributes: Any) -> None:
        with writing(self.location) as store:
            zarr.open_group(store, path=self.path, mode="a", zarr_format=3).update_attributes(attributes)

    def complete(self, **attributes: Any) -> None:
        """Mark the group as whole. This comes after its last array."""
        self.update(**attributes, complete=True)
