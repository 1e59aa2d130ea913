"""A mark, a set and a motif stay with a picture, whatever becomes of its file, and never pass to another."""

import shutil

import numpy as np
import pytest
import xarray as xr
from PIL import Image, ImageOps
from stores import Archive

import veduta
from veduta.samples import pages
from veduta.web.listing import Listing

pytestmark = pytest.mark.slow

BOX = {"x": 100, "y": 60, "width": 120, "height": 90}


@pytest.fixture
def archive(tmp_path, client):
    return Archive(tmp_path, client)


def listing(archive):
    with veduta.open(archive.store) as collection:
        return Listing(collection)


def mark(archive, image, page=None):
    now = listing(archive)
    shown = next(s for s in map(now.shown, range(len(now.keys))) if (s["image"], s["page"]) == (image, page))
    return {name: shown[name] for name in ("key", "image", "page", "image_size")} | BOX


def where(archive, kept):
    now = listing(archive).current(kept)
    return "gone" if now.get("gone") else (now["image"], now["page"])


def save_book(path, pictures, quality=90):
    first, *others = (picture.copy() for picture in pictures)
    first.save(path, save_all=True, append_images=others, quality=quality)


def test_a_mark_waits_while_its_name_is_another_pictures(archive):
    for n in (1, 2, 3):
        archive.put(f"scan0{n}.tif", n)
    archive.index(metadata=archive.table({"scan01.tif": "First"}))
    first, second = mark(archive, "scan01.tif"), mark(archive, "scan02.tif")
    (archive.folder / "scan01.tif").rename(archive.root / "away")
    for n in (2, 3):
        (archive.folder / f"scan0{n}.tif").rename(archive.folder / f"scan0{n - 1}.tif")
    assert str(archive.index().changes) == "0 new, 0 edited, 2 renamed, 1 removed, 0 unchanged"
    assert (where(archive, first), where(archive, second)) == ("gone", ("scan01.tif", None))
    assert set(archive.titles().values()) == {None}
    archive.compact()
    (archive.root / "away").rename(archive.folder / "found.tif")
    archive.index()
    assert (where(archive, first), archive.titles()["found.tif"]) == (("found.tif", None), "First")


def test_a_mark_follows_its_page_through_a_book(archive, scene):
    leaves, blank = [scene(n, (240, 320)) for n in range(5)], Image.new("RGB", (240, 320), "white")
    save_book(book := archive.folder / "album.pdf", [leaves[0], blank, blank, leaves[1], leaves[2]])
    archive.index(resolution=200)
    marks = [mark(archive, "album.pdf", page) for page in range(1, 6)]
    save_book(book, [blank, blank, leaves[1], leaves[2]])
    archive.index()
    assert [where(archive, kept) for kept in marks] == ["gone", *(("album.pdf", n) for n in range(1, 5))]
    archive.compact()
    save_book(book, [leaves[3], leaves[2], leaves[4], leaves[1]], quality=50)
    archive.index()
    assert [where(archive, kept) for kept in marks[3:]] == [("album.pdf", 4), ("album.pdf", 2)]
    book.unlink()
    save_book(archive.folder / "extract.pdf", [leaves[1]], quality=50)
    archive.index()
    assert [where(archive, kept) for kept in marks[3:]] == [("extract.pdf", 1), "gone"]


RESCANS = {
    "larger": (lambda image: image.resize((960, 720)), (200, 120, 240, 180), 0),
    "with margins": (lambda image: ImageOps.expand(image, (40, 20, 10, 30), "black"), (140, 80, 120, 90), 0),
    "turned": (lambda image: image.transpose(Image.Transpose.ROTATE_270), (210, 100, 90, 120), 90),
}


