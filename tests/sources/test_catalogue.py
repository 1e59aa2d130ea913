"""The user's table: its forms, its keys and columns, and what the summary says of it."""

import csv
import math
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.sources import catalogue_keys
from veduta.sources.catalogue import Catalogue, choose, read_catalogue
from veduta.sources.catalogue_notes import notes
from veduta.sources.degrees import parse_degrees

SCANNED = Origin("2020-01-01T00:00:00", 1.0, 2.0)


@pytest.fixture
def read(tmp_path):
    def read(table, images=("a.jpg",), columns=None):
        if isinstance(table, str):
            (path := tmp_path / "t.csv").write_bytes(table.encode())
            table = path
        given = read_catalogue(table, "/photos", columns)
        catalogue_keys.check(given, images)
        return catalogue_keys.place(choose(given, columns), images, images)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFile Name;Title\r\n\r\n;\r\n.\\a\\b.jpg ; Rialto, west\r\n",
        'Inventory\n\ntitle,id_,path\n"Rialto, west",,/photos/a/b.jpg\n',
        "image\tTitle\t\nb.jpg\tRialto, west\t\nb.jpg\tRialto, west\n",
        'image , title\r"b.jpg" , "Rialto, west" \r',
    ],
)
def test_tables_as_they_are_saved(read, text):
    assert list(read(text, ["a/b.jpg"]).facts("a/b.jpg").values()) == ["Rialto, west"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title,year\na,1", "column image"),
        ("image,a\nx.jpg,1,2", "line 2"),
        ('image,a\nx.jpg,"1\ny.jpg,2', "line 2: a quotation mark"),
        ('image,a\nx.jpg,"Rialto" in fog', "quotation mark"),
        ("image,a\nx.jpg,1\nx.jpg,2", "already has a row"),
        ("image,a\nx.jpg,1", "2 files have that name"),
        ("image,a\nx,1", "2 files have that name"),
        ("image,a\ny,1", "No row"),
        ("image,a\n", "no rows"),
    ],
)
def test_unusable_tables(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, ["a/x.jpg", "b/x.jpg"])


@pytest.mark.parametrize(
    ("key", "images", "named"),
    [
        ("0412", "p/0412.jpg p/04120.jpg", "p/0412.jpg"),
        ("p/0412", "p/0412.jpg p/0412.tif q/0412.jpg", "p/0412.jpg p/0412.tif"),
        ("RP-P.1904.12", "p/RP-P.1904.12.jpg p/RP-P.1904.jpg", "p/RP-P.1904.12.jpg"),
        ("box", "box/1.jpg box/in/2.jpg box2/1.jpg p/box.jpg", "box/1.jpg box/in/2.jpg"),
        ("P\\Box\\", "p/box/1.jpg p/1.jpg", "p/box/1.jpg"),
        ("IMG_1.JPG", "p/img_1.jpg", "p/img_1.jpg"),
        ("A.jpg", "p/A.jpg p/a.jpg", "p/A.jpg"),
        ("cafe\u0301.jpg", "caf\u00e9.jpg", "caf\u00e9.jpg"),
        ("caf\u00e9", "p/cafe\u0301.jpg", "p/cafe\u0301.jpg"),
        ("l\u2019\ufb01n\u200b\u20131.jpg", "l'fin-1.jpg", "l'fin-1.jpg"),
        ("~draft.jpg", "~draft.jpg draft.jpg", "~draft.jpg"),
        ("a\rb.jpg", "a\rb.jpg a\nb.jpg", "a\rb.jpg"),
    ],
)
def test_keys(read, key, images, named):
    table = read(f'image,title\n"{key}",T\n', images := images.split(" "))
    assert [image for image in images if table.facts(image)] == named.split(" ")
    assert len(notes(table, images)) == 1


def test_a_folder_fills_empty_cells_and_covers_later_images(read):
    table = read("image,title,date\nbox,Box,1850s\nbox/1.jpg,One,\n", ["box/1.jpg"])
    table = catalogue_keys.place(table, ["box/1.jpg", "box/2.jpg"], ["box/2.jpg"])
    assert (table.rows["box/1.jpg"], table.rows["box/2.jpg"]) == (("One", "1850s"), ("Box", "1850s"))


