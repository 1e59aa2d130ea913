"""The command line: its outputs, its two streams and its messages."""

import csv
import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from veduta import Box
from veduta.pipeline.snapshot.summary import DECODED


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def box_of(row):
    return Box(*(int(row[name]) for name in Box._fields))


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "veduta", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert {"demo", "index", "search", "evaluate", "info"} <= set(done.stdout.split())
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dask", "distributed", "numba", "numpy", "PIL", "scipy", "xarray", "zarr"}


def test_index_and_info(small, remote, run):
    (small.folder / "bad.jpg").touch()
    made = remote("index", small.folder, small.store)
    assert made.status == 0
    assert "4 indexed, 1 skipped" in made.out
    assert "96 px" in made.out
    assert "Skipped bad.jpg: " in made.err
    assert "Dask dashboard: http://127.0.0.1:" in made.err
    assert "dashboard" not in made.out
    assert "Skipped bad.jpg: " in run("info", small.store).out
    shown = run("info", small.store, "--json")
    info = json.loads(shown.out)
    assert (shown.status, shown.err) == (0, "")
    assert (info["images"], info["skipped"], info["format_version"]) == (4, 1, 2)
    assert info["features"] == ["hog", "filterbank", "ssim"]
    assert [file["image"] for file in info["skipped_files"]] == ["bad.jpg"]


def test_table(small, remote, case):
    result = remote("search", small.store, case.query, "--top", 3)
    assert result.status == 0
    rows = [line.split() for line in result.out.splitlines() if re.match(r"\s*\d+ ", line)]
    assert [row[0] for row in rows] == ["1", "2", "3"]
    assert rows[0][1] == case.image
    assert Box(*map(int, rows[0][2].split(","))).overlap(case.box) > 0.7
    assert "Note: Too few images" in result.err
    assert "Note" not in result.out


def test_json_csv_and_html_agree(store, gallery, remote, case, tmp_path):
    sheet, page = tmp_path / "out.csv", tmp_path / "out.html"
    query = gallery.folder / case.image, "--box", ",".join(map(str, case.box))
    result = remote("search", store, *query, "--top", 5, "--json", "--csv", sheet, "--html", page)
    assert result.status == 0
    answer, rows, html = json.loads(result.out), read_rows(sheet), page.read_text(encoding="utf-8")
    assert list(rows[0])[:8] == ["query", "rank", "image", "x", "y", "width", "height", "score"]
    assert (box_of(answer["box"]), len(rows), rows[0]["image"]) == (case.box, 5, case.image)
    assert box_of(rows[0]).overlap(case.box) > 0.7
    for row, match in zip(rows, answer["matches"], strict=True):
        assert (int(row["rank"]), row["image"], box_of(row)) == (match["rank"], match["image"], box_of(match))
        assert float(row["score"]) == pytest.approx(match["score"], abs=1e-4)
        assert row["image"] in html
    assert html.count("data:image/") >= 6
    assert not re.search(r'(src|href)="(?!data:|#)', html)


def test_flags_reach_the_search(store, gallery, remote, case):
    flipped = gallery.case(case.image, case.box, mirror=True)
    flags = "--features", "hog", "--method", "concat", "--rounds", 1, "--mirror", "--top", 2, "--boxes", 2
    answer = json.loads(remote("search", store, flipped.query, *flags, "--json").out)
    assert (answer["method"], list(answer["feature_weights"]), len(answer["rounds"])) == (
        "concat",
        ["hog"],
        1,
    )
    assert (answer["matches"][0]["image"], answer["matches"][0]["mirrored"]) == (case.image, True)
    assert len(answer["matches"]) == 4


def test_paper_mines_even_a_small_collection(small, remote, case):
    answer = json.loads(remote("search", small.store, case.query, "--paper", "--json").out)
    assert (answer["method"], answer["notes"], len(answer["matches"])) == ("mkl", [DECODED], 4)
    assert answer["rounds"][0]["negatives"] > 0


def test_negatives_flag(small, store, remote, case):
    answer = json.loads(remote("search", small.store, case.query, "--negatives", store, "--json").out)
    assert (answer["method"], answer["notes"], answer["matches"][0]["image"]) == ("mkl", [], case.image)


def test_bad_rows_of_a_batch_are_named_and_the_rest_answered(small, remote, case, tmp_path):
    shutil.copy(case.query, tmp_path / "detail.png")
    (tmp_path / "queries.csv").write_text(
        "query,image,x,y,width,height\n"
        "first,detail.png,,,,\n"
        "lost,absent.png,,,,\n"
        "outside,detail.png,900,0,50,50\n"
        "wordy,detail.png,left,0,50,50\n"
        "last,small/images/scene-00.png,100,80,240,200\n"
    )
    result = remote(
        "search", small.store, "--queries", tmp_path / "queries.csv", "--csv", tmp_path / "out.csv"
    )
    assert (result.status, result.out) == (0, "")
    assert sorted(re.findall(r"Skipped (\w+)", result.err)) == ["lost", "outside", "wordy"]
    best = [(row["query"], row["image"]) for row in read_rows(tmp_path / "out.csv") if row["rank"] == "1"]
    assert best == [("first", case.image), ("last", "scene-00.png")]


