"""Filters on a table that was stored as it was written, as every release stores it."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.pipeline.snapshot.filters import narrowed
from veduta.pipeline.snapshot.image_table import ImageTable
from veduta.sources.catalogue import Catalogue
from veduta.storage.shards import ImageRecord

ROWS = {
    "span.jpg": ("1801-1850", "Bridges; canals", "", "45°26'17\"N", "12°20'10\"E"),
    "after.jpg": ("after 1870", "canals and bridges", "x=y", "", ""),
    "either.jpg": ("1700 or 1860", "Cafe\u0301\u00a0d\u2019or", "", "", ""),
    "undated.jpg": ("", "canals", "", "", ""),
    "box/": ("185-", "", "", "", ""),
    "stem": ("c. 1855", "", "", "", ""),
}
NAMES = [
    "span.jpg",
    "after.jpg",
    "either.jpg",
    "undated.jpg",
    "box/in.jpg",
    "stem.tif",
    "scan.jpg",
    "gone.jpg",
]


def kept(**options):
    origins = [Origin("2020-01-01T10:00:00", math.nan, math.nan)] * 7 + [Origin()]
    records = [ImageRecord(name, "0", 0, 64, 48, 0, 0) for name in NAMES]
    catalogue = Catalogue(("Year", "subject", "a~b", "lat", "lon"), ROWS)
    snapshot = SimpleNamespace(
        table=ImageTable.in_memory(zip(records, origins, strict=True), catalogue),
        live=np.arange(8) < 7,
        once=lambda _, read: read(),
        keeping=np.flatnonzero,
    )
    rows, notes = narrowed(SimpleNamespace(stores=[snapshot], among=next), options)
    return " ".join(NAMES[row][:-4] for row in rows), notes


@pytest.mark.parametrize(
    ("date", "names"),
    [
        (1820, "span"),
        ("1850-12-31", "span box/in"),
        ("1851..1860", "either box/in stem"),
        ("1850s", "span box/in stem"),
        ("18th century", "either"),
        ("../1800", "either"),
        ("1871/..", "after scan"),
        ("1900..9999", "after scan"),
        (("2020-01-02", None), "after"),
        ("1750", ""),
    ],
)
def test_intervals_that_overlap(date, names):
    assert kept(date=date) == (names, ["Images that the filter left out for having no date: 1."])


@pytest.mark.parametrize("date", ["..", "n.d.", "1850 or 1860", "soon..1850", "1..2..3"])
def test_what_is_no_interval(date):
    with pytest.raises(InputError, match="is like"):
        kept(date=date)


def test_only_images_that_pass_the_other_filters_count_as_lacking():
    assert kept(date=1820, exclude="undated.jpg") == ("span", [])
    assert kept(near="45.438,12.336,50m", where="subject~canals") == (
        "span",
        ["Images that the filter left out for having no position: 2."],
    )


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("subject=canals", "span undated"),
        ("subject=bridges; canals", "span"),
        ("subject=canal", ""),
        ("subject=", "box/in stem scan"),
        ("subject~BRIDGE", "span after"),
        ("subject~", "span after either undated"),
        ({"subject~": ["and", "caf"]}, "after either"),
        (["subject~and", "Subject=canals"], "span after undated"),
        (["subject~canal", "year~after"], "after"),
        ("subject=caf\u00e9 d'or", "either"),
        ("a~b=x=y", "after"),
        ("subject=~", ""),
        ("subject~x=y", ""),
    ],
    ids=str,
)
def test_where(where, names):
    assert kept(where=where) == (names, [])
