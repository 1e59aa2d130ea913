"""In Chromium, the screen, the saved project and every export agree."""

import io
import json
import random
import zipfile

import numpy as np
import pypdfium2
import pytest
from browsers import notice_update, saved
from PIL import Image

import veduta

pytestmark = pytest.mark.slow


def listed(tab):
    """The number and the name of each card that is not left out."""
    cards = "#matches li:not(.rejected)"
    numbers = [text.removesuffix(".") for text in tab.locator(f"{cards} b").all_text_contents()]
    return list(zip(numbers, tab.names(cards), strict=True))


def filter_by(tab, name, text):
    tab.locator("#filters").evaluate("details => details.open = true")
    tab.locator(f"[name={name}]").fill(text)
    tab.locator(f"[name={name}]").blur()


def plate_text(tab):
    return pypdfium2.PdfDocument(tab.export("Plate").read_bytes())[0].get_textpage().get_text_range()


class Scholar:
    """Does things at random in one search. Each is a method."""

    def __init__(self, tab, site, scene, seed):
        self.tab, self.site, self.scene, self.random = tab, site, scene, random.Random(seed)

    def move_box(self):
        self.tab.press("#stage", self.random.choice(["ArrowLeft", "ArrowDown", "Shift+ArrowRight"]))

    def mark(self):
        self.random.choice(self.tab.locator("#results .verdicts button").all()).click()

    def search(self):
        self.tab.push("Search")

    def undo(self):
        self.tab.locator(self.random.choice(["#undo", "#undo", "#redo"])).click(force=True)

    def filter(self):
        filter_by(self.tab, "include", self.random.choice(["", "*[0-2].png", "*[1-9].png", "scene*"]))

    def reload(self):
        self.tab.reload()

    def update(self):
        files, number = sorted(self.site.folder.iterdir()), self.random.randrange(1000, 10**6)
        if self.random.random() < 0.5:
            self.random.choice(files).rename(self.site.folder / f"scene-{number}.png")
        else:
            self.scene(number).save(self.site.folder / f"scene-{number}.png")
        self.site.update()
        with self.tab.expect_response("**/search"):
            notice_update(self.tab)


@pytest.mark.parametrize("seed", [1, 2])
def test_after_any_step_the_screen_the_project_and_the_csv_agree(searched, small_site, scene, seed):
    tab, scholar = searched, Scholar(searched, small_site, scene, seed)
    steps = ["move_box", "mark", "mark", "search", "undo", "filter", "reload", "update"] * 2
    for step in scholar.random.sample(steps, len(steps)):
        getattr(scholar, step)()
        tab.settled()
        tab.expect("#saving").not_to_have_text("Saving…")
        stored = small_site.api.get(f"page/queries/{tab.url.rpartition('/')[2]}").json()
        body = stored["body"]
        verdicts = {place["image"]: place["verdict"] for place in stored["body"]["places"]}
        pressed = tab.locator("#marks [aria-pressed=true]").evaluate_all(
            "all => all.map(own => own.ariaLabel)"
        )
        assert not stored["outdated"], step
        assert tab.box() == (body["sheet"]["box"] or [0, 0, 338, 260]), step
        assert tab.input_value("[name=include]") == (body["options"]["include"] or ""), step
        assert pressed == [f"{verdict.title()}: {image}" for image, verdict in verdicts.items()], step
        assert tab.names("#matches") == [match["image"] for match in stored["ranking"]["matches"]], step
        assert [name for _, name in listed(tab)] == [
            n for n in tab.names("#matches") if verdicts.get(n) != "wrong"
        ]
        if listed(tab):
            rows = tab.table()
            assert [(row["rank"], row["image"]) for row in rows] == listed(tab), step
            assert [row.get("mark") or None for row in rows] == [
                verdicts.get(row["image"]) for row in rows
            ], step


