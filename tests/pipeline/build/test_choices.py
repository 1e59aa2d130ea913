"""A store remembers its choice of files, and keeps nothing of an image that was excluded."""

import shutil
from unittest.mock import Mock

import pytest
from stores import Archive, chunk, edited, flip

import veduta

pytestmark = pytest.mark.slow

TITLES = {"a.tif": "Bridge", "b.tif": "Canal", "secret.tif": "Diagnosis"}
PUBLIC = {"a.tif": "Bridge", "b.tif": "Canal"}
SECRET = "private/secret.tif"


@pytest.fixture
def archive(tmp_path, client):
    archive = Archive(tmp_path, client)
    for n, name in enumerate([*PUBLIC, SECRET]):
        archive.put(name, n)
    return archive


def names(archive):
    return sorted(record.name for record in archive.records())


@pytest.mark.parametrize("choice", [{"exclude": "private"}, {"include": "/?.tif"}, {"files": list(PUBLIC)}])
def test_a_choice_is_remembered_until_it_is_forgotten(archive, choice):
    archive.index(**choice)
    archive.put("private/another.tif", 5)
    archive.compact()
    assert "chosen as before" in archive.index().notes[0]
    assert names(archive) == list(PUBLIC)
    archive.index(all_files=True)
    assert (archive.index().notes, len(names(archive))) == ((), 4)


def test_a_flag_changes_only_its_own_part_of_the_choice(archive, remote):
    archive.index(exclude="private")
    assert remote("index", archive.folder, archive.store, "--include", "[as]*.tif").status == 0
    assert names(archive) == ["a.tif"]
    told = remote("index", archive.folder, archive.store, "--exclude", "b.tif").err
    assert "That replaces: --include '[as]*.tif' --exclude private" in told
    assert names(archive) == ["a.tif", SECRET]


def test_a_list_outlives_its_file(archive):
    (listed := archive.root / "list.txt").write_text("a.tif\nlater.tif\n")
    archive.index(files=listed)
    listed.unlink()
    archive.put("later.tif", 6)
    archive.index()
    assert names(archive) == ["a.tif", "later.tif"]


def test_a_first_run_that_is_cut_short_has_its_choice(archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("veduta.pipeline.build.updating.Update.run", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            archive.index(exclude="private")
    archive.index(features="hog", resolution=128)
    assert names(archive) == list(PUBLIC)


@pytest.mark.parametrize("flags", [("--exclude", "private"), ("--files", "LIST")])
def test_the_choice_of_a_store_of_format_1_is_taken_over(archive, flags):
    archive.index(exclude="private")
    archive.as_format_1(*flags)
    assert veduta.info(archive.store).format_version == 1
    archive.compact()
    for _ in range(2):
        assert archive.index().images == 2
    with edited(archive.store / "zarr.json") as root:
        assert root["format_version"] == 2  # which the releases that would ignore the choice refuse


def test_a_choice_outlives_the_root_and_its_own_damage_stops_the_run(archive):
    archive.index(exclude="private")
    shutil.rmtree(archive.store / "backup")
    (archive.store / "zarr.json").write_bytes(b"")
    with pytest.warns(UserWarning, match="damaged"):
        assert archive.index().images == 2
    flip(chunk(archive.store, "choices/*/exclude"))
    with pytest.raises(veduta.StoreError, match="--all-files"):
        archive.index()
    archive.index(all_files=True, exclude="private")
    assert (archive.index().images, veduta.verify(archive.store, client=archive.client)) == (2, [])


@pytest.mark.parametrize("how", ["excluded", "never indexed", "not listed", "deleted"])
def test_after_compact_nothing_can_be_read_of_an_image_that_left(archive, how):
    table = archive.table(TITLES)
    archive.index(metadata=table, exclude="private" if how == "never indexed" else None)
    digests = [record.digest for record in archive.records() if record.name == SECRET]
    if how == "deleted":
        (archive.folder / SECRET).unlink()
    archive.index(**{"excluded": {"exclude": "private"}, "not listed": {"files": list(PUBLIC)}}.get(how, {}))
    assert archive.holds("Diagnosis")
    archive.compact()
    for _ in range(2):
        assert [
            archive.holds(text) for text in ("secret", "Diagnosis", *digests) if archive.holds(text)
        ] == []
        assert archive.titles() == PUBLIC
        archive.index(metadata=table)


def test_an_erased_row_comes_back_with_the_table(archive):
    archive.index(metadata=archive.table(TITLES), exclude="private")
    archive.compact()
    assert "give --metadata again" in archive.index(all_files=True).notes[0]
    archive.index(metadata=archive.table(TITLES))
    assert archive.titles()[SECRET] == "Diagnosis"


def test_a_compaction_lets_no_new_picture_take_the_row_of_a_deleted_one(archive):
    archive.index(metadata=archive.table(TITLES))
    (archive.folder / "a.tif").rename(archive.root / "away")
    archive.index()
    archive.compact()
    archive.put("a.tif", 9)
    assert "such as a.tif" in archive.index(metadata=archive.table(TITLES)).notes[0]
    (archive.root / "away").rename(archive.folder / "back.tif")
    archive.index()
    assert [archive.titles()[name] for name in ("a.tif", "back.tif")] == [None, "Bridge"]
