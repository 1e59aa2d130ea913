"""The coarse pyramid and its scan, against the formula."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from veduta.kernels.scan.coarse import Layout, best_scores, pool_codes, pool_template
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template

BLANK = [np.full(16, 64.0)]


def table(shapes):
    sizes = np.prod(shapes, 1)
    return np.c_[sizes.cumsum() - sizes, shapes]


def slow_best(levels, weights):
    best = NOTHING
    for level in levels:
        even = np.pad(level.astype(int) - 64, [(0, len(level) % 2), (0, level.shape[1] % 2), (0, 0)])
        sums = even.reshape(len(even) // 2, 2, -1, 2, 16).sum((1, 3))
        cells = np.pad(((np.rint(sums / 3) + 4) // 8 * 8).clip(-64, 56), [(1, 1), (1, 1), (0, 0)]) + 64
        if all(np.greater_equal(cells.shape, weights.shape)):
            best = max(best, (sliding_window_view(cells, weights.shape) * weights).sum((3, 4, 5)).max())
    return best


def scanned(codes, levels, spans, template):
    layout = Layout.of(levels)
    return best_scores(pool_codes(codes, levels), layout.bounds(spans), layout, spans, template)


@pytest.mark.parametrize("shape", [(12, 12), (2, 36), (36, 4), (11, 13), (3, 3)])
def test_the_scan_gives_the_integers_of_the_formula(shape):
    rng = np.random.default_rng(0)
    images = [[(37, 50), (20, 27), (7, 9)], [(5, 6)], [(41, 12), (14, 3)], [(2, 70)]]
    pyramids = [[rng.integers(0, 128, (*own, 16), np.uint8) for own in image] for image in images]
    levels, ends = table([own for image in images for own in image]), np.cumsum(list(map(len, images)))
    codes = np.concatenate([level.reshape(-1, 16) for pyramid in pyramids for level in pyramid])
    template = pool_template(Template.round([rng.normal(size=(*shape, 16))], BLANK, (2, 2)))
    spans = np.c_[np.r_[0, ends[:-1]], ends]
    found = scanned(codes, levels, spans, template)
    assert found.tolist() == [slow_best(pyramid, template.weights[0]) for pyramid in pyramids]


@pytest.mark.parametrize("corner", [(0, 0), (7, 4), (8, 17), (13, 9)])
def test_a_match_stands_out_at_odd_and_even_places(corner):
    rng, (y, x) = np.random.default_rng(1), corner
    images = rng.normal(64, 18, (50, 30, 40, 16)).clip(0, 127).astype(np.uint8)
    template = pool_template(Template.round([images[7, y : y + 12, x : x + 12] - 64.0], BLANK, (2, 2)))
    levels, spans = table([(30, 40)] * 50), np.c_[:50, 1:51]
    found = scanned(images.reshape(-1, 16), levels, spans, template)
    scores = found * template.scale + template.offset
    assert scores[7] > 2 * np.delete(scores, 7).max()
