"""Read rows of a local Zarr array straight from its one file.

A cold search makes thousands of small reads, and each call of Zarr costs several times what its bytes do.
This knows only the layout that `Group.add` writes. On anything else it raises ValueError or OSError, and Zarr
is then asked.
"""

import math
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import google_crc32c
import msgspec
import numpy as np

_CHECKSUM = 4  # bytes after each chunk, and after a file's index of chunks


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


class ChunkFile:
    """`file` is within the array's `folder`."""

    def __init__(self, folder: Path, file: str) -> None:
        about = msgspec.json.decode((folder / "zarr.json").read_bytes(), type=_Metadata)
        self._path, self._shape = folder / file, about.shape
        self._dtype = np.dtype(about.data_type).newbyteorder("<")
        whole, codecs = msgspec.convert(about.chunk_grid.configuration, _Chunks).chunk_shape, about.codecs
        self._chunk, self._starts = whole, [0]
        if codecs[0].name == "sharding_indexed":
            inner = msgspec.convert(codecs[0].configuration, _Chunks)
            self._chunk, codecs = inner.chunk_shape, inner.codecs
            size = 16 * (whole[0] // self._chunk[0])  # a start and a length for each chunk
            with self._path.open("rb", 0) as opened:
                start = opened.seek(-size - _CHECKSUM, 2)
                self._starts = _checked(opened, start, size).view("<u8")[::2].tolist()
        if [codec.name for codec in codecs] != ["bytes", "crc32c"] or self._chunk[1:] != self._shape[1:]:
            raise ValueError("another layout")
        if len(self._starts) * self._chunk[0] < self._shape[0]:
            raise ValueError("the rows are in several files")

    def read(self, rows: slice) -> np.ndarray:
        (first, end, step), each = rows.indices(self._shape[0]), self._chunk[0]
        result = np.empty((max(end - first, 0), *self._shape[1:]), self._dtype)
        with self._path.open("rb", 0) as opened:
            for top in range(first - first % each, end, each):
                chunk = _checked(opened, self._starts[top // each], math.prod(self._chunk) * result.itemsize)
                part = chunk.view(self._dtype).reshape(self._chunk)[max(first - top, 0) : end - top]
                result[max(top - first, 0) :][: len(part)] = part
        return result[::step]


def _checked(opened: BinaryIO, start: int, size: int) -> np.ndarray:
    opened.seek(start)
    data = np.frombuffer(opened.read(size + _CHECKSUM), np.uint8)
    if len(data) <= size or google_crc32c.value(data[:size]) != int.from_bytes(data[size:], "little"):
        raise ValueError("a checksum does not match")
    return data[:size]
