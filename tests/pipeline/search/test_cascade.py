"""In a large collection, a search scans the coarse cells, and then touches only a shortlist."""

import shutil
from collections import Counter

import pytest
import zarr
from PIL import Image

import veduta
from veduta.storage.manifest import read_manifest

SMALL = {"top": 3, "keep_out": 5, "all_copies": True}

pytestmark = pytest.mark.usefixtures("cascade")


def test_it_agrees_with_the_exact_miner_and_scans_only_coarse_cells_whole(collection, case, asked):
    best = collection.search(case.query, **SMALL).matches[0]
    assert {purpose for purpose, request in asked if request.only is None} == {"scan_coarse"}
    exact = collection.search(case.query, miner="exact", **SMALL).matches[0]
    assert (best.image, best.convincing) == (case.image, True)
    assert best.box.overlap(exact.box) > 0.9
    assert best.score == pytest.approx(exact.score, rel=0.03)


def test_the_negatives_come_from_a_fixed_number_of_images(collection, case, asked):
    collection.search(case.query, **SMALL)
    mined = {sum(map(len, own.only.values())) for purpose, own in asked if purpose == "mine_negatives"}
    assert mined == {20}


def test_only_the_likeliest_turns_are_trained(collection, case, asked):
    query = Image.open(case.query).rotate(90, expand=True)
    result = collection.search(query, rotations=20, mirror=False, geometry="none", rounds=1, **SMALL)
    case.check(result.matches[0], 0.8)
    assert result.matches[0].angle == 90
    assert Counter(purpose for purpose, *_ in asked)["mine_negatives"] == len(result.training.views) <= 4


def test_a_store_without_coarse_cells_answers_alike_until_index_adds_them(
    gallery, store, collection, client, case, tmp_path, monkeypatch
):
    old = shutil.copytree(store, tmp_path / "old.zarr")
    root, later = zarr.open_group(old), ("coarse", "inverted", "bundles", "image_table", "inputs")
    root.attrs["manifest"] = {k: v for k, v in root.attrs["manifest"].items() if k not in later}
    shutil.rmtree(old / "codes")
    monkeypatch.setattr("veduta.images.reader.read_picture", None)
    for stored in (False, True):
        assert read_manifest(str(old)).coarse is stored
        with veduta.open(old, client=client) as other:
            found, expected = (
                each.search(case.query, geometry="none", **SMALL) for each in (other, collection)
            )
            assert found.matches == expected.matches
        veduta.index(gallery.folder, old, client=client)
