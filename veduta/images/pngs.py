"""The PNGs that Pillow reads badly: large ones, 16-bit ones, and those with long or damaged metadata."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngStream

from veduta.images.bands import BAND_PIXELS, band_rows
from veduta.images.tones import Layout, render, render_array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}  # By colour type; a palette is left to Pillow.
_LARGE = 16 * BAND_PIXELS


class _Stream(PngStream):
    """Passes over the text and profiles that exceed Pillow's limits, which are global, or are damaged."""

    _DISPENSABLE = b"iCCP", b"iTXt", b"tEXt", b"zTXt"
    fp: Any

    def call(self, cid: bytes, pos: int, length: int) -> bytes:
        try:
            return super().call(cid, pos, length)
        except (ValueError, SyntaxError):
            if cid not in self._DISPENSABLE:
                raise
        self.fp.seek(pos + length)
        return b""

    def crc(self, cid: bytes, data: bytes) -> None:
        (self.crc_skip if cid in self._DISPENSABLE else super().crc)(cid, data)


class PngFile(PngImageFile):
    """Pillow's PNG file, read through `_Stream`."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _Stream(value.fp) if type(value) is PngStream and value.fp else value)


def check_complete(file: IO[bytes]) -> None:
    """Raise if the compressed pixels are damaged or end early."""
    inflater = zlib.decompressobj()
    for data in _chunks(file, b"IDAT"):
        while data and not inflater.eof:
            inflater.decompress(data, 2**20)
            data = inflater.unconsumed_tail
    inflater.flush()
    if not inflater.eof:
        raise EOFError("its pixels end early")


def find_chunk(file: IO[bytes], name: bytes) -> bytes:
    """The first chunk of that name, or no bytes."""
    return next(_chunks(file, name), b"")


def decode(file: IO[bytes], factor: int) -> Image.Image | None:
    """The reduced picture; None for the ordinary files that Pillow reads well."""
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", find_chunk(file, b"IHDR"))
    if colour not in _CHANNELS or (depth == 8 and (interlaced or width * height < _LARGE)):
        return None
    key = find_chunk(file, b"tRNS") if colour in (0, 2) else b""
    if depth < 8 and not key:
        return None

    import imagecodecs

    if interlaced or depth < 8:
        file.seek(0)
        return render_array(imagecodecs.png_decode(file.read()), factor)

    channels, dtype = _CHANNELS[colour], np.dtype(f"u{depth // 8}")
    stride = 1 + width * channels * dtype.itemsize

    def pieces() -> Iterator[np.ndarray]:
        # A row's filter refers to the row above, so each band becomes a PNG that begins with that row.
        above = bytes(stride)
        for filtered in _inflate(file, stride * height, stride * band_rows(width)):
            header = struct.pack(">IIBB3x", width, len(filtered) // stride + 1, depth, colour)
            parts = {b"IHDR": header, b"tRNS": key, b"IDAT": zlib.compress(above + filtered, 0)}
            png = b"".join(
                [_SIGNATURE, *(_chunk(*part) for part in parts.items() if part[1]), _chunk(b"IEND")]
            )
            band = np.atleast_3d(imagecodecs.png_decode(png))[1:]
            above = b"\0" + band[-1, :, :channels].astype(dtype.newbyteorder(">")).tobytes()
            yield band

    return render(pieces, (width, height), Layout.plain(channels + bool(key), dtype), factor)


def _chunk(name: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I4s", len(data), name) + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))


def _chunks(file: IO[bytes], wanted: bytes) -> Iterator[bytes]:
    """The data of every chunk of one name, in parts of at most a megabyte."""
    file.seek(len(_SIGNATURE))
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        left = int.from_bytes(head[:4])
        while head[4:] == wanted and (data := file.read(min(left, 2**20))):
            left -= len(data)
            yield data
        file.seek(left + 4, 1)


def _inflate(file: IO[bytes], total: int, block: int) -> Iterator[bytes]:
    """`total` bytes of filtered rows, in blocks."""
    inflater, chunks = zlib.decompressobj(), _chunks(file, b"IDAT")
    for start in range(0, total, block):
        parts, left = [], min(block, total - start)
        while left:
            data = inflater.unconsumed_tail or next(chunks, b"")
            parts.append(inflater.decompress(data, left))
            if not data and not parts[-1]:
                raise EOFError("its pixels end early")
            left -= len(parts[-1])
        yield b"".join(parts)
