"""The store opens in xarray, and a wrong or damaged one gets one plain message."""

import json

import numpy as np
import pytest
import xarray as xr
import zarr
from stores import DAMAGE, chunk

import veduta
from veduta.kernels.features.grid import CLASSICAL
from veduta.kernels.features.pyramid import level_sizes, pyramid


def test_groups_open_in_xarray(small):
    tree = xr.open_datatree(small.store, engine="zarr", consolidated=False).load()
    assert tree.attrs["format_version"] == veduta.info(small.store).format_version
    (shard,) = tree["shards"].children.values()
    assert shard["name"].values.tolist() == [f"scene-0{n}.png" for n in range(4)]
    assert (shard["hog_packed"].dims, shard.attrs["packings"]["hog"]["channels"]) == (("hog_byte",), 31)
    (model,) = tree["models"].children.values()
    assert np.isfinite(model["hog_covariance"]).all()


def test_search_writes_nothing(small, client, case, snapshot):
    before = snapshot(small.store)
    with veduta.open(small.store, client=client) as collection:
        collection.search(case.query, keep_out=0, rounds=1)
    assert snapshot(small.store) == before


@pytest.mark.parametrize("kind", ["folder", "file", "zarr", "images"])
def test_foreign_path_is_untouched(small, remote, run, case, snapshot, tmp_path, kind):
    path = small.folder if kind == "images" else tmp_path / "theirs"
    if kind == "folder":
        path.mkdir()
        (path / "thesis.txt").write_text("chapter one")
    elif kind == "file":
        path.write_text("chapter one")
    elif kind == "zarr":
        zarr.create_group(path, attributes={"title": "rainfall"})
    before = snapshot(tmp_path)
    for result in (
        remote("index", small.folder, path),
        remote("search", path, case.query),
        run("info", path),
    ):
        result.refused(path, "not a Veduta store")
    assert snapshot(tmp_path) == before


def test_absent_store(remote, run, case, tmp_path):
    for result in (remote("search", tmp_path / "no.zarr", case.query), run("info", tmp_path / "no.zarr")):
        result.refused("no.zarr", "veduta index")
    assert not (tmp_path / "no.zarr").exists()


def test_newer_format(small, remote, run, case, snapshot):
    root = json.loads((small.store / "zarr.json").read_text())
    root["attributes"]["format_version"] = 99
    (small.store / "zarr.json").write_text(json.dumps(root))
    before = snapshot(small.store)
    remote("index", small.folder, small.store).refused("99", "Upgrade")
    remote("search", small.store, case.query).refused("99", "Upgrade")
    run("info", small.store).refused("99", "Upgrade")
    assert snapshot(small.store) == before


def test_store_keeps_its_features_and_resolution(small, remote, snapshot):
    before = snapshot(small.store)
    remote("index", small.folder, small.store, "--resolution", 300).refused("resolution 400", "lowered")
    assert "hog, filterbank, ssim" in remote("index", small.folder, small.store, "--features", "hog").out
    assert snapshot(small.store) == before


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "array",
    [
        "shards/*/hog_packed",
        "codes/*/*/*/tables",
        "codes/*/*/*/scans",
        "images/*/record",
        "models/*/hog_covariance",
    ],
)
def test_damaged_chunk(small, remote, case, array, damage):
    DAMAGE[damage](chunk(small.store, array))
    remote("search", small.store, case.query).refused(small.store, "damaged")


@pytest.mark.parametrize("content", ["", "[]", '{"zarr_format": 3}'])
@pytest.mark.parametrize("pattern", ["zarr.json", "models/*/gains/zarr.json"])
def test_damaged_metadata(small, remote, case, pattern, content):
    next(small.store.glob(pattern)).write_text(content)
    remote("search", small.store, case.query).refused(small.store, "damaged")


def test_damaged_thumbnail_writes_no_wrong_page(small, remote, case, tmp_path):
    chunk(small.store, "shards/*/thumbnails").unlink()
    remote("search", small.store, case.query, "--html", tmp_path / "page.html").refused("damaged")
    assert not (tmp_path / "page.html").exists()


def test_pyramid_is_labelled(collection, gallery):
    tree, picture = collection.pyramid("book.tif", page=2), gallery.pictures["book.tif"]
    (expected,) = pyramid(picture, level_sizes(picture.size, 400)[:1], CLASSICAL[:1])
    finest = tree["level_0"]["hog"]
    assert finest.dims == ("y", "x", "hog_channel")
    assert np.corrcoef(finest.values.ravel(), expected.ravel())[0, 1] > 0.95
    assert (finest.x.mean(), finest.y.mean()) == pytest.approx((200, 280), abs=4)
    with pytest.raises(veduta.InputError, match="no image"):
        collection.pyramid("book.tif", page=3)


def test_template_goes_through_zarr(collection, case, tmp_path):
    result = collection.search(case.query, method="whitened")
    result.to_xarray().to_zarr(tmp_path / "result.zarr", consolidated=False)
    saved = xr.open_zarr(tmp_path / "result.zarr", consolidated=False)
    assert np.array_equal(saved.template_hog, result.template["hog"])
