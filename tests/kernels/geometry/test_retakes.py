import numpy as np
import pytest
from conftest import dead_leaves
from PIL import Image, ImageDraw, ImageOps

from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.poses import project
from veduta.kernels.geometry.retakes import retake_transform
from veduta.samples import pages

BLOCK = pages.woodcut(dead_leaves(0, (240, 240), 90, 45), (200, 200))
PAGE = pages.page(1, {(50, 100): BLOCK})
PLACES = np.array([[0.2, 0.3], [0.8, 0.7]])


def on_table(picture):
    table = Image.new("RGB", (400, 500), (20, 20, 20))
    table.paste(picture, (70, 30))
    return table


def mounted(photo):
    """In a wide patterned border, which outweighs the photo."""
    mount = dead_leaves(9, (400, 300), 400, 30)
    mount.paste((220, 210, 190), (60, 50, 340, 250))
    if photo:
        mount.paste(photo, (150, 110))
    return mount


def captioned(text):
    plate = ImageOps.expand(BLOCK, 50, 255)
    ImageDraw.Draw(plate).text((70, 265), text, 0, font_size=14)
    return plate


@pytest.mark.parametrize(
    ("retake", "places"),
    [
        (PAGE.convert("L").point(lambda level: 60 + level * 2 // 3).resize((200, 280)), PLACES),
        (on_table(PAGE), (PLACES * PAGE.size + [70, 30]) / [400, 500]),
        (PAGE.crop((30, 0, 300, 380)), (PLACES * PAGE.size - [30, 0]) / [270, 380]),
        (PAGE.rotate(90, expand=True), [[0.3, 0.8], [0.7, 0.2]]),
    ],
    ids=["pale and small", "on a table", "trimmed", "turned"],
)
def test_a_retake_has_its_map(retake, places):
    np.testing.assert_allclose(project(retake_transform(PAGE, retake), PLACES), places, atol=0.005)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PAGE, pages.page(2, {(50, 100): BLOCK})),
        (PAGE, BLOCK),
        (PAGE, ImageOps.mirror(PAGE)),
        (PAGE, PAGE.point(lambda level: 200 + level // 5)),
        (captioned("The harbour at dawn"), captioned("A view of two mills")),
        (mounted(dead_leaves(1, (100, 80), 60, 20)), mounted(dead_leaves(2, (100, 80), 60, 20))),
        (mounted(None), mounted(None)),
        (on_table(Image.new("RGB", PAGE.size, "ivory")), on_table(Image.new("RGB", PAGE.size, "white"))),
        (PAGE, PAGE.resize((2, 900))),
    ],
    ids=["reprint", "detail", "mirror", "ghost", "caption", "mount", "empty mount", "blank", "sliver"],
)
def test_another_picture_is_no_retake(first, second):
    assert retake_transform(first, second) is None
    assert retake_transform(second, first) is None


def test_stored_keypoints_are_not_detected_again(monkeypatch):
    pictures = PAGE, on_table(PAGE)
    found = map(keypoints.detect, pictures)
    stored = [
        (places / picture.size, values) for (places, values), picture in zip(found, pictures, strict=True)
    ]
    monkeypatch.delattr(keypoints, "detect")
    landed = project(retake_transform(*pictures, stored), PLACES)
    np.testing.assert_allclose(landed, (PLACES * PAGE.size + [70, 30]) / [400, 500], atol=0.005)
