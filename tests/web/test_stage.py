"""Making a query in Chromium: its picture, its box and its strokes."""

import pytest
from browsers import HOUSE
from PIL import Image

import veduta

pytestmark = pytest.mark.slow

PAPER, SCENE = (800, 600), (480, 360)


@pytest.fixture
def scene_tab(tab, gallery):
    tab.upload(gallery.folder / "scene-08.png")
    tab.drag(SCENE, [(100, 100), (300, 250)])
    assert tab.box() == pytest.approx([100, 100, 200, 150], abs=2)
    return tab


def test_upload_crop_and_export(tab, gallery, case, tmp_path):
    sheet = Image.open(gallery.folder / "scene-08.png").resize((900, 600))
    sheet.paste(Image.open(case.query), (500, 280))
    sheet.save(tmp_path / "sheet.tif")  # which no browser shows
    tab.upload(tmp_path / "sheet.tif")
    tab.drag(sheet.size, [(838, 540), (500, 280)])
    assert tab.settled()[0] == case.image
    assert (box := tab.best_box()).overlap(case.box) > 0.7
    tab.expect("#weights meter").to_have_count(3)
    tab.expect("#heat").to_have_js_property("naturalWidth", 480)
    row = tab.table()[0]
    assert (row["query"], row["image"], *map(int, map(row.get, box._fields))) == (
        "sheet.tif",
        case.image,
        *box,
    )


def test_a_box_is_moved_resized_cleared_and_brought_back(scene_tab):
    tab, (x, y, width, height) = scene_tab, scene_tab.box()
    tab.drag(SCENE, [(200, 170), (240, 190)])
    assert (tab.box()[:2], tab.box()[2:]) == (pytest.approx([x + 40, y + 20], abs=2), [width, height])
    tab.drag(SCENE, [(340, 270), (400, 300)])
    assert (resized := tab.box()) == pytest.approx([140, 120, 260, 180], abs=4)
    tab.push("Clear box")
    assert tab.box() == [0, 0, *SCENE]
    tab.push("Undo")
    assert tab.box() == resized
    tab.push("Redo")
    assert tab.box() == [0, 0, *SCENE]


def test_keys_move_a_box_to_the_edge_and_it_keeps_its_size(scene_tab):
    width, height = scene_tab.box()[2:]
    for key in ["ArrowRight"] * 25 + ["ArrowUp"] * 15:
        scene_tab.press("#stage", key)
    assert scene_tab.box() == [SCENE[0] - width, 0, width, height]
    scene_tab.press("#stage", "Shift+ArrowLeft")
    assert scene_tab.box() == [SCENE[0] - width, 0, width - 10, height]


def test_a_zoomed_stage_draws_a_finer_box(tab, gallery):
    tab.upload(gallery.folder / "scene-08.png")
    tab.on_screen(SCENE, (0, 0))
    tab.push("Zoom in")
    tab.drag(SCENE, [(80, 100), (400, 260)])
    assert tab.box() == pytest.approx([140, 130, 200, 100], abs=3)


def test_a_finger_draws_and_moves_a_box_and_two_zoom(open_tab, site, gallery):
    tab = open_tab(site, has_touch=True, viewport={"width": 390, "height": 800}).ready()
    tab.upload(gallery.folder / "scene-08.png")
    devtools = tab.context.new_cdp_session(tab.page)

    def touch(*steps):
        places = [[tab.on_screen(SCENE, point) for point in step] for step in steps]
        for kind, step in zip(
            ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"], [*places, []], strict=True
        ):
            points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(step)]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch([(100, 100)], [(200, 200)], [(300, 250)])
    touch([(200, 170)], [(230, 170)], [(260, 170)])
    assert (moved := tab.box()) == pytest.approx([160, 100, 200, 150], abs=4)
    touch([(200, 180), (280, 180)], [(180, 180), (300, 180)], [(160, 180), (320, 180)])
    assert tab.box() == moved
    tab.push("Clear box")
    touch([(140, 130)], [(240, 180)], [(340, 230)])
    assert tab.box()[2] < 150


