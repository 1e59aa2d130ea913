"""Stores that stand between Zarr and a location, and change what a read returns."""

from collections.abc import AsyncIterator, Iterable

from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype


class _Guard(Store):
    """Has only what every store must have, so Zarr builds each other way of reading from `get`.

    Zarr's own `WrapperStore` would pass the ways that a new release adds straight to the inner store.
    """

    supports_writes = supports_deletes = supports_listing = True

    def __init__(self, inner: Store) -> None:
        super().__init__(read_only=inner.read_only)
        self._inner = inner

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    async def exists(self, key: str) -> bool:
        return await self._inner.exists(key)

    async def set(self, key: str, value: Buffer) -> None:
        await self._inner.set(key, value)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        await self._inner.set_if_not_exists(key, value)

    async def delete(self, key: str) -> None:
        """Nothing is deleted through a guard."""

    async def delete_dir(self, prefix: str) -> None:
        pass

    def list(self) -> AsyncIterator[str]:
        return self._inner.list()

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        return self._inner.list_prefix(prefix)

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        return self._inner.list_dir(prefix)


class Strict(_Guard):
    """Zarr reads an absent or empty file as the fill value. Every chunk is written, so here it means loss."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        if not (value := await self._inner.get(key, prototype, byte_range)):
            raise LostError(key)
        return value


class LostError(OSError):
    """Not a FileNotFoundError, which Zarr takes for an absent chunk when it reads a part of a file."""


class Blind(_Guard):
    """Replaces files and never reads or deletes them, so two runs of one task can write at the same time."""

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> None:
        return None
