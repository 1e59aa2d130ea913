"""Read rows of a Zarr array straight from its one file, with one read.

A search makes thousands of small reads, and each call of Zarr costs several times what its bytes do.
This knows only the layout that `Group.add` writes. On anything else it raises ValueError or OSError, and Zarr
is then asked.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any

import google_crc32c
import msgspec
import numpy as np

_CHECKSUM_BYTES = 4  # after each chunk, and after a file's index of chunks
_INDEX_ENTRY_BYTES = 16  # a start and a length

Fetch = Callable[[int, int], bytes]
"""Returns so many bytes of a file from some start. A negative start counts from the end."""

_Sides = Annotated[list[Annotated[int, msgspec.Meta(gt=0)]], msgspec.Meta(min_length=1)]


class _Part(msgspec.Struct):
    name: str
    configuration: dict[str, Any] = {}


class _Chunks(msgspec.Struct):
    chunk_shape: _Sides
    codecs: list[_Part] = []


class _Metadata(msgspec.Struct):
    """What is needed of an array's zarr.json."""

    shape: _Sides
    data_type: Annotated[str, msgspec.Meta(pattern="^(bool|u?int(8|16|32|64)|float(16|32|64))$")]
    chunk_grid: _Part
    codecs: Annotated[list[_Part], msgspec.Meta(min_length=1)]


class ChunkFile(msgspec.Struct):
    """An array of some `shape`, whose chunks of `chunk_rows` lie in order in one file."""

    shape: list[int]
    dtype: str
    chunk_rows: int

    @classmethod
    def described(cls, metadata: bytes, fetch: Fetch) -> "ChunkFile":
        """`metadata` is the array's zarr.json."""
        about = msgspec.json.decode(metadata, type=_Metadata)
        whole, codecs = msgspec.convert(about.chunk_grid.configuration, _Chunks).chunk_shape, about.codecs
        chunk = whole
        if codecs[0].name == "sharding_indexed":
            inner = msgspec.convert(codecs[0].configuration, _Chunks)
            chunk, codecs = inner.chunk_shape, inner.codecs
        if [codec.name for codec in codecs] != ["bytes", "crc32c"] or chunk[1:] != about.shape[1:]:
            raise ValueError("another layout")
        if whole[0] < about.shape[0]:
            raise ValueError("the rows are in several files")
        file, count = cls(about.shape, about.data_type, chunk[0]), whole[0] // chunk[0]
        if count > 1:
            size = _INDEX_ENTRY_BYTES * count + _CHECKSUM_BYTES
            starts = _checked(np.frombuffer(fetch(-size, size), np.uint8)).view("<u8")[::2]
            if not np.array_equal(starts, np.arange(count) * file._stride):
                raise ValueError("the chunks are out of order")
        return file

    @property
    def _stride(self) -> int:
        """The bytes of a chunk with its checksum."""
        return self.chunk_rows * math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize + _CHECKSUM_BYTES

    def read(self, fetch: Fetch, rows: slice) -> np.ndarray:
        (first, end, step), dtype = rows.indices(self.shape[0]), np.dtype(self.dtype).newbyteorder("<")
        if end <= first:
            return np.empty((0, *self.shape[1:]), dtype)
        stride, tops = self._stride, range(first - first % self.chunk_rows, end, self.chunk_rows)
        content = fetch(tops[0] // self.chunk_rows * stride, len(tops) * stride)
        parts = [
            _checked(chunk).reshape(self.chunk_rows, -1)[max(first - top, 0) : end - top].data
            for top, chunk in zip(tops, np.frombuffer(content, np.uint8).reshape(-1, stride), strict=True)
        ]
        # NumPy would hand the GIL to another thread for each small copy, which costs more than the copy.
        return np.frombuffer(bytearray().join(parts), dtype).reshape(-1, *self.shape[1:])[::step]


def unchunked(content: bytes) -> np.ndarray:
    """The values of an array of bytes that has one chunk, given its file."""
    return _checked(np.frombuffer(content, np.uint8))


def _checked(chunk: np.ndarray) -> np.ndarray:
    values, checksum = chunk[:-_CHECKSUM_BYTES], chunk[-_CHECKSUM_BYTES:].data
    if not len(values) or google_crc32c.value(values) != int.from_bytes(checksum, "little"):
        raise ValueError("a checksum does not match")
    return values
