"""A store packs what it keeps, unless it is asked for the exact cells."""

import shutil

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from stores import matches

import veduta
from veduta.kernels.features.grid import CLASSICAL
from veduta.kernels.features.pyramid import level_sizes, pyramid
from veduta.pipeline.build import compacting

pytestmark = pytest.mark.slow


def size(store):
    return sum(path.stat().st_size for path in (store / "shards").rglob("*") if path.is_file())


def hog(store, image="scene-02.png"):
    with veduta.open(store) as collection:
        tree = collection.pyramid(image)
    return tree["level_0"]["hog"].values.astype(float), tree.attrs.get("note", "")


@pytest.fixture(scope="module")
def _full(_small, client, tmp_path_factory):
    store = tmp_path_factory.mktemp("full") / "full.zarr"
    veduta.index(_small / "images", store, cells="full", shard_size=4, client=client)
    return store


@pytest.fixture
def full(_full, tmp_path):
    return shutil.copytree(_full, tmp_path / "full.zarr")


def test_decoded_cells_are_near_the_exact_ones_and_say_what_they_are(small, full, run):
    (decoded, note), (exact, none) = hog(small.store), hog(full)
    assert 0.9 < np.corrcoef(decoded.ravel(), exact.ravel())[0, 1] < 1
    assert ("--cells full" in note, none) == (True, "")
    assert size(small.store) < size(full) / 3
    assert ["lean cells" in run("info", store).out for store in (small.store, full)] == [True, False]
    (shard,) = xr.open_datatree(full, engine="zarr", consolidated=False)["shards"].children.values()
    assert (shard["hog"].dims, shard.sizes["cell"]) == (("cell", "hog_channel"), veduta.info(full).cells)
    picture = Image.open(small.folder / "scene-02.png")
    (computed,) = pyramid(picture, level_sizes(picture.size, 400)[:1], CLASSICAL[:1])
    assert np.array_equal(exact.reshape(computed.shape), computed)


@pytest.mark.parametrize("options", [{"paper": True, "rounds": 1}, {"miner": "exact"}], ids=str)
def test_a_search_that_wants_exact_cells_runs_on_decoded_ones_with_a_note(small, full, client, case, options):
    for store, is_noted in ((small.store, True), (full, False)):
        with veduta.open(store, client=client) as collection:
            result = collection.search(case.query, **options)
        assert result.matches[0].image == case.image
        assert any("decoded cells" in note for note in result.notes) == is_noted


def test_nothing_discards_exact_cells_unasked(small, full, scene, remote, client):
    exact = hog(full)[0]
    scene(50).save(small.folder / "new.png")
    veduta.index(small.folder, full, client=client)
    veduta.compact(full, client=client)
    remote("index", small.folder, full, "--cells", "lean").refused("veduta compact")
    remote("index", small.folder, small.store, "--cells", "full").refused("new store")
    remote("compact", full, "--cells", "full").refused("cells")
    assert (hog(full)[0] == exact).all()
    assert hog(full, "new.png")[1] == ""


def test_a_conversion_that_is_cut_short_loses_nothing_and_ends_as_a_fresh_lean_store(
    small, full, client, case, monkeypatch
):
    before, expected = matches(full, client, case.query), matches(small.store, client, case.query)
    shutil.rmtree(small.folder)
    with monkeypatch.context() as patch:
        patch.setattr(compacting, "publish", None)
        with pytest.raises(TypeError):
            veduta.compact(full, cells="lean", client=client)
    assert (veduta.info(full).lean, matches(full, client, case.query)) == (False, before)
    veduta.compact(full, cells="lean", client=client)
    assert matches(full, client, case.query) == expected
    assert (veduta.verify(full, client=client), list(full.glob("shards/*/hog"))) == ([], [])


def test_a_rename_and_a_compaction_do_not_pack_twice(small, client):
    decoded = hog(small.store)[0]
    (small.folder / "scene-02.png").rename(small.folder / "moved.png")
    veduta.index(small.folder, small.store, client=client)
    veduta.compact(small.store, client=client)
    assert (hog(small.store, "moved.png")[0] == decoded).all()
