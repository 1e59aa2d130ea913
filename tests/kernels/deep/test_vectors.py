"""The cosines of image vectors."""

import numpy as np
import pytest

from veduta.kernels.deep.vectors import best_cosines


def test_cosines_follow_the_formula_wherever_an_image_lies():
    rng = np.random.default_rng(0)
    images = [rng.integers(-127, 128, (count, 37), np.int8) for count in (2, 4, 2, 3)]
    centre, vectors = rng.normal(size=37).astype("f4"), rng.normal(size=(3, 37)).astype("f4")
    spans = np.array([[0, 2], [2, 6], [6, 8], [8, 11]])
    found = best_cosines(np.concatenate(images), spans, centre, vectors)
    for n, tokens in enumerate(images):
        tiles = (tokens[1:].astype(float) + tokens[0]) / 2 - centre
        expected = (vectors @ tiles.T / np.linalg.norm(tiles, axis=1)).max(1)
        assert found[:, n] == pytest.approx(expected, abs=1e-5)
        alone = best_cosines(tokens, np.array([[0, len(tokens)]]), centre, vectors)
        assert alone[:, 0].tolist() == found[:, n].tolist()
