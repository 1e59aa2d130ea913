"""One generated collection, its store and one in-process cluster, shared by the end-to-end tests."""

import os
import shutil
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import dask
import numpy as np
import pytest
import skimage.data
from distributed import Client, LocalCluster
from huggingface_hub import constants as hub_settings
from networks import random_dino
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import veduta
from veduta.cli import main
from veduta.images import reader
from veduta.kernels.pfm import recipes
from veduta.pipeline.build import settings
from veduta.pipeline.classify import describing
from veduta.pipeline.search import miners, plan, training

# Dask's profiler reads other threads' frames, which can crash CPython 3.11.
dask.config.set({"distributed.worker.profile.enabled": False, "distributed.deploy.lost-worker-timeout": "1h"})

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # so that no test asks a cloud's service for credentials

os.fsync = lambda _: None  # it costs a tenth of the tests' time, and those of durability put in their own

pytest_plugins = ["books", "browsers", "studies"]

SCENES = 62
PHOTOS = "astronaut", "camera", "chelsea", "coffee", "rocket"
TWIN_BOXES = veduta.Box(20, 30, 200, 160), veduta.Box(330, 230, 250, 200)


CLASSICAL = "hog", "filterbank", "ssim"
ECONOMIES = [
    (settings, "DEFAULT_FEATURES", CLASSICAL),
    (describing, "DEFAULT_DESCRIPTOR", "sift"),
    (plan, "LEADING_IMAGES", 5),
]
"""Most tests need no network, and no more than the first few matches compared closely."""
TRUE_DEFAULTS = [(module, name, getattr(module, name)) for module, name, _ in ECONOMIES]
for economy in ECONOMIES:
    setattr(*economy)


@contextmanager
def true_defaults():
    with pytest.MonkeyPatch.context() as patch:
        for default in TRUE_DEFAULTS:
            patch.setattr(*default)
        yield


@pytest.fixture
def defaults():
    """The features and the descriptor that a user gets, and so the real DINOv2."""
    with true_defaults():
        yield


