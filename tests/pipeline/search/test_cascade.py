"""In a large collection, a search scans the coarse cells, and then touches only a shortlist."""

import shutil
from collections import Counter

import pytest
import zarr
from PIL import Image

import veduta
from veduta.pipeline.search import miners, passes, plan
from veduta.storage.bundles import Bundles
from veduta.storage.manifest import read_manifest
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.geometry_scan import FitRequest
from veduta.tasks.search.grid_scan import GridRequest
from veduta.tasks.search.line_scan import LinesRequest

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


def test_beside_a_network_the_costly_cues_see_few_images_and_none_twice(
    gallery, case, client, tmp_path, tiny_defaults, monkeypatch
):
    def recorded(client, store, name, requests):
        passed.extend(request for request in requests if request.only is not None)
        return real(client, store, name, requests)

    def search(**options):
        """The rows that the template ranks, that it scores later, that lines see, and that keypoints do."""
        passed.clear()
        result = collection.search(case.query, mirror=False, intent="kind", keep_out=5, **options)
        assert (result.matches[0].image, len(result.rounds)) == (case.image, 1)
        *_, ranked = (r for r in passed if isinstance(r, GridRequest) and r.without)
        later = [r for r in passed if isinstance(r, GridRequest) and r.only != ranked.only]
        lines = [r for r in passed if isinstance(r, LinesRequest)]
        keypoints = [r for r in passed if isinstance(r, FitRequest) and not r.stored]
        return [
            [(shard, row) for request in requests for shard, rows in request.only.items() for row in rows]
            for requests in ([ranked], later, lines, keypoints)
        ]

    passed, real = [], passes._pass
    monkeypatch.setattr(passes, "_pass", recorded)
    monkeypatch.setattr(plan, "FRUGALLY_COMPARED_IMAGES", 6)
    monkeypatch.setattr(miners, "NEARNESS_WEIGHT", 0)  # so that the pool lacks some of the vector's best
    veduta.index(gallery.copy(tmp_path / "images", 40), tmp_path / "store.zarr", client=client)
    with veduta.open(tmp_path / "store.zarr", client=client) as collection:
        pool, later, lines, keypoints = search(expand=0)
        *_, more_lines, more_keypoints = search(expand=4)
    assert len(lines) == 6
    assert set(later) == set(lines) - set(pool) != set()
    for few, more in ((lines, more_lines), (keypoints, more_keypoints)):
        assert len(few) < len(more) == len(set(more))


@pytest.mark.slow
def test_of_a_large_collection_only_the_nearest_coarse_cells_are_read(
    gallery, case, client, tmp_path, tiny_defaults, asked, monkeypatch
):
    def search(shard_size, preload):
        """Return the matches, the pool, and the number of rows whose coarse cells were read singly."""
        CACHE.forget()
        asked.clear()
        read.clear()
        with veduta.open(tmp_path / f"{shard_size}.zarr", client=client, preload=preload) as collection:
            matches = collection.search(case.query, mirror=False, expand=0, **SMALL).matches
            (pool,) = (request.only for purpose, request in asked if purpose == "mine_negatives")
            shards = Bundles.of(store := str(tmp_path / f"{shard_size}.zarr"), read_manifest(store))
            return matches, {shards.shard(id).names[row] for id in pool for row in pool[id]}, len(read)

    read, real = [], Bundles.coarse
    monkeypatch.setattr(Bundles, "coarse", lambda *arguments: read.append(1) or real(*arguments))
    monkeypatch.setattr(miners, "COARSE_ROWS", 28)
    monkeypatch.setattr(miners, "SAMPLED_ROWS", 14)
    folder = gallery.copy(tmp_path / "images", 50)
    for shard_size in (50, 13):
        veduta.index(folder, tmp_path / f"{shard_size}.zarr", shard_size=shard_size, client=client)
    matches, pool, singly = search(50, preload=False)
    assert matches[0].image == case.image
    assert len(pool) == 20 < singly < 40
    assert search(13, preload=False) == (matches, pool, singly)
    assert search(13, preload=True) == (matches, pool, 0)
