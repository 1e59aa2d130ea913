"""What a project keeps and refuses, without a browser."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.sources.folder import list_images
from veduta.web import documents, sheets
from veduta.web.app import create_app
from veduta.web.project import DATABASE, Project
from veduta.web.rules import Rules


def test_a_change_needs_the_latest_revision_and_may_be_sent_twice(tmp_path):
    project = Project(tmp_path)
    assert [project.write("sets", "a", 0, '"first"') for _ in range(2)] == [1, 1]
    assert project.write("sets", "a", 1, '"second"') == 2
    for stale in (lambda: project.write("sets", "a", 1, '"third"'), lambda: project.delete("sets", "a", 1)):
        with pytest.raises(HTTPException, match="Another tab"):
            stale()
    assert Project(tmp_path).read("sets", "a").body == "second"


def test_a_deleted_search_leaves_nothing_of_its_own(tmp_path):
    project = Project(tmp_path)
    shared, replaced, last, fresh, old = (project.add_file(bytes([n])) for n in range(5))
    (tmp_path / "files/notes.txt").touch()
    for name in (shared, old, "notes.txt"):
        os.utime(tmp_path / "files" / name, (0, 0))
    project.write("queries", "a", 0, f'["{shared}", "{replaced}"]')
    project.write("queries", "a", 1, f'["{shared}", "{last}", "private words"]')
    project.write("queries", "b", 0, f'["{shared}"]')
    project.write("sets", "a", 0, "[]")
    project.keep_result("a", {"crop.jpg": b"private pixels" * 5000})
    project.delete("queries", "a", 2)
    project.keep_result("a", {"picture.jpg": b"private pixels of a search that was still running"})
    assert {path.name for path in (tmp_path / "files").iterdir()} == {shared, fresh, "notes.txt"}
    assert b"private" not in (tmp_path / DATABASE).read_bytes()


def test_what_an_older_release_deleted_is_wiped(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.executescript("""
            PRAGMA secure_delete = OFF;
            CREATE TABLE results (id, name, content, PRIMARY KEY (id, name));
            INSERT INTO results VALUES ('a', 'crop.jpg', 'private pixels'), ('b', 'crop.jpg', 'kept');
            DELETE FROM results WHERE id = 'a';
        """)
    assert b"private" in (tmp_path / DATABASE).read_bytes()
    assert Project(tmp_path).result("b", "crop.jpg") == "kept"
    assert b"private" not in (tmp_path / DATABASE).read_bytes()


def test_a_new_project_is_closed_to_other_users(tmp_path):
    assert Project(tmp_path / "new").folder.stat().st_mode & 0o077 == 0


def test_a_newer_or_damaged_project_is_refused_and_left_alone(tmp_path):
    Project(tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(veduta.InputError, match="format 2"):
        Project(tmp_path)
    (tmp_path / DATABASE).write_text("my notes" * 100)
    with pytest.raises(veduta.StoreError, match="not a database"):
        Project(tmp_path)
    assert (tmp_path / DATABASE).read_text() == "my notes" * 100


def test_a_project_lies_in_no_store_and_is_not_indexed(small):
    with pytest.raises(veduta.InputError, match="inside the store"):
        Project(small.store / "work")
    Project(small.folder / "work").add_file((small.folder / "scene-00.png").read_bytes())
    assert len(list_images(small.folder).files) == 4


def test_the_default_project_is_beside_the_store_and_a_read_only_place_is_served(tmp_path, capsys):
    from veduta.cli.serving import _project

    assert _project(None, f"{tmp_path}/photos.zarr/").folder == tmp_path / "photos.veduta"
    (tmp_path / "maps.veduta").touch()
    assert _project(None, f"{tmp_path}/maps.zarr") is None
    assert "work is lost when the server stops" in " ".join(capsys.readouterr().err.split())


def test_the_eraser_takes_away_only_what_came_before_it():
    def line(tool, y, width=6):
        return {"tool": tool, "width": width, "points": [(100, y), (300, y)]}

    strokes = [
        line("pen", 50),
        line("ignore", 50),
        line("eraser", 50, 20),
        line("pen", 100),
        line("pen", 200),
    ]
    sheet = documents.Sheet(size=(400, 300), strokes=strokes)
    query, _ = sheets.as_query(sheet, None)
    assert np.asarray(query.image)[[50, 100, 200], 200].tolist() == [255, 0, 0]
    assert (query.box, sheets.mask_of(sheet)) == (pytest.approx([77, 77, 247, 147], abs=1), None)
    on_photo, _ = sheets.as_query(sheet, Image.new("RGB", (200, 150), "red"))
    assert ([on_photo.image.getpixel((200, y)) for y in (50, 100)], on_photo.box) == (
        [(255, 0, 0), (0, 0, 0)],
        None,
    )


def test_a_sheet_is_bounded_in_ink_and_in_pixels():
    wide = {"tool": "pen", "width": 2400, "points": [(0, 0)] * 20_000}
    with pytest.raises(veduta.InputError, match="too many wide strokes"):
        sheets.as_query(documents.Sheet(size=(2400, 2400), strokes=[wide]), None)
    sheet = documents.Sheet(size=(6000, 4000), box=(600, 400, 200, 100))
    query, _ = sheets.as_query(sheet, Image.new("L", sheet.size))
    assert (query.image.size, query.box) == ((3000, 2000), [300, 200, 100, 50])


def test_a_project_of_format_1_opens_whole(small, client, case, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("project-1.zip"), tmp_path / "project")
    with veduta.open(small.store, client=client) as collection:
        app = create_app(collection, rules := Rules(), project=Project(tmp_path / "project"))
        api = TestClient(app, "http://localhost/page/", headers={"Authorization": f"Bearer {rules.token}"})
        kept = api.get("queries/door").json()
        assert (kept["body"]["note"], kept["body"]["sheet"]["box"]) == ("From the album", [10, 10, 300, 230])
        assert (kept["outdated"], kept["ranking"]["matches"][0]["image"]) == (False, case.image)
        for document in ("queries/door", "sets/doors"):
            assert f"{case.image}," in (table := api.get(f"{document}/results.csv").text)
            assert ",right,worn," in table
        for name in (
            "results.html",
            "plate.pdf",
            "crops.zip",
            "annotations.json",
            "query.npz",
            "template.jpg",
        ):
            assert len(api.get(f"queries/door/{name}").raise_for_status().content) > 1000
        assert case.image in api.post("queries/door/search").raise_for_status().text.splitlines()[-1]
