"""Creating, updating and resuming a store."""

import os
import shutil

import pytest
from PIL import Image
from stores import matches

import veduta
from veduta.cluster import progress
from veduta.images import reader
from veduta.pipeline.build import deriving, fitting
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow


def names(store, client, query):
    return sorted(match.image for match in matches(store, client, query))


def test_summary(store, gallery):
    info = veduta.info(store)
    assert (info.images, info.skipped, info.shards) == (gallery.images, 0, 3)
    assert (info.features, info.resolution, info.smallest_detail) == (("hog", "filterbank", "ssim"), 400, 96)


def test_nothing_changed_decodes_nothing(small, client, decoded, snapshot):
    before = snapshot(small.store)
    assert veduta.index(small.folder, small.store, client=client).images == 4
    assert decoded == []
    assert snapshot(small.store) == before


def test_update_reads_only_new_and_edited_files(small, client, decoded, scene, case):
    new, edited = scene(400), scene(401)
    new.save(small.folder / "new.png")
    edited.save(small.folder / "scene-01.png")
    (small.folder / case.image).unlink()
    assert veduta.index(small.folder, small.store, client=client).images == 4
    assert sorted(decoded) == ["new.png", "scene-01.png"]
    assert names(small.store, client, new) == ["new.png", "scene-00.png", "scene-01.png", "scene-03.png"]
    assert matches(small.store, client, new)[0].image == "new.png"
    best = matches(small.store, client, edited)[0]
    assert (best.image, best.image_size) == ("scene-01.png", edited.size)


def test_renamed_file_goes_by_its_new_name(small, client, case):
    (small.folder / case.image).rename(small.folder / "renamed.png")
    veduta.index(small.folder, small.store, client=client)
    found = [match.image for match in matches(small.store, client, case.query)]
    assert found[0] == "renamed.png"
    assert case.image not in found


def test_file_that_comes_back_is_found_again(small, client, case, tmp_path):
    before = matches(small.store, client, case.query)
    (small.folder / case.image).rename(tmp_path / "away")
    assert veduta.index(small.folder, small.store, client=client).images == 3
    (tmp_path / "away").rename(small.folder / case.image)
    veduta.index(small.folder, small.store, client=client)
    assert matches(small.store, client, case.query) == before


def test_doubled_store_answers_as_a_fresh_one(small, gallery, client, case, tmp_path):
    folder = gallery.copy(tmp_path / "more", 8)
    for store in (small.store, tmp_path / "fresh.zarr"):
        veduta.index(folder, store, client=client)
    assert matches(small.store, client, case.query) == matches(tmp_path / "fresh.zarr", client, case.query)


def test_model_comes_first_and_is_that_of_a_grown_store(small, gallery, client, monkeypatch, tmp_path):
    monkeypatch.setattr(fitting, "_wanted", lambda resolution: 3)
    folder, again = gallery.copy(tmp_path / "images", 9), []
    for n in range(12):
        (folder / f"broken-{n}.png").write_bytes(b"no picture")
    monkeypatch.setattr(
        deriving, "follow", lambda *given: again.append(given[1:3]) or progress.follow(*given)
    )
    assert veduta.index(folder, tmp_path / "fresh.zarr", shard_size=1, client=client).images == 9
    assert sum(sum(sizes.values()) for title, sizes in again if title == "Filing") == 3
    veduta.index(folder, small.store, client=client)
    assert read_manifest(str(small.store)).model == read_manifest(str(tmp_path / "fresh.zarr")).model


def test_open_collection_stays_as_it_was(small, client, case):
    with veduta.open(small.store, client=client) as collection:
        (small.folder / case.image).unlink()
        veduta.index(small.folder, small.store, client=client)
        case.check(collection.search(case.query).matches[0])


