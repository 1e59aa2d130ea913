"""The scripts and the notebook in examples/. That for SLURM is in test_slurm.py."""

import runpy
import sys
from pathlib import Path

import nbformat
import pytest
import xarray as xr
from nbclient import NotebookClient

pytestmark = pytest.mark.slow


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(Path(__file__).parents[1] / "examples" / name)
        return capsys.readouterr().out

    return run


def test_local_search(example, small, case, tmp_path):
    printed = example("search_locally.py", small.folder, small.store, case.query, tmp_path / "page.html")
    assert printed.split()[1] == case.image
    assert case.image in (tmp_path / "page.html").read_text()


def test_gram_and_svm(example, classes, tmp_path):
    assert example("gram_and_svm.py", classes, tmp_path / "gram.zarr") == "Accuracy: 100%\n"


def test_reanalysis(example, small, case, tmp_path):
    example("reanalyse.py", small.store, case.query, tmp_path / "table.zarr")
    assert (
        xr.open_zarr(tmp_path / "table.zarr", consolidated=False).image.sel(rank=1).values.tolist()
        == [case.image] * 3
    )


def test_notebook(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/from_index_to_pyramids.ipynb", 4)
    NotebookClient(notebook, timeout=280, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("data:image/jpeg" in data.get("text/html", "") for data in shown) >= 3
    assert sum("image/png" in data for data in shown) >= 2
    assert (
        xr.open_zarr(tmp_path / "batch.zarr", consolidated=False).image.sel(rank=1).values.tolist()
        == ["coffee.png"] * 2
    )
