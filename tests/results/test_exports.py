"""COCO, Web Annotations and crops."""

import io
import json
import zipfile
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import veduta
from veduta import Box, Match


@pytest.fixture(scope="module")
def found(collection, gallery):
    """Its best match is on the second page of a TIFF."""
    return collection.search(gallery.case("book.tif", (60, 120, 260, 300)).query, top=3, method="whitened")


@pytest.fixture
def result(found):
    first = Match(
        "prints/a b#1.jpg",
        Box(1, 2, 30, 40),
        12.5,
        (400, 300),
        metadata={"canvas": "https://example.org/c/7"},
    )
    return replace(found, query="door", matches=[first, Match("b.tif", Box(5, 6, 7, 8), 5, (80, 60), 2)])


def test_coco_lists_each_image_once(result, tmp_path):
    veduta.write_coco(
        [result, replace(result, query="again", matches=result.matches[1:])], tmp_path / "coco.json"
    )
    coco = json.loads((tmp_path / "coco.json").read_text())
    assert coco["images"] == [
        {"id": 1, "file_name": "prints/a b#1.jpg", "width": 400, "height": 300},
        {"id": 2, "file_name": "b.tif", "width": 80, "height": 60, "page": 2},
    ]
    assert coco["categories"] == [{"id": 1, "name": "door"}, {"id": 2, "name": "again"}]
    rows = [(a["id"], a["image_id"], a["category_id"], a["bbox"], a["area"]) for a in coco["annotations"]]
    assert rows == [(1, 1, 1, [1, 2, 30, 40], 1200), (2, 2, 1, [5, 6, 7, 8], 56), (3, 2, 2, [5, 6, 7, 8], 56)]


@pytest.mark.parametrize(
    ("pattern", "targets"),
    [
        (None, ["prints/a%20b%231.jpg#xywh=1,2,30,40", "b.tif#page=2&xywh=5,6,7,8"]),
        ("iiif/{stem}/p{page}", ["iiif/a%20b%231/p1#xywh=1,2,30,40", "iiif/b/p2#xywh=5,6,7,8"]),
        ("{canvas}", ["https://example.org/c/7#xywh=1,2,30,40"]),
    ],
)
def test_annotations_have_xywh_targets(result, tmp_path, pattern, targets):
    veduta.write_annotations(
        replace(result, matches=result.matches[: len(targets)]), tmp_path / "a.json", pattern
    )
    page = json.loads((tmp_path / "a.json").read_text())
    assert [item["target"] for item in page["items"]] == targets
    assert page["items"][0]["body"]["value"] == "door: rank 1, score 12.50"
    assert len({page["id"], *(item["id"] for item in page["items"])}) == 1 + len(targets)


def test_an_address_that_cannot_be_filled_is_refused(result, tmp_path):
    with pytest.raises(veduta.InputError, match=r"\{canvas\}, and b.tif has no such value"):
        veduta.write_annotations(result, tmp_path / "a.json", "{canvas}")
    assert list(tmp_path.iterdir()) == []


def test_crops_show_the_box_from_the_file_or_the_thumbnail(found, gallery, tmp_path):
    x, y, width, height = found.matches[0].box
    expected = gallery.pictures["book.tif"].crop((x, y, x + width, y + height))
    veduta.write_crops(replace(found, query="../up"), tmp_path / "crops", gallery.folder)
    veduta.write_crops(replace(found, query="../up"), tmp_path / "crops.zip")
    with zipfile.ZipFile(tmp_path / "crops.zip") as archive:
        assert archive.namelist() == sorted(path.name for path in (tmp_path / "crops").iterdir())
        small = Image.open(io.BytesIO(archive.read("1-up-001-book.jpg")))
    whole = Image.open(tmp_path / "crops/1-up-001-book.jpg")
    assert small.width < whole.width == width
    for crop, error in ((whole, 4), (small.resize(whole.size), 12)):
        assert np.abs(np.asarray(crop, float) - expected).mean() < error


def test_a_changed_or_missing_file_is_named(found, tmp_path):
    with pytest.raises(veduta.InputError, match=r"book\.tif.*does not exist"):
        veduta.write_crops(found, tmp_path / "crops.zip", tmp_path)
    (blank := Image.new("L", (50, 50))).save(tmp_path / "book.tif", save_all=True, append_images=[blank])
    with pytest.raises(veduta.InputError, match="size has changed"):
        veduta.write_crops(found, tmp_path / "crops.zip", tmp_path)


