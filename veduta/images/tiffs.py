"""The pages of a TIFF, decoded a row of strips or tiles at a time."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image, ImageChops
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TIFF, TiffFile, TiffFileError, TiffPage

from veduta.errors import ImageError
from veduta.images import jpegs
from veduta.images.bands import Frame, band_rows
from veduta.images.decoders import open_image, reduce_image
from veduta.images.proportions import pixel_aspect
from veduta.images.tones import Layout, render

_KEPT_BYTES = 2**26  # A page up to this size is decoded once, even if its range must be found first.
_MODES: dict[int, Any] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.PALETTE: "RGB",
    PHOTOMETRIC.YCBCR: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
}


def pages(file: IO[bytes]) -> Iterator[TiffPage | None]:
    """The pages, less thumbnails, pyramid levels and masks. A last None stands for those cut off the file."""
    file.seek(0)
    tiff = TiffFile(file, name="image", is_ome=False, is_lsm=False, is_ndpi=False, is_scanimage=False)
    if not tiff.pages:
        raise EOFError("its directory is missing")
    found = False
    for number in range(len(tiff.pages)):
        try:
            page = tiff.pages.get(number)
        except TiffFileError:
            yield None
            return
        assert isinstance(page, TiffPage)
        if not (page.is_reduced or page.is_mask):
            found = True
            yield page
    if not found:  # A pyramid level saved on its own keeps its flag; a RAW file hides its picture.
        if tiff.pages.first.subifds:
            raise ImageError("camera RAW files are not read")
        yield tiff.pages.first
    if (link := tiff.pages.next_page_offset) is not None:
        file.seek(link)
        if any(file.read(tiff.tiff.offsetsize)):  # The last page of a whole file points nowhere.
            yield None


def page_frame(file: IO[bytes], page: TiffPage) -> Frame:
    """The frame of one of `pages`."""
    size = (page.imagewidth, page.imagelength)
    orientation = page.tags.valueof(274)
    orientation = int(orientation) if isinstance(orientation, int) else 1
    if page.photometric not in _MODES or page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1:
        raise ImageError("this TIFF holds sensor, volume or other data that are not read as a picture")

    aspect = _aspect(page)
    if _holds_one_jpeg(file, page):
        return Frame(size, orientation, lambda factor: _decode_old_jpeg(file, page, factor), aspect)

    if _needs_libtiff(page):  # Pillow sets a TIFF upright as it loads it.

        def decode_upright(factor: int) -> Image.Image:
            _check_complete(page)
            image = open_image(file, "TIFF")
            image.seek(page.index)
            return reduce_image(image, factor)

        if 5 <= orientation <= 8:
            return Frame((size[1], size[0]), 1, decode_upright, 1 / aspect)
        return Frame(size, 1, decode_upright, aspect)

    def decode(factor: int) -> Image.Image:
        _check_complete(page)
        layout = _layout(page)

        def pieces() -> Iterator[np.ndarray]:
            rows = _plain_rows(file, page) if page.is_final else _segment_rows(file, page)
            return (_interpret(piece, page) for piece in rows)

        if layout.white is None and page.nbytes <= _KEPT_BYTES:
            kept = list(pieces())
            return render(lambda: kept, size, layout, factor)
        return render(pieces, size, layout, factor)

    return Frame(size, orientation, decode, aspect)


def _aspect(page: TiffPage) -> float:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        unit = page.tags.valueof(296, RESUNIT.INCH)
        stated = page.tags.valueof(282), page.tags.valueof(283)
        across, down = (count / per * (2.54 if unit == RESUNIT.CENTIMETER else 1) for count, per in stated)
        return pixel_aspect(across, down, (page.imagewidth, page.imagelength), dpi=unit != RESUNIT.NONE)
    return 1.0


def _holds_one_jpeg(file: IO[bytes], page: TiffPage) -> bool:
    """Whether the page is an old-style JPEG in one piece, of which libtiff refuses many."""
    if page.compression != COMPRESSION.OJPEG or len(page.dataoffsets) != 1 or page.is_tiled:
        return False
    file.seek(_number(page, 513) or page.dataoffsets[0])
    return file.read(2) == b"\xff\xd8"


def _number(page: TiffPage, tag: int) -> int:
    return int(np.ravel(page.tags.valueof(tag, 0))[0])


def _decode_old_jpeg(file: IO[bytes], page: TiffPage, factor: int) -> Image.Image:
    """The JPEG's header may lie apart from its strip, and the stated lengths are often missing."""
    strip = page.dataoffsets[0]
    start, length = _number(page, 513) or strip, _number(page, 514)
    apart = length and not start <= strip <= start + length
    file.seek(start)
    head = file.read(length if apart else max(strip - start, 0))
    file.seek(strip)
    image = jpegs.decode(io.BytesIO(head + file.read(max(page.databytecounts[0], length) or -1)), factor)
    return ImageChops.invert(image) if page.photometric == PHOTOMETRIC.MINISWHITE else image


