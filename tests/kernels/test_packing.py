"""Transform coding, against the formula on the store's page."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veduta.kernels.packing import Packing
from veduta.storage import runs


def slow_unpack(content, count, packing):
    channels, axes, blocks = packing.channels, packing.axes, -(-count // packing.block)
    stream, vectors = iter(content.tolist()), []
    for block in range(blocks):
        origin = np.frombuffer(bytes(next(stream) for _ in range(2 * channels)), "<i2")
        matrix = np.frombuffer(bytes(next(stream) for _ in range(axes * channels)), "i1").reshape(axes, -1)
        for _ in range(count * (block + 1) // blocks - count * block // blocks):
            pairs = [next(stream) for _ in range(axes // 2)]
            places = [pair // 16 for pair in pairs] + [pair % 16 for pair in pairs]
            vectors.append(np.rint((origin + places @ matrix.astype(int)) / 8).clip(-127, 127))
    assert next(stream, None) is None
    return np.reshape(vectors, (count, channels))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 70), st.integers(1, 12), st.sampled_from([2, 6, 14]), st.integers(1, 40))
def test_the_bytes_follow_the_formula_and_have_the_size_that_is_foretold(count, channels, axes, block):
    packing = Packing(channels, axes, block)
    content = packing.pack(
        np.random.default_rng(count).integers(-127, 128, (count, channels), np.int8)
    ).content
    assert len(content) == packing.size(count) == packing.size(np.array([count]))[0]
    assert (packing.unpack(content, [count], "int8") == slow_unpack(content, count, packing)).all()


def test_vectors_near_a_few_axes_come_back_near_themselves_even_if_one_is_unusual():
    rng, packing = np.random.default_rng(0), Packing(96, 16, 1024)
    vectors = (rng.normal(size=(700, 12)) @ rng.normal(0, 6, (12, 96))).clip(-127, 127).astype(np.int8)
    vectors[5] = rng.normal(0, 20, 96)
    errors = packing.unpack(packing.pack(vectors).content, [700], "int8") - vectors.astype(float)
    assert np.linalg.norm(errors) < 0.15 * np.linalg.norm(vectors)
    assert np.linalg.norm(errors[5]) < 0.2 * np.linalg.norm(vectors[5])


@pytest.mark.parametrize("value", [0, 9, 127])
def test_a_blank_page_is_exact(value):
    blank, packing = np.full((300, 31), value, np.uint8), Packing(31, 12, 128)
    assert (packing.unpack(packing.pack(blank).content, [300], "uint8") == blank).all()


def test_what_was_packed_in_another_way_is_packed_again_for_its_new_array():
    rng = np.random.default_rng(0)
    values = np.rint(rng.normal(0, 5, (6, 9, 3)) @ rng.normal(size=(3, 128))).astype(np.int8)
    again = runs.packed(Packing(128, 6, 20).pack(values), runs.keypoint_packing)
    assert (again.packing, again.shape) == (runs.keypoint_packing(128), values.shape)
    assert np.abs(again.packing.unpack(again.content, [54], "int8") - values.reshape(54, -1)).mean() < 2
    assert runs.packed(again, runs.keypoint_packing) is again
