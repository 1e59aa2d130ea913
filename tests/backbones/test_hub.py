"""A Hub that accepts connections and then says nothing."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from networks import random_dino

import veduta
from veduta.backbones.dino import Dino
from veduta.storage.manifest import Network

COMMIT = "a" * 40


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The paths that were asked of the Hub. The cache is empty, and the user's time limit is endless."""
    paths, ended = [], threading.Event()

    class Silent(BaseHTTPRequestHandler):
        def answer(self):
            paths.append(self.path)
            ended.wait(60)

        do_GET = do_HEAD = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Silent) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_ETAG_TIMEOUT": 10**9,
            "HF_HUB_DOWNLOAD_TIMEOUT": 0,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        monkeypatch.setattr("veduta.backbones._hub.SILENCE_SECONDS", 0.3)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield paths
        ended.set()
        server.shutdown()


def load(model):
    return Dino(Network("dino", model, precision="float32"))


def test_a_cached_model_loads_without_the_hub(asked, tmp_path):
    random_dino((cached := tmp_path / "models--tests--tiny") / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(COMMIT)
    assert (load("tests/tiny").revision, asked) == (COMMIT, [])


def test_an_uncached_model_is_asked_for_three_times_and_then_refused(asked):
    with pytest.raises(veduta.InputError, match=r"not in the cache, and http://127.* does not answer"):
        load("tests/absent")
    assert asked.count("/tests/absent/resolve/main/config.json") == 3


def test_a_hub_that_falls_silent_later_is_given_up_too(asked, monkeypatch):
    monkeypatch.setattr("veduta.backbones._hub._await_answer", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
    with pytest.raises(veduta.InputError, match="Cannot load the model tests/absent"):
        load("tests/absent")
    assert len(asked) > 1


def test_without_a_network_a_first_index_names_both_ways_on_and_writes_no_weak_store(
    asked, defaults, small, remote, tmp_path
):
    done = remote("index", small.folder, tmp_path / "new.zarr")
    done.refused("does not answer", "--dino-model FOLDER", "--features hog,filterbank,ssim")
    assert asked.count(f"/facebook/dinov2-small/resolve/{Dino.default_revision}/config.json") == 3
    remote("search", tmp_path / "new.zarr", small.folder / "scene-00.png").refused("no store")
