"""Turn whatever goes wrong while a picture is read into an `ImageError` that gives the reason."""

import logging
import os
import re
import stat
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Any

from PIL import Image

from veduta.errors import BrokenImageError, ImageError

_IGNORE_PILLOW = ("ignore", None, Warning, re.compile(r"PIL\."), 0)

_reading = ContextVar("reading", default=False)
for _name in ("tifffile", "imagecodecs"):
    logging.getLogger(_name).addFilter(lambda record: not _reading.get())


class _Watched(FileIO):
    """Remembers a read that failed, since decoders swallow the error or take it for the file's end."""

    failure: OSError | None = None

    def readinto(self, buffer: Any) -> int | None:
        return self._watch(super().readinto, buffer)

    def readall(self) -> bytes:
        return self._watch(super().readall)

    def _watch(self, read: Callable[..., Any], *given: Any) -> Any:
        try:
            return read(*given)
        except OSError as error:
            self.failure = error
            raise


@contextmanager
def open_watched(path: Path) -> Iterator[Any]:
    path = Path(path)
    if not stat.S_ISREG(mode := path.stat().st_mode):  # Opening a pipe would wait for ever.
        raise ImageError("a folder, not an image file" if stat.S_ISDIR(mode) else "not a regular file")
    with BufferedReader(raw := _Watched(os.fspath(path))) as file:
        try:
            yield file
        finally:
            if raw.failure:
                raise raw.failure


@contextmanager
def explained() -> Iterator[None]:
    """Silence the decoders, and turn whatever they raise into a reason.

    `warnings.catch_warnings` is not thread-safe, so each call adds and removes a filter of its own.
    """
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_PILLOW)
    token = _reading.set(True)
    try:
        yield
    except ImageError:
        raise
    except Exception as error:
        raise _explanation(error) from error
    finally:
        _reading.reset(token)
        with suppress(ValueError):
            filters.remove(_IGNORE_PILLOW)


def _explanation(error: Exception) -> ImageError:
    """Codecs raise one type for damage, for lack of memory and for what they do not support."""
    for cause in _causes(error):
        if reason := _passing_reason(cause):
            return ImageError(reason)
    detail = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, EOFError | zlib.error):
        return BrokenImageError(f"the file is truncated or damaged ({detail})")
    return ImageError(f"its decoder fails, so it may be truncated or damaged ({detail})")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _passing_reason(error: BaseException) -> str | None:
    if isinstance(error, FileNotFoundError):
        return "the file does not exist"
    if isinstance(error, OSError) and error.strerror:
        return f"the file cannot be read: {error.strerror.lower()}"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, Image.DecompressionBombError):
        return f"too large: Pillow's limit for this format is {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels"
    if isinstance(error, ImportError):
        return f"its decoder is not installed ({error.name})"
    return None
