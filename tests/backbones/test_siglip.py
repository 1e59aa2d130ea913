"""The real SigLIP on a few images: words, and sketches that are drawn freely."""

import csv
import shutil

import pytest
import skimage.data
from browsers import Site
from networks import random_dino
from PIL import Image, ImageDraw

import veduta
from veduta import Box, Query

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def store(gallery, client, tmp_path_factory):
    """Five photos, and an album page with several tiles. The feature was added later."""
    folder = tmp_path_factory.mktemp("siglip") / "photos"
    shutil.copytree(gallery.folder / "photos", folder)
    page = gallery.pictures["scene-00.png"].resize((1500, 300))
    page.paste(Image.fromarray(skimage.data.stereo_motorcycle()[0]).resize((440, 300)), (1060, 0))
    page.save(folder / "page.png")
    for features in (None, "siglip"):
        veduta.index(folder, folder.with_suffix(".zarr"), features=features, client=client)
    return folder.with_suffix(".zarr")


@pytest.fixture(scope="module")
def photos(store, client):
    with veduta.open(store, client=client) as collection:
        yield collection


def test_words_find_an_image_and_say_whether_to_believe_it(photos):
    queries = [Query(None, text=text) for text in ("a cat", "A  Rocket\n", "a cup of coffee", "a giraffe")]
    *present, absent = photos.search_batch(queries)
    assert [result.query for result in present] == ["a cat", "A Rocket", "a cup of coffee"]
    believed = [[match.image for match in result.matches if match.convincing] for result in present]
    assert believed == [["chelsea.jpg"], ["rocket.jpg"], ["coffee.jpg"]]
    assert (absent.convincing, len(absent.matches)) == (False, 6)
    assert "no image fits the words" in absent.notes[-1]
    assert photos.search_text("a cat").matches == present[0].matches


def test_words_are_placed_within_a_large_image(photos):
    best = photos.search_text("a red motorcycle").matches[0]
    assert best.image == "page.png"
    assert best.box.overlap(Box(1060, 0, 440, 300)) > 0.5


def test_words_with_marks_filters_and_saving(photos, tmp_path):
    result = photos.search_text("a person", wrong=["astronaut.jpg"], exclude_source=True)
    assert result.matches[0].image == "camera.jpg"
    veduta.save_query(result, tmp_path / "query.npz")
    assert photos.search_saved(tmp_path / "query.npz", exclude="astronaut.jpg").matches == result.matches
    assert photos.search_text("a cat", right=["rocket.jpg"]).matches[1].image == "rocket.jpg"
    assert not photos.search_text("a cat", exclude="chelsea.jpg").convincing
    assert photos.search_text("a cat", date="1500").matches == []


def test_words_choose_between_what_a_picture_shows(photos, gallery):
    both = Image.new("RGB", (600, 300))
    for n, name in enumerate(("photos/chelsea.jpg", "photos/rocket.jpg")):
        both.paste(gallery.pictures[name].resize((300, 300)), (300 * n, 0))
    for text, image in (("a cat", "chelsea.jpg"), ("a rocket", "rocket.jpg")):
        assert photos.search(both, text=text, geometry="none").matches[0].image == image


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": "cat " * 100}, "too long"),
        ({"text": "?!"}, "none of the words"),
        ({"text": "猫"}, "none of the words"),
        ({"text": "cat", "features": "hog"}, "leaves out"),
    ],
)
def test_words_that_cannot_be_read(photos, given, message):
    with pytest.raises(veduta.InputError, match=message):
        photos.search_text(**given)


def test_commands(store, remote, gallery, tmp_path):
    page = tmp_path / "page.html"
    assert "chelsea.jpg" in remote("search", store, "--text", "<b>a cat", "--top", 1, "--html", page).out
    assert "&lt;b&gt;a cat" in page.read_text()
    rows = f"query,image,text\ncat,,a cat\nlong,,{'cat ' * 100}\ncup,{gallery.folder}/photos/coffee.jpg,\n"
    (tmp_path / "queries.csv").write_text(rows)
    run = remote(
        "search", store, "--queries", tmp_path / "queries.csv", "--top", 1, "--csv", tmp_path / "out.csv"
    )
    assert "too long" in run.err
    found = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["query"], row["image"]) for row in found] == [("cat", "chelsea.jpg"), ("cup", "coffee.jpg")]


def test_a_sketch_that_was_not_traced_finds_its_photo(photos, tmp_path):
    pen = ImageDraw.Draw(sheet := Image.new("L", (400, 340), 255))
    pen.ellipse((100, 20, 300, 130), outline=0, width=4)
    pen.ellipse((120, 55, 280, 122), outline=0, width=4)
    pen.arc((100, -90, 300, 240), 0, 180, 0, 4)
    pen.arc((30, 80, 370, 320), -35, 215, 0, 4)
    pen.ellipse((120, 200, 165, 265), outline=0, width=4)
    result = photos.search(sheet)
    assert result.matches[0].image == "coffee.jpg"
    assert result.matches[0].box.overlap(Box(75, 15, 410, 375)) > 0.6
    assert "siglip_sketch" in result.training.views[0].state
    veduta.save_query(result, tmp_path / "query.npz")
    assert photos.search_saved(tmp_path / "query.npz").matches == result.matches


def test_a_photo_is_found_and_is_no_sketch(photos, gallery):
    case = gallery.case("photos/coffee.jpg", (150, 10, 290, 300))
    result = photos.search(case.query, features="siglip", geometry="none")
    assert result.matches[0].image == "coffee.jpg"
    assert result.matches[0].box.overlap(case.box) > 0.6
    assert list(result.training.views[0].state) == ["siglip"]
    assert photos.pyramid("coffee.jpg")["siglip"]["siglip"].shape == (14, 14, 768)


def test_another_kind_of_model_is_refused(small, remote, tmp_path):
    adding = "index", small.folder, small.store, "--features", "siglip"
    remote(*adding, "--siglip-model", random_dino(tmp_path)).refused("not SigLIP")


def test_words_in_the_browser_are_kept_and_exported(store, client, open_tab, tmp_path):
    (site := Site(store.with_suffix(""), store, tmp_path, client)).start()
    try:
        tab = open_tab(site).ready()
        for words, image in ("a cat", "chelsea.jpg"), ("a rocket", "rocket.jpg"):
            tab.fill("#words", words)
            tab.keyboard.press("Enter")
            assert tab.settled()[0] == image
        tab.go_back()
        tab.expect("#words").to_have_value("a cat")
        assert (tab.table()[0]["query"], tab.table()[0]["image"]) == ("a cat", "chelsea.jpg")
        assert "chelsea.jpg" in tab.export("Web page").read_text()
        tab.upload(store.with_suffix("") / "coffee.jpg")
        tab.fill("#words", "a spoon")
        tab.keyboard.press("Tab")
        tab.expect("#saving").to_have_text("Saved")
        assert site.kept()[0]["text"] == "a spoon"
    finally:
        site.stop()
