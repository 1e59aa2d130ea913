"""Pixels that are not square."""

import numpy as np
import pytest
import tifffile
from conftest import dead_leaves
from PIL import Image
from test_images import GREY, encoded, error, exif, scene

import veduta
from veduta.images.reader import picture_size, read_picture

SQUAT = np.array(Image.fromarray(GREY).resize((90, 31)))


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG", "BMP"])
def test_image_has_its_true_shape_and_size_stays_in_the_files_pixels(tmp_path, kind):
    (path := tmp_path / "a").write_bytes(encoded(SQUAT, kind, dpi=(200, 100)))
    picture = read_picture(path)
    assert (picture_size(path), picture.size, picture.true_size) == ((90, 31), (90, 31), (90, 62))
    assert picture.to_file(picture.to_true((10, 10, 20, 20))) == (10, 10, 20, 20)
    assert error(path, GREY) < 2
    with Image.open(path) as image:
        assert error(image, GREY) < 2
        assert read_picture(image.resize((90, 62))).true_size == (90, 62)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [("TIFF", "L", {}), ("TIFF", "YCbCr", {"compression": "tiff_lzw"}), ("JPEG", "L", {})],
)
def test_resolutions_turn_with_the_picture(tmp_path, kind, mode, options):
    stored = Image.fromarray(np.rot90(SQUAT)).convert(mode)
    stored.save(path := tmp_path / "a", kind, dpi=(100, 200), exif=exif(6), **options)
    assert error(path, GREY) < 2


def test_each_page_has_its_own_resolutions(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a") as tiff:
        tiff.write(SQUAT, resolution=(80, 40), resolutionunit="centimeter")
        tiff.write(SQUAT, resolution=(2, 1), resolutionunit="none")
        tiff.write(SQUAT, resolution=(200, 200))
    assert [read_picture(path, page=n).true_size for n in range(3)] == [(90, 62), (90, 62), (90, 31)]


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG"])
@pytest.mark.parametrize(
    "dpi", [(300, 0), (300, 1), (2, 1), (72, 96), (180, 72), (96, 9600), (299, 300), (90, 62)]
)
def test_nonsense_resolutions_are_ignored(tmp_path, kind, dpi):
    (path := tmp_path / "a").write_bytes(encoded(GREY, kind, dpi=dpi))
    assert read_picture(path).image.size == read_picture(path).true_size == (90, 62)


def test_resolutions_in_a_cameras_exif_are_ignored(tmp_path):
    tags = Image.Exif()
    tags.update({282: 300, 283: 180, 296: 2})
    (path := tmp_path / "a").write_bytes(encoded(GREY, "JPEG", exif=tags))
    assert read_picture(path).true_size == (90, 62)


@pytest.mark.parametrize("size", [(641, 417), (1801, 61), (17, 999)])
def test_rounding_is_not_taken_for_a_stretch(size):
    for area in (300, 900, 5000):
        picture = read_picture(scene(*size), area=area)
        picture.image.thumbnail((100, 100))
        assert picture.true_size == size


def test_coarser_side_keeps_the_detail_that_is_asked_for(tmp_path):
    (path := tmp_path / "a").write_bytes(encoded(scene(816, 294), "TIFF", dpi=(204, 98)))
    assert read_picture(path, area=340 * 255).image.size == (816, 612)
    assert read_picture(path, area=160 * 120).image.size == (408, 306)


def test_fax_is_found_and_finds(tmp_path, client):
    (folder := tmp_path / "photos").mkdir()
    for seed in range(4):
        dead_leaves(seed).save(folder / f"{seed}.png")
    for seed, path in ((9, folder / "fax.tif"), (1, tmp_path / "query.tif")):
        dead_leaves(seed).resize((480, 173)).save(path, dpi=(204, 98))
    veduta.index(folder, tmp_path / "store.zarr", client=client)
    true, squat = veduta.Box(100, 100, 260, 200), veduta.Box(100, 48, 260, 96)
    with veduta.open(tmp_path / "store.zarr", client=client) as collection:
        best = collection.search(dead_leaves(9), true).matches[0]
        assert (best.image, best.image_size) == ("fax.tif", (480, 173))
        assert best.box.overlap(squat) > 0.85
        result = collection.search(tmp_path / "query.tif", squat, mirror=True)
        assert (result.matches[0].image, result.box, result.picture_size) == ("1.png", squat, (480, 173))
        assert result.matches[0].box.overlap(true) > 0.85
