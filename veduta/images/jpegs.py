"""JPEGs, with those that Pillow refuses: ones of more than 8 bits, and ones that lack their end marker."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from veduta.images.bands import finish
from veduta.images.tones import flatten, render_array

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # Those with a segment, and the end.
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE = {0xC2, 0xC6, 0xCA, 0xCE}
_SCAN, _END = 0xDA, 0xD9


def open_jpeg(file: IO[bytes]) -> JpegImageFile:
    """Read a header. Pillow is told that a deeper file has 8 bits, and then must not decode it."""
    try:
        return JpegImageFile(file)
    except (SyntaxError, OSError):
        segments = dict(_segments(data := _read(file)))
        if _SCAN not in segments:
            raise EOFError("its header ends early") from None
        at = next((segments[marker] for marker in segments if marker in _FRAMES), 0)
        if not at or data[at] == 8:
            raise
    image = JpegImageFile(io.BytesIO(data[:at] + b"\x08" + data[at + 1 :]))
    image.bits = data[at]
    return image


def decode(file: IO[bytes], factor: int) -> Image.Image:
    """The reduced picture. A file without an end marker is read only if no pixel is missing."""
    file.seek(0)
    image = open_jpeg(file)
    if image.bits != 8:
        return _decode_ended(_read(file), partial(_decode_deep, factor=factor))
    try:
        return _decode_plain(image, factor)
    except OSError:
        if _END in dict(_segments(data := _read(file))):
            raise
    return _decode_ended(data, lambda data: _decode_plain(JpegImageFile(io.BytesIO(data)), factor))


def _decode_plain(image: JpegImageFile, factor: int) -> Image.Image:
    size = image.size
    scale = min(1 << factor.bit_length() - 1, 8) if image.quantization else 1  # A lossless file has none.
    image.draft(None, (size[0] // scale, size[1] // scale))
    image.load()
    return finish(flatten(image), size, scale, factor)


def _decode_deep(data: bytes, factor: int) -> Image.Image:
    import imagecodecs

    return render_array(imagecodecs.jpeg8_decode(data), factor)


def _decode_ended(data: bytes, read: Callable[[bytes], Image.Image]) -> Image.Image:
    """Supply a missing end. The picture is whole if it is the same whatever junk comes before that end."""
    if _END in dict(_segments(data)):
        return read(data)
    if _has_every_scan(data):
        one, other = (read(data + _ending(junk)) for junk in (b"\x12", b"\xb5"))
        if one.tobytes() == other.tobytes():
            return one
    raise EOFError("its pixels end early")


def _ending(junk: bytes) -> bytes:
    """The junk also follows each restart marker, for a file that was cut just before one."""
    return b"".join(b"\0" + junk * 64 + bytes([0xFF, marker]) for marker in [*range(0xD0, 0xD8), _END])


def _has_every_scan(data: bytes) -> bool:
    """Whether the scans that begin in a file hold the last bit of each component's every coefficient."""
    lacking, progressive = set(), False
    for marker, at in _segments(data):
        if marker in _FRAMES:
            progressive = marker in _PROGRESSIVE
            lacking = {(id, n) for id in data[at + 6 : at + 6 + 3 * data[at + 5] : 3] for n in range(64)}
        elif marker == _SCAN:
            *components, first, last, bits = data[at + 1 : at + 4 + 2 * data[at]]
            band = range(64) if not progressive else range(0) if bits & 15 else range(first, last + 1)
            lacking -= {(id, n) for id in components[::2] for n in band}
    return not lacking


def _segments(data: bytes) -> Iterator[tuple[int, int]]:
    """Each whole segment's marker, and where its contents begin."""
    at = 0
    while found := _MARKER.search(data, at):
        marker, start = found[0][1], found.end()
        at = start + max(int.from_bytes(data[start : start + 2]), 2)
        if at <= len(data) or marker == _END:
            yield marker, start + 2
        if marker == _END:
            return


def _read(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