def test_every_export_has_the_listed_matches_in_their_order(tab, case):
    tab.upload(case.query)
    tab.push(f"Right: {tab.settled()[1]}")
    filter_by(tab, "date", "1700..")
    assert tab.settled()[0] == case.image
    tab.select_option("#order", "date")
    tab.push("Wrong: scene-03.png")
    assert listed(tab) == [("1", "scene-04.png"), ("2", "scene-02.png")]
    assert tab.locator("#matches .about").all_inner_texts()[1].endswith("c. 1850")
    assert [(row["rank"], row["image"]) for row in tab.table()] == listed(tab)
    names = [name for _, name in listed(tab)]
    assert [image["file_name"] for image in json.loads(tab.export("COCO").read_text())["images"]] == names
    assert [name[-12:-4] for name in zipfile.ZipFile(tab.export("Crops")).namelist()] == [
        "scene_04",
        "scene_02",
    ]
    assert [
        own["target"].split("#")[0] for own in json.loads(tab.export("Annotations").read_text())["items"]
    ] == names
    assert ("scene-02.png" in (text := plate_text(tab)), "scene-04.png" in text) == (True, False)
    tab.push("Right: scene-04.png")
    assert ("scene-02.png" in (text := plate_text(tab)), "1790-05-02" in text) == (False, True)


def test_a_trained_query_has_the_mark_that_was_just_made(searched):
    before = dict(np.load(searched.export("Trained query")))
    searched.push(f"Wrong: {searched.settled()[1]}")
    searched.expect("#status").to_contain_text("Your marks have changed since")
    after = np.load(searched.export("Trained query"))
    assert not np.array_equal(before["0/grid/weights"], after["0/grid/weights"])
    searched.expect("#retrain").to_be_hidden()


def test_a_query_that_asks_nothing_has_no_results_and_undo_brings_it_back(searched, case):
    searched.push("Remove Picture")
    searched.expect("#matches li").to_have_count(0)
    searched.push("Undo")
    assert searched.settled()[0] == case.image
    searched.push("Draw")
    searched.drag((800, 600), [(100, 100), (300, 400), (500, 100)])
    searched.settled()
    searched.push("Undo")
    searched.expect("#empty").to_be_visible()
    saved(searched)
    searched.reload()
    searched.expect("#stage").to_be_visible()
    searched.expect("#matches li").to_have_count(0)
    searched.expect("#exports").to_be_hidden()


def test_an_undone_mark_offers_a_new_search(searched, case):
    searched.push(f"Wrong: {case.image}")
    searched.push("Search again with 1 mark")
    assert case.image not in searched.settled()
    searched.push(f"Wrong: {case.image}")
    searched.push("Search again without marks")
    assert searched.settled()[0] == case.image


def test_a_failed_search_exports_nothing(searched):
    filter_by(searched, "date", "soon")
    searched.expect("#error").to_contain_text("“Dates” is like 1904")
    searched.press_disabled("CSV")
    searched.expect("#error").to_contain_text("from before the last change")


def test_matches_that_are_marked_right_stay_in_a_short_list(tab, case):
    tab.upload(case.query)
    right = tab.settled()[::6]
    for name in right:
        tab.push(f"Right: {name}")
    filter_by(tab, "top", "3")
    assert set(right) <= set(names := tab.settled())
    assert len(names) <= 3 + len(right)


def test_a_match_that_is_opened_from_a_draft_becomes_the_final_one(tab, case):
    tab.evaluate("""() => new MutationObserver(() => {
        if (document.getElementById("status").textContent.includes("Refining") && !window.opened) {
            (window.opened = document.querySelector("#matches .crop")).click();
        }
    }).observe(document.getElementById("status"), { childList: true })""")
    tab.upload(case.query)
    tab.settled()
    tab.expect("#overlay").to_be_visible()
    tab.expect("#facts").to_contain_text(", ".join(map(str, tab.best_box())))


