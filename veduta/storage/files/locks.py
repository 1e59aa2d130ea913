"""One writer at a time, and a way to know that nobody is reading.

In a folder these are locks of the operating system, which end with their process. In a bucket the writer
holds a lease, and readers leave no trace. Each lock's file is the metadata of an empty Zarr group.
"""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import portalocker
from portalocker import LockFlags

from veduta.errors import StoreError
from veduta.storage.arrays import writing
from veduta.storage.files import s3
from veduta.storage.files.places import is_remote

FOLDER, NAMES = "locks", {"zarr.json", "readers", "writer"}
LEASE_SECONDS = 30.0
"""A lease that is not renewed for this long is a dead writer's. A live one renews it six times as often."""

_LOOKS_A_LEASE = 30
_MOST_WRITES = 4
_PARENT, _WRITER, _READERS = (f"{FOLDER}/{name}zarr.json" for name in ("", "writer/", "readers/"))


@contextmanager
def sole_writer(location: str) -> Iterator[Callable[[], None]]:
    """Keep other writers out, or refuse. Yield a function that raises if the lock has since been lost."""
    if is_remote(location):
        with _Lease(location).held() as renew:
            yield renew
        return
    with ExitStack() as stack:
        with writing(location):
            for key in (_PARENT, _READERS, _WRITER):
                (path := Path(location, key)).parent.mkdir(parents=True, exist_ok=True)
                if not path.exists() or not path.stat().st_size:
                    path.write_bytes(_group())
            file = stack.enter_context(path.open("r+b"))
        try:
            portalocker.lock(file, LockFlags.EXCLUSIVE | LockFlags.NON_BLOCKING)
        except portalocker.AlreadyLocked:
            raise _busy(location) from None
        except portalocker.LockException as error:
            raise StoreError(f"The file system of {location} cannot lock files: {error}.") from error
        yield lambda: None


@contextmanager
def reader(location: str) -> Iterator[None]:
    """Keep `compact` from deleting anything. Take this before the manifest is read."""
    with ExitStack() as stack:
        if not is_remote(location):
            with suppress(OSError, portalocker.LockException):  # reading the manifest says what is wrong
                portalocker.lock(stack.enter_context(Path(location, _READERS).open("rb")), LockFlags.SHARED)
        yield


def has_readers(location: str) -> bool:
    """For a folder whose writer is the caller."""
    with Path(location, _READERS).open("r+b") as file:
        try:
            portalocker.lock(file, LockFlags.EXCLUSIVE | LockFlags.NON_BLOCKING)
        except portalocker.AlreadyLocked:
            return True
    return False


class _Lease:
    """Every write is conditional on the version last seen, so no two clocks are compared."""

    def __init__(self, location: str) -> None:
        self._location, self._bucket = location, s3.bucket(location)
        self._version: str | None = None
        self._quoted = True
        self._owner = uuid.uuid4().hex
        self._turn, self._ended = threading.Lock(), threading.Event()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        self._take()
        (keeper := threading.Thread(target=self._keep, daemon=True)).start()
        try:
            yield self._renew
        finally:
            self._ended.set()
            keeper.join()
            with suppress(StoreError):
                self._write(_group())

    def _take(self) -> None:
        self._version, content = self._read()
        if self._version is None:
            with s3.reaching(self._location):
                self._bucket.put(_PARENT, _group())
        elif content != _group():
            for _ in range(_LOOKS_A_LEASE):
                time.sleep(LEASE_SECONDS / _LOOKS_A_LEASE)
                if self._read()[0] != self._version:
                    raise _busy(self._location)
        self._renew()

    def _read(self) -> tuple[str | None, bytes]:
        """The lease's version and content. If it is absent, it has no version."""

        def request(bucket: Any) -> tuple[str, bytes]:
            found = bucket.get(_WRITER)
            return _bare(found.meta["e_tag"]), bytes(found.bytes())

        try:
            return s3.read(self._location, request)
        except FileNotFoundError:
            return None, b""

    def _keep(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / 6):
            with suppress(StoreError):  # the writer learns of a loss when it next checks
                self._renew()

    def _renew(self) -> None:
        self._write(_group(lease=f"{self._owner}-{uuid.uuid4().hex}"))

    def _write(self, content: bytes) -> None:
        with self._turn:
            for _ in range(_MOST_WRITES):
                if self._put(content):
                    return
                version, held = self._read()
                if version == self._version:
                    # Nobody wrote. DigitalOcean Spaces and older Ceph match a version only without quotes.
                    self._quoted = not self._quoted
                elif self._owner.encode() in held:  # an earlier write arrived, though its reply was lost
                    self._version = version
                    if held == content:
                        return
                else:
                    raise _busy(self._location)
        raise StoreError(
            f"Cannot lock the store {self._location}: the server refuses conditional writes that it should "
            "accept (If-Match, If-None-Match)."
        )

    def _put(self, content: bytes) -> bool:
        """Write, unless the server says that the version has changed."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        mode: Any = "create"
        if self._version is not None:
            mode = {"e_tag": f'"{self._version}"' if self._quoted else self._version}
        with s3.reaching(self._location):
            try:
                written = self._bucket.put(_WRITER, content, mode=mode)
            except (AlreadyExistsError, PreconditionError):
                return False
        self._version = _bare(written["e_tag"])
        return True


def _bare(entity_tag: str | None) -> str:
    return (entity_tag or "").removeprefix("W/").strip('"')


def _group(**attributes: str) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def _busy(location: str) -> StoreError:
    return StoreError(f"Another run is writing to the store {location}. Try again when it has ended.")