def test_the_command_line_writes_each_form(remote, small, case, tmp_path):
    flags = "--coco", tmp_path / "c.json", "--annotations", tmp_path / "a.json", "--image-url", "x/{image}"
    assert (
        remote(
            "search", small.store, case.query, *flags, "--crops", tmp_path / "crops", "--folder", small.folder
        ).status
        == 0
    )
    box = json.loads((tmp_path / "c.json").read_text())["annotations"][0]["bbox"]
    assert case.box.overlap(Box(*box)) > 0.7
    assert (
        json.loads((tmp_path / "a.json").read_text())["items"][0]["target"]
        == f"x/{case.image}#xywh={','.join(map(str, box))}"
    )
    assert Image.open(min((tmp_path / "crops").iterdir())).size == tuple(box[2:])


def test_pycocotools_loads_the_data_set_and_the_detections(found, tmp_path):
    veduta.write_coco(found, tmp_path / "set.json")
    veduta.write_coco(found, tmp_path / "list.json", detections=True)
    truth = COCO(tmp_path / "set.json")
    (judge := COCOeval(truth, truth.loadRes(str(tmp_path / "list.json")), "bbox")).evaluate()
    judge.accumulate()
    assert judge.eval["precision"].max() == pytest.approx(1)
    assert truth.dataset["info"]["searches"] == [found.provenance]


def addresses(value):
    """Every id and target, which Presentation 3 wants to be of HTTP."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, own in pairs:
        yield from [own] if key in ("id", "target") else addresses(own)


def test_a_manifest_of_files_brings_their_thumbnails(found, tmp_path):
    veduta.write_manifest(
        replace(found, query="<b>x"), tmp_path / "my matches.json", base := "https://example.org/a/"
    )
    veduta.write_annotations(found, tmp_path / "page.json", base_url=base)
    manifest, page = (json.loads((tmp_path / name).read_text()) for name in ("my matches.json", "page.json"))
    assert all(address.startswith(base) for own in (manifest, page) for address in addresses(own))
    assert "<b>" not in json.dumps(manifest)
    canvas, best = manifest["items"][0], found.matches[0]
    assert (canvas["width"], canvas["height"]) == best.image_size
    assert (
        canvas["annotations"][0]["items"][0]["target"]
        == f"{canvas['id']}#xywh={','.join(map(str, best.box))}"
    )
    file = unquote(canvas["items"][0]["items"][0]["body"]["id"].removeprefix(base))
    with Image.open(tmp_path / file) as shown, Image.open(io.BytesIO(found.thumbnails(0))) as thumbnail:
        assert shown.size == best.image_size
        assert np.abs(np.subtract(shown.resize(thumbnail.size), thumbnail, dtype=float)).mean() < 4


def test_a_plate_has_captions_and_credits_as_text_and_replaces_only_a_plate(found, tmp_path):
    titled = replace(found.matches[0], metadata={"Title": "Stra\u00dfe $x^2$", "Rights": "A library"})
    result = replace(found, matches=[titled])
    for name in ("a.pdf", "a.pdf", "a.png", "a.png"):
        veduta.write_plate(result, tmp_path / name)
    text = pypdfium2.PdfDocument(tmp_path / "a.pdf")[0].get_textpage().get_text_range()
    assert "1. Stra\u00dfe $x^2$\r\npage 2" in text
    assert "1: A library." in text
    with Image.open(tmp_path / "a.png") as plate:
        assert (plate.width, json.loads(plate.info["Subject"])) == (2100, found.provenance)
    Image.new("L", (20, 20)).save(tmp_path / "photo.png")
    for name, cause in ("photo.png", "replace a picture"), ("a.svg", "png or a .pdf"):
        with pytest.raises(veduta.InputError, match=cause):
            veduta.write_plate(result, tmp_path / name)


def test_the_record_is_enough_to_run_a_search_again(small, client, case, scene):
    with veduta.open(small.store, client=client) as collection:
        record = (
            first := collection.search(case.query, (5, 5, 300, 200), top=np.int64(2), rounds=1)
        ).provenance
        again = collection.search(
            case.query.with_name(record["query"]["file"]), record["query"]["box"], **record["options"]
        )
        assert (again.matches, again.provenance, record["version"]) == (
            first.matches,
            record,
            veduta.__version__,
        )
        scene(77).save(small.folder / "new.png")
        veduta.index(small.folder, small.store, client=client)
        assert (collection.refresh(), collection.refresh(), collection.info.images) == (True, False, 5)
        later = collection.search(scene(77), method="whitened")
    assert later.matches[0].image == "new.png"
    assert later.provenance["stores"][0]["state"] != record["stores"][0]["state"]
