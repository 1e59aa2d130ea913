import shutil

import dask.array
import numpy as np
import pytest
import xarray as xr
from PIL import Image

import veduta
from veduta.kernels.pfm.sets import Measure
from veduta.pipeline.classify import describing, grams

pytestmark = pytest.mark.usefixtures("small_pictures")


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(grams, "BLOCK_FEATURES", 40)
    monkeypatch.setattr(describing, "FILES_A_TASK", 7)


def histograms(sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.dirichlet(np.ones(12), size) for size in sizes]


def test_a_square_matrix_opens_in_xarray_with_its_names(client, tmp_path):
    sets, names = histograms([3, 9, 1, 9, 6] * 3), [f"é{n}" for n in range(15)]
    veduta.pfm.write_gram(sets, tmp_path / "g.zarr", names=names, c=0.1, client=client)
    found = xr.open_zarr(tmp_path / "g.zarr", consolidated=False)["gram"]
    assert (found.values == veduta.pfm.gram(sets, c=0.1, client=client)).all()
    assert found.row.values.tolist() == found.column.values.tolist() == names


def test_a_rectangular_matrix_of_lazy_sets_for_several_c(client, tmp_path):
    sets, others, cs = np.array(histograms([9] * 11)), histograms([4, 20, 7], 1), [0, 1, np.inf]
    found = veduta.pfm.write_gram(
        dask.array.from_array(sets), tmp_path / "g.zarr", others, c=cs, client=client
    )
    assert found.dims == ("c", "row", "column")
    assert found.c.values.tolist() == cs
    assert (found.values == veduta.pfm.gram(sets, others, c=cs, client=client)).all()


def test_resuming_computes_only_the_missing_and_damaged_blocks(client, tmp_path, monkeypatch):
    sets, out = histograms([9] * 14), tmp_path / "g.zarr"
    whole = veduta.pfm.write_gram(sets, out, client=client).values
    (out / "gram/c/2/0").unlink()
    assert np.isnan(xr.open_zarr(out, consolidated=False)["gram"][10:, :5]).all()
    (out / "gram/c/1/1").write_bytes((out / "gram/c/1/1").read_bytes()[::-1])
    between, calls = Measure.between, []
    monkeypatch.setattr(Measure, "between", lambda *given: calls.append(1) or between(*given))
    assert (veduta.pfm.write_gram(sets, out, client=client).values == whole).all()
    assert len(calls) == 2


def test_other_inputs_and_other_content_are_refused(client, tmp_path, snapshot, small):
    sets, out = histograms([2, 2]), tmp_path / "g.zarr"
    veduta.pfm.write_gram(sets, out, client=client)
    before = snapshot(tmp_path)
    for given, c, path, cause in [
        (sets, 1, out, "other inputs or settings"),
        (sets[::-1], 5, out, "other inputs or settings"),
        (sets, 5, small.store, "something other"),
        (sets, 5, small.folder, "something other"),
        ([sets[0], -sets[1]], 5, tmp_path / "new.zarr", "negative"),
    ]:
        with pytest.raises(veduta.VedutaError, match=cause):
            veduta.pfm.write_gram(given, path, c=c, client=client)
    assert snapshot(tmp_path) == before


def test_the_command_names_pages_and_skips_bad_files(classes, remote, tmp_path):
    folder, out = shutil.copytree(classes, tmp_path / "images"), tmp_path / "g.zarr"
    (folder / "lying/2.png").write_bytes(b"")
    pages = [Image.open(classes / name / "0.png") for name in ("lying", "standing")]
    pages[0].save(folder / "book.tif", save_all=True, append_images=pages[1:])
    run = remote("gram", folder, out, "--words", 12, "--c", 0)
    assert (run.status, "19 x 19" in run.out, "Skipped lying/2.png: the file is empty" in run.err) == (
        0,
        True,
        True,
    )
    found = xr.open_zarr(out, consolidated=False)["gram"].load()
    assert (found.values == found.values.T).all()
    assert found.sel(row="book.tif#2", column="standing/0.png") == pytest.approx(4)
    assert found.sel(row="lying/0.png", column="lying/1.png") > found.sel(
        row="lying/0.png", column="standing/1.png"
    )

    shutil.rmtree(out / "sets/row-1")
    shutil.rmtree(out / "gram/c/1")
    assert remote("gram", folder, out, "--words", 12, "--c", 0).status == 0
    assert xr.open_zarr(out, consolidated=False)["gram"].equals(found)

    remote("gram", folder, tmp_path / "r.zarr", "--words", 12, "--c", 0, "--against", classes / "standing")
    oblong = xr.open_zarr(tmp_path / "r.zarr", consolidated=False)["gram"]
    assert oblong.values == pytest.approx(found.values[:, -6:])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--c", "0,5"), "ambiguous"),
        (("--c", "-1"), "negative"),
        (("--c", "x"), "numbers"),
        (("--grid", 0), "grid"),
    ],
)
def test_bad_flags_write_nothing(classes, remote, tmp_path, flags, cause):
    remote("gram", classes, tmp_path / "g.zarr", *flags).refused(cause)
    assert not (tmp_path / "g.zarr").exists()
