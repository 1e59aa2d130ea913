import hashlib
import io
import struct
import tracemalloc
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from veduta.errors import ImageError
from veduta.images import bands, pngs, tiffs
from veduta.images.reader import count_pages, file_digest, picture_size, read_picture

pytestmark = pytest.mark.filterwarnings("error")


def scene(width=90, height=62):
    """A smooth colour picture with no symmetry, whose grey version runs from 0 to 255."""
    coarse = np.random.default_rng(0).integers(0, 256, (4, 5, 3), dtype=np.uint8)
    coarse[:2, :2], coarse[2:, 3:] = 0, 255
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))


RGB = scene()
GREY = np.array(Image.fromarray(RGB).convert("L"))
INK = GREY < 100
ON_PAPER = np.where(INK, 0, 255)


def error(source, expected, **options):
    """The mean difference between what is read and the expected pixels, in grey levels."""
    image = read_picture(source, **options).image
    assert image.mode in ("L", "RGB")
    assert image.size == expected.shape[1::-1]
    return np.abs(np.atleast_3d(image).astype(int) - np.atleast_3d(expected)).mean()


def encoded(pixels, kind, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(width, height, depth, colour, rows, before=b""):
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, depth, colour))
    return b"\x89PNG\r\n\x1a\n" + header + before + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND")


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.fixture
def path(tmp_path):
    return tmp_path / "picture.JPG"


@pytest.fixture
def small_bands(monkeypatch):
    """Small pictures take the route of huge ones."""
    monkeypatch.setattr(bands, "BAND_PIXELS", 1000)
    monkeypatch.setattr(pngs, "_LARGE", 0)
    monkeypatch.setattr(tiffs, "_KEPT_BYTES", 0)


KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "JPEG2000", "PPM"]


@pytest.mark.parametrize("kind", KINDS)
def test_format_is_found_by_content(path, kind):
    path.write_bytes(encoded(RGB, kind))
    assert error(path, RGB) < (5 if kind in ("JPEG", "WEBP", "GIF", "AVIF") else 1e-9)
    assert picture_size(path) == (90, 62)
    assert count_pages(path) == 0


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "MPO"])
def test_animation_gives_its_first_frame(path, kind):
    path.write_bytes(encoded(GREY, kind, save_all=True, append_images=[Image.fromarray(~GREY)]))
    assert count_pages(path) == 0
    assert error(path, GREY) < 3


STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation(path, kind, orientation):
    path.write_bytes(encoded(STORED[orientation](GREY), kind, exif=exif(orientation)))
    assert picture_size(path) == read_picture(path, area=300).size == (90, 62)
    assert error(path, GREY) < 3
    assert error(read_picture(path).image, GREY) < 3
    with Image.open(path) as image:
        assert picture_size(image) == (90, 62)
        assert error(image, GREY) < 3


def test_png_orientation_after_the_pixels(path):
    data = encoded(np.rot90(GREY), "PNG")
    path.write_bytes(data[:-12] + chunk(b"eXIf", exif(6).tobytes()[6:]) + data[-12:])
    assert picture_size(path) == (90, 62)
    assert error(path, GREY) == 0


def test_damaged_exif_costs_nothing(path):
    path.write_bytes(encoded(RGB, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0broken"))
    assert error(path, RGB) < 5


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "RGBA"), ("PNG", "LA"), ("TIFF", "RGBA"), ("TIFF", "LA"), ("TIFF", "PA"), ("JPEG2000", "RGBA")],
)
def test_alpha_shows_white_paper(path, kind, mode):
    image = Image.new(mode, (90, 62))
    if mode == "PA":
        image.putpalette([0, 0, 0])
    image.putalpha(Image.fromarray(~GREY))
    image.save(path, kind)
    assert error(path, GREY) == 0
    assert error(image, GREY) == 0


@pytest.mark.parametrize(("kind", "mode"), [("GIF", "P"), *(("PNG", m) for m in ("P", "L", "RGB", "I;16"))])
def test_transparent_colour_shows_white_paper(path, kind, mode):
    image = Image.fromarray((~INK).astype(np.uint8)).convert(mode)
    image.save(path, kind, transparency=(1, 1, 1) if mode == "RGB" else 1)
    assert error(path, ON_PAPER) == 0
    with Image.open(path) as opened:
        assert error(opened, ON_PAPER) == 0


