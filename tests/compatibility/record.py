"""Record a release: its surface, and a file of each kind that it writes, with the answers that they give.

usage: python tests/compatibility/record.py        (at the released commit, with the extra dino)

The pictures are scikit-image's. A release's folder is never changed afterwards.
"""

import json
import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage.data
import surface
from PIL import Image

import veduta

BOX = 100, 0, 420, 380
RELEASES = Path(__file__).absolute().with_name("releases")


def sets():
    """Sets of features in two classes, and their labels."""
    labels = np.arange(12) % 2
    return np.random.default_rng(0).random((12, 4, 6)) + np.eye(6)[labels][:, None], labels


def textures():
    """Small pictures by class."""
    return {
        name: [getattr(skimage.data, name)()[:96, x : x + 96] for x in range(0, 384, 96)]
        for name in ("brick", "grass")
    }


def _write_stores():
    Path("photos").mkdir()
    for name in ("coffee", "camera"):
        Image.fromarray(getattr(skimage.data, name)()).save(f"photos/{name}.png")
    info = veduta.index("photos", "dino.zarr", features="filterbank,dino", resolution=200)
    with veduta.open("dino.zarr") as collection:
        result, images = collection.search(skimage.data.coffee(), BOX), collection.images()
    result.picture.thumbnail((120, 120))
    veduta.save_query(result, "dino-query.npz")
    result = replace(result, thumbnails=replace(result.thumbnails, location="dino.zarr"))
    return {"result": result, "info": info, "images": images, "query": veduta.Query("cup.png", BOX)}


def _write_pfm():
    for name, pictures in textures().items():
        Path("classes", name).mkdir(parents=True)
        for n, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"classes/{name}/{n}.png")
    veduta.pfm.train("classes", "classifier.zarr", words=8, c=0.1)
    veduta.pfm.write_gram(sets()[0], "gram.zarr")
    return {
        "classifier": veduta.pfm.PFMClassifier(client=veduta.Cluster(workers=1)).fit(*sets()),
        "kernel": veduta.pfm.PFMKernel().fit(sets()[0]),
        "image_sets": veduta.pfm.ImageSets(words=8).fit(textures()["brick"]),
        "predictions": veduta.pfm.predict("classifier.zarr", [own[0] for own in textures().values()]),
    }


def main():
    (out := RELEASES / veduta.__version__).mkdir(exist_ok=True)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        objects = _write_stores() | _write_pfm()
        Path("objects.pickle").write_bytes(pickle.dumps(objects))
        (out / "surface.json").write_text(json.dumps(surface.describe(objects["result"]), indent=1) + "\n")
        for pictures in ("photos", "classes"):
            shutil.rmtree(pictures)
        shutil.make_archive(str(out / "files"), "zip")


if __name__ == "__main__":
    main()
