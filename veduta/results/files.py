"""Write an output file whole or not at all, and never over a picture or into a store."""

from __future__ import annotations

import errno
import io
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from veduta.errors import InputError
from veduta.images import formats
from veduta.paths import user_path
from veduta.text import printable

if TYPE_CHECKING:
    from PIL.Image import Image


LONGEST_JPEG_SIDE = 65_000

Target = str | os.PathLike[str] | IO[Any]
"""A path, or an open file."""


def check_outside_stores(path: str | os.PathLike[str]) -> None:
    """Refuse a path that lies inside a Zarr store."""
    for folder in Path(os.path.realpath(path)).parents:
        if os.path.isfile(folder / "zarr.json"):  # noqa: PTH113 (it raises nothing)
            raise InputError(f"Cannot write {printable(str(path))}: it would lie inside the store {folder}.")


def check_harmless(path: Path, over_picture: bool = False) -> None:
    """Refuse a path that lies inside a store or, unless the caller knows it for its own, holds a picture."""
    check_outside_stores(path)
    with suppress(OSError):  # the write says what else is wrong
        if path.is_file() and not over_picture:
            with path.open("rb") as file:
                head = file.read(formats.HEAD_BYTES)
            if head and formats.kind_by_content(head, path.suffix):
                raise InputError(f"Cannot write {printable(str(path))}: it would replace a picture.")


def write_file(path: Target, content: bytes, over_picture: bool = False) -> None:
    """Put `content` at `path`. A failure raises InputError, and leaves an earlier file as it was."""
    if not isinstance(path, str | os.PathLike):
        _write_open(path, content)
        return
    check_harmless(path := user_path(path), over_picture)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        reason = "its folder does not exist" if missing else (error.strerror or str(error)).lower()
        raise InputError(f"Cannot write {printable(str(path))}: {reason}.") from error


def jpeg(picture: Image, quality: int = 85) -> bytes:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def _write_open(file: Any, content: bytes) -> None:
    if not hasattr(file, "write"):
        raise InputError(f"Results are written to a path or an open file, and not to {type(file).__name__}.")
    try:
        file.write(content if isinstance(file, io.RawIOBase | io.BufferedIOBase) else content.decode())
    except UnicodeError:
        raise InputError("Open the file with the mode 'wb', or give its path.") from None


def _replace(path: Path, content: bytes) -> None:
    existed = path.exists()
    if existed and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    draft = path.with_name(f".veduta-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if existed:
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
