"""EXIF, the user's table, filters and copies."""

import csv
import io
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps
from PIL.ExifTags import GPS, IFD, Base

import veduta
from veduta.images.reader import file_origin
from veduta.kernels.features import copies

TABLE = """Image,City,Date,Lat,Lon,Note
scene-00.png,Venice,1904,45.434,12.339,=1+1
scene-01.png,Padua,28.02.1910,"45,406",11.877,<b>x
scene-02.png,venice,c. 1900,,,
absent.png,Rome,,,,
access/3.jpg,Bari,,,,
"""


def tagged(date="2009:07:15 10:30:00", north=(33, 51, 54), east=(151, 12, 36)):
    exif = Image.Exif()
    exif[Base.DateTime] = "2020:01:01 00:00:00"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = date
    sides = {GPS.GPSLatitudeRef: "S", GPS.GPSLongitudeRef: "E"}
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitude: north, GPS.GPSLongitude: east, **sides})
    return exif.tobytes()


@pytest.fixture(scope="module")
def archive(gallery, client, scene, tmp_path_factory):
    """Four scenes with a table, a photo with EXIF, and a master with a dozen smaller copies."""
    folder = gallery.copy(tmp_path_factory.mktemp("archive") / "images", 4)
    scene(500).save(folder / "sydney.jpg", exif=tagged())
    (master := scene(501, (1200, 900), largest=170)).save(folder / "master.tif")
    (folder / "access").mkdir()
    for n in range(12):
        master.resize((120 + 40 * n, 90 + 30 * n)).save(folder / f"access/{n}.jpg", quality=60)
    (folder / "facts.csv").write_text(TABLE)
    veduta.index(folder, folder / "store", features="hog", metadata=folder / "facts.csv", client=client)
    with veduta.open(folder / "store", client=client) as collection:
        yield folder, collection


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_exif(scene, tmp_path, suffix):
    scene(0, (64, 48)).save(path := tmp_path / f"photo.{suffix}", exif=tagged())
    assert file_origin(path) == ("2009-07-15T10:30:00", pytest.approx(-33.865), pytest.approx(151.21))


def test_blank_exif(scene, tmp_path):
    scene(0, (64, 48)).save(tmp_path / "a.jpg", exif=tagged("0000:00:00 00:00:00", (0, 0, 0), (0, 0, 0)))
    date, *position = file_origin(tmp_path / "a.jpg")
    assert (date, all(map(math.isnan, position))) == ("2020-01-01T00:00:00", True)


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"where": "city=VENICE"}, "00 02"),
        ({"where": {"City": ["Venice", "Padua"], "date": 1904}}, "00"),
        ({"date": "1904-06..1910"}, "00 01"),
        ({"date": "1905-2009"}, "01 sydney"),
        ({"date": (None, "1910-02-27")}, "00 02"),
        ({"near": "45.44,12.33,30mi"}, "00 01"),
        ({"near": (45.44, 12.33, 30)}, "00"),
        ({"near": "33.9S, 151.2E, 9 km"}, "sydney"),
        ({"include": "scene*", "exclude": ["*-00.png", "*-02.png"]}, "01 03"),
        ({"date": 1800}, ""),
        ({"date": "..1900"}, "02"),
        ({"date": "191-"}, "01"),
        ({"where": "city~ADU"}, "01"),
    ],
    ids=str,
)
def test_filters_apply_before_ranking(archive, case, filters, names):
    result = archive[1].search(case.query, top=2, **filters)
    assert sorted(match.image[:-4].removeprefix("scene-") for match in result.matches) == names.split()
    assert names or "passes the filters" in result.notes[-1]


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--where", "town=Venice", "City, Date"),
        ("--where", "Venice", "COLUMN=VALUE"),
        ("--date", "01/02/1904", "1904-02-28"),
        ("--date", "1914..1900", "ends before"),
        ("--near", "45,12,30", "unit"),
        ("--near", "95,12,30km", "latitude"),
    ],
)
def test_bad_filters(archive, remote, case, flag, value, cause):
    remote("search", archive[0] / "store", case.query, flag, value).refused(cause)


