import base64
import csv
import errno
import io
import json
import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from rich.console import Console

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results.exports.attention import cell_energy, hog_strokes
from veduta.results.exports.page import write_html
from veduta.results.exports.spreadsheet import write_csv
from veduta.results.exports.table import match_table
from veduta.results.records import Match, Round
from veduta.results.result import Result

BOX = Box(10, 20, 30, 40)
ELSEWHERE = Box(200, 200, 30, 40)


def thumbnail(index):
    buffer = io.BytesIO()
    Image.new("L", (40, 30), 50 * (index % 2)).save(buffer, "JPEG")
    return buffer.getvalue()


def match(image, box=BOX):
    return Match(image, box, 1.0, (400, 300))


@pytest.fixture
def result():
    rng = np.random.default_rng(0)
    return Result(
        query="tower",
        matches=[
            Match("a.jpg", BOX, np.float32(7.25), (400, 300)),
            Match("scans/b.tif", Box(*np.array([1, 2, 3, 4])), -0.5, (800, 600), 2, np.True_),
        ],
        feature_weights={"hog": 0.75, "other": np.float32(0.25)},
        template={
            "hog": rng.standard_normal((3, 4, 31), np.float32),
            "other": rng.standard_normal((3, 4, 5), np.float32),
        },
        method="mkl",
        rounds=[Round(0.5, np.int64(150), {"hog": 0.5, "other": 0.5})],
        notes=["Few images."],
        seconds=1.5,
        picture=Image.new("RGB", (100, 50), "white"),
        picture_size=(1000, 500),
        box=Box(500, 100, 400, 300),
        thumbnails=thumbnail,
    )


