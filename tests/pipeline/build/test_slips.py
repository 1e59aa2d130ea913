"""A run that removes most of a collection, and the way back."""

import io
import os
import shlex
import shutil
import sys
import warnings

import pytest
from stores import Archive

import veduta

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
    with pytest.warns(UserWarning, match="of the store's 8 images") as caught:
        info = archive.index(**{"folder": {"folder": other}, "include": {"include": "top.*"}}.get(slip, {}))
    assert (info.images, info.notes) == (1, (str(caught[0].message),))
    if slip == "drive":
        (archive.root / "drive").rename(archive.folder / "drive")
    titles = dict(TITLES)
    for name in TITLES if meanwhile != "nothing" else ():
        os.utime(archive.folder / name)
        if meanwhile == "renamed":
            (archive.folder / name).rename(archive.folder / f"{name}f")
            titles[f"{name}f"] = titles.pop(name)
    decoded.clear()
    with warnings.catch_warnings(action="ignore"):  # of the wrong folder's picture
        assert remote(*shlex.split(info.notes[0].split("`")[1])[1:]).status == 0
    assert (archive.titles(), len(archive.records()), decoded) == (titles, 8, [])


def test_the_command_has_the_earlier_choice_of_files(archive):
    archive.index(exclude="book*")
    with pytest.warns(UserWarning, match=r"images\.zarr --exclude 'book\*'`"):
        archive.index(include="top.*")


def test_after_compact_the_images_are_read_again_and_still_get_their_rows(archive):
    drive = unmount(archive)
    archive.as_first_release()
    with pytest.warns(UserWarning, match="`veduta index FOLDER "):
        archive.index()
    archive.compact()
    shutil.move(drive, archive.folder / "disk")
    archive.index()
    assert archive.titles() == {name.replace("drive", "disk"): title for name, title in TITLES.items()}


def test_renaming_everything_or_removing_half_is_no_slip(archive):
    (archive.folder / "drive").rename(archive.folder / "disk")
    assert archive.index(confirm=pytest.fail).notes == ()
    assert archive.index(exclude=["book*", "top*"], confirm=pytest.fail).notes == ()


@pytest.mark.parametrize(("size", "reads"), [((80, 60), 0), ((64, 48), 1)])
def test_the_question_comes_as_soon_as_the_loss_is_sure(archive, decoded, size, reads):
    """A new file of the size of those that are gone might be one of them."""
    unmount(archive)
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
        (False, "n\n", (), False, 1),
    ],
)
def test_a_person_is_asked_and_a_script_is_warned(
    archive, remote, monkeypatch, terminal, typed, flags, asked, images
):
    unmount(archive)
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    monkeypatch.setattr("veduta.cli.indexing._at_terminal", lambda: terminal)
    done = remote("index", archive.folder, archive.store, *flags)
    assert done.err.count("remove 7 of the store's 8 images. Go on? [y/N]") == asked
    assert (done.status, veduta.info(archive.store).images) == (images == 8, images)
    assert done.err.count("Warning: This run removed 7") == (images == 1)