def test_resume_keeps_finished_shards(small, client, case, decoded, monkeypatch, tmp_path):
    def stop(*_, **__):
        raise KeyboardInterrupt

    store = tmp_path / "cut.zarr"
    with monkeypatch.context() as patch:
        patch.setattr("veduta.pipeline.build.updating.fit_model", stop)
        with pytest.raises(KeyboardInterrupt):
            veduta.index(small.folder, store, shard_size=2, client=client)
    with pytest.raises(veduta.StoreError, match="veduta index"):
        veduta.open(store)
    unfinished = min(path for path in (store / "shards").iterdir() if path.is_dir())
    (unfinished / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group", "attributes": {}}')
    decoded.clear()
    assert veduta.index(small.folder, store, client=client).images == 4
    assert sorted(decoded) in (["scene-00.png", "scene-01.png"], ["scene-02.png", "scene-03.png"])
    assert matches(store, client, case.query) == matches(small.store, client, case.query)


def test_bad_files_are_skipped_and_the_rest_keep_their_names(small, client, case, tmp_path):
    whole = (small.folder / case.image).read_bytes()
    bad = {"a-cut.png": whole[: len(whole) // 2], "b-empty.jpg": b"", "scene-01b.jpg": b"no picture"}
    for name, content in (bad | {"notes.txt": b"text", "scan.psd": b"8BPS"}).items():
        (small.folder / name).write_bytes(content)
    Image.new("RGB", (2, 2)).save(small.folder / "tiny.png")
    info = veduta.index(small.folder, tmp_path / "new.zarr", client=client)
    assert info == veduta.info(tmp_path / "new.zarr")
    assert (info.images, info.skipped, info.unread) == (4, 4, {"Photoshop": 1})
    assert [name for name, reason in info.skipped_files if reason] == [*bad, "tiny.png"]
    assert matches(tmp_path / "new.zarr", client, case.query) == matches(small.store, client, case.query)


def test_mended_file_leaves_the_skipped_list(small, client, scene):
    (small.folder / "late.png").touch()
    assert veduta.index(small.folder, small.store, client=client).skipped == 1
    scene(402).save(small.folder / "late.png")
    info = veduta.index(small.folder, small.store, client=client)
    assert (info.images, info.skipped) == (5, 0)


def test_file_that_vanishes_during_the_run(small, client, monkeypatch, tmp_path):
    read_picture = reader.read_picture

    def vanish(path, **options):
        (small.folder / "scene-03.png").unlink(missing_ok=True)
        return read_picture(path, **options)

    monkeypatch.setattr(reader, "read_picture", vanish)
    info = veduta.index(small.folder, tmp_path / "new.zarr", shard_size=4, client=client)
    assert (info.images, [name for name, _ in info.skipped_files]) == (3, ["scene-03.png"])


def test_higher_pixel_limit_admits_a_skipped_file(small, client, scene):
    scene(403, (800, 600)).save(small.folder / "large.png")
    ((name, reason),) = veduta.index(
        small.folder, small.store, max_pixels=300_000, client=client
    ).skipped_files
    assert name == "large.png"
    assert "limit" in reason
    info = veduta.index(small.folder, small.store, client=client)
    assert (info.images, info.skipped) == (5, 0)


def test_higher_pixel_limit_admits_a_skipped_page(small, client, scene):
    scene(403).save(small.folder / "atlas.tif", save_all=True, append_images=[scene(404, (800, 600))])
    info = veduta.index(small.folder, small.store, max_pixels=300_000, client=client)
    assert (info.images, info.skipped) == (5, 1)
    info = veduta.index(small.folder, small.store, client=client)
    assert (info.images, info.skipped) == (6, 0)


def test_subfolder_that_cannot_be_listed_keeps_its_images(small, client, case, monkeypatch):
    """A file that cannot be looked at has not been removed."""
    (small.folder / "drive").mkdir()
    (small.folder / case.image).rename(small.folder / "drive" / case.image)
    veduta.index(small.folder, small.store, client=client)
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("drive"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    info = veduta.index(small.folder, small.store, client=client)
    assert [name for name, _ in info.skipped_files] == ["drive"]
    assert matches(small.store, client, case.query)[0].image == f"drive/{case.image}"


def test_summary_counts_what_was_passed_over(small, remote):
    for folder in ("@eaDir", "more/@eaDir"):
        (small.folder / folder).mkdir(parents=True)
        shutil.copy(small.folder / "scene-00.png", small.folder / folder)
    assert "(2 @eaDir)" in remote("index", small.folder, small.store).out
    assert veduta.info(small.store).passed_over == (("@eaDir", 2),)


def test_odd_names(small, client, case):
    odd = ['a, "b".png', "Straße 東京/é.PNG", "=1+1.png"]
    for name, path in zip(odd, sorted(small.folder.iterdir()), strict=False):
        (small.folder / name).parent.mkdir(exist_ok=True)
        path.rename(small.folder / name)
    store = small.folder / "in side #1 [é]%20.zarr"
    for _ in range(2):
        assert veduta.index(small.folder, store, client=client).images == 4
    assert names(store, client, case.query) == sorted([*odd, "scene-03.png"])


def test_moved_folder(small, client, case, decoded, tmp_path):
    moved = small.folder.rename(tmp_path / "moved")
    assert veduta.index(moved, small.store, client=client).images == 4
    assert decoded == []
    shutil.rmtree(moved)
    with veduta.open(small.store.rename(tmp_path / "moved.zarr"), client=client) as collection:
        result = collection.search(case.query)
    case.check(result.matches[0])
    assert result.thumbnails(0).startswith(b"\xff\xd8")


def test_update_takes_the_settings_of_the_store(small, client, case, scene, tmp_path):
    store = tmp_path / "hog.zarr"
    veduta.index(small.folder, store, features="hog", resolution=320, client=client)
    scene(405).save(small.folder / "new.png")
    info = veduta.index(small.folder, store, client=client)
    assert (info.images, info.features, info.resolution) == (5, ("hog",), 320)
    case.check(matches(store, client, case.query)[0])


def test_run_that_indexed_nothing_does_not_fix_the_settings(small, client, tmp_path):
    store = tmp_path / "new.zarr"
    with pytest.raises(veduta.InputError, match="No image"):
        veduta.index(small.folder, store, max_pixels=100, client=client)
    assert veduta.index(small.folder, store, resolution=200, client=client).resolution == 200