class Page(HTMLParser):
    def __init__(self, results, folder):
        super().__init__()
        self.elements, self.texts = [], []
        write_html(results, folder / "page.html")
        self.feed((folder / "page.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]

    def picture(self, reference):
        (uri,) = [image["href"] for image in self.all("image") if f"#{image['id']}" == reference]
        return base64.b64decode(uri.removeprefix("data:image/jpeg;base64,"))


def shown(result, width=100):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(match_table(result))
    return console.file.getvalue()


def test_a_result_pickles_and_has_a_short_repr(result):
    assert pickle.loads(pickle.dumps(result)) == result
    assert repr(result) == "Result(query='tower', method='mkl', matches=2, best='a.jpg')"


def test_importing_loads_no_slow_library():
    code = (
        "import sys, veduta.results.exports.page, veduta.results.exports.spreadsheet, veduta.samples;"
        "print({'xarray', 'jinja2', 'skimage', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_to_dict_turns_numpy_numbers_into_json(result):
    plain = json.loads(json.dumps(result.to_dict()))
    assert plain["matches"][1] == {
        "rank": 2,
        "image": "scans/b.tif",
        "x": 1,
        "y": 2,
        "width": 3,
        "height": 4,
        "score": -0.5,
        "page": 2,
        "mirrored": True,
        "angle": 0,
        "image_size": [800, 600],
        "date": None,
        "position": None,
        "metadata": {},
        "copies": [],
        "convincing": False,
        "probability": None,
        "evidence": {},
        "transform": None,
        "corners": [[1, 2], [4, 2], [4, 6], [1, 6]],
        "store": None,
    }
    assert plain["feature_weights"] == {"hog": 0.75, "other": 0.25}
    assert plain["rounds"][0]["negatives"] == 150


def test_to_xarray_names_every_dimension(result):
    dataset = replace(result, template={**result.template, "deep": np.ones((2, 2, 6), "f4")}).to_xarray()
    second = dataset.sel(rank=2)
    columns = ("image", "x", "y", "width", "height", "score", "page", "mirrored")
    assert [second[name].item() for name in columns] == ["scans/b.tif", 1, 2, 3, 4, -0.5, 2, True]
    assert dataset.page.sel(rank=1) == 0
    assert dataset.feature_weight.sel(feature="hog") == 0.75
    assert dataset.template_other.dims == ("row", "column", "other_channel")
    assert dataset.template_deep.dims == ("deep_row", "deep_column", "deep_channel")
    np.testing.assert_array_equal(dataset.template_hog, result.template["hog"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [[], ["東京.jpg", "caf\udce9.jpg"]])
def test_to_xarray_survives_zarr(result, tmp_path, names):
    dataset = replace(result, matches=[match(name) for name in names]).to_xarray()
    dataset.to_zarr(tmp_path / "r.zarr", consolidated=False)
    xr.testing.assert_identical(
        xr.load_dataset(tmp_path / "r.zarr", engine="zarr", consolidated=False), dataset
    )


def test_csv_of_a_batch_is_the_same_in_a_file_and_a_stream(result, tmp_path):
    batch = [result, replace(result, matches=[]), replace(result, query="gate", matches=[match("c.png")])]
    write_csv(batch, tmp_path / "r.csv")
    write_csv(batch, stream := io.StringIO())
    assert (tmp_path / "r.csv").read_bytes().decode() == stream.getvalue()
    assert stream.getvalue().splitlines() == [
        "query,rank,image,x,y,width,height,score,page,mirrored,angle,convincing,corners,probability",
        "tower,1,a.jpg,10,20,30,40,7.2500,,false,0,false,10.0 20.0 40.0 20.0 40.0 60.0 10.0 60.0,",
        "tower,2,scans/b.tif,1,2,3,4,-0.5000,2,true,0,false,1.0 2.0 4.0 2.0 4.0 6.0 1.0 6.0,",
        "gate,1,c.png,10,20,30,40,1.0000,,false,0,false,10.0 20.0 40.0 20.0 40.0 60.0 10.0 60.0,",
    ]


@pytest.mark.parametrize(
    ("name", "query", "image"),
    [
        ("=1+1.jpg", "'=1+1.jpg", "./=1+1.jpg"),
        ("-1.jpg", "'-1.jpg", "./-1.jpg"),
        ("\t@a.jpg", "'\t@a.jpg", "./\t@a.jpg"),
        ('a, "b"\n.jpg', 'a, "b"\n.jpg', 'a, "b"\n.jpg'),
        ("東京 é.jpg", "東京 é.jpg", "東京 é.jpg"),
        ("caf\udce9.jpg", r"caf\xe9.jpg", r"caf\xe9.jpg"),
    ],
)
def test_csv_keeps_names_as_text(result, tmp_path, name, query, image):
    path = tmp_path / "r.csv"
    write_csv(replace(result, query=name, matches=[match(name)]), str(path))
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [(row["query"], row["image"]) for row in csv.DictReader(file)] == [(query, image)]
    assert path.read_bytes().startswith(b"query" if image.isascii() else b"\xef\xbb\xbfquery")


@pytest.mark.parametrize("write", [write_csv, write_html])
def test_a_failed_write_is_explained_and_loses_nothing(result, tmp_path, monkeypatch, write):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match="its folder does not exist"):
        write(result, tmp_path / "absent" / "out")
    with pytest.raises(InputError, match="Cannot write"):
        write(result, tmp_path)
    (tmp_path / "out").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="out: no space left on device"):
        write(result, tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_writing_keeps_links_modes_and_pipes(result, tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(0o600)
    link.symlink_to(real)
    write_csv(result, link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600

    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_csv(result, pipe)
        assert reader.read() == real.read_bytes()


def test_the_table_lists_each_match(result):
    assert [line.split() for line in shown(result).splitlines()[-3:]] == [
        ["1", "a.jpg", "10,20,30,40", "7.25"],
        ["2", "scans/b.tif", "2", "1,2,3,4", "-0.50", "yes"],
        ["Intent:", "same."],
    ]
    assert "No matches." in shown(replace(result, matches=[]))


def test_the_table_shows_names_literally_and_whole(result):
    name = "[red]a[/b]:cat:\x1b[2J\u202e.jpg"
    assert (
        shown(replace(result, query=name, matches=[match(name)])).count(r"[red]a[/b]:cat:\x1b[2J\u202e.jpg")
        == 2
    )
    assert shown(replace(result, query="Z" * 150, matches=[match("Z" * 200)]), width=50).count("Z") == 350


def test_the_page_draws_each_box_on_its_own_picture(result, tmp_path):
    page = Page(result, tmp_path)
    boxes = [
        tuple(int(rect[key]) for key in Box._fields)
        for rect in page.all("rect")
        if rect.get("class") == "box"
    ]
    assert boxes == [result.box, BOX, (1, 2, 3, 4)]
    assert {"0 0 1000 500", "0 0 800 600"} <= {svg.get("viewbox") for svg in page.all("svg")}
    matrix = np.reshape(page.all("use")[-1]["transform"][7:-1].split(), (3, 2)).astype(float)
    assert [[1, 2, 1], [4, 6, 1]] @ matrix == pytest.approx(np.array([(0, 0), result.box[2:]]), abs=0.01)
    assert [page.picture(use["href"]) for use in page.all("use")[2:]] == [thumbnail(n) for n in (0, 0, 1, 1)]
    assert {"scans/b.tif", "page 2", "mirrored", "7.25", "other", "75%", "Few images."} <= set(page.texts)


def test_the_heat_map_lies_over_the_box_of_a_reduced_query(result, tmp_path):
    result.picture.paste("black", (50, 25, 70, 40))  # the box's lower left quarter
    page = Page(replace(result, template={"other": np.ones((3, 4, 5), "f4")}), tmp_path)
    heat = Image.open(io.BytesIO(page.picture(page.all("use")[1]["href"]))).convert("L")
    assert (np.asarray(heat.resize((2, 2), Image.Resampling.BOX)) > 128).tolist() == [
        [True, True],
        [False, True],
    ]
    assert not page.all("path")


def test_a_batch_is_one_self_contained_page_that_embeds_a_picture_once(result, tmp_path):
    page = Page([result, result, replace(result, matches=[])], tmp_path)
    assert len(page.all("section")) == 3
    assert len(page.all("image")) == 4  # the query, its heat map and two thumbnails
    assert "No matches" in page.texts
    assert not page.all("script")
    links = [
        value
        for _, attributes in page.elements
        for key, value in attributes.items()
        if key in ("href", "src")
    ]
    assert all(link.startswith(("#", "data:")) for link in links)


def test_the_page_keeps_names_as_text(result, tmp_path):
    name = '<i>"x"&amp;\udce9'
    page = Page(
        replace(result, query=name, matches=[match(name)], notes=[name], feature_weights={name: 1}), tmp_path
    )
    assert page.texts.count(r'<i>"x"&amp;\xe9') == 4
    assert not page.all("i")


def test_cell_energy_follows_the_feature_weights_and_not_their_scale():
    template = {name: np.zeros((1, 3, 2), "f4") for name in ("a", "b", "unused")}
    template["a"][0, 0, 0], template["b"][0, 2, 1] = -0.01, 100
    np.testing.assert_allclose(cell_energy(template, {"a": 0.8, "b": 0.2, "unused": 0}), [[1, 0, 0.25]])
    assert not cell_energy({"unused": template["unused"]}, {"unused": 1}).any()


@pytest.mark.parametrize(("channel", "degrees"), [(0, 0), (2, 40), (11, 220), (25, 140)])
def test_a_stroke_crosses_its_gradient_in_the_middle_of_its_cell(channel, degrees):
    weights = np.full((2, 3, 31), -1, "f4")
    weights[..., 27:] = 5
    weights[1, 2, channel] = 1
    ((opacity, path),) = hog_strokes(weights).items()
    x, y, dx, dy = map(float, re.findall(r"-?[\d.]+", path))
    assert opacity == 1
    assert (x + dx / 2, y + dy / 2, np.hypot(dx, dy)) == pytest.approx((2.5, 1.5, 0.92), abs=0.01)
    assert dx * np.cos(np.radians(degrees)) + dy * np.sin(np.radians(degrees)) == pytest.approx(0, abs=0.01)
