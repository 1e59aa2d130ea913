"""A run that removes more than a few images, and the way back."""

import io
import os
import shlex
import shutil
import sys

import pytest
from stores import Archive

import veduta
from veduta.pipeline.build.removals import RemovalGuard

pytestmark = pytest.mark.slow

TITLES = {"top.tif": "T", **{f"drive/{n}.tif": f"D{n}" for n in range(4)}, "drive/book.tif": "B"}


@pytest.fixture
def archive(tmp_path, client):
    """Eight images, all but one of them on a drive."""
    archive = Archive(tmp_path, client)
    for n, name in enumerate(TITLES):
        archive.put(name, *((n, 20, 21) if "book" in name else (n,)))
    archive.index(metadata=archive.table(TITLES), shard_size=3)
    return archive


def unmount(archive):
    return (archive.folder / "drive").rename(archive.root / "drive")


@pytest.mark.parametrize("meanwhile", ["nothing", "touched", "renamed"])
@pytest.mark.parametrize("slip", ["drive", "folder", "include"])
def test_the_named_command_brings_everything_back(archive, remote, decoded, slip, meanwhile):
    if slip == "drive":
        unmount(archive)
    (other := archive.root / "other").mkdir()
    archive.picture(30).save(other / "top.png")
    mistake = {"folder": {"folder": other}, "include": {"include": "top.*"}}.get(slip, {})
    with pytest.raises(veduta.InputError, match=r"of the store's 8 images.*as it was.*--yes"):
        archive.index(yes=False, **mistake)
    archive.compact()
    assert archive.titles() == TITLES
    info = archive.index(**mistake)
    assert info.images == 1
    if slip == "drive":
        (archive.root / "drive").rename(archive.folder / "drive")
    titles = dict(TITLES)
    for name in TITLES if meanwhile != "nothing" else ():
        os.utime(archive.folder / name)
        if meanwhile == "renamed":
            (archive.folder / name).rename(archive.folder / f"{name}f")
            titles[f"{name}f"] = titles.pop(name)
    decoded.clear()
    assert remote(*shlex.split(info.notes[-1].split("`")[1])[1:]).status == 0
    assert (archive.titles(), len(archive.records()), decoded) == (titles, 8, [])


def test_the_command_has_the_earlier_choice_of_files(archive):
    archive.index(exclude="book*")
    assert "images.zarr --all-files --exclude 'book*' --yes`" in archive.index(include="top.*").notes[-1]


def test_after_compact_the_images_are_read_again_and_still_get_their_rows(archive):
    drive = unmount(archive)
    archive.as_first_release()
    assert "`veduta index FOLDER " in archive.index().notes[-1]
    archive.compact()
    assert archive.holds("drive/") == []
    shutil.move(drive, archive.folder / "disk")
    archive.index()
    assert archive.titles() == {name.replace("drive", "disk"): title for name, title in TITLES.items()}


def test_renaming_everything_or_removing_one_image_is_no_slip(archive):
    (archive.folder / "drive").rename(archive.folder / "disk")
    assert archive.index(confirm=pytest.fail).notes == ()
    assert archive.index(exclude="top*", confirm=pytest.fail).notes == ()


@pytest.mark.parametrize(
    ("images", "removed", "stops"), [(8, 1, False), (8, 2, True), (100, 5, False), (100, 6, True)]
)
def test_a_few_percent_may_go_unasked(images, removed, stops):
    assert RemovalGuard(images, None, False).is_large(removed) == stops


def test_pages_that_leave_a_book_count(archive):
    archive.put("drive/book.tif", 21)
    with pytest.raises(veduta.InputError, match="remove 2 of"):
        archive.index(yes=False)


def test_a_wrong_folder_with_the_same_names_is_a_slip_and_a_few_edits_are_none(archive):
    for n in range(4):
        archive.put(f"drive/{n}.tif", 50 + n)
    archive.put("top.tif", 60)
    with pytest.raises(veduta.InputError, match="remove 5 of"):
        archive.index(yes=False)
    for n in range(2):
        archive.put(f"drive/{n}.tif", n + 1)
    assert len(archive.index(yes=False).changes.edited) == 3


@pytest.mark.parametrize(("size", "reads"), [((80, 60), 0), ((64, 48), 1)])
def test_the_question_comes_as_soon_as_the_loss_is_sure(archive, decoded, size, reads):
    """A new file of the size of those that are gone might be one of them."""
    for n in range(4):
        (archive.folder / f"drive/{n}.tif").unlink()
    archive.put("new.tif", 40, size=size)
    with pytest.raises(veduta.InputError, match="as it was"):
        archive.index(confirm=lambda question: False)
    assert (archive.titles(), len(decoded)) == (TITLES, reads)


@pytest.mark.parametrize(
    ("terminal", "typed", "flags", "asked", "images"),
    [
        (True, "n\n", (), True, 8),
        (True, "", (), True, 8),
        (True, "Y\n", (), True, 1),
        (True, "", ("--yes",), False, 1),
        (False, "y\n", (), False, 8),
        (False, "", ("--yes",), False, 1),
    ],
)
def test_a_person_is_asked_and_a_script_is_stopped(
    archive, remote, monkeypatch, terminal, typed, flags, asked, images
):
    unmount(archive)
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    monkeypatch.setattr("veduta.cli.indexing._at_terminal", lambda: terminal)
    done = remote("index", archive.folder, archive.store, *flags)
    assert done.err.count("remove 7 of the store's 8 images. Go on? [y/N]") == asked
    assert (done.status, veduta.info(archive.store).images) == (images == 8, images)
    assert done.err.count("This run removed 7") == (images == 1)