def test_transparent_colour_in_four_bits(path):
    rows = (b"\0" + b"\x01" * 8) * 16
    path.write_bytes(png(16, 16, 4, 0, rows, chunk(b"tRNS", b"\0\1")))
    assert error(path, np.tile([0, 255], (16, 8))) == 0


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha"])
def test_deep_ink_on_a_transparent_ground_stays_dark(path, extra):
    alpha = ~GREY / 255
    ink = np.full(GREY.shape, 40.0) * (alpha if extra == "assocalpha" else 1)
    pixels = np.dstack([ink * 257] * 3 + [alpha * 65535]).round().astype(np.uint16)
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=[extra])
    assert error(path, 40 * alpha + GREY) < 1


DEEP = {
    "16 bits": lambda a: a.astype("u2") * 257,
    "12 in 16": lambda a: (a / 255 * 4095).round().astype("u2"),
    "8 in 16": lambda a: a.astype("u2"),
    "narrow": lambda a: a.astype("u2") * 20 + 30000,
    "signed": lambda a: a.astype("i2") * 200 - 25000,
    "32 bits": lambda a: a.astype("u4") * 0x01010101,
    "half float": lambda a: (a / 255).astype("f2"),
    "float to 1": lambda a: (a / 255).astype("f4"),
    "float to 255": lambda a: a.astype("f8"),
    "float about 0": lambda a: (a / 1e4 - 0.01).astype("f4"),
}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("depth", DEEP)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_deep_tiff_equals_the_8_bit_picture(path, pixels, depth, order):
    deep = DEEP[depth](pixels)
    tifffile.imwrite(path, deep, byteorder=order, photometric="rgb" if deep.ndim == 3 else "minisblack")
    assert error(path, pixels) == 0
    assert error(deep.astype(deep.dtype.newbyteorder(order)), pixels) == 0


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.jpeg2k_encode])
@pytest.mark.parametrize("depth", ["16 bits", "12 in 16", "8 in 16", "narrow"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_deep_png_and_jpeg_2000_equal_the_8_bit_picture(path, pixels, depth, encode, small_bands):
    path.write_bytes(encode(DEEP[depth](pixels)))
    assert error(path, pixels) == 0


def test_deep_picture_of_moderate_contrast_keeps_its_tones():
    soft = GREY // 3 * 2 + 40
    assert error(DEEP["16 bits"](soft), soft) == 0


def test_hot_pixel_does_not_set_the_range():
    pixels = scene(300, 200)
    deep = DEEP["12 in 16"](pixels)
    deep[50, 50] = 65535
    assert error(deep, pixels) < 0.01


def test_missing_values_are_white(path):
    heights = GREY * np.float32(3) + 2000
    heights[30:40, 30:35], heights[30:40, 35:40] = np.nan, -9999
    tifffile.imwrite(path, heights, extratags=[(42113, "s", 0, "-9999")])
    expected = GREY.copy()
    expected[30:40, 30:40] = 255
    assert error(path, expected) == 0


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "P"), ("BMP", "P")])
def test_colour_models(path, kind, mode):
    Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(path, kind)
    assert error(path, RGB) < 5


def test_lab(path):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(Image.fromarray(RGB))
    assert error(lab, RGB) < 1.5
    lab.save(path, "TIFF")
    assert error(path, RGB) < 1.5
    signed = tifffile.imread(path)
    tifffile.imwrite(path, signed.astype("u2") << 8, photometric="cielab")
    assert error(path, RGB) < 1.5
    tifffile.imwrite(path, signed ^ np.uint8([0, 128, 128]), photometric="icclab")
    assert error(path, RGB) < 1.5


@pytest.mark.parametrize("compression", ["raw", "group3", "group4", "packbits"])
def test_one_bit_tiff(path, compression):
    path.write_bytes(encoded(~INK, "TIFF", compression=compression))
    assert error(path, ON_PAPER) == 0


def test_white_is_zero(path):
    for pixels, expected in [(INK, ON_PAPER), (~GREY, GREY), (DEEP["16 bits"](~GREY), GREY)]:
        tifffile.imwrite(path, pixels, photometric="miniswhite")
        assert error(path, expected) == 0


@pytest.mark.parametrize("compression", ["jpeg", "tiff_lzw"])
def test_turned_ycbcr_tiff(path, compression):
    Image.fromarray(np.rot90(RGB)).convert("YCbCr").save(path, "TIFF", compression=compression, exif=exif(6))
    assert picture_size(path) == (90, 62)
    assert error(path, RGB) < 5


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("depth", [lambda a: a, DEEP["narrow"]], ids=["8", "16"])
@pytest.mark.parametrize(
    "options",
    [{}, {"rowsperstrip": 7, "compression": "lzw", "predictor": True}, {"tile": (16, 32), "bigtiff": True}],
)
def test_tiff_layout_does_not_change_the_result(path, options, depth, planar, small_bands):
    pixels = np.moveaxis(depth(RGB), 2, 0) if planar else depth(RGB)
    tifffile.imwrite(path, pixels, photometric="rgb", planarconfig=2 if planar else 1, **options)
    assert error(path, RGB) == 0
    assert error(path, np.array(read_picture(RGB, area=600).image), area=600) == 0


