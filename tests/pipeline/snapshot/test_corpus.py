"""Several stores as one collection."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import zarr
from PIL import Image

import veduta
from veduta.kernels.scan.coarse import pool_template
from veduta.kernels.scan.windows import Template
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.cropping import opened
from veduta.storage.manifest import Network, Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stores(gallery, client, tmp_path_factory):
    """Two stores with an image's name in common. Only the second has the case's scene, and SSIM."""
    root = tmp_path_factory.mktemp("stores")
    names = {"hog": (0, 1, 3, 4), "hog,ssim": (0, 2, 5, 6)}
    for n, (features, scenes) in enumerate(names.items()):
        files = [f"scene-{scene:02}.png" for scene in scenes]
        veduta.index(gallery.folder, root / f"{n}.zarr", features=features, files=files, client=client)
    return [str(root / f"{n}.zarr") for n in range(2)]


@pytest.fixture(scope="module")
def both(stores, client):
    with veduta.open(stores, client=client) as collection:
        yield collection


def test_matches_are_ranked_together_and_name_their_store(both, stores, case):
    result = both.search(case.query, top=6)
    case.check(best := result.matches[0])
    assert (best.store, best.facts["store"], len(result.matches)) == (stores[1], stores[1], 6)
    assert {match.store for match in result.matches} == set(stores)
    assert [m.score for m in result.matches] == sorted((m.score for m in result.matches), reverse=True)
    assert "left out: ssim" in result.notes[0]
    assert [store["name"] for store in result.provenance["stores"]] == ["0.zarr", "1.zarr"]
    for n, match in enumerate(result.matches):
        assert both.picture(match).tobytes() == opened(result.thumbnails(n)).tobytes()
    assert both.search_batch([veduta.Query(case.query)], top=6)[0].matches == result.matches
    assert both.search(best, top=1).matches[0].image == case.image


def test_a_mark_goes_to_its_own_store(both, case):
    best = both.search(case.query, method="whitened").matches[0]
    assert case.image not in {match.image for match in both.search(case.query, wrong=[best]).matches}
    with pytest.raises(veduta.InputError, match="in several stores"):
        both.search(case.query, wrong=["scene-00.png"])
    with pytest.raises(veduta.InputError, match="not open here"):
        both.search(case.query, wrong=[replace(best, store="other.zarr")])


def test_a_name_that_two_stores_have(both, stores, case, tmp_path):
    result = both.search(case.query, method="whitened", right=f"{stores[0]}:scene-00.png")
    assert [mark["image"] for mark in result.provenance["query"]["marks"]] == ["0.zarr:scene-00.png"]
    assert [both.picture(own).size for own in both.images()].count((400, 300)) == 3
    with pytest.raises(veduta.InputError, match="Several stores have an image"):
        veduta.evaluate(both, tmp_path)


def test_options_that_cannot_hold_for_all_name_the_store(both, stores, case):
    with pytest.raises(veduta.InputError, match=r"0\.zarr lacks the feature ssim"):
        both.search(case.query, features="hog,ssim")
    with pytest.raises(veduta.InputError, match=r"1\.zarr, is one of those"):
        both.search(case.query, negatives=stores[1])


def test_a_store_without_keypoints_leaves_the_others_theirs(stores, client, case, tmp_path):
    root = zarr.open_group(old := shutil.copytree(stores[0], tmp_path / "old.zarr"))
    root.attrs["manifest"] = root.attrs["manifest"] | {"inverted": []}
    with veduta.open([old, stores[1]], client=client) as collection:
        best = collection.search(Image.open(case.query).rotate(90, expand=True)).matches[0]
    assert (best.image, best.convincing) == (case.image, True)


def test_a_network_of_another_revision_is_left_out(stores, tmp_path):
    def corpus(*revisions):
        opened = [Snapshot(store) for store in stores]
        for own, revision in zip(opened, revisions, strict=True):
            network, versions = Network("dino", "model", revision), {"hog": "1", "dino": "model"}
            own.manifest = replace(
                own.manifest, settings=Settings(("hog", "dino"), 400, versions, (network,))
            )
        return Corpus(opened)

    assert [corpus("a", other).left_out for other in ("a", "", "b")] == [[], [], ["dino"]]
    with pytest.raises(veduta.InputError, match="different models"):
        corpus("a", "b").lacking("dino")


def test_codes_and_coarse_cells_score_a_plain_window_as_the_cells_do(store):
    own, rng = Snapshot(store), np.random.default_rng(0)
    mean = own.backgrounds["hog"].mean
    exact = Template.round([rng.normal(size=(4, 4, len(mean)))], [mean + rng.normal(0, 9, len(mean))], (1, 1))
    for template in (coded := own.on_codes(exact, ["hog"]), pool_template(coded)):
        assert template.score_of(*template.blank) == pytest.approx(exact.score_of(mean))
    assert abs(exact.score_of(mean)) > 1


def test_a_right_mark_in_one_store_lifts_its_like_in_the_other(both, gallery, stores):
    query, plain = gallery.folder / "scene-01.png", {"geometry": "none", "top": 8}
    twins = [match for match in both.search(query, **plain).matches if match.image == "scene-00.png"]
    assert sorted(match.store for match in twins) == stores
    assert twins[0].score == twins[1].score
    steered = both.search(query, right=twins[:1], **plain).matches
    assert [match.image for match in steered[:3]].count("scene-00.png") == 2


def test_a_column_of_one_store_filters_all(stores, gallery, client, case, tmp_path):
    (table := tmp_path / "facts.csv").write_text(
        "file,Printer\nscene-00.png,Piferrer\nscene-01.png,Laborda\n"
    )
    listed = shutil.copytree(stores[0], tmp_path / "listed.zarr")
    files = [f"scene-0{n}.png" for n in (0, 1, 3, 4)]
    veduta.index(gallery.folder, listed, files=files, metadata=table, client=client)
    with veduta.open([stores[1], listed], client=client) as collection:
        (match,) = collection.search(case.query, where="printer=Piferrer").matches
        assert (match.image, match.store, collection.columns) == ("scene-00.png", str(listed), ("Printer",))
        with pytest.raises(veduta.InputError, match="They have: Printer"):
            collection.search(case.query, where="town=Vic")
    with veduta.open([stores[0], listed], client=client) as collection:
        (again,) = collection.search(case.query, where="printer=Piferrer").matches
        assert (again.store, again.metadata) == (str(listed), {"Printer": "Piferrer"})
        assert collection.picture(again).size == (400, 300)


def test_a_store_and_its_copy_list_each_image_once(store, collection, client, case, tmp_path):
    with veduta.open([store, shutil.copytree(store, tmp_path / "copy.zarr")], client=client) as both:
        found, images = both.search(case.query).matches, both.images()
        assert (images, both.info) == (collection.images(), collection.info)
    assert found == [replace(match, store=str(store)) for match in collection.search(case.query).matches]


@pytest.fixture(scope="module")
def thirds(gallery, collection, client, tmp_path_factory):
    root, names = tmp_path_factory.mktemp("thirds"), sorted({own.image for own in collection.images()})
    for n in range(3):
        veduta.index(gallery.folder, root / f"{n}.zarr", files=names[n::3], client=client)
    with veduta.open(sorted(root.iterdir()), client=client) as split:
        yield split


@pytest.mark.parametrize("large", [False, True])
def test_three_stores_train_and_rank_as_one_does(thirds, collection, case, large, request):
    if large:
        request.getfixturevalue("cascade")
    one, three = (own.search(case.query, top=3, keep_out=5, expand=0) for own in (collection, thirds))
    case.check(three.matches[0])
    assert three.rounds[0].negatives == one.rounds[0].negatives
    assert [m.convincing for m in three.matches] == [m.convincing for m in one.matches]
    assert three.matches[0].score == pytest.approx(one.matches[0].score, rel=0.05)
    # What a wrong image's lines score is chance, and changes with the slightest shift of its box.
    one, three = (
        own.search(case.query, top=3, keep_out=5, expand=0, geometry="none") for own in (collection, thirds)
    )
    assert [m.score for m in three.matches] == pytest.approx([m.score for m in one.matches], rel=0.05)


def test_stores_with_no_feature_in_common_are_refused(stores, gallery, client, tmp_path):
    veduta.index(gallery.folder, tmp_path / "s.zarr", features="ssim", files=["scene-00.png"], client=client)
    with pytest.raises(veduta.InputError, match="no feature in common"):
        veduta.open([stores[0], tmp_path / "s.zarr"])


def test_it_describes_itself_and_keeps_no_discovery_in_one_of_its_stores(both, stores):
    assert (both.info.images, both.info.features, both.refresh()) == (8, ("hog",), False)
    assert both.images().to_dataframe().store.tolist() == [stores[0]] * 4 + [stores[1]] * 4
    with pytest.raises(veduta.InputError, match="outside them"):
        both.discover()


def test_the_flag(stores, remote, case, tmp_path):
    done = remote(
        "search", stores[0], case.query, "--also", stores[1], "--json", "--coco", tmp_path / "c.json"
    )
    assert json.loads(done.out)["matches"][0]["store"] == stores[1]
    assert len(json.loads((tmp_path / "c.json").read_text())["images"]) == 8
    remote("search", stores[0], case.query, "--also", tmp_path / "none").refused("no store")
