"""Wastebaskets, snapshots and previews, in folders and buckets alike."""

import os

import pytest
from conftest import dead_leaves
from services import fake_s3
from test_folder import JPEG, fill

import veduta
from veduta.errors import InputError
from veduta.sources import folder, open_source
from veduta.sources.patterns import plain_patterns
from veduta.sources.selection import listed_paths, select
from veduta.storage.choices import Choice

SIDE = {
    "@Recycle": "a.jpg",
    "@Recently-Snapshot": "GMT01/a.jpg",
    ".recycle": "a.jpg",
    ".zfs": "snapshot/daily/a.jpg",
    ".stversions": "a.jpg",
    ".Trash-1000": "files/a.jpg",
    "RECYCLER": "a.jpg",
    "2019 Previews.lrdata": "0/a.jpg",
    "My.photoslibrary/resources": "derivatives/a.jpg",
    "trip/@eaDir": "a.jpg/thumb.jpg",
    "walk/@eaDir": "a.jpg/thumb.jpg",
}
KEPT = ["My.photoslibrary/originals/a.jpg", "Previews/a.jpg", "Recycled/a.jpg", "a.jpg", "resources/a.jpg"]
NESTED = ".zfs/snapshot/daily/@eaDir/a.jpg"


@pytest.fixture(params=["folder", "bucket"])
def source(request, tmp_path):
    files = dict.fromkeys([*KEPT, NESTED, *(f"{top}/{rest}" for top, rest in SIDE.items())], JPEG)
    if request.param == "folder":
        fill(tmp_path, files)
        yield open_source(tmp_path)
    else:
        with fake_s3() as server:
            server.objects |= {f"p/{name}": data for name, data in files.items()}
            yield open_source("s3://archive/p")


def chosen(source, include=None, files=None):
    whole = source.listing()
    paths = listed_paths(files, source.location, whole) if files else ()
    listing, _ = select(whole, source.location, Choice(plain_patterns(include), (), paths))
    return [file.name for file in listing.files], listing.passed_over


@pytest.mark.parametrize("include", [None, "*", "*.jpg", "**/*", "*e*"])
def test_they_are_passed_over_and_counted(source, include):
    names, passed_over = chosen(source, include)
    assert names == [name for name in KEPT if include != "*e*" or "e" in name]
    assert passed_over == tuple(sorted(SIDE))


@pytest.mark.parametrize(
    ("include", "tops"),
    [
        ("@recycle", ["@Recycle"]),
        ("/@Recycle/*.jpg", ["@Recycle"]),
        (".zfs/snapshot/daily", [".zfs"]),
        ("*.lrdata", ["2019 Previews.lrdata"]),
        (".Trash-*", [".Trash-1000"]),
        ("*.photoslibrary/resources", ["My.photoslibrary/resources"]),
        ("trip/@eaDir", ["trip/@eaDir"]),
        ("**/@eaDir", ["trip/@eaDir", "walk/@eaDir"]),
    ],
)
def test_include_names_them(source, include, tops):
    wanted = [f"{top}/{SIDE[top]}" for top in tops]
    names, passed_over = chosen(source, include)
    assert names == wanted
    assert set(SIDE) - set(passed_over) == set(tops)
    assert chosen(source, [include, "*"])[0] == sorted(KEPT + wanted)


def test_a_list_of_files_names_them(source):
    assert chosen(source, files=[NESTED, f"{source.location}/RECYCLER/a.jpg"])[0] == [
        NESTED,
        "RECYCLER/a.jpg",
    ]


def test_they_are_not_walked_and_a_refusal_names_one(tmp_path, monkeypatch):
    fill(tmp_path, {".zfs/snapshot/a.jpg": JPEG})
    entered, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(path) or scandir(path))
    with pytest.raises(InputError, match=r"\.zfs are passed over"):
        chosen(open_source(tmp_path))
    assert entered == [tmp_path]
    assert chosen(open_source(tmp_path / ".zfs"))[0] == ["snapshot/a.jpg"]


def test_store_that_holds_their_pictures_is_searched_and_updated(tmp_path, client, monkeypatch):
    (photos := tmp_path / "photos").joinpath("@Recycle").mkdir(parents=True)
    for seed, name in enumerate(["a.png", "b.png", "@Recycle/c.png"]):
        dead_leaves(seed).save(photos / name)
    with monkeypatch.context() as patch:
        patch.setattr(folder, "is_side_folder", lambda path: False)
        veduta.index(photos, store := tmp_path / "store.zarr", client=client)
    with veduta.open(store, client=client) as collection:
        assert collection.picture("@Recycle/c.png", folder=photos).size == (480, 360)
    assert veduta.index(photos, store, client=client).changes.removed == ("@Recycle/c.png",)
    assert veduta.index(photos, store, include=["*", "@Recycle"], client=client).images == 3
