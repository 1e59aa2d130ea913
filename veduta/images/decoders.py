"""Pictures that Pillow opens, each format reduced in its cheapest way."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from veduta.images import jpegs, pngs
from veduta.images.bands import BAND_PIXELS, Frame, band_rows, finish, shrink, trim
from veduta.images.proportions import stated_aspect
from veduta.images.tones import flatten, render_array

_PLUGINS = {
    "JPEG": "veduta.images.jpegs.open_jpeg",
    "PNG": "veduta.images.pngs.PngFile",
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
            return jpegs.decode(file, factor)
        if kind == "JPEG 2000":
            return _decode_jpeg2000(file, factor)
        if kind == "PNG":
            return _decode_png(file, image, factor)
        if kind in ("BMP", "Netpbm") and image.mode in ("RGB", "RGBA") and image.tile[0][0] == "raw":
            return trim(shrink(_raw_bands(file, image, factor), image.size, factor), image.size, factor)
        return reduce_image(image, factor)

    return Frame(image.size, orientation(image), decode, stated_aspect(image))


@contextmanager
def damage_ignored() -> Iterator[None]:
    """For reading metadata. Lack of memory must not pass for damage, or the loss would be stored."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception:
        return


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, without decoding. Damaged metadata do not cost the picture."""
    with damage_ignored():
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


def _decode_png(file: IO[bytes], image: Image.Image, factor: int) -> Image.Image:
    try:
        return pngs.decode(file, factor) or reduce_image(image, factor)
    except (OSError, RuntimeError):  # The codecs raise these for damage and for lack of memory alike.
        pngs.check_complete(file)
        raise


def _decode_jpeg2000(file: IO[bytes], factor: int) -> Image.Image:
    image: Any = open_image(file, "JPEG 2000")
    size, (depth, indexed) = image.size, _jpeg2000_samples(file)
    deep = image.mode in ("RGB", "RGBA") and depth > 8 and size[0] * size[1] < 16 * BAND_PIXELS
    if deep or (indexed and getattr(image.palette, "mode", None) != "CMYK"):
        import imagecodecs  # Pillow keeps only the top 8 bits of colour, and garbles most palettes.

        file.seek(0)
        return render_array(imagecodecs.jpeg2k_decode(file.read()), factor)
    if depth < 8 and not indexed:  # Pillow shifts the bits up, which leaves white grey.
        white = 256 - 2 ** (8 - depth)
        return reduce_image(image.point(lambda tone: min(round(tone * 255 / white), 255)), factor)
    # A wavelet level is offset by nearly half its pixel, so stop one level short.
    # A file may hold fewer levels than that, which only decoding reveals.
    for level in range(min(factor.bit_length() - 2, 5) if not indexed else 0, 0, -1):
        coarse: Any = open_image(file, "JPEG 2000")
        coarse.reduce = level
        # The codec rounds the reduced size up, and Pillow to the nearest.
        coarse._size = tuple(math.ceil(side / 2**level) * 2**level for side in size)
        with suppress(OSError):
            coarse.load()
            coarse.reduce = 0
            return finish(reduce_image(coarse, 1), size, 2**level, factor)
    return reduce_image(image, factor)


def _jpeg2000_samples(file: IO[bytes]) -> tuple[int, bool]:
    """Bits a sample of the first component, from the SIZ segment, and whether there is a palette."""
    file.seek(0)
    boxes, _, segment = file.read(2**20).partition(b"\xff\x4f\xff\x51")
    _, _, header = boxes.partition(b"jp2h")
    header = header[: int.from_bytes(boxes[-len(header) - 8 :][:4]) - 8]
    return (segment[38] & 127) + 1 if len(segment) > 38 else 8, b"pclr" in header and b"cmap" in header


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
