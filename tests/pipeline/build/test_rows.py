"""The rows of the catalogue stay with their pictures."""

import pytest
from stores import Archive

from veduta.pipeline.build import cataloguing
from veduta.sources.catalogue import Catalogue

pytestmark = pytest.mark.slow


@pytest.fixture
def archive(tmp_path, client):
    return Archive(tmp_path, client)


def pairs(text):
    return dict(pair.split("=") for pair in text.split())


def digest(content):
    return content.encode().hex().ljust(64, "0")


@pytest.mark.parametrize(
    ("rows", "runs", "titles"),
    [
        ("1=A", "1=a x/1=b | 1=a x/1=b", "1=A"),
        ("1=A", "x/1=a | x/1=a y/1=b", "x/1=A"),
        ("1=A 2=B", "1=a | 1=a x/2=b", "1=A x/2=B"),
        ("1=A", "1=a x/1=b | x/1=b", ""),
        ("x/1=A x/2=B", "x/1=a x/2=b | y/1=a y/2=b", "y/1=A y/2=B"),
        # Edits
        ("1=A", "1=a | 1=a'", "1=A"),
        ("1=A", "1=a | 2=a'", "2=A"),
        ("1=A", "1=a | 1=b", ""),
        ("1=A", "1=a | 1=b | 1=a", "1=A"),
        ("1=A", "1=a | 1=a' backup=a", "1=A backup=A"),
        ("1=A", "1=a 2=b 3=c | 1=b 2=c", ""),
        ("1=A", "1=a 2=b | 2=b | 1=a' 2=b", "1=A"),
        ("1=A", "1=a 2=b | 1=? 2=b | 1=a' 2=b", "1=A"),
        ("1=A", "1=a 2=b | 1=? 2=b | 1=c 2=b", ""),
        # Vacated names
        ("1=A", "1=a 2=b | 2=b | 1=c 2=b", ""),
        ("1=A", "1=a | 2=a 1=b", "2=A"),
        ("1=A", "1=a | 2=a | 2=a 1=b", "2=A"),
        ("1=A", "1=a 2=b | 1=? 2=b | 2=b | 1=c 2=b", ""),
        ("1=A", "1=a 2=b | 2=b | 1=c 2=b | 1=c 2=b 3=a", "3=A"),
        # Chains and swaps, at once and by steps
        ("1=A 2=B", "1=a 2=b | 2=a 3=b", "2=A 3=B"),
        ("1=A 2=B", "1=a 2=b | 1=b 2=a", "1=B 2=A"),
        ("1=A", "1=a 2=b | 1=b 2=a", "2=A"),
        ("1=A 2=B", "1=a 2=b | 2=b | 1=b | 1=b 2=a", "1=B 2=A"),
        ("1=A 2=B", "1=a 2=b | 2=a | 2=a 3=b", "2=A 3=B"),
        ("1=A", "1=a 2=b | 2=b | 2=b 3=a", "3=A"),
        # Copies
        ("1=A", "1=a | 1=a 2=a", "1=A"),
        ("1=A", "1=a | 1=a 2=a | 2=a", "2=A"),
        ("1=A", "1=a 3=b | 3=b | 2=a 3=b | 1=a 2=a 3=b", "1=A 2=A"),
        ("1=A 2=B", "1=a 2=a | 1=a | 1=a 3=a", "1=A 3=B"),
        ("1=A 2=A", "1=a 2=a | 1=a | 1=a 3=a", "1=A 3=A"),
        ("1=A 2=B", "1=a 2=a 3=b | 3=b | 2=a 3=b", "2=B"),
        ("x/1=A y/2=B", "x/1=a y/2=a | z/1=a w/2=a", "z/1=A w/2=B"),
    ],
)
def test_rows_stay_with_their_pictures(rows, runs, titles):
    """Files are written as name=content. A prime marks a retouched picture, and ? an unreadable file."""
    table, before = Catalogue(("title",), {key: (title,) for key, title in pairs(rows).items()}), {}
    for files in map(pairs, runs.split("|")):
        after = {name: digest(content) for name, content in files.items() if content != "?"}
        moves = cataloguing.Moves(before, after, files, {digest("a'"): {digest("a")}})
        table, _ = cataloguing.tie(table, moves, None if before else Catalogue((), {}))
        before = after
    assert {name: table.facts(name)["title"] for name in after if table.facts(name)} == pairs(titles)


@pytest.fixture
def three(archive):
    for n in range(3):
        archive.put(f"{n}.tif", n)
    archive.index(metadata=archive.table({"0.tif": "A", "1.tif": "B"}))
    return archive


@pytest.mark.parametrize("table", ["kept", "given again", "edited elsewhere"])
def test_new_picture_under_a_vacated_name_and_a_rename_over_two_runs(three, table):
    (three.folder / "0.tif").rename(three.root / "away")
    three.index()
    titles = {"0.tif": "A", "1.tif": "B"} | ({"2.tif": "C"} if table == "edited elsewhere" else {})
    given = {} if table == "kept" else {"metadata": three.table(titles)}
    three.index(**given)
    three.put("0.tif", 9)
    assert "such as 0.tif" in three.index(**given).notes[0]
    (three.root / "away").rename(three.folder / "back.tif")
    three.index(**given)
    assert three.titles() == {"2.tif": None} | titles | {"0.tif": None, "back.tif": "A"}


def test_an_edited_table_has_the_last_word(three):
    (three.folder / "0.tif").unlink()
    three.index()
    three.put("0.tif", 9)
    three.index(metadata=three.table({"0.tif": "A", "1.tif": "Other"}))
    assert three.titles() == {"0.tif": "A", "1.tif": "Other", "2.tif": None}


def test_a_row_under_the_old_name_of_an_absent_picture_finds_it(three):
    """Release 0.2.0 left such rows too."""
    (three.folder / "0.tif").rename(three.root / "away")
    three.index()
    three.index(metadata=three.table({"0.tif": "Corrected", "1.tif": "B"}))
    (three.root / "away").rename(three.folder / "back.tif")
    three.index()
    assert three.titles()["back.tif"] == "Corrected"


def test_a_retouched_picture_is_told_from_a_new_one(three):
    for n in range(2):
        (three.folder / f"{n}.tif").rename(three.folder / f"old-{n}.tif")
    three.put("0.tif", 0, retouched=True)
    three.put("1.tif", 9)
    three.index()
    assert three.titles() == {"0.tif": "A", "old-0.tif": "A", "1.tif": None, "old-1.tif": "B", "2.tif": None}
    three.compact()
    assert set(three.catalogue().rows) == {"0.tif", "old-0.tif", "old-1.tif"}


@pytest.mark.parametrize(("number", "title"), [(0, "A"), (9, None)])
def test_a_file_that_is_edited_while_it_is_not_chosen_keeps_its_row_if_it_shows_the_same(
    three, number, title
):
    three.index(exclude="0.tif")
    three.put("0.tif", number, retouched=True)
    three.index(all_files=True)
    assert three.titles()["0.tif"] == title


def test_a_book_keeps_its_row_when_a_page_leaves_and_not_when_only_its_cover_stays(archive):
    archive.put("book.tif", 0, 1, 2, 3)
    archive.index(metadata=archive.table({"book.tif": "Album"}))
    archive.put("book.tif", 0, 2, 3)
    archive.index()
    assert archive.titles() == {"book.tif": "Album"}
    archive.put("book.tif", 0, 7, 8)
    archive.index()
    assert archive.titles() == {"book.tif": None}
