import openpyxl
import pytest

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.sources.tables import QueryRow, read_queries, read_truth

HEADER = "query,image,x,y,width,height,domain\n"
CLEAN = HEADER + "café,q/a.jpg,10.5,20,300,1200,art\n007,b.png,,,,,\n"


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


FORMS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("10.5", "10,5"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and quotes": CLEAN.replace("q/a.jpg", '"q/a.jpg"').replace(",", " , "),
    "other names": CLEAN.replace(HEADER, "Query,IMAGE,Left,Top,Width (px),h,Domain\n"),
    "title and empty rows": 'The "best; queries,,\n\n' + CLEAN.replace("\n", "\n,,,,,,\n \n"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "short row": CLEAN.replace(",,,,,", ""),
    "missing values": CLEAN.replace(",,,,,", ",NA,NA,NA,NA,"),
    "backslashes": CLEAN.replace("/", "\\"),
    "quoted decimal comma": CLEAN.replace("10.5", '"10,5"'),
    "thousands": CLEAN.replace("1200", '"1,200.00"'),
    "spaced thousands and a unit": CLEAN.replace("1200", "1\u00a0200 px"),
    "comment and second header": CLEAN.replace("007", "# more\n" + HEADER + "007"),
    "notes": CLEAN.replace("domain", "domain,notes").replace("art", 'art,"two\nlines, ""quoted"""'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_queries(table, tmp_path, form):
    first = QueryRow("café", tmp_path / "q/a.jpg", (10.5, 20, 300, 1200), "art")
    assert read_queries(table(FORMS[form])) == ([first, QueryRow("007", tmp_path / "b.png", None, "")], [])


def test_two_columns_in_any_order(table, tmp_path):
    rows, bad = read_queries(table('image,query\n"a, b.jpg",one\n'))
    assert (rows, bad) == ([QueryRow("one", tmp_path / "a, b.jpg", None, "")], [])


def test_line_break_in_a_name_is_a_space(table):
    rows, bad = read_queries(table('query,image\n"west\nfront",a.jpg\n'))
    assert ([row.name for row in rows], bad) == (["west front"], [])


@pytest.mark.parametrize(
    ("row", "name", "reason"),
    [
        ("q,a.jpg,1,2,,,", "q", "line 3: the box lacks width, height"),
        ("q,a.jpg,1,2,wide,4,", "q", "width is 'wide', which is not a number"),
        ("q,a.jpg,1,2,inf,4,", "q", "not a number"),
        ("q,a.jpg,1,2,0,4,", "q", "must be above 0"),
        ('q,a.jpg,1,2,"1,200",4,', "q", "ambiguous; write 1200 or 1,2000"),
        ("q,a.jpg,1,5,2,30,40,art", "q", "8 cells and the header 7"),
        ("q,a.jpg,1,5,2,30,40,", "q", "8 cells and the header 7"),
        ("q,,1,2,3,4,", "q", "the image cell is empty"),
        (",a.jpg,1,2,3,4,", "line 3", "the query cell is empty"),
        ("first,b.jpg,,,,,", "line 3", "'first' is already used on line 2"),
        ('q,a.jpg,1,2,3,4,"art', "line 3", "quotation mark is not closed"),
    ],
)
def test_bad_row_is_named_and_the_others_are_kept(table, row, name, reason):
    rows, bad = read_queries(table(f'{HEADER}first,a.jpg\n{row}\nlast,"a.jpg"\n'))
    assert [row.name for row in rows] == ["first", "last"]
    assert [entry[0] for entry in bad] == [name]
    assert reason in bad[0][1]


def test_point_before_three_digits_is_decimal_only_among_commas(table):
    text = HEADER + "q,a.jpg,1.250,2,3,4,\n"
    assert read_queries(table(text))[0][0].box == (1.25, 2, 3, 4)
    assert "ambiguous" in read_queries(table(text.replace(",", ";")))[1][0][1]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("\n", "is empty"),
        (HEADER, "no rows"),
        ("name,file\na,b.jpg\n", "columns query and image.*'name,file'"),
        ("query,image,x,y\na,b.jpg,1,2\n", "no column width, height"),
        ("query,image,x1,y1,x2,y2\na,b.jpg,1,2,3,4\n", "no column x, y, width, height"),
        ("query,image,Image\na,b.jpg,c.jpg\n", "more than one column for image"),
    ],
)
def test_unusable_table(table, text, reason):
    with pytest.raises(InputError, match=reason):
        read_queries(table(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused(table, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_queries(table(CLEAN, encoding))


def test_absent_table(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_queries(tmp_path / "absent.csv")


def test_truth_is_grouped_by_query_and_image(table):
    text = "Query;Image;X;Y;Width;Height\na;c/1.jpg;1;2;3;4\nb;c/2.jpg;0;0;9,6;9\na;c\\1.jpg;5;6;7;8\n"
    assert read_truth(table(text)) == {
        "a": {"c/1.jpg": [Box(1, 2, 3, 4), Box(5, 6, 7, 8)]},
        "b": {"c/2.jpg": [Box(0, 0, 10, 9)]},
    }


def test_bad_truth_is_an_error(table):
    with pytest.raises(InputError, match="line 3: the box is missing"):
        read_truth(table(CLEAN))
    with pytest.raises(InputError, match="no column width, height"):
        read_truth(table("query,image,x,y\na,b.jpg,1,2\n"))


def test_truth_may_have_no_boxes_at_all(table):
    assert read_truth(table("query,image\na,b.jpg\n")) == {"a": {"b.jpg": []}}


@pytest.mark.parametrize("name", ["~draft.jpg", "~", "a\rb.jpg", "a\r\nb.jpg"])
def test_odd_file_names(table, tmp_path, name):
    (tmp_path / name).touch()
    path = table(f'{HEADER}q,"{name}",1,2,3,4,\n')
    assert (read_queries(path)[0][0].image, list(read_truth(path)["q"])) == (tmp_path / name, [name])


def test_accents_in_either_spelling(table, tmp_path):
    (tmp_path / "caf\u00e9.jpg").touch()
    (row,), _ = read_queries(table("query,image\ncafe\u0301,cafe\u0301.jpg\n"))
    assert (row.name, row.image.exists()) == ("caf\u00e9", True)


def test_workbook(table, tmp_path):
    book = openpyxl.Workbook()
    for row in HEADER.split(","), ["café", "q/a.jpg", 10.5, 20, 300.0, 1200, "art"], ["007", "b.png"]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_queries(tmp_path / "t.xlsx") == read_queries(table(CLEAN))
