"""The forecast of disk space, against what a store then takes."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from conftest import dead_leaves

import veduta
from veduta.pipeline.build.forecast import FETCHED_FILES, forecast_bytes
from veduta.pipeline.build.settings import computers, settle
from veduta.sources.folder import list_images
from veduta.tasks.build.indexing import Piece

FEATURES = computers(settle(None, "hog", 400, {}))


def write(folder, kind, files, pages):
    folder.mkdir()
    for n in range(files):
        first, *others = (dead_leaves(n * pages + k, leaves=1500, largest=30) for k in range(pages))
        first.save(folder / f"{n}.{kind}", save_all=bool(others), append_images=others)
    return [Piece(file) for file in list_images(folder).files]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "files", "pages"), [("jpg", 10, 1), ("pdf", 2, 5)])
def test_the_forecast_is_within_a_fifth(tmp_path, client, kind, files, pages):
    pieces, store = write(tmp_path / "in", kind, files, pages), tmp_path / "s.zarr"
    veduta.index(tmp_path / "in", store, features="hog", client=client)
    taken = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
    threads = sum(client.nthreads().values())
    assert forecast_bytes(pieces, FEATURES, threads, new_model=True)[0] == pytest.approx(taken, rel=0.2)


@dataclass
class Remote:
    path: Path
    fetches: list

    def fetch(self, folder):
        self.fetches.append(self.path)
        return Path(shutil.copy(self.path, folder))


@pytest.mark.parametrize(("kind", "pages", "fetched"), [("jpg", 1, 0), ("pdf", 2, FETCHED_FILES)])
def test_a_remote_source_is_hardly_fetched(tmp_path, kind, pages, fetched):
    (local,), fetches = write(tmp_path / "in", kind, 1, pages), []
    remote = Piece(replace(local.file, path=Remote(local.file.path, fetches)))
    one, _ = forecast_bytes([local], FEATURES, 1, new_model=False)
    assert forecast_bytes([remote] * 5000, FEATURES, 1, False)[0] == pytest.approx(5000 * one, rel=0.2)
    assert len(fetches) == fetched
