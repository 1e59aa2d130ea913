"""Removing a feature, and keeping up a store whose feature is not known here."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from stores import Archive, matches

import veduta
from veduta import backbones
from veduta.pipeline import feature_registry
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow


@dataclass
class Tones:
    version: str = "1"
    name: str = "tones"
    channels: int = 1

    def cells(self, pixels):
        means = np.abs(pixels[::8, ::8, None]) * int(self.version) % 100
        return means.astype(np.uint8)


@pytest.fixture
def archive(tmp_path, client, monkeypatch):
    monkeypatch.setattr(feature_registry, "_registered", {})
    archive = Archive(tmp_path, client)
    for n in range(4):
        archive.put(f"{n}.tif", n)
    return archive


def found(archive):
    return matches(archive.store, archive.client, archive.picture(1, (128, 96)))


def test_a_dropped_feature_leaves_a_store_like_a_fresh_one(archive, remote, decoded, monkeypatch):
    archive.index()
    expected, size = found(archive), archive.compact().after
    archive.index(features="lbp,sift")
    monkeypatch.setattr("veduta.pipeline.build.compacting.SHARD_CELLS", 5000)  # no shard is small
    decoded.clear()
    for _ in range(2):
        done = remote(
            "index", archive.folder, archive.store, "--drop-feature", "lbp", "--drop-feature", "sift"
        )
        assert "Features:   hog\n" in done.out
    assert (found(archive), decoded) == (expected, [])
    assert archive.compact().after == pytest.approx(size, rel=0.05)
    assert (found(archive), list(archive.store.rglob("*lbp*"))) == (expected, [])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["hog"], "one must stay"), (["hgo"], "not hgo"), (["lbp", "--features", "lbp"], "both")],
)
def test_refusals(archive, remote, flags, cause):
    archive.index()
    remote("index", archive.folder, archive.store, "--drop-feature", *flags).refused(cause)


def test_a_feature_that_is_not_known_here(archive, remote):
    veduta.register_feature(Tones())
    archive.index(features="hog,tones")
    feature_registry._registered.clear()
    (archive.folder / "0.tif").unlink()
    (archive.folder / "1.tif").rename(archive.folder / "one.tif")
    command = "index", archive.folder, archive.store
    assert remote(*command, "--metadata", archive.table({"2.tif": "C"})).status == 0
    assert archive.titles() == {"one.tif": None, "2.tif": "C", "3.tif": None}
    assert remote("compact", archive.store).status == remote("verify", archive.store).status == 0
    archive.put("new.tif", 9)
    remote(*command).refused("tones", "register_feature", "--drop-feature tones")
    assert "4 indexed, 0 skipped" in remote(*command, "--drop-feature", "tones").out


def test_another_version_comes_in_place_of_a_dropped_one(archive):
    veduta.register_feature(Tones())
    archive.index(features="hog,tones")
    veduta.register_feature(Tones("2"))
    archive.index(drop_features="tones")
    archive.index(features="tones")
    replaced = found(archive)
    shutil.rmtree(archive.store)
    archive.index(features="hog,tones")
    assert found(archive) == replaced


def test_a_dropped_backbone(archive, decoded, monkeypatch, tmp_path):
    (folder := tmp_path / "backbones").mkdir()
    shutil.copy(Path(__file__).parents[2] / "backbones/tiny_backbone.py", folder / "tiny.py")
    monkeypatch.setattr(backbones, "__path__", [*backbones.__path__, str(folder)])
    try:
        archive.index(features="hog,tiny")
        archive.index(drop_features="tiny")
        monkeypatch.setattr(backbones.find("tiny"), "revision", "2")
        backbones._loaded.clear()
        decoded.clear()
        archive.index(features="tiny")
        assert (len(decoded), read_manifest(str(archive.store)).settings.networks[0].revision) == (4, "2")
        archive.index(drop_features="tiny")
        archive.compact()
        assert list(archive.store.rglob("tiny*")) == []
    finally:
        sys.modules.pop("veduta.backbones.tiny", None)
        backbones._loaded.clear()
