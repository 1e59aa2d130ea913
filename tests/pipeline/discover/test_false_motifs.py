"""Pages that were shot twice, and ink that shows through a leaf, are no motifs."""

import shutil

import pytest
from conftest import dead_leaves
from PIL import Image, ImageChops, ImageFilter, ImageOps

import veduta
from veduta.pipeline.discover import discovering
from veduta.samples import pages
from veduta.storage.discoveries import StoredDiscovery

pytestmark = pytest.mark.slow

SIDE = 140
BLOCKS = [pages.woodcut(dead_leaves(seed, (240, 240), 90, 45), (SIDE, SIDE)) for seed in range(5)]


def shot(page, corner, degrees=0.0, size=(360, 480)):
    table = Image.new("RGB", size, (20, 20, 20))
    table.paste(page, corner)
    return table.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=(20, 20, 20))


def with_ghost(page, source, strength=0.25):
    ghost = ImageOps.mirror(source).filter(ImageFilter.GaussianBlur(0.5))
    return ImageChops.multiply(page, ghost.point(lambda level: 255 - int((255 - level) * strength)))


def found(store, client, **options):
    with veduta.open(store, client=client) as collection:
        return collection.discover(**options)


@pytest.fixture(scope="module")
def reshot(tmp_path_factory, client):
    (folder := tmp_path_factory.mktemp("reshot") / "pages").mkdir()
    first, lone = pages.page(1, {(20, 30): BLOCKS[0]}), pages.page(3, {(80, 200): BLOCKS[1]})
    shots = {
        "first": first,
        "first-on-table": shot(first, (90, 50), size=(420, 500)),
        "reprint": shot(pages.page(2, {(130, 220): BLOCKS[0]}), (30, 30), 0.5),
        "lone": shot(lone, (20, 40), -1),
        "lone-again": shot(lone, (45, 15), 1),
        "lone-turned": lone.rotate(90, expand=True),
        "lone-lower-half": lone.crop((0, 190, 300, 420)),
    }
    for name, picture in shots.items():
        picture.save(folder / f"{name}.png")
    veduta.index(folder, store := folder.with_suffix(".zarr"), features="hog", client=client)
    return store


def test_shots_of_one_page_are_copies_and_its_reprint_stays(reshot, client, tmp_path):
    (motif,) = motifs = found(reshot, client, work=tmp_path)
    matches = {match.image: match for match in motif.matches}
    assert matches.keys() == {"first-on-table.png", "reprint.png"}
    assert matches["first-on-table.png"].box.overlap(veduta.Box(110, 80, SIDE, SIDE)) > 0.7
    assert matches["first-on-table.png"].copies == ("first.png",)
    assert {"lone.png", "lone-again.png", "lone-turned.png"} <= set(motifs.copies[1])


def test_pairs_that_were_never_screened_are_not_searched_again(reshot, client, tmp_path, monkeypatch):
    """Those are what release 0.3.0 left."""
    expected, settings = found(reshot, client, work=tmp_path), (1, ["keypoints"], False, [])
    kept = tmp_path / StoredDiscovery(str(tmp_path), settings)._parts
    (screened,) = set(kept.parent.iterdir()) - {kept, kept.parent / "zarr.json"}
    shutil.rmtree(screened)
    monkeypatch.delattr(discovering, "find_pairs")
    assert found(reshot, client, work=tmp_path) == expected


@pytest.fixture(scope="module")
def thin_book(tmp_path_factory, client):
    """A PDF whose even pages show the ghost of the page before."""
    (folder := tmp_path_factory.mktemp("thin") / "pages").mkdir()
    blank, flipped = Image.new("RGB", pages.SIZE, (245, 235, 215)), ImageOps.mirror(BLOCKS[3])
    leaves = [
        (pages.page(1, {(20, 30): BLOCKS[0]}), blank, 0.25),
        (pages.page(2, {(130, 220): BLOCKS[0]}), blank, 0.25),
        (pages.page(3, {(40, 150): BLOCKS[1]}), pages.page(4, {}), 0.4),
        (pages.page(5, {(60, 60): BLOCKS[2]}), pages.page(6, {(100, 220): BLOCKS[4]}), 0.35),
    ]
    first, *others = (
        page for recto, verso, share in leaves for page in (recto, with_ghost(verso, recto, share))
    )
    others += [pages.page(7, {(30, 100): BLOCKS[3]}), pages.page(8, {(130, 100): flipped})]
    others += [pages.page(9, {(20, 20): BLOCKS[4]})]
    first.save(folder / "book.pdf", save_all=True, append_images=others, quality=95)
    veduta.index(folder, store := folder.with_suffix(".zarr"), features="hog", client=client)
    return store


@pytest.mark.parametrize(
    ("mirror", "expected"), [(False, [[1, 3], [8, 11]]), (True, [[1, 3], [8, 11], [9, 10]])]
)
def test_ghosts_are_no_motifs_but_a_mirrored_copy_in_full_ink_is(thin_book, client, mirror, expected):
    motifs = found(thin_book, client, mirror=mirror)
    assert sorted(sorted(match.page for match in motif.matches) for motif in motifs) == expected
