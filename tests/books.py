"""A made-up book whose figures are small on their pages, with a table of them, and its store."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import veduta
from veduta.samples.pages import page

SIZE = 700, 980


def design(seed, side=240, is_round=False):
    """Strokes in a frame or a ring, which no other seed repeats."""
    rng, picture = np.random.default_rng(seed), Image.new("L", (240, 240), 255)
    pen = ImageDraw.Draw(picture)
    for _ in range(45):
        start = rng.uniform(40, 200, 2)
        pen.line([*start, *(start + rng.uniform(-35, 35, 2))], 0, 4)
    (pen.ellipse if is_round else pen.rectangle)((4, 4, 235, 235), None, 0, 3)
    return picture.resize((side, side), Image.Resampling.LANCZOS)


def capital(side):
    picture = Image.new("L", (side, side), 255)
    ImageDraw.Draw(picture).text(
        (side / 2, side / 2), "L", 0, ImageFont.load_default(side), "mm", stroke_width=2
    )
    return picture


FIGURES = [
    ("a/1.png", "initial", (60, 200), design(1, 64)),
    ("a/1.png", "initial", (400, 700), design(1, 64)),
    ("a/1.png", "initial", (60, 500), capital(60)),
    ("a/2.png", "initial", (300, 80), design(2, 64)),
    ("a/2.png", "stamp", (500, 800), design(3, 100, is_round=True)),
    ("a/2.png", "initial", (60, 500), capital(60)),
    (
        "b/1.png",
        "stamp",
        (90, 600),
        design(3, 100, is_round=True).rotate(70, Image.Resampling.BICUBIC, fillcolor=255),
    ),
    ("b/1.png", "stamp", (500, 100), design(4, 100, is_round=True)),
]
NAMES = "a/1.png", "a/2.png", "b/1.png", "b/2.png"


@dataclass(frozen=True)
class Book:
    root: Path

    @property
    def folder(self):
        return self.root / "pages"

    @property
    def store(self):
        return self.root / "pages.zarr"

    @property
    def zones(self):
        return self.root / "zones.csv"

    @staticmethod
    def figure(n):
        """The image, box and kind of one of FIGURES."""
        name, kind, corner, picture = FIGURES[n]
        return name, veduta.Box(*corner, *picture.size), kind


@pytest.fixture(scope="session")
def book(tmp_path_factory, client):
    """Tests leave it as it is."""
    book = Book(tmp_path_factory.mktemp("book"))
    for seed, name in enumerate(NAMES):
        (book.folder / name).parent.mkdir(parents=True, exist_ok=True)
        sheet = page(seed, {}, size=SIZE).convert("L")
        for _, _, corner, picture in (figure for figure in FIGURES if figure[0] == name):
            sheet.paste(picture.point(lambda tone: 30 + tone * 200 // 255), corner)
        sheet.save(book.folder / name, compress_level=1)
    rows = [
        ",".join(map(str, (name, *box, kind))) for name, box, kind in map(book.figure, range(len(FIGURES)))
    ]
    book.zones.write_text("\n".join(["image,x,y,width,height,kind", *rows, "b/2.png,,,,,"]))
    (book.root / "facts.csv").write_text("image,date,printer\na,1550,Rigaud\nb,1610,=Larcher\n")
    veduta.index(book.folder, book.store, zones=book.zones, metadata=book.root / "facts.csv", client=client)
    return book


@pytest.fixture
def own_book(book, tmp_path):
    """A copy, for a test to change."""
    return Book(shutil.copytree(book.root, tmp_path / "book"))