def test_metadata_show_as_text_in_every_form(archive, remote, case, tmp_path):
    result = archive[1].search(case.query)
    veduta.write_csv(result, text := io.StringIO())
    rows = {row["image"]: row for row in csv.DictReader(text.getvalue().splitlines())}
    assert (rows["scene-00.png"]["Note"], rows["sydney.jpg"]["latitude"]) == ("'=1+1", "-33.865000")
    padua = next(match for match in result.to_dict()["matches"] if match["image"] == "scene-01.png")
    assert (padua["date"], padua["position"]) == ("1910-02-28", [45.406, 11.877])
    assert result.to_xarray().metadata.sel(rank=1, field="City") == "venice"
    assert (
        "City: Padua" in remote("search", archive[0] / "store", case.query, "--html", tmp_path / "p.html").out
    )
    assert "&lt;b&gt;x" in (tmp_path / "p.html").read_text()


def test_table_warns_stays_and_follows_a_rename(small, remote, case, client, tmp_path):
    (tmp_path / "facts.csv").write_text(TABLE)
    told = remote("index", small.folder, small.store, "--metadata", tmp_path / "facts.csv").err
    assert "absent.png" in told
    assert "the date from 'Date'" in told
    (small.folder / case.image).rename(small.folder / "renamed.png")
    veduta.index(small.folder, small.store, client=client)
    again = veduta.index(small.folder, small.store, metadata=tmp_path / "facts.csv", client=client)
    assert "no image: 2, such as absent.png" in again.notes[0]
    veduta.compact(small.store, client=client)
    with veduta.open(small.store, client=client) as collection:
        best = collection.search(case.query).matches[0]
    assert (best.image, best.metadata) == ("renamed.png", {"City": "venice", "Date": "c. 1900"})


def test_copies_are_one_match_in_the_largest(archive):
    folder, collection = archive
    query = folder / "access/7.jpg", (100, 60, 200, 180)
    best, *others = collection.search(*query, top=3).matches
    assert (best.image, len(best.copies), len(others)) == ("master.tif", 12, 2)
    assert best.metadata == {"City": "Bari"}
    assert collection.search(*query, top=1).matches[0].copies == best.copies
    assert replace(best, metadata={"Copies": "2"}).facts.keys() == {"copies", "metadata Copies"}
    assert best.box.overlap(veduta.Box(300, 180, 600, 540)) > 0.85
    assert {m.image for m in collection.search(*query, top=13, all_copies=True).matches} == {
        best.image,
        *best.copies,
    }
    assert sorted(m.image[0] for m in collection.search(*query, exclude_source=True).matches) == ["s"] * 5


def test_pages_of_one_layout_are_no_copies():
    def page(seed):
        image, rng = Image.new("L", (300, 400), 240), np.random.default_rng(seed)
        for line in range(25):
            ImageDraw.Draw(image).text((30, 40 + 13 * line), "".join(rng.choice(list("aeinorst  "), 52)), 0)
        return image

    assert copies.are_copies(page(0), page(0).resize((150, 200)))
    assert not copies.are_copies(page(0), page(1))
    on_black_bed = [ImageOps.expand(page(seed), 90) for seed in (0, 1)]
    assert not copies.are_copies(*on_black_bed)
    assert copies.are_copies(on_black_bed[0], on_black_bed[0].reduce(2))


def test_a_column_is_chosen_for_the_stored_table(small, remote, case, client):
    frame = pd.DataFrame({"file": [case.image[:-4]], "Year": [2020.0], "Made": ["[ca. 1850]"]})
    assert "'Year'" in veduta.index(small.folder, small.store, metadata=frame, client=client).notes[-1]
    assert "'Made' (not 'Year')" in remote("index", small.folder, small.store, "--column", "date=made").err
    with veduta.open(small.store, client=client) as collection:
        result = collection.search(case.query, date="1850s")
    (match,) = result.matches
    assert (match.date, match.facts["Made"], match.facts["Year"]) == ("1850~", "[ca. 1850]", "2020")
    assert "having no date" in result.notes[0]
