"""What a researcher reaches for in a notebook."""

import dataclasses
import io
import json

import numpy as np
import pytest
import xarray as xr

import veduta

QUICK = {"method": "whitened", "top": 3}


@pytest.fixture(scope="module")
def batch(collection, case, gallery):
    queries = veduta.Query(case.query, name="<i>one"), veduta.Query(gallery.folder / "book.tif", page=2)
    first, second = collection.search_batch(queries, **QUICK)
    titled = dataclasses.replace(second.matches[0], metadata={"Score": "é"})
    return type(collection.search_batch([]))([first, dataclasses.replace(second, matches=[titled])])


def test_tables(batch, collection, case):
    table = batch.to_dataframe()
    assert table.columns[:9].tolist() == "query rank image x y width height score page".split()  # noqa: SIM905
    assert (table["rank"].tolist(), table.image[0], table.page[3]) == ([1, 2, 3, 1], case.image, 2)
    assert table["metadata Score"][3] == "é"
    assert batch[0].to_dataframe().equals(table.iloc[:3, :-1])
    assert dataclasses.replace(batch[0], matches=[]).to_dataframe().dtypes["score"] == "float64"
    images = collection.images().to_dataframe()
    assert images.query("page == 2")[["image", "width"]].values.tolist() == [["book.tif", 400]]


def test_a_batch_is_one_dataset_that_saves_to_zarr_and_netcdf(batch, tmp_path):
    dataset = batch.to_xarray()
    assert dataset.image.sel(query="book.tif#2").values.tolist() == ["book.tif", "", ""]
    dataset.to_zarr(tmp_path / "a.zarr", consolidated=False)
    dataset.to_netcdf(tmp_path / "a.nc")
    for saved in (xr.open_zarr(tmp_path / "a.zarr", consolidated=False), xr.load_dataset(tmp_path / "a.nc")):
        np.testing.assert_array_equal(saved.score, dataset.score)
        assert saved.metadata.values[1, 0].tolist() == ["é"]


def test_each_shows_itself_with_pictures(batch, collection):
    pages = [own._repr_html_() for own in (batch[0], batch[0].matches[0], batch, collection)]
    assert [page.count("<img") for page in pages] == [4, 1, 6, 10]
    assert "<i>" not in pages[0]


def test_a_match_gives_its_crop_and_stays_plain_data(batch, gallery):
    match = batch[0].matches[0]
    x, y, width, height = match.box
    wanted = gallery.pictures[match.image].crop((x, y, x + width, y + height)).resize(match.crop().size)
    assert np.abs(np.asarray(match.crop(), float) - wanted).mean() < 15
    assert json.loads(json.dumps(dataclasses.asdict(match)))["image"] == match.image


def test_the_calls_that_people_guess(batch, collection, case):
    match = batch[0].matches[0]
    assert collection.picture(match) == collection.picture(match.image)
    assert collection.search(veduta.Query(case.query), **QUICK).matches == batch[0].matches
    assert collection.search(match, **QUICK).matches[0].box.overlap(match.box) > 0.8
    for file in (io.StringIO(), io.BytesIO()):
        veduta.write_html(batch, file)
        assert "<!doctype html>" in str(file.getvalue())
    with pytest.raises(veduta.InputError, match="Give the result"):
        veduta.write_csv(batch[0].matches, io.StringIO())


def test_the_learners_c_is_an_option(collection, case):
    usual, same, hard = (
        collection.search(case.query, geometry="none", c=c).template["hog"] for c in (None, 0.01, 10)
    )
    assert np.array_equal(usual, same)
    assert not np.allclose(usual, hard)
    with pytest.raises(veduta.InputError, match="`c` must be"):
        collection.search(case.query, c=0)
