import numpy as np
import pytest
from PIL import ImageOps

from veduta import Box
from veduta.kernels.discover.figures import discount, figure_map
from veduta.kernels.discover.grouping import Pair, group
from veduta.kernels.discover.growing import _partners
from veduta.kernels.discover.sifting import believed
from veduta.kernels.geometry import keypoints
from veduta.samples import pages

WHOLE, HEAD, BESIDE = Box(10, 20, 100, 200), Box(30, 20, 50, 50), Box(200, 20, 100, 200)


def pair(score, one, other, box=WHOLE, there=None):
    there = there or box
    shift = np.array([[1.0, 0, there.x - box.x], [0, 1, there.y - box.y], [0, 0, 1]])
    return Pair(score, (one, other), (box, there), shift)


def ranked(pairs):
    return sorted(pairs, key=lambda pair: -pair.score)


def images(pairs):
    return [sorted(own.image for own in cluster.impressions) for cluster in group(ranked(pairs))]


def triangle(score, first):
    return [pair(score, first + a, first + b) for a, b in ((0, 1), (1, 2), (0, 2))]


@pytest.mark.parametrize("false", [[(2, 3)], [(2, 3), (2, 4), (2, 5)]])
def test_one_false_impression_does_not_chain_two_motifs(false):
    pairs = [*triangle(9, 0), *triangle(8, 3), *(pair(2, *ends) for ends in false)]
    assert images(pairs) == [[0, 1, 2], [3, 4, 5]]


def test_two_links_between_other_impressions_join_them():
    assert images([*triangle(9, 0), *triangle(8, 3), pair(2, 2, 3), pair(2, 1, 4)]) == [[0, 1, 2, 3, 4, 5]]


def test_one_link_joins_two_pairs_but_no_pair_to_a_larger_motif():
    assert images([pair(9, 0, 1), pair(8, 2, 3), pair(2, 1, 2)]) == [[0, 1, 2, 3]]
    assert images([*triangle(9, 0), pair(8, 3, 4), pair(2, 2, 3)]) == [[0, 1, 2], [3, 4]]


def test_a_figure_is_reported_once_and_its_neighbour_apart():
    assert images([pair(9, 0, 1), pair(3, 0, 1, HEAD), pair(2, 1, 2, BESIDE)]) == [[0, 1], [1, 2]]


def test_each_impression_gets_the_map_from_one_frame():
    (cluster,) = group([pair(9, 0, 1, WHOLE, BESIDE), pair(8, 2, 1, WHOLE._replace(y=50), BESIDE)])
    assert cluster.frame == (100, 200)
    assert {own.image: own.box for own in cluster.impressions} == {
        0: WHOLE,
        1: BESIDE,
        2: WHOLE._replace(y=50),
    }


def test_figures_of_one_kind_are_not_believed_and_a_copy_among_them_is():
    lookalikes = [pair(3.2 - n / 4, 0, n + 1) for n in range(9)]
    assert believed([], lookalikes) == []
    copies = [pair(9, 0, 20), pair(8, 0, 21)]
    assert [own.images for own in believed([], copies + lookalikes)] == [(0, 20), (0, 21)]


def test_patches_add_nothing_to_what_keypoints_have_proven():
    assert [own.score for own in believed([pair(2, 0, 1)], [pair(9, 1, 0)])] == [2]


def test_a_figure_counts_and_text_frames_and_the_scanners_bed_do_not(scene):
    sheet = pages.page(0, {(70, 30): pages.woodcut(scene(0))})
    drawn = figure_map(ImageOps.expand(ImageOps.expand(sheet, 2, "black"), 30, "black"))[32:-32, 32:-32]
    assert drawn[50:190, 90:200].mean() > 0.6
    assert drawn[240:].mean() < 0.1


def test_only_what_stays_in_the_margin_is_discounted():
    edge, middle = np.array([0.5, 0.95]), np.array([0.5, 0.5])
    assert discount(edge, edge) < discount(middle, middle) == discount(edge, edge - 0.2) == 1


def test_mirrored_descriptors_are_those_of_the_mirror_image(scene):
    (points, values), (others, wanted) = (keypoints.detect(i) for i in (scene(1), ImageOps.mirror(scene(1))))
    nearest = (keypoints.rooted(keypoints.mirrored(values)) @ keypoints.rooted(wanted).T).argmax(1)
    assert np.mean(np.abs(others[nearest] - np.abs(points - [480, 0])).max(1) < 2) > 0.7


def test_partners_equal_the_formula():
    random = np.random.default_rng(0)
    own, others = random.integers(-9, 9, (2, 60, 16), np.int8)
    (scales, gains), (landed, points) = random.random((2, 60), np.float32), 50 * random.random((2, 60, 2))
    points = points[points[:, 0].argsort()]
    near = np.linalg.norm(landed[:, None] - points, axis=2) <= 9
    wanted = (own.astype(int) @ others.T * scales[:, None] * gains * near).clip(0)
    partners, likeness = _partners(own, scales, landed, others, gains, points, 9.0)
    np.testing.assert_allclose(likeness, wanted.max(1), rtol=1e-5)
    np.testing.assert_array_equal(partners, wanted.argmax(1))


def test_a_lone_lookalike_on_two_pages_is_no_copy():
    assert [len(believed([], [pair(score, 0, 1)], pages={0, 1})) for score in (3.4, 8)] == [0, 1]
    assert len(believed([], [pair(3.4, 0, 1)], pages={0})) == 1
