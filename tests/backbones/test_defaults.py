"""What a plain install does with no flags. A network of random weights stands in for DINOv2."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from networks import random_dino

import veduta
from veduta import backbones
from veduta.backbones import _encoders, _hub
from veduta.backbones.dino import Dino
from veduta.cluster import models
from veduta.kernels.deep.patches import unit
from veduta.storage.classifiers import Classifier
from veduta.storage.manifest import Network


def test_a_new_store_has_the_network_and_a_search_uses_it(tiny_defaults, small, client, case, tmp_path):
    info = veduta.index(small.folder, tmp_path / "new.zarr", resolution=200, client=client)
    assert (info.features, info.lean) == (("hog", "filterbank", "ssim", "dino"), True)
    with veduta.open(tmp_path / "new.zarr", client=client) as collection:
        best = collection.search(case.query).matches[0]
        assert collection.pyramid(case.image)["dino"]["dino"].dims == ("y", "x", "dino_channel")
    assert (best.image, "dino_patches" in best.evidence) == (case.image, True)
    assert "dino" not in veduta.index(small.folder, small.store, client=client).features


def test_a_model_in_a_folder(small, remote, tmp_path):
    adding = "index", small.folder, small.store, "--features", "dino", "--dino-model"
    remote(*adding, tmp_path).refused("Cannot load the model", "config.json")
    assert remote(*adding, random_dino(tmp_path / "tiny")).status == 0
    remote(*adding, random_dino(tmp_path / "other", seed=1)).refused("new store")
    (random_dino(tmp_path / "cut") / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(veduta.InputError, match="Cannot load the model"):
        backbones.load(backbones.choose("dino", tmp_path / "cut"))


@pytest.mark.slow
def test_running_a_network_imports_no_pytorch(tmp_path):
    code = (
        "import sys, numpy, veduta; from veduta import backbones; veduta.open, veduta.index, veduta.pfm; "
        "backbones.load(backbones.choose('dino', sys.argv[1])).run([numpy.zeros((28, 28, 3), 'uint8')]); "
        "sys.exit(any(name in sys.modules for name in ('torch', 'transformers')))"
    )
    command = [sys.executable, "-c", code, random_dino(tmp_path)]
    assert subprocess.run(command, env=os.environ | {"PATH": ""}).returncode == 0


def test_a_processor_without_the_8_bit_kernel_gets_nearly_the_same_from_blas(scene, tmp_path, monkeypatch):
    network = Network("dino", str(random_dino(tmp_path)))
    usual = Dino(network)
    monkeypatch.setattr(_encoders, "tile_rows", lambda: 0)
    portable = Dino(network)
    assert portable.precision == "float32"
    pixels = usual.pixels(scene(0), (9, 12))
    first, second = (unit(each.run([pixels])[0][1].astype(float)) for each in (usual, portable))
    assert (first * second).sum(2).min() > 0.99


def test_a_worker_that_cannot_see_the_model_is_sent_it_once(client, tmp_path, monkeypatch):
    network, sent = backbones.choose("dino", random_dino(tmp_path / "tiny")), []
    revision = backbones.revision_of(network)
    monkeypatch.setattr(_hub, "SENT", {})
    monkeypatch.setattr(models, "_all_have", lambda *_: sent.append(True))
    for _ in range(2):
        models.provide(client, network)
    shutil.rmtree(tmp_path / "tiny")
    assert (len(sent), Dino(network).revision) == (2, revision)
    client.unregister_worker_plugin(f"veduta-dino-{revision}")


def test_classify_and_gram_take_the_network_but_what_was_begun_keeps_its_descriptor(
    tiny_defaults, classes, small_pictures, client, tmp_path
):
    veduta.pfm.train(classes, tmp_path / "model.zarr", c=0.1, client=client)
    assert Classifier.read(str(tmp_path / "model.zarr")).recipe.model == str(tiny_defaults)
    folder, options = classes / "lying", {"c": 0, "client": client}
    new = veduta.pfm.write_gram(folder, tmp_path / "new.zarr", **options)
    assert np.diagonal(new) == pytest.approx(16, abs=1e-3)
    begun = np.asarray(veduta.pfm.write_gram(folder, tmp_path / "old.zarr", descriptor="paper", **options))
    assert (np.asarray(veduta.pfm.write_gram(folder, tmp_path / "old.zarr", **options)) == begun).all()
