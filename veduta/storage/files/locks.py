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

_MOST_WRITES = 3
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
        self._mode: Any = "create"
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
        with s3.reaching(self._location):
            try:
                found = self._bucket.get(_WRITER)
            except FileNotFoundError:
                self._bucket.put(_PARENT, _group())
            else:
                self._mode = {"e_tag": found.meta["e_tag"]}
                for _ in range(30 * (bytes(found.bytes()) != _group())):
                    time.sleep(LEASE_SECONDS / 30)
                    if self._bucket.head(_WRITER)["e_tag"] != self._mode["e_tag"]:
                        raise _busy(self._location)
        self._renew()

    def _keep(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / 6):
            with suppress(StoreError):  # the writer learns of a loss when it next checks
                self._renew()

    def _renew(self) -> None:
        self._write(_group(lease=f"{self._owner}-{uuid.uuid4().hex}"))

    def _write(self, content: bytes) -> None:
        """A write whose reply was lost has changed the version. Then what is there is still this writer's."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with self._turn, s3.reaching(self._location):
            for _ in range(_MOST_WRITES):
                with suppress(AlreadyExistsError, PreconditionError):
                    self._mode = {"e_tag": self._bucket.put(_WRITER, content, mode=self._mode)["e_tag"]}
                    return
                with suppress(FileNotFoundError):
                    found = self._bucket.get(_WRITER)
                    version, held = {"e_tag": found.meta["e_tag"]}, bytes(found.bytes())
                    if self._owner.encode() not in held:
                        break
                    self._mode = version
                    if held == content:
                        return
        raise _busy(self._location)


def _group(**attributes: str) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def _busy(location: str) -> StoreError:
    return StoreError(f"Another run is writing to the store {location}. Try again when it has ended.")
