import json

import pytest

import veduta
from veduta.results.exports.aligning import opened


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


def test_it_describes_itself_and_refuses_a_discovery(both, stores):
    assert (both.info.images, both.info.features, both.refresh()) == (8, ("hog",), False)
    assert both.images().to_dataframe().store.tolist() == [stores[0]] * 4 + [stores[1]] * 4
    with pytest.raises(veduta.InputError, match="one store"):
        both.discover()


def test_the_flag(stores, remote, case, tmp_path):
    done = remote(
        "search", stores[0], case.query, "--also", stores[1], "--json", "--coco", tmp_path / "c.json"
    )
    assert json.loads(done.out)["matches"][0]["store"] == stores[1]
    assert len(json.loads((tmp_path / "c.json").read_text())["images"]) == 8
    remote("search", stores[0], case.query, "--also", tmp_path / "none").refused("no store")