@pytest.mark.parametrize(
    "heading", ["Year", "dc.date", "Date Created", "dc.date.issued[en_US]", "dcterms:created"]
)
def test_date_headings(read, heading):
    table = read(f"image,Date scanned,{heading}\na.jpg,2020,1850\n")
    assert table.origin("a.jpg", SCANNED) == ("1850", 1, 2)
    assert f"the date from {heading!r}, the latitude from EXIF" in notes(table, ["a.jpg"])[-1]


def test_columns_are_chosen_and_stored(read, tmp_path):
    text = "Shelfmark,Date,Made\na,2020,1850\n"
    table = read(text, columns=["image=shelfmark", "Date=MADE"])
    assert "the date from 'Made' (not 'Date')" in notes(table, ["a.jpg"])[-1]
    stored = Catalogue.read(str(tmp_path), table.write(str(tmp_path)))
    assert stored.origin("a.jpg", SCANNED).date == "1850"
    assert choose(stored, "date=").origin("a.jpg", SCANNED) == SCANNED
    assert choose(stored, {"date": "Date"}).write(str(tmp_path)) != table.write(str(tmp_path))
    for columns, cause in [
        ("date=When", "Date, Made"),
        ("Made", "ROLE=HEADING"),
        ("image=Made", "--metadata"),
    ]:
        with pytest.raises(InputError, match=cause):
            choose(stored, columns)


@pytest.mark.parametrize("cell", ["", "n.d.", "undated", "38000"])
def test_an_undated_row_does_not_take_the_date_of_the_scan(read, cell):
    table = read(f"image,date\na.jpg,{cell}\n")
    assert (table.origin("a.jpg", SCANNED), table.origin("b.jpg", SCANNED)) == (("", 1, 2), SCANNED)


def test_the_summary_counts_what_was_not_used(read):
    rows = "a,38000,x,\nb,38000,,\nc,Edo,,\nd,1810-12,,north\ne,n.d.,,\nf,c. 1850,,\n,1850,,\n"
    images = [f"{name}.jpg" for name in "abcde"]
    expected = [
        "name no image: 1, such as f.",
        "unclear, and pass no filter: 3, such as '38000', 'Edo'.",
        "read as a month, and not as a span of years: 1, such as '1810-12'.",
        "lat that are unclear, and pass no filter: 1, such as 'north'.",
        "half a position: 1, such as d.jpg",
        "Column 3 of the metadata has no heading",
        "name no file: 1, as on line 8",
        "the date from 'date', the latitude from 'lat'",
    ]
    for part, note in zip(expected, notes(read("image,date,,lat\n" + rows, images), images), strict=True):
        assert part in note


def test_a_day_number_may_look_like_a_year(read):
    table = read("image,date\na,1520\nb,3716\n", images := ["a.jpg", "b.jpg"])
    assert "day numbers: 1, such as '1520'" in notes(table, images)[1]


def test_a_repeated_heading_is_several_values(read):
    table = read("image,Subject,date,subject,date\na.jpg,bridges,1850,canals,1870\n")
    assert table.facts("a.jpg") == {"Subject": "bridges; canals", "date": "1850; 1870"}
    assert table.origin("a.jpg", SCANNED).date == "[1850,1870]"


@pytest.mark.parametrize(
    "text",
    [
        *("-45.438", "45,438 S", "-4.5438E+01", "45°26'17\"S", "S 45° 26\u2032 17\u2033", "-45 26 17"),
        *("45:26:17S", "45°26.28'S", "45º26\u201917\u2019\u2019 s", "45 deg 26' 17.00\" S", "S0452617"),
    ],
)
def test_degrees(text):
    assert parse_degrees(text, 90) == pytest.approx(-45.438, abs=1e-4)


@pytest.mark.parametrize(
    "text", ["45°61'N", "45.5°30'", "91", "12°20'E", "N 45 S", "45.4, 12.3", "45d26m17s"]
)
def test_what_is_no_latitude(text):
    assert math.isnan(parse_degrees(text, 90))


TYPED = [
    ["image", "date", "year", "lat", "subject"],
    [412.0, datetime(1904, 2, 28), 1850.0, 45.438, "two\nlines"],
    ["b.jpg", None, None, None, None],
    ["c.jpg", date(1910, 1, 2), 1860, -1, "x"],
]
AS_TYPED = [
    TYPED[0],
    ["412", "1904-02-28", "1850", "45.438", "two\nlines"],
    ["b.jpg", "", "", "", ""],
    ["c.jpg", "1910-01-02", "1860", "-1", "x"],
]