def test_batch_without_a_usable_row(small, remote, tmp_path):
    (tmp_path / "queries.csv").write_text("query,image\nlost,absent.png\n")
    remote("search", small.store, "--queries", tmp_path / "queries.csv").refused("None of the queries")


def test_evaluate(small, remote, case, tmp_path):
    shutil.copy(case.query, tmp_path / "detail.png")
    (tmp_path / "queries.csv").write_text("query,image,domain\nright,detail.png,a\nmisplaced,detail.png,b\n")
    truth = f"query,image,x,y,width,height\nright,collection/{case.image},{','.join(map(str, case.box))}\n"
    (tmp_path / "truth.csv").write_text(truth)
    remote("evaluate", small.store, tmp_path).refused("misplaced")
    (tmp_path / "truth.csv").write_text(truth + f"misplaced,collection/{case.image},0,0,100,100\n")
    assert json.loads(remote("evaluate", small.store, tmp_path, "--json").out) == {
        "all": {"queries": 2, "map": 1, "located": 0.5},
        "a": {"queries": 1, "map": 1, "located": 1},
        "b": {"queries": 1, "map": 1, "located": 0},
    }
    assert "map 1.000  located 0.500" in remote("evaluate", small.store, tmp_path).out.splitlines()[0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--box 1,2,3", "four numbers"),
        ("--box a,b,c,d", "four numbers"),
        ("--box nan,0,50,50", "four numbers"),
        ("--box 900,0,50,50", "outside"),
        ("--box 10,10,3,3", "too small"),
        ("--box 100,100,-50,-50", "too small"),
        ("--top 0", "top"),
        ("--boxes 0", "boxes"),
        ("--rounds -1", "rounds"),
        ("--method best", "mkl, concat, whitened"),
        ("--miner deep", "exact"),
        ("--features surf", "surf"),
        ("--method whitened --paper", "paper"),
        ("--negatives absent.zarr", "absent.zarr"),
        ("--queries queries.csv", "either"),
        ("--csv absent/out.csv", "does not exist"),
        ("--html .", "folder"),
        ("--csv out --html out", "another name"),
        ("--workers 0", "workers"),
        ("--workers 1 --scheduler tcp://127.0.0.1:0", "not both"),
        ("--scheduler nonsense://127.0.0.1:0", "nonsense"),
    ],
)
def test_bad_search_option(store, run, case, flags, cause, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run("search", store, case.query, *flags.split()).refused(cause)
    assert list(tmp_path.iterdir()) == []


def test_bad_query(store, run, case, tmp_path):
    Image.new("RGB", (200, 200), "white").save(tmp_path / "blank.png")
    (tmp_path / "text.png").write_text("no picture")
    (tmp_path / "cut.png").write_bytes(case.query.read_bytes()[:2000])
    run("search", store, tmp_path / "blank.png").refused("is blank")
    for name in ("text.png", "cut.png", "absent.png", ""):
        run("search", store, tmp_path / name).refused(tmp_path / name)
    run("search", store).refused("IMAGE")
    run("search", store, "--queries", tmp_path / "absent.csv").refused("absent.csv")


def test_output_never_replaces_the_query(store, run, case, tmp_path):
    query = shutil.copy(case.query, tmp_path / "query.png")
    run("search", store, query, "--html", query).refused("another name")
    assert query.read_bytes() == case.query.read_bytes()


def test_feature_that_a_store_lacks(small, store, remote, case, tmp_path):
    remote("index", small.folder, tmp_path / "hog.zarr", "--features", "hog", "--resolution", 200)
    remote("search", tmp_path / "hog.zarr", case.query, "--features", "ssim").refused("ssim")
    remote("search", store, case.query, "--negatives", tmp_path / "hog.zarr").refused("filterbank")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--features surf", "surf"),
        ("--resolution 5", "resolution"),
        ("--shard-size 0", "shard"),
        ("--max-pixels 0", "pixels"),
        ("--workers 0", "workers"),
    ],
)
def test_bad_index_option(gallery, run, flags, cause, tmp_path):
    run("index", gallery.folder, tmp_path / "new.zarr", *flags.split()).refused(cause)
    assert not (tmp_path / "new.zarr").exists()


def test_bad_folder_removes_nothing(small, remote, snapshot, tmp_path):
    before, folder = snapshot(small.store), tmp_path / "drive"
    remote("index", folder, small.store).refused("does not exist")
    folder.mkdir()
    remote("index", folder, small.store).refused("no images")
    (folder / "bad.jpg").touch()
    remote("index", folder, small.store).refused("remove 4 of")
    remote("index", folder, small.store, "--yes").refused("bad.jpg")
    remote("index", folder / "bad.jpg", small.store).refused("not a folder")
    assert snapshot(small.store) == before
