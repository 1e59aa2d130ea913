"""Pictures that viewers show whole are read as the plain picture is."""

import io
import re
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from test_images import GREY, INK, ON_PAPER, RGB, chunk, encoded, error, exif, scene

from veduta.errors import BrokenImageError
from veduta.images.reader import file_origin, picture_size, read_picture

pytestmark = pytest.mark.filterwarnings("error")

NOISY = (scene() // 2 + np.random.default_rng(1).integers(0, 128, RGB.shape)).astype(np.uint8)
JPEGS = {
    "grey": encoded(NOISY[..., 0], "JPEG", quality=95),
    "colour": encoded(NOISY, "JPEG"),
    "restarts": encoded(NOISY, "JPEG", restart_marker_blocks=2),
    "progressive": encoded(NOISY, "JPEG", progressive=True),
    "with a thumbnail": encoded(NOISY, "JPEG", exif=exif(1).tobytes() + encoded(GREY, "JPEG")),
    "12 bits": imagecodecs.jpeg8_encode(NOISY.astype("u2") * 16, 90, bitspersample=12),
    "lossless": imagecodecs.jpeg8_encode(NOISY[..., 0].copy(), lossless=True),
}


@pytest.fixture
def file(tmp_path):
    def write(data):
        (path := tmp_path / "picture").write_bytes(data)
        return path

    return write


@pytest.mark.parametrize("area", [None, 500])
@pytest.mark.parametrize("cut", [1, 2])
@pytest.mark.parametrize("kind", JPEGS)
def test_jpeg_without_its_end_marker(file, kind, cut, area):
    whole = np.array(read_picture(file(JPEGS[kind]), area=area).image)
    assert error(file(JPEGS[kind][:-cut]), whole, area=area) == 0


@pytest.mark.parametrize("kind", JPEGS)
def test_jpeg_that_lacks_pixels_is_broken(file, kind):
    data = JPEGS[kind]
    seams = [
        found.start() + n for found in re.finditer(rb"\xff[\xd0-\xd7\xda\xc4]", data) for n in (0, 1, 2, 5)
    ]
    for end in [*seams, *range(3, len(data) - 40, 97), len(data) - 40]:
        with pytest.raises(BrokenImageError, match="truncated"):
            read_picture(file(data[:end]))


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_12_bit_jpeg_with_its_exif(file, pixels):
    tags = exif(6)
    tags[306] = "1999:01:02 03:04:05"
    data = imagecodecs.jpeg8_encode(np.rot90(pixels).astype("u2", order="C") * 16, 95, bitspersample=12)
    path = file(
        data[:2] + b"\xff\xe1" + struct.pack(">H", len(tags.tobytes()) + 2) + tags.tobytes() + data[2:]
    )
    assert picture_size(path) == (90, 62)
    assert error(path, pixels) < 3
    assert file_origin(path).date == "1999-01-02T03:04:05"


@pytest.mark.parametrize("bits", [8, 16])
def test_lossless_jpeg(file, bits):
    pixels = GREY if bits == 8 else GREY.astype("u2") * 257
    path = file(imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits))
    assert error(path, GREY) == 0
    assert error(path, np.array(Image.fromarray(GREY).reduce(2)), area=45 * 31) == 0


def old_jpeg_tiff(pixels, layout):
    jpeg, colour = encoded(pixels, "JPEG", quality=95), pixels.ndim == 3
    scan = jpeg.index(b"\xff\xda") + (14 if colour else 10)
    gap = bytes(6) * (layout == "header apart")
    tags = {256: 90, 257: 62, 258: 8, 259: 6, 262: 6 if colour else 1, 277: 3 if colour else 1, 278: 62}
    tags |= {
        "one stream": {273: 8, 279: len(jpeg), 513: 8, 514: len(jpeg)},
        "only a strip": {273: 8, 279: len(jpeg)},
        "no length": {273: 8 + scan, 279: len(jpeg) - scan, 513: 8},
        "no end marker": {273: 8 + scan, 279: len(jpeg) - scan - 2, 513: 8, 514: scan},
        "header apart": {273: 14 + scan, 279: len(jpeg) - scan, 513: 8, 514: scan},
    }[layout]
    body = jpeg[:scan] + gap + jpeg[scan:]
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items()))
    return (
        b"II*\0" + struct.pack("<I", 8 + len(body)) + body + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


@pytest.mark.parametrize(
    "layout", ["one stream", "only a strip", "no length", "no end marker", "header apart"]
)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_old_style_jpeg_in_a_tiff(file, pixels, layout):
    plain = Image.open(io.BytesIO(encoded(pixels, "JPEG", quality=95)))
    assert error(file(old_jpeg_tiff(pixels, layout)), np.array(plain)) == 0


@pytest.mark.parametrize("after_the_pixels", [False, True])
@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("name", [b"iTXt", b"zTXt", b"iCCP", b"wrong checksum"])
def test_png_with_megabytes_of_metadata(file, name, depth, after_the_pixels):
    head = b"XML:com.adobe.xmp\0\1\0\0\0" if name == b"iTXt" else b"name\0\0"
    extra = chunk(name[:4], head + imagecodecs.zlib_encode(b"<rdf:li>edited</rdf:li>" * 100_000))
    extra = chunk(b"tEXt", b"a\0b")[:-4] + bytes(4) if name == b"wrong checksum" else extra
    data, at = encoded(np.rot90(GREY if depth == 8 else GREY.astype("u2") * 257), "PNG", exif=exif(6)), 33
    at = -12 if after_the_pixels else at
    assert error(file(data[:at] + extra + data[at:]), GREY) == 0
    assert PngImagePlugin.MAX_TEXT_CHUNK == 2**20


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_jpeg_2000_of_few_bits(file, bits):
    levels = GREY >> 8 - bits
    path = file(imagecodecs.jpeg2k_encode(levels, bitspersample=bits, reversible=True))
    plain = levels * np.uint8(255 // (2**bits - 1))
    assert error(path, plain) == 0
    assert error(path, np.array(read_picture(plain, area=500).image), area=500) == 0


def palette_jp2(indices, palette, bits):
    data = bytes(imagecodecs.jpeg2k_encode(indices, bitspersample=bits, reversible=True, codecformat="jp2"))
    count, channels = palette.shape
    if channels == 3:
        data = data.replace(b"colr\1\0\0\0\0\0\x11", b"colr\1\0\0\0\0\0\x10")
    bodies = {
        b"pclr": struct.pack(">HB", count, channels) + b"\7" * channels + palette.astype("u1").tobytes(),
        b"cmap": b"".join(struct.pack(">HBB", 0, 1, n) for n in range(channels)),
    }
    boxes = b"".join(struct.pack(">I", 8 + len(body)) + name + body for name, body in bodies.items())
    (size,) = struct.unpack_from(">I", data, at := data.index(b"jp2h") - 4)
    return (
        data[:at]
        + struct.pack(">I", size + len(boxes))
        + data[at + 4 : at + size]
        + boxes
        + data[at + size :]
    )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [4, 8])
def test_jpeg_2000_with_a_palette_that_repeats_a_colour(file, bits, channels):
    palette = np.random.default_rng(0).integers(0, 256, (16, channels))
    palette[1] = palette[0]
    assert error(file(palette_jp2(GREY >> 4, palette, bits)), palette[GREY >> 4]) == 0


def test_1_bit_jpeg_2000_whose_palette_makes_0_white(file):
    assert error(file(palette_jp2(INK.astype("u1"), np.array([[255], [0]]), 1)), ON_PAPER) == 0
