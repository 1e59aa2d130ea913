"""Read rows of a local Zarr array straight from its one file.

A cold search makes thousands of small reads, and each call of Zarr costs several times what its bytes do.
This knows only the layout that `Group.add` writes. It raises on anything else, and Zarr is then asked.
"""

import json
import math
from pathlib import Path
from typing import BinaryIO

import google_crc32c
import numpy as np

_CHECKSUM = 4  # bytes after each chunk, and after a file's index of chunks


class ChunkFile:
    """`file` is within the array's `folder`."""

    def __init__(self, folder: Path, file: str) -> None:
        about, self._path = json.loads((folder / "zarr.json").read_bytes()), folder / file
        self._shape, self._dtype = about["shape"], np.dtype(about["data_type"]).newbyteorder("<")
        whole, codecs = about["chunk_grid"]["configuration"]["chunk_shape"], about["codecs"]
        self._chunk, self._starts = whole, [0]
        if codecs[0]["name"] == "sharding_indexed":
            self._chunk, codecs = (codecs[0]["configuration"][key] for key in ("chunk_shape", "codecs"))
            size = 16 * (whole[0] // self._chunk[0])  # a start and a length for each chunk
            with self._path.open("rb", 0) as opened:
                start = opened.seek(-size - _CHECKSUM, 2)
                self._starts = _checked(opened, start, size).view("<u8")[::2].tolist()
        if [codec["name"] for codec in codecs] != ["bytes", "crc32c"] or self._chunk[1:] != self._shape[1:]:
            raise ValueError("another layout")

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