def _needs_libtiff(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression != COMPRESSION.JPEG or page.planarconfig != 1
    return page.compression == COMPRESSION.OJPEG or page.compression not in TIFF.DECOMPRESSORS


def _check_complete(page: TiffPage) -> None:
    ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if not any(page.databytecounts) or max(ends) > page.parent.filehandle.size:
        raise EOFError("its pixels end early")


def _layout(page: TiffPage) -> Layout:
    """The meaning of the channels that `_interpret` gives."""
    assert page.dtype is not None
    mode = _MODES[page.photometric]
    indexed = page.photometric == PHOTOMETRIC.PALETTE
    alpha: Any = None
    if page.samplesperpixel > (1 if indexed else len(mode)):
        extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
        alpha = {int(EXTRASAMPLE.ASSOCALPHA): "premultiplied", EXTRASAMPLE.UNASSALPHA: "straight"}.get(extra)
    white = None
    if indexed or mode == "LAB" or isinstance(page.bitspersample, tuple):
        white = 255
    elif page.dtype.kind in "bu" and (page.bitspersample <= 8 or mode == "CMYK"):
        white = 2**page.bitspersample - 1
    return Layout(mode, alpha, page.photometric == PHOTOMETRIC.MINISWHITE, white)


def _interpret(piece: np.ndarray, page: TiffPage) -> np.ndarray:
    """Look up a palette, bring Lab to signed bytes, and blank the no-data value of a GeoTIFF."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        colours = palette.take(piece[..., 0], axis=0)
        return np.dstack([colours, piece[..., 1:]]) if piece.shape[2] > 1 else colours
    if _MODES[page.photometric] == "LAB":
        piece = (piece >> 8 * (piece.itemsize - 1)).astype(np.uint8)
        if page.photometric == PHOTOMETRIC.ICCLAB:
            piece[..., 1:3] ^= 128
    elif piece.itemsize > 1 and page.nodata:
        return np.where(piece == page.nodata, np.float32("nan"), piece)
    return piece


def _plain_rows(file: IO[bytes], page: TiffPage) -> Iterator[np.ndarray]:
    """Rows of an uncompressed page, which may be one strip of gigabytes."""
    assert page.dtype is not None
    planes, _, height, width, channels = page.shaped
    dtype = page.dtype.newbyteorder(page.parent.byteorder)
    stride, step = width * channels * dtype.itemsize, band_rows(width)
    for top in range(0, height, step):
        rows, parts = min(step, height - top), []
        for plane in range(planes):
            file.seek(page.dataoffsets[0] + (plane * height + top) * stride)
            parts.append(np.frombuffer(file.read(rows * stride), dtype).reshape(rows, width, channels))
        yield (np.dstack(parts) if planes > 1 else parts[0]).astype(page.dtype, copy=False)


def _segment_rows(file: IO[bytes], page: TiffPage) -> Iterator[np.ndarray]:
    """One strip, or one row of tiles, at a time, with the planes joined."""
    planes, _, height, width, channels = page.shaped
    tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    down, across = math.ceil(height / tall), math.ceil(width / wide)

    def segment(plane: int, row: int, column: int) -> np.ndarray:
        index = (plane * down + row) * across + column
        rows, columns = min(tall, height - row * tall), min(wide, width - column * wide)
        if not page.databytecounts[index]:  # A sparse file leaves empty tiles out.
            return np.full((rows, columns, channels), page.nodata, page.dtype)
        file.seek(page.dataoffsets[index])
        data = file.read(page.databytecounts[index])
        samples = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
        assert samples is not None
        return samples[0, :rows, :columns]

    def join(parts: list[np.ndarray], axis: int) -> np.ndarray:
        return np.concatenate(parts, axis) if len(parts) > 1 else parts[0]

    for row in range(down):
        yield join([join([segment(p, row, c) for c in range(across)], 1) for p in range(planes)], 2)
