"""Discovery among initials and stamps."""

import json

import numpy as np
import pytest
from books import Book, design
from PIL import Image

import veduta
from veduta.kernels.discover.figures import inked
from veduta.pipeline.discover.originals import without_ghosts
from veduta.storage.discoveries import LINES, Pairs
from veduta.tasks.discover.screening import GHOST


def test_one_design_is_a_motif_on_one_page_or_at_any_angle_but_a_plain_capital_is_none(
    book, client, tmp_path
):
    with veduta.open(book.store, client=client) as collection:
        motifs = collection.discover(work=tmp_path / "work")
    figures = list(map(Book.figure, range(8)))
    found = [
        sorted(
            n
            for match in motif.matches
            for n, (name, box, _) in enumerate(figures)
            if match.image == name and match.box.overlap(box) > 0.8
        )
        for motif in motifs
    ]
    assert sorted(found) == [[0, 1], [4, 6]]
    stamp = motifs[found.index([4, 6])]
    assert abs((stamp.matches[0].angle - stamp.matches[1].angle) % 360 - 70) <= 2


def test_a_stamp_is_followed_to_a_page_on_which_it_is_no_figure(own_book, client, tmp_path):
    sheet, box = Image.open(path := own_book.folder / "b/2.png"), veduta.Box(300, 500, 260, 260)
    sheet.paste(design(4, 260, is_round=True).point(lambda tone: 30 + tone * 200 // 255), box[:2])
    sheet.save(path)
    veduta.index(own_book.folder, store := tmp_path / "store.zarr", zones=own_book.zones, client=client)
    with veduta.open(store, client=client) as collection:
        found = [{match.image: match.box for match in motif.matches} for motif in collection.discover()]
    (boxes,) = (boxes for boxes in found if "b/2.png" in boxes)
    assert boxes["b/1.png"].overlap(Book.figure(7)[1]) > 0.8 < boxes["b/2.png"].overlap(box)


def test_red_ink_is_deeper_than_black_ink_of_its_grey_and_grey_pictures_stay():
    (page := Image.new("RGB", (9, 1), (235, 225, 200))).putpixel((0, 0), (215, 140, 120))
    page.putpixel((1, 0), (166, 160, 142))
    red, faded, paper = inked(page)[0, :3]
    assert paper - red > 2 * (paper - faded) > 0
    assert np.abs(inked(grey := page.convert("L")) - np.asarray(grey)).max() <= 1


@pytest.mark.parametrize(("mirrored_score", "kinds"), [(1.0, [LINES]), (2.0, [])])
def test_a_faint_stamp_is_a_ghost_only_if_it_fits_no_better_unmirrored(mirrored_score, kinds):
    boxes = [[10, 10, 90, 90], [200, 50, 90, 90]]
    ghost = (1, 2), mirrored_score, boxes, np.diag([-1, 1, 1]), GHOST
    pairs = Pairs.of([ghost, ((2, 1), 1.5, boxes[::-1], np.eye(3), LINES)])
    assert without_ghosts(pairs).kinds.tolist() == kinds


def test_several_stores_are_discovered_and_linked_as_one(book, client, remote, tmp_path, tiny_defaults):
    stores = [str(tmp_path / f"{name}.zarr") for name in "ab"]
    for name, store in zip("ab", stores, strict=True):
        facts = {"zones": book.zones, "metadata": book.root / "facts.csv"}
        veduta.index(book.folder, store, include=f"{name}/*", client=client, **facts)
    both = stores[0], "--also", stores[1], "--work", tmp_path / "work"
    found = json.loads(remote("discover", *both, "--json", "--html", tmp_path / "motifs.html").out)
    places = [[(match["store"], match["image"]) for match in motif["matches"]] for motif in found["motifs"]]
    assert [(stores[0], "a/2.png"), (stores[1], "b/1.png")] in places
    with veduta.open(stores, client=client) as collection:
        (link,) = collection.links("printer", work=tmp_path / "work")
    assert {link.source, link.target} == {"Rigaud", "=Larcher"}
    assert not list(tmp_path.glob("*.zarr/discovery"))
