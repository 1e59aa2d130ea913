import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from veduta.kernels.features.grid import CLASSICAL
from veduta.kernels.features.pyramid import pyramid
from veduta.kernels.learn.exemplar import JITTERS, LONGEST, MOST_CELLS, Frame, exemplars

PHOTO = Image.fromarray(data.astronaut())
STILL = [(0, 0, 1, 1)]
FACE = Frame.fit((128, 48, 192, 160), 120)  # 10 x 12 cells of 16 pixels


def likeness(a, b):
    """The correlation of two windows, each less its own mean cell."""
    return np.corrcoef(*((x - x.mean((0, 1))).ravel() for x in (a, b)))[0, 1]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.floats(1, 30000), st.floats(1, 30000), st.sampled_from([4, 30, MOST_CELLS]))
def test_a_frame_keeps_to_its_limits_and_covers_the_box(width, height, most):
    frame = Frame.fit((5, 7, width, height), most)
    assert np.prod(frame.shape) <= most
    assert np.multiply(frame.extent, frame.cell) == pytest.approx([width, height])
    for cells, extent in zip(reversed(frame.shape), frame.extent, strict=True):
        assert 2 <= cells <= LONGEST
        assert abs(cells - max(extent, 2)) <= 0.5


@pytest.mark.parametrize(
    ("size", "shape"),
    [((100, 100), (12, 12)), ((400, 300), (10, 14)), ((900, 100), (4, 36)), ((10, 5000), (36, 2))],
)
def test_a_frame_is_as_fine_as_its_limits_allow_at_any_size(size, shape):
    for scale in (1, 37):
        assert Frame.fit((0, 0, size[0] * scale, size[1] * scale)).shape == shape


def test_a_template_stays_under_ten_thousand_dimensions():
    assert MOST_CELLS * sum(feature.channels for feature in CLASSICAL) < 10_000


@pytest.mark.parametrize("name", CLASSICAL)
@pytest.mark.parametrize(("row", "column"), [(3, 8), (0, 0), (22, 20)])
def test_the_query_matches_the_pyramid_at_its_own_place(name, row, column):
    level = pyramid(PHOTO, [(256, 256)], [name])[0].reshape(32, 32, -1)
    frame = Frame.fit((16 * column, 16 * row, 192, 160), 120)
    (query,) = exemplars(PHOTO, PHOTO.size, frame, [name], STILL)
    alike = {(y, x): likeness(query, level[y : y + 10, x : x + 12]) for y, x in np.ndindex(23, 21)}
    assert max(alike, key=alike.get) == (row, column)
    assert alike[row, column] > 0.95


def test_positives_are_distinct_with_the_query_first_and_features_side_by_side():
    positives = exemplars(PHOTO, PHOTO.size, FACE, CLASSICAL)
    assert (positives.shape, positives.dtype) == ((13, 10, 12, 67), np.uint8)
    alone = [exemplars(PHOTO, PHOTO.size, FACE, [name], STILL)[0] for name in CLASSICAL]
    np.testing.assert_array_equal(positives[0], np.concatenate(alone, 2))
    assert len({window.tobytes() for window in positives}) == len(JITTERS)
    assert all(0.6 < likeness(positives[0], window) < 0.99 for window in positives[1:])


@pytest.mark.parametrize("jitter", [(0.4, 0, 1, 1), (0, -0.4, 1, 1), (0, 0, 1.06, 1), (0, 0, 1, 1 / 1.06)])
def test_a_jitter_shifts_and_stretches_the_view(jitter):
    dx, dy, grow_x, grow_y = jitter
    view = (grow_x, 0, 224 * (1 - grow_x) + 16 * dx, 0, grow_y, 128 * (1 - grow_y) + 16 * dy)
    moved = PHOTO.transform(PHOTO.size, Image.Transform.AFFINE, view, Image.Resampling.BICUBIC)
    (expected,) = exemplars(moved, PHOTO.size, FACE, CLASSICAL, STILL)
    assert likeness(exemplars(PHOTO, PHOTO.size, FACE, CLASSICAL, [jitter])[0], expected) > 0.99


def test_a_box_refers_to_the_original_size_of_a_reduced_picture():
    large = Frame.fit(tuple(4 * side for side in FACE.box), 120)
    np.testing.assert_array_equal(
        exemplars(PHOTO, (2048, 2048), large, CLASSICAL), exemplars(PHOTO, PHOTO.size, FACE, CLASSICAL)
    )


@pytest.mark.parametrize("box", [(0, 0, 512, 512), (0, 0, 512, 16), (496, 0, 16, 512), (508, 508, 4, 4)])
def test_the_edge_of_the_picture_adds_no_gradient(box):
    flat, frame = Image.new("L", (512, 512), 200), Frame.fit(box)
    positives = exemplars(flat, flat.size, frame, CLASSICAL[:1])
    assert positives.shape == (13, *frame.shape, 31)
    assert not positives.any()
