"""No output replaces a picture or an input, or lands inside a store."""

import csv
import io
import os
from dataclasses import replace

import pytest

import veduta

FLAGS = "--csv", "--html", "--coco", "--annotations", "--save-query", "--crops", "--performance-report"


@pytest.fixture(scope="module")
def result(collection, case):
    return collection.search(case.query, method="whitened", top=2)


@pytest.mark.parametrize("flag", FLAGS)
def test_flags(small, remote, case, snapshot, tmp_path, flag):
    (tmp_path / "link").symlink_to(small.store / "shards")
    (scan := tmp_path / "scan").write_bytes(case.query.read_bytes())
    before = snapshot(tmp_path)
    for target, reason in {
        small.folder / "scene-01.png": "picture",
        scan: "picture",
        small.store / "zarr.json": "inside the store",
        tmp_path / "link/new": "inside the store",
    }.items():
        remote("search", small.store, case.query, flag, target).refused(reason)
    assert snapshot(tmp_path) == before


def test_functions(small, result, classes, snapshot, tmp_path):
    before = snapshot(tmp_path)
    writers = "write_csv", "write_html", "write_coco", "write_annotations", "save_query", "write_crops"
    for name in writers:
        for target in (small.folder / "scene-01.png", small.store / "zarr.json", small.store / "new"):
            with pytest.raises(veduta.InputError):
                getattr(veduta, name)(result, target)
    for make in (veduta.pfm.write_gram, veduta.pfm.train):
        with pytest.raises(veduta.InputError, match="inside the store"):
            make(classes, small.store / "new.zarr")
    assert snapshot(tmp_path) == before


def test_an_input_under_another_name(small, remote, tmp_path):
    (table := tmp_path / "queries.csv").write_text(f"query,image\na,{small.folder}/scene-00.png\n")
    os.link(table, tmp_path / "same.csv")
    remote("search", small.store, "--queries", table, "--csv", tmp_path / "same.csv").refused("also reads")


def test_a_picture_that_veduta_drew_may_be_drawn_again(small, run, result, small_pictures, tmp_path):
    first, second, third = (small.folder / f"scene-0{n}.png" for n in range(3))
    run("match", first, second, third).refused("replace a picture")
    for _ in range(2):
        assert run("match", first, second, tmp_path / "match.png").status == 0
        veduta.write_crops(result, tmp_path / "crops")
    assert len(list((tmp_path / "crops").iterdir())) == 2


@pytest.mark.parametrize("name", ["write_csv", "write_html", "write_coco", "write_annotations"])
def test_a_generator_is_written_as_a_list_is(result, tmp_path, name):
    getattr(veduta, name)([result], tmp_path / "file")
    from_list = (tmp_path / "file").read_bytes()
    getattr(veduta, name)(iter([result]), tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == from_list


def test_a_carriage_return_stays_in_its_cell(result):
    match = replace(result.matches[0], image="Icon\r.jpg")
    veduta.write_csv(replace(result, query="a\r=b", matches=[match]), table := io.StringIO())
    _, row = csv.reader(io.StringIO(table.getvalue(), newline=""))
    assert row[:3] == ["a\r=b", "1", "Icon\r.jpg"]


def test_a_tilde_that_is_no_home_folder(small, remote, case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(small.folder.parent))
    (tmp_path / "~draft.png").write_bytes(case.query.read_bytes())
    assert remote("search", "~/images.zarr", "~draft.png", "--csv", "~/out.csv").status == 0
    assert case.image in (small.folder.parent / "out.csv").read_text()
    remote("search", "~nobody-here.zarr", "~draft.png").refused("no store")
    remote("search", small.store, "~absent.png").refused("does not exist")
