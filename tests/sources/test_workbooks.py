"""Workbooks as their sheets show them."""

from datetime import date, datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.sources.catalogue import read_catalogue
from veduta.sources.tables import read_queries

DAY = date(1850, 3, 4)


def workbook(*rows):
    """A cell is a value, or a value with its number format."""
    book = openpyxl.Workbook()
    for y, row in enumerate(rows, 1):
        for x, cell in enumerate(row, 1):
            value, code = cell if isinstance(cell, tuple) else (cell, None)
            written = book.active.cell(y, x, value)
            written.number_format = code or written.number_format
    return book


@pytest.fixture
def read(tmp_path):
    def read(book):
        book.save(tmp_path / "t.xlsx")
        return read_catalogue(tmp_path / "t.xlsx", "/photos")

    return read


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_typed_dates_of_any_year(read, epoch):
    days = DAY, date(1899, 12, 1), date(1900, 1, 5), date(1903, 2, 28), date(1950, 6, 1)
    book = workbook(["image", "date"], *([str(day), day] for day in days))
    book.epoch = epoch
    table = read(book)
    assert [table.origin(str(day), Origin()).date for day in days] == list(map(str, days))


SHOWN = [
    (412, "0000", "0412"),
    (412, '"RP-"00000', "RP-00412"),
    (123456, "000\\-000", "123-456"),
    (1904.1, "0.00", "1904.10"),
    (2.675, "0.0#", "2.68"),
    (0.5, "#.0", ".5"),
    (1234567.8, "#,##0", "1,234,568"),
    (1250, '_-* #,##0.00\\ [$€-407]_-;[Red]\\-#,##0.00;"-"', "1,250.00 €"),
    (-3, "0.0;(0.0)", "(3.0)"),
    (-3, "00", "-03"),
    (0.256, "0%", "26%"),
    (1850, '"c. "General', "c. 1850"),
    (0.1 + 0.2, "General", "0.3"),
    (1850, "@", "1850"),
    (12500, "0.00E+00", "12500"),
    (DAY, "yyyy", "1850"),
    (DAY, "mmmm yyyy", "March 1850"),
    (DAY, "mmm-yy", "1850-03"),
    (DAY, "[$-409]d\\ mmm\\ yyyy;@", "4 Mar 1850"),
    (DAY, "dd/mm/yyyy", "1850-03-04"),
    (DAY, "mm.dd.yyyy", "1850-03-04"),
    (DAY, "mm-dd-yy", "1850-03-04"),
    (DAY, "dddd, mmmm d, yyyy", "1850-03-04"),
    (DAY, "d-mmm", "4-Mar"),
    (datetime(1950, 3, 4, 9, 30), "yyyy-mm-dd h:mm", "1950-03-04T09:30:00"),
]


def test_cells_read_as_their_formats_show_them(read):
    table = read(workbook(["image", "cell"], *([f"n{n}", case[:2]] for n, case in enumerate(SHOWN))))
    assert [cell for (cell,) in table.rows.values()] == [shown for _, _, shown in SHOWN]


def test_a_key_keeps_its_zeros_and_a_measure_its_digits(read, tmp_path):
    table = read(workbook(["image", "Latitude"], [(412, "0000"), (45.4381, "0.0")]))
    assert table.facts("0412.jpg") == {"Latitude": "45.4381"}
    box = [(1200.5, "#,##0")] * 4
    workbook(["query", "image", "x", "y", "w", "h"], [(7, "000"), "a.jpg", *box]).save(tmp_path / "q.xlsx")
    (query,), _ = read_queries(tmp_path / "q.xlsx")
    assert (query.name, query.box) == ("007", (1200.5,) * 4)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_only_visible_sheets_count(read, state):
    book = workbook(["image", "date"], ["a.jpg", 1990])
    book.active.sheet_state = state
    book.create_chartsheet("Chart").add_chart(BarChart())
    prints = book.create_sheet("Prints")
    prints.append(["Nothing yet"])
    book.active = prints
    with pytest.raises(InputError, match="needs a header"):
        read(book)
    prints.append(["image", "date"])
    prints.append(["a.jpg", 1850])
    table = read(book)
    assert (table.facts("a.jpg"), table.remarks) == ({"date": "1850"}, ())


def test_a_merged_cell_has_its_format_in_each_row(read):
    book = workbook(["image", "date"], ["a.jpg", (DAY, "yyyy")], ["b.jpg"])
    book.active.merge_cells("B2:B3")
    assert read(book).rows == {"a.jpg": ("1850",), "b.jpg": ("1850",)}


def test_a_formula_that_was_never_calculated_is_named(read):
    table = read(workbook(["image", "date"], ["a.jpg", (None, "0000")], ["b.jpg", "=1800+50"]))
    assert "no saved value, and count as empty: 1, such as B3." in table.remarks[0]
