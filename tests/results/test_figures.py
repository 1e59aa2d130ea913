"""Listing and exporting a collection's figures."""

import csv
import json
import zipfile

import numpy as np
import pytest
from books import FIGURES, Book
from PIL import Image
from pycocotools.coco import COCO

import veduta

EVERY = sorted(map(Book.figure, range(len(FIGURES))), key=lambda figure: (figure[0], figure[1].y))


@pytest.fixture(scope="module")
def opened(book):
    with veduta.open(book.store) as collection:
        yield collection


def test_figures_come_in_the_order_of_the_pages_with_their_facts(opened):
    figures = opened.figures()
    assert [(figure.image, figure.box, figure.kind) for figure in figures] == EVERY
    assert list(figures.to_dataframe())[:9] == ["image", *veduta.Box._fields, "kind", "score", "page", "date"]
    assert figures[0].metadata["printer"] == "Rigaud"


def test_figures_are_chosen_by_kind_size_and_filters(opened):
    assert [figure.image for figure in opened.figures("Stamps", date="1600..1700")] == ["b/1.png"] * 2
    assert len(opened.figures(["initial", "stamp"], min_size=64)) == len(FIGURES) - 2
    with pytest.raises(veduta.InputError, match="The kinds are initial, ornament, picture, stamp"):
        opened.figures("stanp")


def test_the_command_writes_every_form(book, run, tmp_path):
    files = {
        flag: tmp_path / name for flag, name in [("csv", "f.csv"), ("html", "f.html"), ("coco", "c.json")]
    }
    files |= {"annotations": tmp_path / "a.json", "crops": tmp_path / "crops"}
    done = run("figures", book.store, *(part for flag, file in files.items() for part in (f"--{flag}", file)))
    assert "initial 5, stamp 3" in done.out
    header, *rows = csv.reader(files["csv"].read_text().splitlines())
    assert header[:8] == ["image", "x", "y", "width", "height", "kind", "score", "page"]
    assert [(row[0], tuple(map(int, row[1:5])), row[5]) for row in rows] == EVERY
    assert rows[-1][header.index("printer")] == "'=Larcher"
    coco = COCO(files["coco"])
    assert {coco.cats[id]["name"]: len(coco.getAnnIds(catIds=id)) for id in coco.cats} == {
        "initial": 5,
        "stamp": 3,
    }
    targets = {item["target"] for item in json.loads(files["annotations"].read_text())["items"]}
    assert targets == {f"{name}#xywh={','.join(map(str, box))}" for name, box, _ in EVERY}
    assert files["html"].read_text().count("<img") == len(FIGURES)
    name, (x, y, width, height), _ = EVERY[0]
    original = Image.open(book.folder / name).convert("L").crop((x, y, x + width, y + height))
    assert (
        np.abs(
            np.subtract(Image.open(min(files["crops"].iterdir())).convert("L"), original, dtype=int)
        ).mean()
        < 3
    )


def test_the_csv_is_a_table_of_zones(opened, book, client, tmp_path):
    veduta.write_csv(opened.figures("stamp"), tmp_path / "stamps.csv")
    veduta.index(
        book.folder, tmp_path / "s.zarr", zones=tmp_path / "stamps.csv", resolution=128, client=client
    )
    with veduta.open(tmp_path / "s.zarr") as collection:
        assert [figure.box for figure in collection.figures()] == [
            figure.box for figure in opened.figures("stamp")
        ]


def test_a_crop_comes_from_the_store_once_its_file_is_gone(own_book, client, tmp_path):
    (own_book.folder / "b/2.png").unlink()
    veduta.index(own_book.folder, own_book.store, client=client)  # so that the store names this copy's folder
    (own_book.folder / "b/1.png").unlink()
    with (
        veduta.open(own_book.store) as collection,
        pytest.warns(UserWarning, match="b/1.png is cut from the store"),
    ):
        veduta.write_crops(collection.figures(), tmp_path / "crops.zip")
    assert len(zipfile.ZipFile(tmp_path / "crops.zip").namelist()) == len(FIGURES)


def test_a_store_without_figures_says_how_to_get_them(store, run):
    run("figures", store).refused("--features dino", "--zones")
