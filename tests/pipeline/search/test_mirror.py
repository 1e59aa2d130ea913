"""Mirror images are found with no flag, and cost a full search only where they show."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import veduta


def test_a_mirrored_query_is_found_and_marked_unless_that_is_refused(
    collection, case, store, remote, tmp_path
):
    ImageOps.mirror(Image.open(case.query)).save(query := tmp_path / "print.png")
    result = collection.search(query)
    case.check(best := result.matches[0], 0.85)
    assert (best.mirrored, best.convincing) == (True, True)
    veduta.save_query(result, tmp_path / "query.npz")
    assert collection.search_saved(tmp_path / "query.npz").matches == result.matches
    assert "no convincing match" in remote("search", store, query, "--no-mirror").err


def test_the_mirror_image_is_not_trained_where_nothing_resembles_it(collection, case):
    views = [len(collection.search(case.query, mirror=mirror).training.views) for mirror in (None, True)]
    assert views == [1, 2]


@pytest.mark.parametrize("mirror", [None, True])
def test_both_readings_are_listed_and_where_both_fit_the_unmirrored_wins(
    gallery, scene, client, tmp_path, mirror
):
    folder, half = gallery.copy(tmp_path / "images", 6), scene(700, (100, 160), 40, 40)
    even = Image.fromarray(np.hstack([half, ImageOps.mirror(half)]))
    stamp = scene(900, (200, 160), 60, 40)
    for n, (name, detail) in enumerate(
        {"even": even, "drawing": stamp, "print": ImageOps.mirror(stamp)}.items()
    ):
        (picture := scene(901 + n)).paste(detail, (90, 70))
        picture.save(folder / f"{name}.png")
    veduta.index(folder, tmp_path / "store.zarr", features="hog", client=client)
    with veduta.open(tmp_path / "store.zarr", client=client) as collection:
        both, symmetric = (collection.search(query, mirror=mirror).matches for query in (stamp, even))
    assert {match.image: match.mirrored for match in both if match.convincing} == {
        "drawing.png": False,
        "print.png": True,
    }
    assert (symmetric[0].image, symmetric[0].mirrored) == ("even.png", False)