@pytest.fixture
def tiny_defaults(defaults, tmp_path_factory, monkeypatch):
    """The defaults, with a small network of random weights in place of DINOv2. Return its folder."""
    folder = random_dino(tmp_path_factory.mktemp("network"))
    monkeypatch.setattr("veduta.backbones.dino.Dino.default_model", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _no_download_in_quick_tests(request, monkeypatch):
    """Neither this process nor one that it starts sees the cache of models, or the Hub."""
    if not request.node.get_closest_marker("slow"):
        for name, value in {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.devnull}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setattr(hub_settings, name, value)


def dead_leaves(seed, size=(480, 360), leaves=160, largest=70):
    """A scene of overlapping shapes that no other seed repeats."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", size, (128, 128, 128))
    pen = ImageDraw.Draw(image)
    for radius in np.sort(largest * 0.15 ** rng.random(leaves))[::-1]:
        centre, colour = rng.random(2) * size, tuple(rng.integers(0, 256, 3).tolist())
        if rng.random() < 0.3:
            reach = radius * rng.uniform(0.5, 1, 2)
            pen.ellipse([*(centre - reach), *(centre + reach)], colour)
        else:
            angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 7)))
            corners = centre + 1.3 * radius * np.c_[np.cos(angles), np.sin(angles)]
            pen.polygon(corners.ravel().tolist(), colour)
    return image.filter(ImageFilter.GaussianBlur(0.7))


@dataclass(frozen=True)
class Case:
    """A query's file, and where it came from."""

    query: Path
    image: str
    box: veduta.Box

    def check(self, match, overlap=0.7):
        assert match.image == self.image
        assert match.box.overlap(self.box) >= overlap, (match.box, self.box)


class Gallery:
    """A folder of 70 images in 69 files, and the upright picture of each."""

    images = SCENES + len(PHOTOS) + 3
    twin_boxes = TWIN_BOXES

    def __init__(self, root):
        self.root, self.folder = root, root / "collection"
        (self.folder / "photos").mkdir(parents=True)
        sizes = (480, 360), (360, 480), (640, 400), (420, 420)
        self.pictures = {f"scene-{n:02}.png": dead_leaves(n, sizes[n % 4]) for n in range(SCENES - 1)}
        for name in PHOTOS:
            self.pictures[f"photos/{name}.jpg"] = Image.fromarray(getattr(skimage.data, name)())
        twins = self.pictures["twins.png"] = dead_leaves(100, (640, 480))
        for box in TWIN_BOXES:
            twins.paste(dead_leaves(101, (250, 200), 60, 50).resize(box[2:]), box[:2])
        for name, picture in self.pictures.items():
            picture.save(self.folder / name, quality=90, compress_level=1)

        exif, self.pictures["turned.jpg"] = Image.Exif(), dead_leaves(102, (600, 400))
        exif[0x0112] = 6
        lying = self.pictures["turned.jpg"].transpose(Image.Transpose.ROTATE_90)
        lying.save(self.folder / "turned.jpg", exif=exif, quality=90)

        first, self.pictures["book.tif"] = dead_leaves(103), dead_leaves(104, (400, 560))
        first.save(self.folder / "book.tif", save_all=True, append_images=[self.pictures["book.tif"]])

    def case(self, image, box, *, mirror=False, picture=None):
        """A detail as another medium would give it: grey, rescaled, softer and with noise."""
        x, y, width, height = box
        picture = self.pictures[image] if picture is None else picture
        detail = picture.crop((x, y, x + width, y + height)).convert("L")
        detail = detail.resize((round(width * 1.3), round(height * 1.3)), Image.Resampling.BILINEAR)
        tones = (np.asarray(ImageOps.mirror(detail) if mirror else detail) / 255) ** 0.8 * 190 + 40
        tones += np.random.default_rng(0).normal(0, 2, tones.shape)
        path = self.root / f"{Path(image).stem}-{x}-{y}-{width}-{height}{'-mirror' * mirror}.png"
        Image.fromarray(tones.clip(0, 255).astype(np.uint8)).save(path)
        return Case(path, image, veduta.Box(*box))

    def copy(self, folder, count):
        """Put the first scenes in a new folder."""
        folder.mkdir(parents=True)
        for n in range(count):
            shutil.copy2(self.folder / f"scene-{n:02}.png", folder)
        return folder


@dataclass(frozen=True)
class Run:
    """What a command left."""

    status: int
    out: str
    err: str

    def refused(self, *words):
        """Check for a failure with one plain line that has the words."""
        assert self.status != 0
        assert self.out == ""
        assert "Traceback" not in self.err
        lines = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert lines == self.err.splitlines()[-1:]
        for word in words:
            assert str(word) in lines[0]


@pytest.fixture(scope="session")
def scene():
    return dead_leaves


@contextmanager
def local_cluster(workers, processes=False, **options):
    """Workers of one thread each, on loopback."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        **options,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    return Gallery(tmp_path_factory.mktemp("gallery"))


@pytest.fixture(scope="session")
def store(gallery, client):
    """The gallery's store. Tests leave it as it is."""
    path = gallery.root / "gallery.zarr"
    veduta.index(gallery.folder, path, shard_size=24, client=client)
    return path


@pytest.fixture(scope="session")
def collection(store, client):
    with veduta.open(store, client=client) as collection:
        yield collection


@pytest.fixture(scope="session")
def case(gallery):
    """A detail of one of the first scenes, so that small collections hold it too."""
    return gallery.case("scene-02.png", (250, 90, 260, 200))


@dataclass(frozen=True)
class Small:
    folder: Path
    store: Path


@pytest.fixture(scope="session")
def _small(gallery, client, tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    veduta.index(gallery.copy(root / "images", 4), root / "images.zarr", shard_size=4, client=client)
    return root


@pytest.fixture
def small(_small, tmp_path):
    """Four scenes and their store of one shard, for a test to change."""
    root = shutil.copytree(_small, tmp_path / "small")
    return Small(root / "images", root / "images.zarr")


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    """Three folders of six small textures: stripes that lie, stripes that stand, and leaves."""
    root, rng = tmp_path_factory.mktemp("classes"), np.random.default_rng(0)
    for n in range(6):
        stripes = np.sin(np.arange(120)[:, None] / (2 + n / 3)) * 60 + 128 + rng.normal(0, 12, (120, 160))
        lying = Image.fromarray(stripes.clip(0, 255).astype(np.uint8))
        standing, leaves = lying.transpose(Image.Transpose.TRANSPOSE), dead_leaves(n, (160, 120), 80, 25)
        for name, picture in {"lying": lying, "standing": standing, "=leaves": leaves}.items():
            (root / name).mkdir(exist_ok=True)
            picture.save(root / name / f"{n}.png")
    return root


@pytest.fixture
def small_pictures(monkeypatch):
    """Describe pictures at a ninth of the usual area, on workers in this process."""
    monkeypatch.setattr(recipes, "AREA", recipes.AREA // 9)
    monkeypatch.setattr(describing, "LEAST_SAMPLES", 2000)


@pytest.fixture(scope="session")
def snapshot():
    """Return a function that reads every file under a folder."""
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that the in-process workers decode."""
    names, read_picture = [], reader.read_picture
    import_module("veduta.pipeline.query.queries")  # before it could bind the spy

    def spy(path, **options):
        names.append(Path(path).name)
        return read_picture(path, **options)

    monkeypatch.setattr(reader, "read_picture", spy)
    return names


@pytest.fixture
def run(monkeypatch, capsys):
    """Return a function that runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["veduta", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return Run(end.value.code or 0, *capsys.readouterr())

    return run


@contextmanager
def serving(collection, rules=None, port=0, **options):
    """Yield the address of a server in this process."""
    from veduta.web import app, guard, server

    with server.listen("127.0.0.1", port, None) as listener:
        own = server.create_server(app.create_app(collection, rules or guard.Rules(), **options))
        address = server.address_of(listener)
        (thread := threading.Thread(target=own.run, args=([listener],))).start()
        try:
            yield address
        finally:
            own.should_exit = True
            thread.join()


@pytest.fixture
def remote(run, client):
    """Like `run`, on the shared cluster."""
    return lambda *arguments: run(*arguments, "--scheduler", client.scheduler.address)


@pytest.fixture
def iiif(monkeypatch):
    """A library on loopback, whose clients in this process give up quickly."""
    from library import library

    from veduta.sources.iiif import fetching

    for name, value in {"BACKOFF": 0.01, "SILENCE": 1.0, "REST": 0, "_failures": {}}.items():
        monkeypatch.setattr(fetching, name, value)
    monkeypatch.setenv("no_proxy", "*")
    with library() as server:
        yield server


@pytest.fixture
def asked(monkeypatch):
    """The purpose and the request of each scan by a miner, as its first store is given them."""
    asked, real = [], miners.Ask

    def ask(purpose, corpus, request):
        asked.append((purpose, (own := real(purpose, corpus, request)).of(corpus.scanned[0])))
        return own

    monkeypatch.setattr(miners, "Ask", ask)
    return asked


@pytest.fixture
def cascade(monkeypatch):
    """Make the gallery count as large."""
    monkeypatch.setattr(plan, "SPARE_IMAGES", 0)
    monkeypatch.setattr(plan, "POOL_FACTOR", 1)
    monkeypatch.setattr(miners, "SHORTLIST_FACTOR", 6)
    monkeypatch.setattr(training, "FIRST_NEGATIVES", 30)
    monkeypatch.setattr(training, "LATER_NEGATIVES", 10)
