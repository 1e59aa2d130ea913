"""A second backbone is one new file."""

import shutil
import sys
from pathlib import Path

import pytest

import veduta
from veduta import backbones
from veduta.storage.manifest import Network, read_manifest


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    """Put tiny_backbone.py among the backbones, as tiny.py."""
    (folder := tmp_path / "backbones").mkdir()
    shutil.copy(Path(__file__).with_name("tiny_backbone.py"), folder / "tiny.py")
    monkeypatch.setattr(backbones, "__path__", [*backbones.__path__, str(folder)])
    yield backbones.find("tiny")
    del sys.modules["veduta.backbones.tiny"]
    backbones._loaded.clear()


def test_it_is_indexed_searched_saved_and_kept_up(tiny, small, remote, client, case, tmp_path):
    assert (
        "hog, filterbank, ssim, tiny" in remote("index", small.folder, small.store, "--features", "tiny").out
    )
    assert read_manifest(str(small.store)).settings.networks == (Network("tiny", "pixels", "1", "float32"),)
    (small.folder / "scene-00.png").unlink()
    (small.folder / "scene-01.png").rename(small.folder / "moved.png")
    veduta.index(small.folder, small.store, client=client)
    veduta.compact(small.store, client=client)
    assert veduta.verify(small.store, client=client) == []
    with veduta.open(small.store, client=client) as collection:
        alone, fused = collection.search(case.query, features="tiny"), collection.search(case.query)
        veduta.save_query(alone, tmp_path / "query.npz")
        assert collection.search_saved(tmp_path / "query.npz").matches == alone.matches
        assert collection.pyramid("moved.png")["tiny"]["tiny"].shape == (32, 24, 16)
    case.check(alone.matches[0])
    case.check(fused.matches[0])
    assert alone.feature_weights == pytest.approx({"tiny": 1})
    assert list(fused.feature_weights) == list(fused.template) == ["hog", "filterbank", "ssim", "tiny"]


def test_other_weights_under_the_same_name_are_refused(tiny, small, remote, case, monkeypatch):
    assert remote("index", small.folder, small.store, "--features", "tiny").status == 0
    monkeypatch.setattr(tiny, "revision", "2")
    backbones._loaded.clear()
    remote("search", small.store, case.query).refused("pixels has changed")
