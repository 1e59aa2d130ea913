"""A store in a folder outlasts a power cut, and needs no hard links."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest

import veduta
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.files import places

CELLS = schema.CELLS.of("hog")


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


class Disk:
    """What a power cut would leave: flushed files, under the names that their folders flushed."""

    def __init__(self, monkeypatch):
        self.files, self.names, self.watch = set(), set(), lambda source, target: None
        replace = Path.replace
        monkeypatch.setattr(os, "fsync", self.flush)
        monkeypatch.setattr(Path, "replace", lambda *paths: self.watch(*paths) or replace(*paths))

    def flush(self, descriptor):
        status = os.fstat(descriptor)
        try:
            self.names |= {(status.st_ino, entry.name, entry.inode()) for entry in os.scandir(descriptor)}
        except NotADirectoryError:
            self.files.add((status.st_ino, status.st_mtime_ns, status.st_size))

    def has(self, file):
        return ((status := file.stat()).st_ino, status.st_mtime_ns, status.st_size) in self.files

    def would_lose(self, folder):
        paths = [
            path for path in folder.rglob("*") if "locks" not in path.parts and path.suffix != ".partial"
        ]
        return [
            path
            for path in paths
            if (path.parent.stat().st_ino, path.name, path.stat().st_ino) not in self.names
            or (path.is_file() and not self.has(path))
        ]


def test_nothing_is_marked_or_published_before_it_is_on_the_disk(small, client, tmp_path, monkeypatch):
    disk, store, marks = Disk(monkeypatch), tmp_path / "new" / "s.zarr", {}

    def watch(source, target):
        if target == store / "zarr.json" or (target.suffix == ".json" and '"complete"' in source.read_text()):
            marks.setdefault(target, []).extend(
                disk.would_lose(target.parent) + [source] * (not disk.has(source))
            )

    disk.watch = watch
    veduta.index(small.folder, store, client=client)
    assert len(marks) >= 4
    assert marks == {mark: [] for mark in marks}
    assert disk.would_lose(store.parent) == []


def test_a_mark_leaves_the_disk_before_its_arrays(tmp_path, monkeypatch):
    (group := Group(str(tmp_path), "g")).add(CELLS, np.ones((3, 4)))
    group.complete()
    left = []
    monkeypatch.setattr(os, "fsync", lambda _: left.append(set(places.files(str(tmp_path)))))
    places.delete(str(tmp_path), keys := set(places.files(str(tmp_path))) - {"zarr.json"})
    assert left[0] == keys - {"g/zarr.json"} | {"zarr.json"}


def test_a_failed_flush_keeps_the_old_file(tmp_path, monkeypatch):
    (group := Group(str(tmp_path), "g")).update(state="old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(veduta.StoreError, match="No space"):
        group.update(state="new")
    assert group.attributes() == {"state": "old"}
    assert not list(tmp_path.rglob("*.partial"))


def test_a_file_system_needs_neither_hard_links_nor_flushing(small, client, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    monkeypatch.setattr(os, "fsync", failing(errno.EINVAL))
    assert veduta.index(small.folder, store := tmp_path / "exfat.zarr", client=client).images == 4
    assert veduta.verify(store, client=client) == []
    assert all((folder / "zarr.json").exists() for folder in store.glob("*/"))
    assert not list(store.rglob("*.partial"))
