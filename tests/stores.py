"""Search a store, and damage one."""

import io
import itertools
import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image

import veduta
from veduta.pipeline.build.planning import live_images
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.sources.catalogue import Catalogue


def matches(store, client, query):
    with veduta.open(store, client=client) as collection:
        return collection.search(query, top=100).matches


def chunk(store, array):
    """The largest data file of an array that a pattern names."""
    files = [path for folder in store.glob(array) for path in folder.rglob("*") if path.is_file()]
    return max((path for path in files if path.name != "zarr.json"), key=lambda path: path.stat().st_size)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "flipped bit": flip,
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
}


class Archive:
    """A folder of tiny pictures, each known by a number, and its store, for tests that index many times."""

    def __init__(self, root, client):
        self.root, self.folder, self.store, self.client = root, root / "images", root / "images.zarr", client
        self.folder.mkdir()
        self._clock = itertools.count(10**18, 10**9)

    @staticmethod
    def picture(number, size=(64, 48)):
        noise = np.random.default_rng(number).integers(0, 256, (12, 16), np.uint8)
        return Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)

    @classmethod
    def content(cls, *numbers, size=(64, 48), retouched=False):
        """A TIFF with a page for each number."""
        first, *rest = (cls.picture(number, size) for number in numbers)
        first = first.point(lambda tone: tone * 0.9) if retouched else first
        first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
        return file.getvalue()

    def put(self, name, *numbers, **options):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content(*numbers, **options))
        os.utime(path, ns=(now := next(self._clock), now))

    def table(self, titles):
        (path := self.root / "table.csv").write_text(
            "image,title\n" + "".join(f"{n},{t}\n" for n, t in titles.items())
        )
        return path

    def index(self, folder=None, **options):
        if not self.store.exists():
            options = {"features": "hog", "resolution": 128} | options
        options = {"yes": "confirm" not in options} | options
        return veduta.index(folder or self.folder, self.store, client=self.client, **options)

    def compact(self):
        return veduta.compact(self.store, client=self.client)

    def records(self):
        snapshot = Snapshot(self.store)
        return list(live_images(snapshot.location, snapshot.manifest).values())

    def catalogue(self):
        return Catalogue.read(str(self.store), Snapshot(self.store).manifest.catalogue)

    def titles(self):
        """Each image's title, or None."""
        table = self.catalogue()
        return {record.name: table.facts(record.name).get("title") for record in self.records()}

    def holds(self, text):
        """The files of the store in which a text stands."""
        files = (path for path in self.store.rglob("*") if path.is_file())
        return [
            path.relative_to(self.store).as_posix() for path in files if text.encode() in path.read_bytes()
        ]

    def as_format_1(self, *flags):
        """Take out of the store what release 0.3.0 did not write. `flags` are those of its last run."""
        for folder in ("choices", "lineages", "images"):
            shutil.rmtree(self.store / folder, ignore_errors=True)
        for group in (self.store, self.store / "backup"):
            with edited(group / "zarr.json") as root:
                root["format_version"], root["manifest"]["source"] = 1, [str(self.folder), *flags]
                for field in ("choice", "lineage", "excluded", "image_table", "inputs", "files"):
                    del root["manifest"][field]

    def as_first_release(self):
        """Take out of the store what release 0.2.0 did not write."""
        shutil.rmtree(self.store / "backup", ignore_errors=True)
        with edited(self.store / "zarr.json") as root:
            root["format_version"] = 1
            for field in ("unreadable", "passed_over", "source", "choice", "lineage", "excluded", "inputs"):
                root["manifest"].pop(field, None)


@contextmanager
def edited(path):
    """Yield the attributes in a zarr.json, and save them afterwards."""
    content = json.loads(path.read_text())
    yield content["attributes"]
    path.write_text(json.dumps(content))
