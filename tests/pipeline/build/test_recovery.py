"""A store whose root is damaged."""

import shutil
from pathlib import Path

import pytest
import skimage.data
import zarr
from stores import DAMAGE, Archive, edited, matches

import veduta
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow

RELEASE = Path(__file__).parents[2] / "compatibility/releases/0.2.0"
ROOT_DAMAGE = {name: DAMAGE[name] for name in ("deleted", "cut short", "emptied")} | {
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "bare": lambda path: path.write_text('{"zarr_format": 3, "node_type": "group"}'),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, client):
    """A store with a history: a removal, an edit, a rename and two tables."""
    archive = Archive(tmp_path_factory.mktemp("history"), client)
    for n in range(4):
        archive.put(f"{n}.tif", n)
    archive.put("book.tif", *range(10, 16))
    archive.index(metadata=archive.table({"0.tif": "Old"}), resolution=150)
    (archive.folder / "1.tif").unlink()
    archive.put("2.tif", 9)
    archive.index(metadata=archive.table({"0.tif": "A", "book.tif": "B"}))
    (archive.folder / "0.tif").rename(archive.folder / "new.tif")
    archive.index()
    return archive


@pytest.fixture
def archive(original, tmp_path, client):
    archive = Archive(tmp_path, client)
    shutil.copytree(original.root, tmp_path, dirs_exist_ok=True)
    return archive


@pytest.mark.parametrize("damage", ROOT_DAMAGE)
def test_verify_and_index_restore_the_root_as_it_was(archive, remote, run, decoded, snapshot, damage):
    before = snapshot(archive.store)
    for command in (("verify",), ("index", archive.folder)):
        ROOT_DAMAGE[damage](archive.store / "zarr.json")
        run("info", archive.store).refused("damaged at zarr.json", "veduta verify")
        done = remote(*command, archive.store)
        assert (done.status, "restored from its backup" in done.err) == (0, True)
        assert (snapshot(archive.store), decoded) == (before, [])


@pytest.mark.parametrize("backup", ["none", "damaged", "stale"])
def test_without_a_backup_the_shards_tell(archive, client, decoded, backup):
    titles, records, before = archive.titles(), set(archive.records()), veduta.info(archive.store)
    if backup == "none":
        archive.as_first_release()
        (archive.store / "zarr.json").write_bytes(b"")
        ((file, reason),) = veduta.verify(archive.store, client=client)
        assert (file, "resolution 150" in reason) == ("zarr.json", True)
        assert set(archive.records()) >= records
        info = archive.index()
    else:
        with edited(archive.store / "backup/zarr.json") as root:
            root["manifest"] = root["manifest"] | {"model": "0" * 16} if backup == "stale" else None
        (archive.store / "zarr.json").unlink()
        with pytest.warns(UserWarning, match="rebuilt from the shards"):
            info = archive.index()
    assert (archive.titles(), set(archive.records()), decoded) == (titles, records, [])
    assert (info.features, info.resolution) == (before.features, before.resolution)
    assert veduta.verify(archive.store, client=client) == []


@pytest.mark.parametrize(("file", "inside"), [("store.zip", ""), ("files.zip", "dino.zarr")])
def test_stores_of_the_first_release(client, tmp_path, file, inside):
    shutil.unpack_archive(RELEASE / file, tmp_path)
    before = read_manifest(str(store := tmp_path / inside))
    (store / "zarr.json").write_bytes(b"")
    assert [damage.file for damage in veduta.verify(store, client=client)] == ["zarr.json"]
    after = read_manifest(str(store))
    assert (after.settings, after.model, after.catalogue) == (before.settings, before.model, before.catalogue)
    assert set(after.shards) == set(before.shards)
    if not inside:
        assert matches(store, client, skimage.data.coffee())[0].metadata == {"Title": "Cup"}


def test_a_first_run_that_was_cut_short_resumes(archive, decoded):
    for folder in ("models", "codes", "backup"):
        shutil.rmtree(archive.store / folder)
    (archive.store / "zarr.json").write_bytes(b"")
    with pytest.warns(UserWarning, match="rebuilt"):
        assert (archive.index().images, decoded) == (9, [])


@pytest.mark.parametrize("root", [None, "", "other"])
def test_something_else_is_refused_untouched(small, remote, snapshot, tmp_path, root):
    zarr.create_group(path := tmp_path / "rain.zarr", attributes={"title": "rain"})
    for group in ("shards/0123456789abcdef", "backup", "models"):
        zarr.create_group(path, path=group, attributes={"complete": True})
    if root == "other":  # whatever lies below another program's root
        shutil.copytree(small.store / "backup", path / "backup", dirs_exist_ok=True)
    else:
        DAMAGE["deleted" if root is None else "emptied"](path / "zarr.json")
    before = snapshot(path)
    for command in (("verify",), ("index", small.folder)):
        remote(*command, path).refused("not a Veduta store")
    assert snapshot(path) == before


def test_a_newer_format_is_not_restored(archive, remote, snapshot):
    with edited(archive.store / "backup/zarr.json") as root:
        root["format_version"] = 99
    (archive.store / "zarr.json").write_bytes(b"")
    before = snapshot(archive.store)
    remote("index", archive.folder, archive.store).refused("Upgrade")
    assert snapshot(archive.store) == before


def test_no_store_is_made_inside_another(archive, client):
    with pytest.raises(veduta.InputError, match="inside the store"):
        veduta.index(archive.folder, archive.store / "inner.zarr", client=client)