def test_a_rescan_keeps_a_mark_and_its_box_only_if_it_shows_the_same(archive, scene):
    names = [*RESCANS, "another", "converted"]
    for n, name in enumerate(names):
        scene(n).save(archive.folder / f"{name}.png")
    archive.index(resolution=400)
    marks = {name: mark(archive, f"{name}.png") for name in names}
    for n, (name, (rescan, _, _)) in enumerate(RESCANS.items()):
        rescan(scene(n)).save(archive.folder / f"{name}.png")
    scene(9).save(archive.folder / "another.png")
    (archive.folder / "converted.png").unlink()
    scene(4).save(archive.folder / "converted.jpg")
    archive.index()
    archive.compact()
    for name, (_, box, angle) in RESCANS.items():
        now = listing(archive).current(marks[name])
        assert [now[field] for field in veduta.Box._fields] == pytest.approx(box, abs=3)
        assert (now["image"], now["angle"]) == (f"{name}.png", angle)
    assert where(archive, marks["another"]) == "gone"
    assert where(archive, marks["converted"]) == ("converted.jpg", None)


def test_a_rescan_under_format_1_is_recognised_by_the_next_run(archive):
    archive.put("a.tif", 1)
    archive.index()
    kept = mark(archive, "a.tif")
    archive.put("a.tif", 1, retouched=True)
    archive.index()
    archive.as_format_1()
    archive.index()
    assert where(archive, kept) == ("a.tif", None)


def test_two_places_for_one_picture_are_one_mark(archive):
    archive.put("a.tif", 1)
    archive.index()
    stale = mark(archive, "a.tif")
    (archive.folder / "a.tif").rename(archive.folder / "b.tif")
    archive.index()
    places = (
        mark(archive, "b.tif") | {"verdict": "right", "note": "old"},
        stale | {"verdict": None, "note": "new"},
    )
    (only,) = listing(archive).marks(places)
    assert (only["image"], only["verdict"], only["note"]) == ("b.tif", "right", "old\nnew")


def test_a_match_from_before_an_update_stands_for_its_picture(small, client, case):
    with veduta.open(small.store, client=client) as collection:
        best, second, *_ = collection.search(case.query).matches
        pictures = [np.asarray(collection.picture(match)) for match in (best, second)]
        (small.folder / best.image).replace(small.folder / second.image)
        veduta.index(small.folder, small.store, client=client)
        collection.refresh()
        assert np.array_equal(collection.picture(best), pictures[0])
        with pytest.raises(veduta.InputError, match="has left the collection"):
            collection.search(case.query, right=[second])


def test_a_match_from_before_a_rescan_is_searched_with_the_same_region(small, client, case):
    with veduta.open(small.store, client=client) as collection:
        best = collection.search(case.query).matches[0]
        with Image.open(file := small.folder / best.image) as image:
            image.resize((2 * image.width, 2 * image.height)).save(file)
        veduta.index(small.folder, small.store, client=client)
        collection.refresh()
        again = collection.search(best).matches[0]
    assert again.box.overlap(veduta.Box(*(2 * side for side in best.box))) > 0.8


def test_motifs_follow_their_pictures_and_a_compaction_erases_one_that_left(archive):
    pages.write_pages(archive.root)
    shutil.rmtree(archive.folder)
    (archive.root / "pages").rename(archive.folder)
    archive.index(resolution=400)
    with veduta.open(archive.store, client=archive.client) as collection:
        motif = max(collection.discover(), key=lambda motif: len(motif.matches))
    rescanned, excluded, *others = motif.matches
    with Image.open(file := archive.folder / rescanned.image) as image:
        image.resize((2 * image.width, 2 * image.height)).save(file)
    (archive.folder / excluded.image).rename(archive.root / "away")
    archive.index()
    assert archive.holds(excluded.image)
    archive.compact()
    assert archive.holds(excluded.image) == []
    pairs = xr.open_zarr(archive.store / "discovery", group="pairs", consolidated=False)
    assert excluded.version not in pairs["id"].values
    with veduta.open(archive.store, client=archive.client) as collection:
        (now,) = (found for found in collection.motifs() if found.number == motif.number)
        boxes = {match.image: match.box for match in now.matches}
        assert boxes.keys() == {match.image for match in (rescanned, *others)}
        assert boxes[rescanned.image] == pytest.approx(np.multiply(rescanned.box, 2), abs=2)
        (archive.root / "away").rename(archive.folder / excluded.image)
        archive.index()
        collection.refresh()
        assert max(len(found.matches) for found in collection.discover()) == len(motif.matches)
