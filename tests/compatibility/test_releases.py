"""Programs that were written for a release still run, and what they stored still opens."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import surface
from record import BOX, RELEASES, places_of, sets, textures

import veduta

FIRST = RELEASES / "0.2.0"
UPGRADE_STEPS = (
    r"/names/veduta\.pfm\.(train|evaluate|write_gram)/defaults/descriptor was 'sift'"
    r"|/names/veduta\.write_plate/defaults/matches was 7"
)
"""What has changed on purpose. The changelog says how to upgrade."""


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    """A release's folder. Its files are unpacked in the working folder."""
    shutil.unpack_archive(request.param / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture
def answers(release):
    return json.loads((release / "answers.json").read_text())


def losses(then, now, path=""):
    """A mapping may gain keys, and a list may grow at its end. Nothing else may change."""
    if isinstance(then, dict):
        for key, value in then.items():
            yield from losses(value, now[key], f"{path}/{key}") if key in now else [f"{path}/{key} is gone"]
    elif then != (now[: len(then)] if isinstance(then, list) else now):
        yield f"{path} was {then}, and is {now}"


def test_a_loss_is_noticed():
    then = {"a": [1, 2], "b": {"c": "x", "d": "y"}}
    assert list(losses(then, {"a": [1, 2, 3], "b": {"c": "x", "d": "y", "e": "z"}})) == []
    assert len(list(losses(then, {"a": [2, 1], "b": {"c": "z"}}))) == 3


def test_surface(release, client):
    then = json.loads((release / "surface.json").read_text())
    with veduta.open("dino.zarr", client=client) as collection:
        now = surface.describe(collection.search_saved("dino-query.npz"), collection)
    assert [loss for loss in losses(then, now) if not re.match(UPGRADE_STEPS, loss)] == []


def test_first_store(client, tmp_path):
    shutil.unpack_archive(FIRST / "store.zip", tmp_path)
    assert veduta.verify(tmp_path, client=client) == []
    for _ in range(2):
        with veduta.open(tmp_path, client=client) as collection:
            best, other = collection.search(skimage.data.coffee(), BOX).matches
        assert (best.image, best.metadata, other.image) == ("coffee.png", {"Title": "Cup"}, "camera.png")
        assert best.box.overlap(veduta.Box(*BOX)) > 0.8
        veduta.compact(tmp_path, client=client)
    with veduta.open(tmp_path, client=client) as collection:  # keypoints were added, with no image at hand
        best = collection.search(np.rot90(skimage.data.coffee())).matches[0]
    assert (best.image, best.angle, best.convincing) == ("coffee.png", 90, True)


def test_first_saved_query(small, client, case):
    with veduta.open(small.store, client=client) as another:
        case.check(another.search_saved(FIRST / "query.npz").matches[0])


def test_store_and_saved_query_with_a_backbone(answers, client):
    """A saved query needs no network."""
    assert veduta.verify("dino.zarr", client=client) == []
    with veduta.open("dino.zarr", client=client) as collection:
        assert json.loads(json.dumps(collection.images())) == answers["images"]
        best, (image, box) = collection.search_saved("dino-query.npz").matches[0], answers["best"]
    assert best.image == image
    assert best.box.overlap(veduta.Box(*box)) > 0.9


def test_a_conversion_keeps_the_images_the_saved_query_and_the_discovery(release, answers, client):
    with veduta.open("dino.zarr", client=client) as collection:
        before = collection.search_saved("dino-query.npz").matches[0]
    veduta.compact("dino.zarr", client=client)
    assert not veduta.info("dino.zarr").lean
    done = veduta.compact("dino.zarr", cells="lean", client=client)
    assert (veduta.info("dino.zarr").lean, veduta.verify("dino.zarr", client=client)) == (True, [])
    assert done.after < done.before
    with veduta.open("dino.zarr", client=client) as collection:
        assert json.loads(json.dumps(collection.images())) == answers["images"]
        best = collection.search_saved("dino-query.npz").matches[0]
        if "motifs" in answers:
            assert places_of(collection.motifs()) == answers["motifs"]
    assert best.image == before.image
    assert best.box.overlap(before.box) > 0.9


def test_discovery(client, tmp_path):
    shutil.unpack_archive(RELEASES / "0.3.0/files.zip", tmp_path)
    then = json.loads((RELEASES / "0.3.0/answers.json").read_text())["motifs"]
    with veduta.open(tmp_path / "dino.zarr", client=client) as collection:
        assert places_of(collection.motifs()) == then != []


def test_gram_matrix(release, client, snapshot):
    before = snapshot(Path("gram.zarr"))
    matrix = veduta.pfm.write_gram(sets()[0], "gram.zarr", client=client)
    assert np.asarray(matrix) == pytest.approx(veduta.pfm.gram(sets()[0]))
    assert snapshot(Path("gram.zarr")) == before


def test_classifier(answers, client):
    found = veduta.pfm.predict("classifier.zarr", [own[0] for own in textures().values()], client=client)
    assert found.labels == ["brick", "grass"]
    assert found.scores == pytest.approx(np.array(answers["class_scores"]), abs=0.02)
