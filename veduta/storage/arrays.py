"""Read and write declared arrays, so that a missing or damaged chunk is an error and never zeros."""

import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import Store
from zarr.codecs import Crc32cCodec

from veduta.errors import DamageError, StoreError
from veduta.storage.files import places
from veduta.storage.files.chunks import ChunkFile, Fetch, unchunked
from veduta.storage.files.guards import Blind, LostError, Strict
from veduta.storage.files.places import connect
from veduta.storage.held import Held
from veduta.storage.schema import Variable

_UNREADABLE = OSError, ValueError, IndexError


@contextmanager
def writing(location: str) -> Iterator[Store]:
    """Yield the store for writing, and say plainly why a write failed."""
    try:
        yield connect(location, write=True)
    except OSError as error:
        raise StoreError(f"Cannot write to the store {location}: {error.strerror or error}.") from error


class Group:
    """A group that is never changed once it is complete, so its arrays are opened once."""

    def __init__(self, location: str, path: str, remedy: str | None = None, held: Held | None = None) -> None:
        """`remedy` says what to do about damage, where that is not to rebuild a part of a collection.

        What is `held` is not read from the store, and what is written is held as well.
        """
        self.location, self.path, self._remedy, self.held = location, path, remedy, held
        self._arrays: dict[str, zarr.Array] = {}
        self._layouts: dict[str, ChunkFile] = held.layouts if held else {}

    def read(self, variable: Variable, rows: Any = slice(None)) -> np.ndarray:
        """Return some rows of an array, after checking their checksums."""
        if self.held and (whole := self.held.arrays.get(self.path_of(variable))) is not None:
            return whole[rows]
        if isinstance(rows, slice) and variable.dtype != "str":
            with suppress(OSError, ValueError):  # Zarr then reads it, or finds what is wrong
                return self.layout(variable).read(self._fetcher(variable), rows)
        try:
            with _singly():
                return np.asarray(self._open(variable)[rows])
        except _UNREADABLE as error:
            failure = self._explain(self.path_of(variable), error)
        raise failure  # with no cause attached: some of Zarr's errors cannot travel from a worker

    def read_all(self, variables: Iterable[Variable]) -> list[np.ndarray]:
        return places.concurrently(self.location, self.read, variables)

    def read_bytes(self, variable: Variable) -> np.ndarray:
        """Return an array of bytes that has one chunk, with a single request."""
        with suppress(OSError, ValueError):
            return unchunked(places.read(self.location, f"{self.path_of(variable)}/{variable.file}"))
        return self.read(variable)

    def layout(self, variable: Variable) -> ChunkFile:
        if (path := self.path_of(variable)) not in self._layouts:
            metadata = places.read(self.location, f"{path}/zarr.json")
            self._layouts[path] = ChunkFile.described(metadata, self._fetcher(variable))
        return self._layouts[path]

    def _fetcher(self, variable: Variable) -> Fetch:
        return partial(places.read, self.location, f"{self.path_of(variable)}/{variable.file}")

    def faults(self, variable: Variable) -> list[tuple[str, str]]:
        """Return the file and the reason for each chunk that cannot be read; one entry if none can."""
        path = self.path_of(variable)
        if reason := self._fault(lambda: self._open(variable)):
            return [(f"{path}/zarr.json", reason)]
        array, file = self._open(variable), f"{path}/{variable.file}"
        if not (whole := self._fault(lambda: array[...])):
            return []
        step = array.chunks[0]
        reasons = [
            self._fault(partial(array.__getitem__, slice(n, n + step)))
            for n in range(0, array.shape[0], step)
        ]
        some = [(file, f"chunk {n}: {reason}") for n, reason in enumerate(reasons) if reason]
        return some if 0 < len(some) < len(reasons) else [(file, whole)]

    def _open(self, variable: Variable) -> zarr.Array:
        if (path := self.path_of(variable)) not in self._arrays:
            store = Strict(connect(self.location))
            with _parsing():
                self._arrays[path] = zarr.open_array(store, path=path, mode="r", zarr_format=3)
        return self._arrays[path]

    def _fault(self, read: Callable[[], object]) -> str:
        try:
            with _singly():
                read()
        except _UNREADABLE as error:
            if not isinstance(failure := self._explain(self.path, error), DamageError):
                raise failure from None
            return _reason(error)
        return ""

    def damage(self, error: Exception) -> StoreError:
        """What to raise if the group's own file cannot be read."""
        return self._explain(self.path, error)

    def _explain(self, path: str, error: Exception) -> StoreError:
        if isinstance(error, PermissionError):
            return StoreError(f"Cannot read {path} in the store {self.location}: {error.strerror}.")
        if not Group(self.location, "").attributes():
            return out_of_reach(self.location)
        remedy = self._remedy or "Run `veduta verify`, and then `veduta index` to rebuild what it names."
        return DamageError(f"The store {self.location} is damaged at {path}: {_reason(error)}. {remedy}")

    def path_of(self, variable: Variable) -> str:
        return f"{self.path}/{variable.name}".lstrip("/")

    def attributes(self) -> dict[str, Any]:
        """Return the group's attributes, which are empty until it is complete."""
        if self.held and self.path in self.held.attributes:
            return self.held.attributes[self.path]
        store = connect(self.location)
        try:
            with _parsing():
                return dict(zarr.open_group(store, path=self.path, mode="r", zarr_format=3).attrs)
        except (FileNotFoundError, ValueError):
            return {}

    def is_complete(self) -> bool:
        return bool(self.attributes().get("complete"))

    def add(self, variable: Variable, values: Any) -> None:
        """Write a whole array as one file."""
        values = variable.typed(values)
        rows, rest = min(variable.chunk or len(values), len(values)) or 1, values.shape[1:]
        shards = (-(-len(values) // rows) * rows, *rest) if variable.chunk and len(values) else None
        with writing(self.location) as store:
            self._create(Blind(store), variable, values.shape, (rows, *rest), shards=shards)[...] = values
        if self.held:
            self.held.arrays[self.path_of(variable)] = values

    def declare(
        self, variable: Variable, shape: tuple[int, ...], chunks: tuple[int, ...], **layout: Any
    ) -> None:
        """Create an array that has no chunks yet."""
        with writing(self.location) as store:
            self._create(store, variable, shape, chunks, **layout)

    def _create(
        self, store: Store, variable: Variable, shape: tuple[int, ...], chunks: tuple[int, ...], **layout: Any
    ) -> zarr.Array:
        return zarr.create_array(
            store,
            name=self.path_of(variable),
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
            array = zarr.open_array(store, path=self.path_of(variable), mode="r+", zarr_format=3)
            array.with_config({"write_empty_chunks": True})[place] = values

    def update(self, **attributes: Any) -> None:
        with writing(self.location) as store:
            group = zarr.open_group(store, path=self.path, mode="a", zarr_format=3)
            group = group.update_attributes(attributes)
        if self.held:
            self.held.attributes[self.path] = dict(group.attrs)

    def complete(self, **attributes: Any) -> None:
        """Mark the group as whole. This comes after its last array."""
        self.update(**attributes, complete=True)


def hold(location: str, groups: Mapping[str, Sequence[Variable]]) -> Held:
    """Read some groups whole, all at once. What is damaged is left out, for its reader to report."""
    held = Held()

    def read(task: tuple[str, Variable | None]) -> None:
        group, variable = Group(location, task[0]), task[1]
        with suppress(DamageError):
            if variable:
                held.arrays[group.path_of(variable)] = group.read(variable)
            else:
                held.attributes[group.path] = group.attributes()

    places.concurrently(location, read, [(path, each) for path in groups for each in (None, *groups[path])])
    return held


@contextmanager
def _parsing() -> Iterator[None]:
    """Zarr raises these for a zarr.json of the wrong form. Anywhere else they are bugs, and not damage."""
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"its zarr.json is malformed ({error})") from None


@contextmanager
def _singly() -> Iterator[None]:
    """Newer Zarr raises the failures of a file's parts as a group."""
    try:
        yield
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


def out_of_reach(location: str) -> StoreError:
    return StoreError(
        f"The store {location} is out of reach on {socket.gethostname()}. "
        "Every worker must see it at that path."
    )


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError | LostError):
        return "a file is missing or empty"
    return "a checksum does not match" if "checksum" in str(error) else str(error).rstrip(".")
