"""Pictures that Pillow opens, each format reduced in its cheapest way."""

import importlib
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from veduta.images import pngs
from veduta.images.bands import BAND_PIXELS, Frame, Size, band_rows, shrink, trim
from veduta.images.tones import flatten, render_array

_PLUGINS = {
    "JPEG": "PIL.JpegImagePlugin.JpegImageFile",
    "PNG": "PIL.PngImagePlugin.PngImageFile",
    "TIFF": "PIL.TiffImagePlugin.TiffImageFile",
    "WebP": "PIL.WebPImagePlugin.WebPImageFile",
    "GIF": "PIL.GifImagePlugin.GifImageFile",
    "BMP": "PIL.BmpImagePlugin.BmpImageFile",
    "AVIF": "PIL.AvifImagePlugin.AvifImageFile",
    "HEIC": "pi_heif.HeifImageFile",
    "JPEG 2000": "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile",
    "Netpbm": "PIL.PpmImagePlugin.PpmImageFile",
}


def open_image(file: IO[bytes], kind: str) -> ImageFile.ImageFile:
    """Read a header. Unlike `Image.open`, this neither needs nor changes Pillow's global pixel limit."""
    module, _, name = _PLUGINS[kind].rpartition(".")
    file.seek(0)
    return getattr(importlib.import_module(module), name)(file)


def header(file: IO[bytes], kind: str) -> ImageFile.ImageFile:
    """As `open_image`, with the EXIF that a PNG may keep after its pixels."""
    image = open_image(file, kind)
    if kind == "PNG" and "exif" not in image.info and (exif := pngs.find_chunk(file, b"eXIf")):
        image.info["exif"] = exif
    return image


def file_frame(file: IO[bytes], kind: str) -> Frame:
    """The first frame of a file."""
    image = header(file, kind)

    def decode(factor: int) -> Image.Image:
        if kind == "JPEG":
            return _decode_jpeg(image, factor)
        if kind == "JPEG 2000":
            return _decode_jpeg2000(file, factor)
        if kind == "PNG" and (decoded := pngs.decode(file, factor)):
            return decoded
        if kind in ("BMP", "Netpbm") and image.mode in ("RGB", "RGBA") and image.tile[0][0] == "raw":
            return trim(shrink(_raw_bands(file, image, factor), image.size, factor), image.size, factor)
        return reduce_image(image, factor)

    return Frame(image.size, orientation(image), decode)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, without decoding. Damaged metadata do not cost the picture."""
    with suppress(Exception):
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    return 1


def reduce_image(image: Image.Image, factor: int) -> Image.Image:
    """A new L or RGB image of a Pillow image in any mode."""
    image.load()
    width, height = image.size
    if image.mode[0] in "IF":
        samples = np.asarray(image)
        if (key := image.info.get("transparency")) is not None:
            samples = np.dstack([samples, (samples != key) * np.uint16(65535)])
        return render_array(samples, factor)
    rows = band_rows(width, factor)
    bands = (flatten(image.crop((0, top, width, min(top + rows, height)))) for top in range(0, height, rows))
    return trim(shrink(bands, image.size, factor), image.size, factor)


def _decode_jpeg(image: ImageFile.ImageFile, factor: int) -> Image.Image:
    size = image.size
    scale = min(1 << factor.bit_length() - 1, 8)
    image.draft(None, (size[0] // scale, size[1] // scale))
    image.load()
    return _finish(flatten(image), size, scale, factor)


def _decode_jpeg2000(file: IO[bytes], factor: int) -> Image.Image:
    image: Any = open_image(file, "JPEG 2000")
    size = image.size
    if image.mode in ("RGB", "RGBA") and size[0] * size[1] < 16 * BAND_PIXELS and _jpeg2000_depth(file) > 8:
        import imagecodecs  # Pillow keeps only the top 8 bits of colour.

        file.seek(0)
        return render_array(imagecodecs.jpeg2k_decode(file.read()), factor)
    # A wavelet level is offset by nearly half its pixel, so stop one level short.
    # A file may hold fewer levels than that, which only decoding reveals.
    for level in range(min(factor.bit_length() - 2, 5) if image.mode[0] != "P" else 0, 0, -1):
        coarse: Any = open_image(file, "JPEG 2000")
        coarse.reduce = level
        # The codec rounds the reduced size up, and Pillow to the nearest.
        coarse._size = tuple(math.ceil(side / 2**level) * 2**level for side in size)
        with suppress(OSError):
            coarse.load()
            coarse.reduce = 0
            return _finish(reduce_image(coarse, 1), size, 2**level, factor)
    return reduce_image(image, factor)


def _jpeg2000_depth(file: IO[bytes]) -> int:
    """Bits a sample of the first component, from the codestream's SIZ segment."""
    file.seek(0)
    segment = file.read(2**20).partition(b"\xff\x4f\xff\x51")[2]
    return (segment[38] & 127) + 1 if len(segment) > 38 else 8


def _finish(image: Image.Image, size: Size, scale: int, factor: int) -> Image.Image:
    """Complete the reduction of an image that its decoder has reduced by `scale`."""
    rest = factor // scale
    return trim(image.reduce(rest) if rest > 1 else image, size, scale * rest)


def _raw_bands(file: IO[bytes], image: ImageFile.ImageFile, factor: int) -> Iterator[Image.Image]:
    """Bands of an uncompressed colour file, whose rows may run from the bottom up."""
    width, height = image.size
    _, _, offset, arguments = image.tile[0]
    packing, stride, direction = arguments if isinstance(arguments, tuple) else (arguments, 0, 1)
    stride = stride or width * len(image.mode)
    step = band_rows(width, factor)
    for top in range(0, height, step):
        rows = min(step, height - top)
        file.seek(offset + stride * (top if direction > 0 else height - top - rows))
        data = file.read(stride * rows)
        yield flatten(Image.frombytes(image.mode, (width, rows), data, "raw", packing, stride, direction))
