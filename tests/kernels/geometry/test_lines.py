"""The matched filter for lines."""

import numpy as np
import pytest
from books import design
from PIL import Image, ImageChops, ImageDraw, ImageFont

from veduta.kernels.geometry.lines import BY_CHANCE, Lines
from veduta.kernels.geometry.poses import angle_of, box_around, corners_of, onto_box, project

CLEAR = BY_CHANCE[0] + 6 * BY_CHANCE[1]
UNIT = corners_of((0, 0, 1, 1))


def lines_of(seed, is_round=False):
    return Lines(np.asarray(design(seed, 128, is_round)), np.ones((128, 128)))


@pytest.mark.parametrize("angle", [0, 25, 200])
def test_a_pale_stamp_is_aligned_under_text_and_told_from_another_in_the_same_ring(angle):
    page, text = Image.new("L", (300, 300), 255), Image.new("L", (300, 300), 255)
    stamp = design(1, 180, is_round=True).rotate(-angle, Image.Resampling.BICUBIC, fillcolor=255)
    page.paste(stamp.point(lambda tone: 160 + tone * 95 // 255), (70, 50))
    ImageDraw.Draw(text).text((40, 90), "Tragedie\nen musique", 0, ImageFont.load_default(34))
    grey, rough = np.asarray(ImageChops.multiply(page, text), np.float32), onto_box((58, 56, 194, 190))
    own, other = (lines_of(seed, is_round=True).near(grey, rough) for seed in (1, 2))
    assert own.score > max(CLEAR, 1.5 * other.score)
    assert abs((angle_of(own.transform) - angle + 180) % 360 - 180) < 2
    assert project(own.transform, np.array([[0.5, 0.5]]))[0] == pytest.approx((160, 140), abs=2)


def test_rings_that_two_stamps_share_count_for_little():
    def ringed(seed):
        (picture := Image.new("L", (128, 128), 255)).paste(design(seed, 56, is_round=True), (33, 38))
        for radius in (24, 44, 50, 56):
            ImageDraw.Draw(picture).circle((61, 66), radius, outline=0, width=2)
        return np.asarray(picture, np.float32)

    page, place = np.pad(ringed(1), 30, constant_values=255), onto_box((30, 30, 128, 128))
    own, other = (Lines(ringed(seed), np.ones((128, 128))) for seed in (1, 2))
    with_rings = other.near(page, place).score / own.near(page, place).score
    assert other.beyond_rings(page, place) / own.beyond_rings(page, place) < 0.8 * with_rings


@pytest.mark.parametrize(("side", "depth"), [(110, 12), (230, -8)])
def test_a_tracing_finds_a_mark_that_is_fainter_than_the_grain_at_any_size(side, depth):
    paper = np.random.default_rng(0).normal(120, 14, (520, 400)).astype(np.float32)
    paper[:, ::60] += 15
    paper[200 : 200 + side, 90 : 90 + side] += depth * (1 - np.asarray(design(5, side)) / 255)
    own, other = (lines_of(seed).anywhere(paper) for seed in (5, 6))
    assert own.score > 1.4 * other.score
    assert box_around(project(own.transform, UNIT)) == pytest.approx((90, 200, side, side), abs=4)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (200, 200)])
def test_a_blank_or_tiny_image_scores_nothing(shape):
    blank = np.full(shape, 200, np.float32)
    assert lines_of(1).anywhere(blank).score == lines_of(1).near(blank, onto_box((0, 0, 50, 50))).score == 0
