"""Line drawings, as against other pictures."""

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw

from veduta.kernels.features.drawings import ink, is_sketch, shade


def ring(colour="black", width=4, paper="white", gap=0):
    ImageDraw.Draw(sheet := Image.new("RGB", (320, 320), paper)).arc(
        (40, 40, 280, 280), gap, 360, colour, width
    )
    return sheet


def photographed(sheet):
    light = np.linspace(0.65, 0.8, 320)[:, None, None] + np.random.default_rng(0).normal(
        0, 0.01, (320, 320, 1)
    )
    return Image.fromarray((np.asarray(sheet) * light).astype(np.uint8))


@pytest.mark.parametrize(
    "sheet", [ring(), ring(width=1), ring(width=14), ring("gray", paper="wheat"), photographed(ring("navy"))]
)
def test_strokes_on_paper_are_a_sketch(sheet):
    assert is_sketch(sheet)
    assert ink(sheet)[40, 160]
    assert not ink(sheet)[60:260, 140:180].any()


@pytest.mark.parametrize(
    "name", ["astronaut", "brick", "camera", "chelsea", "coffee", "grass", "horse", "rocket"]
)
def test_a_photo_or_a_silhouette_is_none(name):
    assert not is_sketch(Image.fromarray(getattr(skimage.data, name)()).convert("L").resize((320, 320)))


@pytest.mark.parametrize(("gap", "inside"), [(0, 127), (12, 127), (90, 0)])
def test_what_strokes_nearly_enclose_is_shaded(gap, inside):
    mask = shade(ring(gap=gap))
    assert (mask.getpixel((160, 160)), mask.getpixel((20, 20))) == (inside, 0)


@pytest.mark.parametrize(("text", "size"), [("Veduta", 90), ("a block of some text\n" * 10, 28)])
def test_lettering_is_no_sketch_unless_it_labels_one(text, size):
    ImageDraw.Draw(sheet := Image.new("L", (320, 320), "white")).text((15, 10), text, font_size=size)
    assert not is_sketch(sheet)
    ImageDraw.Draw(labelled := ring()).text((90, 140), text[:6], "black", font_size=30)
    assert is_sketch(labelled)


def test_blank_paper_is_no_sketch():
    assert not is_sketch(Image.new("L", (320, 320), "white"))