def test_a_mask_counts_in_an_example(searched, small_site, case, gallery):
    searched.get_by_label("Ignore").check()
    searched.drag((338, 260), [(x, y) for y in range(5, 130, 13) for x in (3, 335)])
    searched.expect("#chips").to_contain_text("Ignored area")
    searched.push("Keep as example")
    searched.set_input_files("#file", gallery.case("scene-01.png", (60, 80, 260, 200)).query)
    searched.expect("#chips button").to_have_text(["Picture ✕", "Example 1 ✕"])
    searched.settled()
    drawn = small_site.api.post("page/sheets", json=small_site.kept()[0]["examples"][0])
    edges = np.abs(np.diff(np.asarray(Image.open(io.BytesIO(drawn.content)).convert("L"), float)))
    assert edges[5:55].max() < 0.3 * edges[100:].max()


def test_words_stay_with_a_new_picture_and_one_click_drops_either(searched, small_site, case):
    """The store has no words, so the page is only told that it has."""
    features = small_site.api.get("api/collection").json() | {"features": ["hog", "siglip"]}
    searched.route("**/api/collection", lambda route: route.fulfill(json=features))
    searched.reload()
    searched.push("New search")
    searched.fill("#words", "an elephant")
    searched.upload(case.query)
    searched.expect("#chips button").to_have_text(["Picture ✕", "Words: an elephant ✕"])
    searched.push("Draw")
    searched.expect("#chips button").to_have_text(["Words: an elephant ✕"])
    searched.go_back()
    searched.expect("#name").to_have_value(case.query.name)
    searched.push("Remove Words: an elephant")
    assert (searched.settled()[0], searched.input_value("#words")) == (case.image, "")


def test_two_tabs_join_their_changes_to_a_set(searched, open_tab, small_site, case):
    def add(name):
        searched.push(f"Open {name}")
        searched.push("Add to a set")
        searched.fill("#set-name", "Plates")
        searched.push("Make the set")
        searched.expect("#error").to_contain_text("“Plates” now has")
        searched.keyboard.press("Escape")

    first, second = searched.settled()[:2]
    add(first)
    other = open_tab(
        small_site, f"{small_site.address}#/set/{small_site.api.get('page/sets').json()[0]['id']}"
    )
    other.expect("#set-view .name").to_have_text([first])
    add(second)
    saved(searched)
    other.get_by_label("Notes on this set").fill("two states")
    other.expect("#set-view .name").to_have_text([first, second])
    assert [(own["note"], len(own["places"])) for own in small_site.kept("sets")] == [("two states", 2)]

    (small_site.folder / first).rename(small_site.folder / "renamed.png")
    small_site.update()
    notice_update(other)
    other.expect("#set-view .name").to_have_text(["renamed.png", second])


@pytest.mark.parametrize("view", ["Collection", "Project"])
def test_a_view_follows_an_update_and_says_so(searched, small_site, scene, view):
    searched.go(view)
    searched.expect(f"#{view.lower()}-view li >> nth=0").to_be_visible()
    scene(300).save(small_site.folder / "arrival.png")
    small_site.update()
    notice_update(searched)
    searched.expect(f"#{view.lower()}-view").to_contain_text(
        "arrival.png" if view == "Collection" else "1 new match"
    )
    searched.expect("#update").to_be_visible()


def test_a_box_on_a_scan_with_oblong_pixels_frames_what_is_searched(searched, gallery, case, tmp_path):
    gallery.pictures[case.image].resize((1280, 400)).save(tmp_path / "fax.tif", dpi=(200, 100))
    searched.upload(tmp_path / "fax.tif")
    x, y, width, height = case.box
    searched.drag((640, 400), [(x, y), (x + width, y + height)])
    assert searched.box() == pytest.approx([2 * x, y, 2 * width, height], abs=5)
    assert searched.settled()[0] == case.image
    assert searched.best_box().overlap(veduta.Box(*case.box)) > 0.8
