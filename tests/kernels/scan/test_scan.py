"""The scan against a plain sliding window. Run as a script, this checks the path its process compiles."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite.binding import get_host_cpu_features

from veduta.kernels.scan import score_maps
from veduta.kernels.scan.dot_products import instruction_set
from veduta.kernels.scan.windows import NOTHING, Template, best_blocks, best_windows, cut_window

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)

CHANNELS = (31, 12, 24)
# Each pair is the values of cells and of weights. Few values make ties, and the ends strain the sums.
VALUES = {
    "any": (range(128), range(-127, 128)),
    "ties": ([0, 0, 0, 1], [0, 0, 0, 1]),
    "equal": ([5], [-3]),
    "ends": ([0, 127], [-127, 127]),
    "highest": ([127], [127]),
    "lowest": ([127], [-127]),
}
# For each path: the processor features it needs, and the byte product in its assembly.
PATHS = {
    "avx512-vnni": (["avx2", "avx512f", "avx512bw", "avx512vl", "avx512vnni"], ["vpdpbusd"]),
    "avx2": (["avx2"], ["vpmaddubsw"]),
    "portable": ([], []),
}


def scanned(images, weights, blank, overhang, count, channels):
    """Scan images, each a list of levels with their features side by side."""
    levels = [level for image in images for level in image]
    cells = np.concatenate([np.empty((0, len(blank)), np.uint8), *(row for a in levels for row in a)])
    starts = np.cumsum([0, *(a.shape[0] * a.shape[1] for a in levels)])
    table = np.array([(start, *a.shape[:2]) for start, a in zip(starts, levels, strict=False)]).reshape(-1, 3)
    ends = np.cumsum([0, *map(len, images)])
    cells, weights, blank = (
        tuple(np.split(a, np.cumsum(channels)[:-1], -1)) for a in (cells, weights, blank)
    )
    template = Template(weights, blank, overhang, 1, 0)
    return best_windows(cells, table, np.stack([ends[:-1], ends[1:]], 1), template, count).tolist()


def check(grids, shape, overhang=(0, 0), count=1, channels=CHANNELS, values="any", seed=0):
    """Compare the scan with its twin on random images whose levels have the given (rows, columns)."""
    rng, depth = np.random.default_rng(seed), sum(channels)
    cells, signed = np.array(VALUES[values][0], np.uint8), np.array(VALUES[values][1], np.int8)
    images = [[rng.choice(cells, (*grid, depth)) for grid in image] for image in grids]
    detector = rng.choice(signed, (*shape, depth)), rng.choice(cells, depth), overhang, count
    found = scanned(images, *detector, channels)
    assert found == [naive.best_windows(image, *detector) for image in images]
    return found


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@quick
@given(
    grids=st.lists(st.lists(pairs(1, 11), max_size=3), min_size=1, max_size=3),
    shape=pairs(1, 6),
    overhang=pairs(0, 2),
    count=st.integers(1, 6),
    channels=st.tuples(*[st.sampled_from([1, 2, 12, 24, 31, 32, 64, 65])] * 3),
    values=st.sampled_from(["any", "any", "ties", "ends", "equal"]),
    seed=st.integers(0, 99),
)
def test_the_scan_is_a_sliding_window(grids, shape, overhang, count, channels, values, seed):
    check(grids, shape, overhang, count, channels, values, seed)


@pytest.mark.parametrize(("values", "sign"), [("highest", 1), ("lowest", -1)])
def test_the_largest_products_do_not_saturate(values, sign):
    assert check([[(13, 14)]], (12, 12), values=values) == [[[sign * 127 * 127 * 144 * 67, 0, 0, 0]]]


@pytest.mark.parametrize("shape", [(1, 1), (1, 36), (2, 36), (36, 2), (3, 5)])
def test_thin_templates(shape):
    check([[(shape[0] + 5, shape[1] + 2), shape], [(1, 1)]], shape, (0, 1), count=3)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """This file, run once for each path that the processor can execute. They compile side by side."""

    def run(name):
        target = {
            "PYTHONPATH": str(Path(naive.__file__).parent),
            "NUMBA_CPU_NAME": "generic",
            "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in PATHS[name][0]),
            "NUMBA_CACHE_DIR": str(cache / name),  # code that comes from a cache has no assembly to read
        }
        command = [sys.executable, __file__]
        return subprocess.run(command, env=os.environ | target, capture_output=True, text=True, timeout=300)

    cache, host = tmp_path_factory.mktemp("numba"), get_host_cpu_features()
    names = [name for name, (needs, _) in PATHS.items() if all(map(host.get, needs))]
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(run, names), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", PATHS)
def test_each_instruction_path_gives_the_same_integers(runs, name):
    if name not in runs:
        pytest.skip(f"This processor cannot execute {name}.")
    assert runs[name].returncode == 0, runs[name].stderr
    assert json.loads(runs[name].stdout) == [name, PATHS[name][1]]


def test_ties_go_to_the_finer_level_then_up_then_left():
    (found,) = check([[(4, 4), (3, 3)]], (2, 2), count=5, values="equal")
    assert [row[1:] for row in found] == [[0, 0, 0], [0, 0, 2], [0, 1, 1], [0, 2, 0], [0, 2, 2]]


def test_a_single_feature():
    check([[(9, 10), (7, 8)]], (4, 5), (1, 1), 3, (31,))


def test_a_template_that_fits_no_level_finds_nothing():
    assert check([[(3, 9), (9, 3)], []], (4, 4), count=2) == [[[NOTHING] * 4] * 2] * 2


def test_overhang_lets_a_template_exceed_its_level():
    assert check([[(3, 2)]], (5, 6), (1, 2))[0][0][1:] == [0, -1, -2]


def test_a_window_at_exactly_the_overlap_limit_survives():
    check([[(5, 20)]], (5, 13), count=2, values="equal")


@pytest.mark.parametrize("overhang", [(0, 0), (1, 2)])
def test_marked_blocks_give_the_best_of_their_own_windows(overhang):
    rng, grids = np.random.default_rng(0), np.array([(21, 30), (17, 11), (3, 3)] * 5)
    levels = np.c_[grids.prod(1).cumsum() - grids.prod(1), grids]
    spans = np.c_[0:15:3, 3:18:3]
    cells = [rng.integers(0, 128, (grids.prod(1).sum(), 9), np.uint8)]
    template, other = (Template.round([rng.normal(size=(5, 7, 9))], [np.full(9, 60)], overhang) for _ in "ab")
    scan = cells, levels, spans, template

    every = best_blocks(*scan, least=1, share=1)
    assert (best_windows(*scan, 3, every) == best_windows(*scan, 3)).all()
    one = best_blocks(*scan, least=1, share=0)
    assert one.sum(1).tolist() == [1] * 5
    assert (best_windows(*scan, 1, one) == best_windows(*scan)).all()

    guided = best_windows(*scan, 1, best_blocks(cells, levels, spans, other, least=1, share=0))[:, 0]
    peaks = best_windows(cells, levels, spans, other)[:, 0]
    for (first, _), (score, *_), (_, level, y, x) in zip(spans, guided, peaks, strict=True):
        start, rows, columns = levels[first + level]
        grid = cells[0][start : start + rows * columns].reshape(rows, columns, 9)
        top, left = (y + overhang[0]) // 4 * 4 - overhang[0], (x + overhang[1]) // 4 * 4 - overhang[1]
        assert score == max(
            (cut_window(grid, y, x, (5, 7), template.blank[0]) * template.weights[0].astype(int)).sum()
            for y in range(top, min(top + 4, rows + overhang[0] - 4))
            for x in range(left, min(left + 4, columns + overhang[1] - 6))
        )


def test_images_may_be_scanned_in_any_order_or_not_at_all():
    rng = np.random.default_rng(0)
    cells = [rng.integers(0, 128, (61, n), dtype=np.uint8) for n in CHANNELS]
    template = Template.round([rng.normal(size=(3, 3, n)) for n in CHANNELS], [a[0] for a in cells], (1, 1))
    levels, spans = np.array([(0, 5, 5), (25, 4, 4), (41, 4, 5)]), np.array([(0, 2), (2, 3)])
    whole = best_windows(cells, levels, spans, template, 2)
    for chosen in ([1, 0], [1], []):
        np.testing.assert_array_equal(best_windows(cells, levels, spans[chosen], template, 2), whole[chosen])


@quick
@given(grid=pairs(1, 6), shape=pairs(1, 6), place=pairs(-2, 6))
def test_cut_window_fills_what_hangs_over(grid, shape, place):
    level = np.random.default_rng(0).integers(0, 100, (*grid, 2), dtype=np.uint8)
    blank = np.array([101, 102], np.uint8)
    place = [max(at, 1 - side) for at, side in zip(place, shape, strict=True)]
    expected = naive.window(level, *place, shape, blank)
    np.testing.assert_array_equal(cut_window(level, *place, shape, blank), expected, strict=True)


def test_a_rounded_template_scores_as_the_detector_does():
    rng = np.random.default_rng(0)
    weights, mean = rng.normal(size=(5, 4, 67)), rng.uniform(20, 60, 67)
    level = rng.integers(0, 128, (6, 7, 67), dtype=np.uint8)
    template = Template.round(np.split(weights, [31, 43], 2), np.split(mean, [31, 43]), (1, 2), bias=3)
    rounded, blank = np.concatenate(template.weights, 2), np.concatenate(template.blank)
    assert (template.shape, template.overhang) == ((5, 4), (1, 2))
    assert np.abs(rounded).max() == 127
    np.testing.assert_allclose(template.scale * rounded, weights, atol=template.scale / 2, rtol=0)
    np.testing.assert_allclose(blank, mean, atol=0.5, rtol=0)
    for score, _, y, x in scanned([[level]], rounded, blank, template.overhang, 4, CHANNELS)[0]:
        centred = cut_window(level, y, x, template.shape, blank) - mean
        expected = template.scale * (rounded * centred).sum() + 3
        assert template.scale * score + template.offset == pytest.approx(expected)


def test_a_template_of_zeros_scores_its_bias():
    template = Template.round([np.zeros((2, 2, 3))], [np.ones(3)], (0, 0), bias=-2)
    assert not template.weights[0].any()
    assert (template.scale, template.offset) == (1, -2)


if __name__ == "__main__":
    test_the_scan_is_a_sliding_window()
    test_the_largest_products_do_not_saturate("highest", 1)
    test_the_largest_products_do_not_saturate("lowest", -1)
    test_thin_templates((1, 36))
    (assembly,) = score_maps.find_windows.inspect_asm().values()
    print(json.dumps([instruction_set(), [name for name in ("vpdpbusd", "vpmaddubsw") if name in assembly]]))
