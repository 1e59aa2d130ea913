"""Choosing what is indexed, and what an update says it did."""

import os
import re
import shutil

import pytest
from stores import matches

import veduta
from veduta.storage.manifest import read_manifest


def test_patterns_choose_what_is_indexed(small, remote):
    flags = "--include", "scene*", "--exclude", "*-0[01].png", "--yes"
    assert remote("index", small.folder, small.store, *flags).status == 0
    assert veduta.info(small.store).images == 2
    remote("index", small.folder, small.store, "--include", "*.gif").refused(
        "nothing was changed", "scene-00.png"
    )


def test_list_of_files(small, client, tmp_path, monkeypatch):
    monkeypatch.chdir(small.folder.parent)
    lines = ["./scene-00.png", "", f'"{small.folder}/scene-01.png"', "images\\scene-02.png ", "gone.png"]
    (tmp_path / "list.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    info = veduta.index(small.folder, small.store, files=tmp_path / "list.txt", client=client)
    assert (info.images, info.changes.removed, info.skipped_files[0][0]) == (3, ("scene-03.png",), "gone.png")


def test_update_says_what_changed_and_decodes_no_renamed_file(small, remote, scene, decoded):
    scene(420).save(small.folder / "new.png")
    scene(421).save(small.folder / "scene-00.png")
    (small.folder / "scene-01.png").rename(small.folder / "moved.png")
    os.utime(small.folder / "scene-02.png")
    (small.folder / "scene-03.png").unlink()
    told = remote("index", small.folder, small.store).err
    assert "1 new, 1 edited, 1 renamed, 1 removed, 1 unchanged" in told
    assert sorted(decoded) == ["new.png", "scene-00.png"]


def test_copied_folder_decodes_nothing(small, client, case, decoded, tmp_path):
    before = matches(small.store, client, case.query)
    veduta.index(
        shutil.copytree(small.folder, tmp_path / "copy", copy_function=shutil.copy),
        small.store,
        client=client,
    )
    assert decoded == []
    assert matches(small.store, client, case.query) == before


def test_broken_file_is_tried_once(small, client, decoded):
    (small.folder / "cut.png").write_bytes((small.folder / "scene-00.png").read_bytes()[:999])
    first, second = (veduta.index(small.folder, small.store, client=client) for _ in range(2))
    assert (first, first.skipped, decoded) == (second, 1, ["cut.png"])


def test_model_follows_a_collection_that_is_replaced(small, client, scene):
    models = [read_manifest(str(small.store)).model]
    for n in range(4):
        scene(430 + n).save(small.folder / f"scene-0{n}.png")
        if n % 2:
            veduta.index(small.folder, small.store, client=client)
            models.append(read_manifest(str(small.store)).model)
    assert models[0] == models[1] != models[2]


def test_estimate_of_the_disk(small, remote, tmp_path):
    told = remote("index", small.folder, tmp_path / "new.zarr").err
    mebibytes = float(re.search(r"Files to read: 4. They will take about (\S+) MiB", told)[1])
    taken = sum(path.stat().st_size for path in (tmp_path / "new.zarr").rglob("*") if path.is_file())
    assert mebibytes * 2**20 == pytest.approx(taken, rel=0.2)