def test_the_box_of_a_large_picture_is_in_the_files_pixels(tab, gallery, case, tmp_path):
    gallery.pictures[case.image].resize((3200, 2000)).save(tmp_path / "large.jpg")
    tab.upload(tmp_path / "large.jpg")
    assert tab.box() == [0, 0, 3200, 2000]
    for field, value in zip(tab.locator("#box input").all(), case.box, strict=True):
        field.fill(str(5 * value))
        field.press("Tab")
    assert tab.box() == [5 * value for value in case.box]
    assert tab.settled()[0] == case.image
    assert tab.best_box().overlap(case.box) > 0.8


def test_a_drawing_survives_draw_and_loses_what_is_erased(tab):
    tab.push("Draw")
    for line in [*HOUSE, [(600, 500), (760, 500)]]:
        tab.drag(PAPER, line)
    tab.get_by_label("Eraser").check()
    tab.drag(PAPER, [(590, 500), (770, 500)])
    tab.push("Draw")
    tab.expect("[value=pen]").to_be_checked()
    assert tab.settled()[0] == "house.png"
    assert tab.best_box().overlap(veduta.Box(240, 80, 170, 200)) > 0.7


def test_a_page_is_chosen_and_undo_turns_back(tab, gallery):
    tab.upload(gallery.folder / "book.tif")
    tab.expect("#pages").to_have_text("of 2")
    tab.push("The next page")
    tab.expect("#box input >> nth=3").to_have_value("560")
    assert tab.settled()[0] == "book.tif, page 2"
    tab.push("Undo")
    assert tab.settled()[0] == "book.tif, page 1"


def test_a_page_with_work_on_it_stays_a_search_of_its_own(tab, gallery):
    tab.upload(gallery.folder / "book.tif")
    tab.drag(SCENE, [(100, 100), (300, 250)])
    box = tab.box()
    tab.push(f"Right: {tab.settled()[0]}")
    tab.push("The next page")
    tab.expect("#name").to_have_value("book.tif, page 2")
    assert (tab.settled()[0], tab.names("#marks")) == ("book.tif, page 2", [])
    tab.go_back()
    tab.expect("#marks .name").to_have_text("book.tif, page 1")
    assert tab.box() == box


def test_a_verdict_is_on_the_box_in_view_and_keeps_an_earlier_note(scene_tab, site):
    scene_tab.push(f"Open {scene_tab.settled()[0]}")
    scene_tab.fill("#remark", "first look")
    scene_tab.keyboard.press("Escape")
    scene_tab.drag(SCENE, [(200, 170), (360, 260)])
    scene_tab.push(f"Right: {scene_tab.settled()[0]}")
    scene_tab.expect("#saving").to_have_text("Saved")
    (place,) = site.kept()[0]["places"]
    assert (place["x"], place["note"]) == (scene_tab.best_box().x, "first look")


def test_a_saved_query_is_opened(tab, collection, case, tmp_path):
    veduta.save_query(collection.search(case.query), tmp_path / "trained.npz")
    tab.set_input_files("#file", tmp_path / "trained.npz")
    assert tab.settled()[0] == case.image
    tab.expect("#trained img").to_be_visible()
    tab.press_disabled(f"Right: {case.image}")
    tab.expect("#error").to_contain_text("A saved query learns nothing from marks")
    for name in ("mirror", "turned", "intent"):
        tab.expect(f"[name={name}]").to_be_disabled()


def test_search_during_an_upload_waits_for_it(tab, case):
    with tab.holding("**/page/files*") as held:
        tab.set_input_files("#file", case.query)
        tab.expect("#status").to_have_text("Reading the picture…")
        tab.push("Search")
        held[0].continue_()
    assert tab.settled()[0] == case.image


@pytest.mark.parametrize("event", ["paste", "drop"])
def test_a_new_picture_replaces_a_running_search(tab, gallery, case, event):
    with tab.expect_request("**/search"):
        tab.upload(gallery.folder / "twins.png")
    tab.send(event, case.query)
    tab.expect("#name").to_have_value("new.png")
    assert tab.settled()[0] == case.image


