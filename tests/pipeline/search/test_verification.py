"""What geometry adds to a ranking, on evidence that is made up."""

import numpy as np
import pytest
from PIL import Image

from veduta.images.reader import Picture
from veduta.kernels.geometry.poses import affine, turned
from veduta.kernels.learn.exemplar import Frame
from veduta.kernels.learn.fusion import GRID, Scale
from veduta.pipeline.search import verification
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.fusion import Ranking
from veduta.pipeline.search.views import View
from veduta.tasks.search.hits import Spot

QUERY = View(Picture(Image.new("L", (100, 100)), (100, 100)), Frame.fit((0, 0, 100, 100)))
BOX, PLAIN = (50, 50, 100, 100), Scale(0, 1, prior=1, trusted=np.inf)


def spot(name, score, **more):
    return Spot(score, name, 0, "shard", "abc".index(name), (400, 300), **more)


def evidence(fits, grid=(5, 5, 5), patches=(0, 0, 0)):
    """One view's cues for the images a, b and c. `fits` has a bonus and an angle for some of them."""
    maps = {name: affine(turned(angle), np.zeros(2), np.full(2, 99)) for name, (_, angle) in fits.items()}
    return [
        Evidence(
            GRID, [spot(n, s, box=BOX, rigid=s) for n, s in zip("abc", grid, strict=True)], "", {"hog": 1}
        ),
        Evidence(PLAIN, [spot(n, s, box=BOX) for n, s in zip("abc", patches, strict=True)], "", {"dino": 1}),
        Evidence(PLAIN, [spot(n, 0, direction=np.ones(1)) for n in "abc"], "", {"dino": 1}),
        Evidence(PLAIN, [spot(n, bonus, transform=maps[n]) for n, (bonus, _) in fits.items()], "", {}),
    ]


def bonuses(*views):
    """Each image's bonus before it is softened, given pairs of a view and its evidence."""
    views, cues = zip(*views, strict=True)
    ranking = Ranking([(spot(name, 5, box=BOX), 0) for name in "abc"], {})
    scores = {own.name: own.score - 5 for own in verification.verify(ranking, cues, views).leaders}
    return [verification.SOFTENING * np.expm1(scores[name] / verification.SOFTENING) for name in "abc"]


@pytest.mark.parametrize(("patches", "lead"), [((3, 2, 0), 4), ((2, 3, 0), 2), ((0, 3, 0), 0)])
def test_the_lead_of_the_grid_template_counts_as_far_as_the_patches_agree(patches, lead):
    cues = evidence({"a": (0, 0), "b": (3, 90)}, grid=(11, 7, 5), patches=patches)
    assert bonuses((QUERY, cues)) == pytest.approx([verification.LEAD * lead, 3, 0])


def test_a_lead_that_the_patches_reject_does_not_keep_a_query_upright():
    for patches, angle in ((3, 0, 0), 0), ((0, 3, 0), 90):
        cues = evidence({"b": (3, 90)}, grid=(11, 7, 5), patches=patches)
        assert verification.turn_of(Ranking([], {}), [cues]) == (0, angle)


def test_a_turned_fit_is_averaged_with_that_of_the_view_at_its_angle():
    first = evidence({"a": (6, 85), "b": (6, 95), "c": (6, 180)})
    assert bonuses((QUERY, first)) == pytest.approx([6, 6, 6])
    assert bonuses((QUERY, first), (QUERY.turn(90), evidence({"a": (4, 90)}))) == pytest.approx([5, 3, 6])
    assert bonuses((QUERY, first), (QUERY.turn(90), evidence({"a": (8, 90)}))) == pytest.approx([8, 3, 6])


def test_neither_a_mirrored_view_nor_one_that_fitted_nothing_is_a_second_look():
    first = evidence({"b": (6, 90)})
    assert bonuses((QUERY, first), (QUERY.turn(90), evidence({}))) == pytest.approx([0, 6, 0])
    assert bonuses((QUERY, first), (QUERY.mirror().turn(90), evidence({"a": (2, 90)}))) == pytest.approx(
        [2, 6, 0]
    )
