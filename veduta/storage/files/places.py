"""A location is a folder or a prefix in a bucket. Here are its files, below the level of Zarr."""

import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from zarr.abc.store import Store

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.storage.files import s3
from veduta.storage.files.folders import FolderStore, flush_folder

A = TypeVar("A")
T = TypeVar("T")

REQUESTS_AT_ONCE = 256


class Stat(NamedTuple):
    size: int
    modified: float


def locate(place: str | os.PathLike[str]) -> str:
    """Return a location that means the same in every worker, whatever its working folder."""
    text = os.fspath(place)
    if not (url := re.match(r"(s3):/+|(\w{2,})://", text, re.IGNORECASE)):  # a Path keeps only one slash
        return str(user_path(text).absolute())
    if url[2]:
        raise InputError(f"A location is a folder or s3://BUCKET/PATH, and not a URL of the kind {url[2]}.")
    if not re.fullmatch(r"[\w.-]+(/[^?]*)?", rest := text[url.end() :].rstrip("/")):
        raise InputError("An S3 location is s3://BUCKET/PATH. Credentials go in the environment, not in it.")
    return s3.SCHEME + rest


def is_remote(location: str) -> bool:
    return location.startswith(s3.SCHEME)


def connect(location: str, *, write: bool = False) -> Store:
    """Return the Zarr store at a location."""
    if is_remote(location):
        return s3.BucketStore(s3.bucket(location), read_only=not write)
    return FolderStore(location, read_only=not write)


def read(location: str, key: str, start: int = 0, size: int | None = None) -> bytes:
    """Return a file, or so many bytes of it from some start. A negative start counts from the end."""
    if is_remote(location):
        options: Any = {}
        if size is not None:
            options["range"] = {"suffix": size} if start < 0 else (start, start + size)
        return s3.read(location, lambda bucket: bytes(bucket.get(key, options=options).bytes()))
    with open(f"{location}/{key}", "rb", buffering=0) as file:  # noqa: PTH123  (pathlib costs more than the read)
        file.seek(start, os.SEEK_END if start < 0 else os.SEEK_SET)
        return file.read(size)


def concurrently(location: str, function: Callable[[A], T], items: Iterable[A]) -> list[T]:
    """Map a function that reads from a location. In a bucket, all of its calls wait together."""
    if not is_remote(location):
        return list(map(function, items))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(function, items))


def children(location: str, folder: str = "") -> list[str]:
    """The names in a folder, which may be absent."""
    if is_remote(location):
        found = s3.read(location, lambda bucket: bucket.list_with_delimiter(folder or None))
        keys = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return sorted({key.rpartition("/")[2] for key in keys} - {""})
    try:
        return sorted(entry.name for entry in Path(location, folder).iterdir())
    except FileNotFoundError:
        return []


def files(location: str) -> dict[str, Stat]:
    """Every file, by its path with forward slashes."""
    if is_remote(location):
        entries = s3.read(location, lambda bucket: bucket.list().collect())
        return {entry["path"]: Stat(entry["size"], entry["last_modified"].timestamp()) for entry in entries}
    found = {}
    for folder, _, names in os.walk(location):
        for path in (Path(folder, name) for name in names):
            with suppress(FileNotFoundError):
                status = path.stat()
                found[path.relative_to(location).as_posix()] = Stat(status.st_size, status.st_mtime)
    return found


def delete(location: str, keys: Iterable[str]) -> None:
    """A group's attributes go before its arrays, so that one half deleted never counts as complete."""
    for key in sorted(keys, key=lambda key: (not key.endswith("/zarr.json"), key.count("/"))):
        if is_remote(location):
            with s3.reaching(location):
                s3.bucket(location).delete(key)
        else:
            (path := Path(location, key)).unlink(missing_ok=True)
            if path.name == "zarr.json":
                flush_folder(path.parent)
            with suppress(OSError):
                os.removedirs(path.parent)