@pytest.mark.parametrize("kind", ["PNG", "BMP", "PPM"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_bands_join_without_seams(path, kind, pixels, small_bands):
    path.write_bytes(encoded(pixels, kind))
    assert error(path, pixels) == 0
    assert error(path, np.array(Image.fromarray(pixels).reduce(2)), area=45 * 31) == 0


def test_tiff_pages_leave_out_thumbnails(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(GREY)
        tiff.write(GREY[::2, ::2], subfiletype=1)
        tiff.write(RGB[:40], subfiletype=2)
    assert count_pages(path) == 2
    assert error(path, GREY) == error(path, RGB[:40], page=1) == 0
    assert picture_size(path, page=1) == (90, 40)
    with pytest.raises(ImageError, match="no page 3"):
        read_picture(path, page=2)


@pytest.mark.parametrize("into_directory", [-500, 0, 1, 30])
def test_pages_cut_off_a_tiff_are_reported(path, into_directory):
    with tifffile.TiffWriter(path) as tiff:
        for _ in range(3):
            tiff.write(GREY)
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[2].offset + into_directory
    path.write_bytes(path.read_bytes()[:end])
    assert count_pages(path) == 3
    assert error(path, GREY) == 0
    with pytest.raises(ImageError, match="truncated"):
        read_picture(path, page=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "JPEG2000"])
@pytest.mark.parametrize(("size", "area"), [((641, 417), 2000), ((641, 417), 900), ((1801, 61), 10_000)])
def test_reduced_image_spans_the_whole_frame(path, kind, size, area):
    pixels = scene(*size)
    path.write_bytes(encoded(pixels, kind))
    picture = read_picture(path, area=area)
    assert picture.size == size
    assert area <= picture.image.width * picture.image.height < 4.5 * area
    expected = read_picture(path).image.resize(picture.image.size, Image.Resampling.BOX)
    assert error(path, np.array(expected), area=area) < (2.5 if kind == "JPEG2000" else 1.2)


def test_jpeg_2000_with_few_levels(path):
    path.write_bytes(encoded(scene(640, 416), "JPEG2000", num_resolutions=2))
    assert error(path, scene(40, 26), area=40 * 26) < 2


def test_200_megapixels_in_bounded_memory(path):
    strip = zlib.compress(np.repeat(np.uint8([[0, 200]]), 8000, axis=1).repeat(100, axis=0).tobytes())
    options = {"shape": (12_500, 16_000), "dtype": "u1", "rowsperstrip": 100, "compression": "zlib"}
    tifffile.imwrite(path, iter([strip] * 125), **options)
    tracemalloc.start()
    try:
        picture = read_picture(path, area=120_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6
    assert picture.size == (16_000, 12_500)
    assert [picture.image.getpixel((x, 300)) for x in (190, 210)] == [0, 200]


def test_pixel_limit_is_taken_from_the_header(path):
    path.write_bytes(png(30_000, 20_000, 8, 0, b""))
    with pytest.raises(ImageError, match="30000 x 20000 pixels is over the limit of 500,000,000"):
        read_picture(path)
    assert picture_size(path, max_pixels=600_000_000) == (30_000, 20_000)
    with pytest.raises(ImageError, match="limit of 5,579"):
        read_picture(RGB, max_pixels=90 * 62 - 1)


def test_arrays():
    assert error(RGB.astype(int), RGB) == error(GREY[..., None], GREY) == error(~INK, ON_PAPER) == 0
    assert error(np.dstack([0 * GREY, ~GREY]) / 255, GREY) == 0
    with pytest.raises(ImageError, match=r"shape \(3, 62, 90\)"):
        read_picture(np.moveaxis(RGB, 2, 0))


def test_callers_image_is_left_alone():
    image = Image.fromarray(RGB)
    image.info["note"] = "kept"
    read_picture(image).image.paste("red", (0, 0, 90, 62))
    assert image.info == {"note": "kept"}
    assert np.array_equal(image, RGB)


def test_threads_leave_global_settings_alone(path):
    path.write_bytes(encoded(GREY, "TIFF"))
    read_picture(path)
    before = Image.MAX_IMAGE_PIXELS, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: error(path, GREY), range(40))) == {0}
    assert before == (Image.MAX_IMAGE_PIXELS, warnings.filters)


def test_digest(path):
    path.write_bytes(b"abc")
    assert file_digest(path) == hashlib.sha256(b"abc").hexdigest()
