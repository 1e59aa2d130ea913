"""Record a release: its surface, and a file of each kind that it writes, with the answers that they give.

usage: python tests/compatibility/record.py        (at the released commit)

The pictures are scikit-image's. A release's folder is never changed afterwards.
"""

import json
import os
import shutil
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


def _write_stores(out):
    Path("photos").mkdir()
    for name in ("coffee", "camera"):
        Image.fromarray(getattr(skimage.data, name)()).save(f"photos/{name}.png")
    collage = Image.new("L", (640, 480), 240)
    collage.paste(Image.fromarray(skimage.data.camera()[40:440, 60:440]), (230, 50))
    collage.save("photos/collage.png")
    veduta.index("photos", "dino.zarr", features="filterbank,dino", resolution=200)
    with veduta.open("dino.zarr") as collection:
        result, images = collection.search(skimage.data.coffee(), BOX), collection.images()
        motifs = collection.discover()
        (out / "surface.json").write_text(json.dumps(surface.describe(result, collection), indent=1) + "\n")
    result.picture.thumbnail((120, 120))
    veduta.save_query(result, "dino-query.npz")
    return {"images": images, "best": place_of(result.matches[0]), "motifs": places_of(motifs)}


def place_of(match):
    return [match.image, list(match.box)]


def places_of(motifs):
    return [[place_of(match) for match in motif.matches] for motif in motifs]


def _write_pfm():
    for name, pictures in textures().items():
        Path("classes", name).mkdir(parents=True)
        for n, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"classes/{name}/{n}.png")
    veduta.pfm.train("classes", "classifier.zarr", words=8, c=0.1)
    veduta.pfm.write_gram(sets()[0], "gram.zarr")
    predictions = veduta.pfm.predict("classifier.zarr", [pictures[0] for pictures in textures().values()])
    return {"class_scores": predictions.scores.tolist()}


def main():
    (out := RELEASES / veduta.__version__).mkdir(exist_ok=True)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        (out / "answers.json").write_text(json.dumps(_write_stores(out) | _write_pfm()) + "\n")
        for pictures in ("photos", "classes"):
            shutil.rmtree(pictures)
        shutil.make_archive(str(out / "files"), "zip")


if __name__ == "__main__":
    main()