@pytest.fixture
def plain(tmp_path):
    with (tmp_path / "plain.csv").open("w", newline="") as file:
        csv.writer(file).writerows(AS_TYPED)
    return read_catalogue(tmp_path / "plain.csv", "/photos")


def test_a_workbook_reads_as_its_csv(plain, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for sheet in book.create_sheet("Prints"), book.create_sheet("Maps"):
        for row in [["Inventory"], [], *TYPED]:
            sheet.append(row)
    book.save(tmp_path / "t.XLSX")
    table = read_catalogue(tmp_path / "t.XLSX", "/photos")
    assert table == plain
    assert "and not: Maps" in table.remarks[0]
    book["Prints"].merge_cells("B4:B5")
    book.save(tmp_path / "t.xlsx")
    assert read_catalogue(tmp_path / "t.xlsx", "/photos").facts("b.jpg") == {"date": "1904-02-28"}
    (tmp_path / "t.xlsx").write_text("image,a\n")
    with pytest.raises(InputError, match="as a workbook"):
        read_catalogue(tmp_path / "t.xlsx", "/photos")


def test_a_data_frame_reads_as_its_csv(plain):
    frame = pd.DataFrame(TYPED[1:], columns=TYPED[0]).astype({"lat": np.float32, "date": "datetime64[s]"})
    for form in frame, frame.set_index("image"), frame.astype({"year": "Int64", "subject": "category"}):
        assert read_catalogue(form, "/photos") == plain
    listed = pd.DataFrame({"image": ["a.jpg"], "subject": [["bridges", "canals"]]})
    assert read_catalogue(listed, "/photos").facts("a.jpg") == {"subject": "bridges; canals"}
    with pytest.raises(InputError, match="not a dict"):
        read_catalogue({"image": []}, "/photos")


def test_a_table_whose_name_starts_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.csv").write_text("image,a\nx.jpg,1\n")
    assert read_catalogue("~draft.csv", "/photos").facts("x.jpg") == {"a": "1"}


DC, TROPY = "http://purl.org/dc/elements/1.1/", "https://tropy.org/v1/tropy#"


def tropy_export(root, *lines):
    photo = f"{TROPY}path,{DC}date,{TROPY}note"
    return "\n".join([f"{DC}title,{DC}date,{TROPY}tag,{photo},{photo}", *lines]).replace("ROOT", root)


@pytest.mark.parametrize("root", ["/photos/", "/Users/ann/Archive/", "C:\\Archive\\", ""])
def test_a_tropy_export_needs_no_choice_of_columns(read, root):
    text = tropy_export(
        root,
        'Letter,1850,"ink, seal",ROOTbox/a.jpg,2020,recto,ROOTbox/b.jpg,2021,verso',
        "Deed,1904,,ROOTa.pdf,2020,one,ROOTa.pdf,2020,two",
        "Card,,,ROOTa.jpg,2020,",
    )
    table = read(text, images := ["box/a.jpg", "box/b.jpg", "a.pdf", "a.jpg"])
    assert [table.origin(image, SCANNED).date for image in images] == ["1850", "1850", "1904", ""]
    assert list(table.facts("box/b.jpg").values()) == ["Letter", "1850", "ink; seal", "2021", "verso"]
    assert table.facts("a.pdf")[f"{TROPY}note"] == "one; two"
    assert ("taken to be the indexed folder" in notes(table, images)[0]) == (root not in ("/photos/", ""))


def test_a_line_may_name_several_pictures(read):
    table = read("image,image,title\na.jpg,b.jpg,Letter\n,c.jpg,Card\n", ["a.jpg", "b.jpg", "c.jpg"])
    assert table.rows == {"a.jpg": ("Letter",), "b.jpg": ("Letter",), "c.jpg": ("Card",)}


def test_a_file_of_another_folder_does_not_lend_its_row(read):
    text = "image,title\n/old/a.jpg,A\n/old/b.jpg,B\n/other/c.jpg,C\n"
    table = read(text, images := ["a.jpg", "b.jpg", "c.jpg"])
    assert [table.facts(image) for image in images] == [{"title": "A"}, {"title": "B"}, {}]
    with pytest.raises(InputError, match="No row"):
        read("image,title\n/one/a.jpg,A\n/two/a.jpg,B\n")
