"""Locks, a full disk, verify, repair and compaction."""

import errno
import os
import shutil
import subprocess
import sys

import pytest
from stores import DAMAGE, chunk, flip, matches

import veduta
from veduta.pipeline.build import updating
from veduta.storage.files import locks
from veduta.storage.files.folders import FolderStore
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow


@pytest.fixture
def changed(small, client, scene):
    """The small store, with a second shard and a removed image."""
    scene(410).save(small.folder / "new.png")
    (small.folder / "scene-00.png").unlink()
    veduta.index(small.folder, small.store, client=client)
    return small


def test_second_writer_is_refused_and_a_dead_one_needs_no_repair(small, remote, case):
    code = "import sys, veduta.storage.files.locks as m\nwith m.sole_writer(sys.argv[1]): input('held\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", code, small.store], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        for command in (("index", small.folder), ("compact",), ("hash",)):
            remote(*command, small.store).refused("Another run")
        assert case.image in remote("search", small.store, case.query).out
        writer.kill()
    assert remote("index", small.folder, small.store).status == 0


def test_search_during_an_update_sees_the_old_collection(small, client, case, monkeypatch):
    before, during, derive = matches(small.store, client, case.query), [], updating.derive
    (small.folder / case.image).rename(small.folder / "renamed.png")

    def spy(*given):
        manifest = derive(*given)
        during.append(matches(small.store, client, case.query))
        return manifest

    monkeypatch.setattr(updating, "derive", spy)
    veduta.index(small.folder, small.store, client=client)
    assert during == [before, before]


@pytest.mark.parametrize("full", ["/hog_packed/c/0", "/scans/c/0", "/record/c/0", "^zarr.json"])
def test_full_disk(small, remote, client, case, scene, monkeypatch, full):
    before, write = matches(small.store, client, case.query), FolderStore.set

    async def fail(store, key, value):
        if f"^{key}".endswith(full):
            raise OSError(errno.ENOSPC, "No space left on device")
        await write(store, key, value)

    scene(411).save(small.folder / "new.png")
    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "set", fail)
        remote("index", small.folder, small.store).refused("No space left")
    assert matches(small.store, client, case.query) == before
    assert veduta.index(small.folder, small.store, client=client).images == 5
    assert veduta.verify(small.store, client=client) == []


@pytest.mark.parametrize("damage", DAMAGE)
def test_verify_names_the_chunk_and_index_rebuilds_only_its_shard(
    changed, remote, client, case, decoded, damage
):
    before, shard = matches(changed.store, client, case.query), read_manifest(str(changed.store)).shards[1]
    assert remote("verify", changed.store).out == "The store is whole.\n"
    old = (path := chunk(changed.store, f"shards/{shard.id}/ssim_packed")).stat()
    DAMAGE[damage](path)
    if path.exists():
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))  # decay leaves no trace in the listing
    found = remote("verify", changed.store)
    assert found.status == 1
    assert [line.split(":")[0] for line in found.out.splitlines()] == [f"shards/{shard.id}/ssim_packed/c/0"]
    veduta.index(changed.folder, changed.store, client=client)
    assert decoded == ["new.png"]
    assert veduta.verify(changed.store, client=client) == []
    assert matches(changed.store, client, case.query) == before


def test_verify_numbers_each_chunk(small, client):
    flip(chunk(small.store, "shards/*/hog_packed"))
    ((_, reason),) = veduta.verify(small.store, client=client)
    assert reason in (f"chunk {n}: a checksum does not match" for n in range(8))


@pytest.mark.parametrize(
    "array", ["codes/*/*/*/scans", "images/*/name", "models/*/gains", "shards/*/name", "shards/*/thumbnails"]
)
def test_index_mends_a_lost_file_without_verify(small, client, case, decoded, array):
    before = matches(small.store, client, case.query)
    chunk(small.store, array).unlink()
    veduta.index(small.folder, small.store, client=client)
    assert len(decoded) == 4 * array.startswith("shards")
    assert veduta.verify(small.store, client=client) == []
    assert matches(small.store, client, case.query) == before


def test_compacted_store_is_as_a_fresh_one(changed, client, case, decoded, snapshot, tmp_path):
    (changed.store / "notes.txt").write_text("mine")
    done = veduta.compact(changed.store, client=client)
    assert (decoded, done.held, (changed.store / "notes.txt").exists()) == ([], 0, True)
    veduta.index(changed.folder, fresh := tmp_path / "fresh.zarr", client=client)
    assert done.before - done.after > 50_000
    assert done.after == pytest.approx(sum(map(len, snapshot(fresh).values())), rel=0.1)
    assert matches(changed.store, client, case.query) == matches(fresh, client, case.query)
    after = snapshot(changed.store)
    veduta.compact(changed.store, client=client)
    assert veduta.index(changed.folder, changed.store, client=client).changes.unchanged == 4
    assert snapshot(changed.store) == after


def test_compact_spares_an_open_collection(changed, client, case):
    with veduta.open(changed.store, client=client) as collection:
        first = veduta.compact(changed.store, client=client)
        result = collection.search(case.query)
        case.check(result.matches[0])
        assert result.thumbnails(0)
    assert not locks.has_readers(str(changed.store))
    assert veduta.compact(changed.store, client=client).after == first.after - first.held < first.before


def test_compact_keeps_the_pages_of_a_file(small, gallery, client, decoded):
    shutil.copy2(gallery.folder / "book.tif", small.folder)
    veduta.index(small.folder, small.store, client=client)
    (small.folder / "scene-00.png").unlink()
    (small.folder / "book.tif").rename(small.folder / "atlas.tif")
    decoded.clear()
    veduta.index(small.folder, small.store, client=client)
    veduta.compact(small.store, client=client)
    assert (veduta.index(small.folder, small.store, client=client).images, decoded) == (5, [])
    best = matches(small.store, client, gallery.pictures["book.tif"])[0]
    assert (best.image, best.page) == ("atlas.tif", 2)


def test_compact_copies_no_damage_and_deletes_nothing_live(changed, remote, snapshot):
    flip(chunk(changed.store, "shards/*/hog_packed"))
    live = f"images/{read_manifest(str(changed.store)).image_table}/"
    before = snapshot(changed.store)
    before = {
        path: content
        for path, content in before.items()
        if live in str(path) or ".zarr/images/" not in str(path)
    }
    remote("compact", changed.store).refused("damaged", "veduta verify")
    assert snapshot(changed.store).items() >= before.items()


def test_compact_refuses_a_shard_without_its_marker(changed, remote):
    next(changed.store.glob("shards/*/zarr.json")).unlink()
    remote("compact", changed.store).refused("veduta index")


def test_pictures_of_a_result_from_before_a_compaction(changed, client, case):
    with veduta.open(changed.store, client=client) as collection:
        result = collection.search(case.query)
    veduta.compact(changed.store, client=client)
    with pytest.raises(veduta.StoreError, match="compacted after this search"):
        result.thumbnails(0)


def test_command_that_added_a_feature_can_be_repeated_under_any_limit(small, client):
    for _ in range(2):
        info = veduta.index(small.folder, small.store, features="lbp", max_pixels=1000, client=client)
        assert (info.images, info.features) == (4, ("hog", "filterbank", "ssim", "lbp"))
