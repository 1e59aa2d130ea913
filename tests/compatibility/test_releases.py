"""Programs that were written for a release still run, and what they stored still opens."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import surface
from record import BOX, RELEASES, sets, textures

import veduta

FIRST = RELEASES / "0.2.0"


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    """A release's folder. Its files are unpacked in the working folder."""
    shutil.unpack_archive(request.param / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture
def objects(release):
    return pickle.loads(Path("objects.pickle").read_bytes())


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


def test_surface(release, objects):
    then = json.loads((release / "surface.json").read_text())
    assert list(losses(then, surface.describe(objects["result"]))) == []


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


def test_store_and_saved_query_with_a_backbone(objects, client):
    """A saved query needs no network, and neither does the one that a pickled result holds."""
    assert veduta.verify("dino.zarr", client=client) == []
    assert veduta.info("dino.zarr") == objects["info"]
    veduta.save_query(objects["result"], "again.npz")
    with veduta.open("dino.zarr", client=client) as collection:
        assert collection.images() == objects["images"]
        for file in ("dino-query.npz", "again.npz"):
            best, then = collection.search_saved(file).matches[0], objects["result"].matches[0]
            assert best.image == then.image
            assert best.box.overlap(then.box) > 0.9


def test_pickled_result(objects):
    result = objects["result"]
    assert result.to_dict()["matches"][0]["image"] == "coffee.png"
    assert objects["query"] == veduta.Query("cup.png", BOX)
    for write in (veduta.write_csv, veduta.write_html, veduta.write_coco, veduta.write_annotations):
        write(result, "out")
        assert "coffee.png" in Path("out").read_text()


def test_pickles_load_before_veduta_is_imported(release):
    code = "import pickle; print(pickle.load(open('objects.pickle', 'rb'))['result'].matches[0].image)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "coffee.png\n"


def test_pickled_estimators(objects, client):
    values, labels = sets()
    assert objects["classifier"].predict(values).tolist() == labels.tolist()
    assert objects["kernel"].transform(values) == pytest.approx(veduta.pfm.gram(values))
    assert objects["image_sets"].set_params(client=client).transform(textures()["grass"][:1]).shape == (
        1,
        4,
        8,
    )


def test_gram_matrix(release, client, snapshot):
    before = snapshot(Path("gram.zarr"))
    matrix = veduta.pfm.write_gram(sets()[0], "gram.zarr", client=client)
    assert np.asarray(matrix) == pytest.approx(veduta.pfm.gram(sets()[0]))
    assert snapshot(Path("gram.zarr")) == before


def test_classifier(objects, client):
    found = veduta.pfm.predict("classifier.zarr", [own[0] for own in textures().values()], client=client)
    assert found.labels == ["brick", "grass"]
    assert found.scores == pytest.approx(objects["predictions"].scores, abs=0.02)
