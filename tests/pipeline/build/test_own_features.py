"""Features of the user's own, and adding features to a store."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import veduta
from veduta.kernels.features import grid
from veduta.pipeline import feature_registry

pytestmark = pytest.mark.slow

PLUGIN = """
import numpy as np

class Slopes:
    name, channels, version = "slopes", 2, "1"

    def cells(self, pixels):
        slopes = np.abs(np.dstack(np.gradient(pixels)))
        return (5 * slopes.reshape(len(pixels) // 8, 8, -1, 8, 2).mean((1, 3))).clip(0, 127).astype(np.uint8)

feature = Slopes()
"""


@dataclass
class Flat:
    name: str = "flat"
    channels: int = 1
    version: str = "1"
    value: object = np.uint8(9)

    def cells(self, pixels):
        return np.full((len(pixels) // 8, pixels.shape[1] // 8, 1), self.value)


@pytest.fixture(autouse=True)
def _fresh_registry(monkeypatch):
    monkeypatch.setattr(feature_registry, "_registered", {})


def search(store, client, query, **options):
    with veduta.open(store, client=client) as collection:
        return collection.search(query, **options)


def test_feature_of_a_script_runs_in_worker_processes(small, case, tmp_path):
    script = f"""{PLUGIN}
import veduta
veduta.register_feature(feature)
veduta.index({str(small.folder)!r}, "own.zarr", features="slopes", workers=1)
with veduta.open("own.zarr") as collection:
    print(collection.info.features, collection.search({str(case.query)!r}).matches[0].image)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"('slopes',) {case.image}\n", done.stderr


def test_entry_point(small, client, case, tmp_path, monkeypatch):
    (site := tmp_path / "site/slopes-1.dist-info").mkdir(parents=True)
    (site / "METADATA").write_text("Name: slopes\nVersion: 1\n")
    (site / "entry_points.txt").write_text("[veduta.features]\nslopes = slopes_plugin:feature\n")
    (site.parent / "slopes_plugin.py").write_text(PLUGIN)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(site.parent)
        veduta.index(small.folder, small.store, features="slopes", client=client)
        case.check(search(small.store, client, case.query, features="slopes").matches[0])
    with pytest.raises(veduta.StoreError, match="slopes, which is not known here"):
        search(small.store, client, case.query, features="slopes")
    assert any("slopes" in note for note in search(small.store, client, case.query).notes)
    case.check(search(small.store, client, case.query, features="hog").matches[0])


def test_added_features_answer_as_in_a_fresh_store(small, client, case, tmp_path, monkeypatch):
    everything = "hog,filterbank,ssim,sift,lbp"
    veduta.index(small.folder, tmp_path / "fresh.zarr", features=everything, client=client)
    computed, cells = set(), grid._BuiltIn.cells
    monkeypatch.setattr(
        grid._BuiltIn, "cells", lambda own, pixels: computed.add(own.name) or cells(own, pixels)
    )
    assert veduta.index(small.folder, small.store, features=everything, client=client).images == 4
    assert computed == {"sift", "lbp"}
    grown, fresh = (search(store, client, case.query) for store in (small.store, tmp_path / "fresh.zarr"))
    assert grown.matches == fresh.matches
    for name in computed & {"sift", "lbp"}:
        case.check(search(small.store, client, case.query, features=name).matches[0])


def test_image_that_was_away_while_a_feature_was_added(small, client, case, tmp_path):
    (small.folder / case.image).rename(tmp_path / "away")
    veduta.index(small.folder, small.store, features="lbp", client=client)
    (tmp_path / "away").rename(small.folder / case.image)
    veduta.index(small.folder, small.store, client=client)
    case.check(search(small.store, client, case.query, features="lbp").matches[0])


def test_another_version_is_refused(small, client, case):
    veduta.register_feature(Flat())
    veduta.index(small.folder, small.store, features="flat", client=client)
    case.check(search(small.store, client, case.query).matches[0])
    veduta.register_feature(Flat(version="2"))
    with pytest.raises(veduta.StoreError, match="version 1 of the feature flat"):
        search(small.store, client, case.query)


@pytest.mark.parametrize(
    "feature",
    [Flat, Flat("hog"), Flat("name"), Flat("../up"), Flat(channels=0), Flat(version=1), len],
    ids=str,
)
def test_bad_features_are_not_registered(feature):
    with pytest.raises(veduta.InputError):
        veduta.register_feature(feature)


@pytest.mark.parametrize("feature", [Flat(value=0.5), Flat(value=np.uint8(200)), Flat(channels=2)], ids=str)
def test_bad_cells_leave_the_store_as_it_was(small, client, feature):
    veduta.register_feature(feature)
    with pytest.raises(veduta.InputError, match="The feature flat"):
        veduta.index(small.folder, small.store, features="flat", client=client)
    assert "flat" not in veduta.info(small.store).features
