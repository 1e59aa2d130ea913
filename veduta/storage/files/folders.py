"""Zarr's store on a folder, made to outlast a power cut and to work without hard links."""

import asyncio
import errno
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from zarr.core.buffer import Buffer
from zarr.storage import LocalStore

_CANNOT_FLUSH = errno.EINVAL, errno.ENOTSUP, errno.ENOSYS


class FolderStore(LocalStore):
    """A write is on the disk when it returns, so writes reach the disk in their order."""

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self.set_sync, key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        self._put(key, value, Path.replace)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        if not await self.exists(key):
            await asyncio.to_thread(self._put, key, value, _move_unless_there)

    def _put(self, key: str, value: Buffer, move: Callable[[Path, Path], object]) -> None:
        self._check_writable()
        path = self.root / key
        new = [*takewhile(lambda folder: not folder.exists(), path.parents)]
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(value.as_buffer_like())
                file.flush()
                _flush(file.fileno())
            move(partial, path)
        finally:
            partial.unlink(missing_ok=True)
        # The store's own folder is made before its first file, so the root's metadata answers for it.
        for folder in path.parents[: 1 + len(new) + (key == "zarr.json")]:
            flush_folder(folder)


def flush_folder(folder: Path) -> None:
    """Put a folder's list of names on the disk. Windows does not open folders."""
    with suppress(PermissionError, FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_FLUSH:
            raise


def _move_unless_there(source: Path, target: Path) -> None:
    """A hard link does this in one step. On exFAT and many SMB shares it takes two."""
    try:
        os.link(source, target)
    except OSError:
        if not target.exists():
            source.replace(target)