def test_a_paste_into_a_field_keeps_the_query_and_a_dropped_link_is_explained(tab, gallery, case):
    tab.upload(case.query)
    tab.send("paste", gallery.folder / "twins.png", "#note")
    tab.send("drop", **{"text/uri-list": "https://example.org/print.jpg"})
    tab.expect("#error").to_contain_text("Save the picture, and drop its file here")
    assert tab.settled()[0] == case.image
    tab.expect("#name").to_have_value(case.query.name)


@pytest.mark.parametrize(
    ("name", "advice"), [("notes.png", "Save it as a JPEG"), ("notes.npz", "Export the trained")]
)
def test_an_unreadable_file_is_named_and_the_open_search_stays(tab, site, case, tmp_path, name, advice):
    tab.upload(case.query)
    tab.press("#stage", "ArrowRight")
    (tmp_path / name).write_text("not a picture")
    tab.set_input_files("#file", tmp_path / name)
    tab.expect("#error").to_contain_text(f"{name} could not be opened")
    tab.expect("#error").to_contain_text(advice)
    assert str(tmp_path) not in tab.inner_text("#error")
    assert len(list((site.project / "files").iterdir())) == 1
    tab.push("Undo")
    assert (tab.settled()[0], tab.box()) == (case.image, [0, 0, 338, 260])


def test_examples_the_mask_and_filters_reach_the_search(tab, gallery, case):
    tab.upload(gallery.case("scene-04.png", (120, 80, 260, 200)).query)
    tab.push("Keep as example")
    tab.set_input_files("#file", case.query)
    tab.expect("#stage").to_be_visible()
    assert set(tab.settled()[:2]) == {case.image, "scene-04.png"}
    tab.click("summary")
    tab.get_by_label("city").fill("veni")
    tab.keyboard.press("Enter")
    assert set(tab.settled()) == {"scene-03.png", "scene-04.png"}
    tab.get_by_label("Ignore").check()
    tab.drag((338, 260), [(x, y) for y in range(5, 260, 13) for x in (3, 335)])
    tab.expect("#error").to_contain_text("The mask leaves under")
    tab.push("Undo")
    assert len(tab.settled()) == 2


def test_a_ninth_example_is_refused_in_plain_words(tab, case):
    for _ in range(8):
        tab.set_input_files("#file", case.query)
        tab.push("Keep as example")
    tab.set_input_files("#file", case.query)
    tab.press_disabled("Keep as example")
    tab.expect("#error").to_have_text("A search takes 8 examples at most. Remove one to keep another.")
    tab.expect("#examples li").to_have_count(8)
    assert tab.settled()[0] == case.image
    tab.push("Remove example 1")
    tab.expect("#examples li").to_have_count(7)
    tab.push("Undo")
    tab.expect("#examples li").to_have_count(8)


def tab_to(tab, selector):
    for _ in range(200):
        tab.keyboard.press("Tab")
        if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_a_region_of_the_collection_by_keyboard_alone(tab):
    tab_to(tab, "#browse")
    tab.keyboard.press("Enter")
    tab.keyboard.type("scene-06")
    tab.expect("#picker .found").to_have_text("1 image")
    tab_to(tab, "#choosing .crop")
    tab.keyboard.press("Enter")
    tab.settled()
    tab_to(tab, "#stage")
    for key, times in {"Shift+ArrowLeft": 28, "Shift+ArrowUp": 12, "ArrowRight": 20, "ArrowDown": 5}.items():
        for _ in range(times):
            tab.keyboard.press(key)
    assert (names := tab.settled())[0] == "scene-06.png"
    assert tab.best_box().overlap(veduta.Box(260, 65, 276, 244)) > 0.8
    tab_to(tab, "#matches .crop")
    tab.keyboard.press("Enter")
    tab.keyboard.press("ArrowRight")
    tab.expect("#warped").to_have_css("opacity", "0.55")
    for key in ("Escape", "Tab", "Tab", "Space"):
        tab.keyboard.press(key)
    tab_to(tab, "#retrain")
    tab.keyboard.press("Enter")
    assert names[0] not in tab.settled()
    tab_to(tab, "#exports button")
    with tab.expect_download() as download:
        tab.keyboard.press("Enter")
    assert download.value.suggested_filename == "veduta-results.csv"
