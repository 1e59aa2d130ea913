"""The page, in Chromium."""

import base64
import csv
import json
import shutil

import pytest
import services
from conftest import serving
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

import veduta

pytestmark = pytest.mark.slow

ODD = "<img src=x onerror=alert(1)>"
HOUSE = [
    [(100, 200), (100, 420), (400, 420), (400, 200), (100, 200), (250, 60), (400, 200)],
    [(150, 420), (150, 300), (220, 300), (220, 420)],
    [(280, 250), (350, 250), (350, 320), (280, 320), (280, 250)],
]
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def address(gallery, store, scene, client, tmp_path_factory):
    """The gallery, with metadata, and a scene in which a house stands at half the size of HOUSE."""
    root = tmp_path_factory.mktemp("served")
    folder, own = (
        shutil.copytree(gallery.folder, root / "images"),
        shutil.copytree(store, root / "store.zarr"),
    )
    pen = ImageDraw.Draw(picture := scene(200))
    for line, colour in zip(HOUSE, ("wheat", "brown", "navy"), strict=True):
        corners = [(200 + x / 2, 60 + y / 2) for x, y in line]
        pen.polygon(corners[:4], colour)
        pen.polygon(corners[4:] if len(corners) > 5 else corners, colour if len(corners) <= 5 else "maroon")
        pen.line(corners, "black", 2)
    picture.save(folder / "house.png")
    (root / "facts.csv").write_text(f"image,city\nscene-02.png,{ODD}\nscene-03.png,Venice\n")
    veduta.index(folder, own, metadata=root / "facts.csv", client=client)
    with veduta.open(own, client=client) as collection, serving(collection) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    services.need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda r: r.url.removeprefix("blob:").startswith((address, "data:")) or faults.append(r.url),
        )
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(address)
        expect(page.locator("#holdings")).to_contain_text("71 images")
        yield page
    assert faults == []


def drag(page, size, points):
    stage = page.locator("#stage").bounding_box()
    for n, (x, y) in enumerate(points):
        page.mouse.move(stage["x"] + x / size[0] * stage["width"], stage["y"] + y / size[1] * stage["height"])
        if not n:
            page.mouse.down()
    page.mouse.up()


def settled(page):
    """Wait for the final ranking, and return its names."""
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#error")).to_be_hidden()
    return page.locator("#matches .name").all_inner_texts()


def best_box(page):
    return veduta.Box(*map(int, page.locator("#matches svg svg").first.get_attribute("viewBox").split()))


def upload(page, path):
    page.set_input_files("#file", path)
    expect(page.locator("#stage")).to_be_visible()


def test_upload_crop_look_and_export(page, gallery, case, tmp_path):
    sheet = Image.open(gallery.folder / "scene-08.png").resize((900, 600))
    sheet.paste(Image.open(case.query), (500, 280))
    sheet.save(tmp_path / "sheet.tif")  # which no browser shows
    upload(page, tmp_path / "sheet.tif")
    drag(page, sheet.size, [(838, 540), (500, 280)])
    assert settled(page)[0] == case.image
    assert (box := best_box(page)).overlap(case.box) > 0.7
    expect(page.locator("#weights meter")).to_have_count(3)
    expect(page.locator("#heat")).to_have_js_property("naturalWidth", 480)

    page.locator(".crop").first.click()
    page.locator("#blend").fill("80")
    expect(page.locator("#overlay")).to_have_attribute("opacity", "0.8")
    over, frame = (
        page.locator(each).last.evaluate("e => e.getBoundingClientRect().toJSON()")
        for each in ("#overlay", "#whole rect")
    )
    assert over == pytest.approx(frame, abs=3)
    expect(page.locator("#facts")).to_contain_text(ODD)
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    row = next(csv.DictReader(download.value.path().read_text().splitlines()))
    assert (row["query"], row["image"], *map(int, map(row.get, box._fields))) == (
        "sheet.tif",
        case.image,
        *box,
    )


def test_drawing(page):
    page.click("#draw")
    for line in HOUSE:
        drag(page, (800, 600), line)
    assert settled(page)[0] == "house.png"
    assert best_box(page).overlap(veduta.Box(240, 80, 170, 200)) > 0.7


def test_marking_retrains_and_the_export_follows(page, case):
    upload(page, case.query)
    first = settled(page)
    page.get_by_label(f"Wrong: {first[1]}").first.click()
    page.get_by_label(f"Right: {first[15]}").first.click()
    page.get_by_text("Search again with 2 marks").click()
    second = settled(page)
    assert set(second[:2]) == {case.image, first[15]}
    assert first[1] not in second
    with page.expect_download() as download:
        page.get_by_role("link", name="COCO").click()
    coco = json.loads(download.value.path().read_text())
    assert (coco["images"][0]["file_name"], tuple(coco["annotations"][0]["bbox"])) == (
        second[0],
        best_box(page),
    )


@pytest.mark.parametrize(
    "event",
    ["new ClipboardEvent('paste', {clipboardData})", "new DragEvent('drop', {dataTransfer: clipboardData})"],
    ids=["paste", "drop"],
)
def test_a_new_picture_replaces_a_running_search(page, gallery, case, event):
    with page.expect_request("**/api/search"):
        upload(page, gallery.folder / "twins.png")
    script = f"""data => {{
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], "new.png"));
        document.dispatchEvent({event});
    }}"""
    page.evaluate(script, base64.b64encode(case.query.read_bytes()).decode())
    assert settled(page)[0] == case.image


def test_examples_the_mask_and_filters_reach_the_search(page, gallery, case):
    upload(page, gallery.case("scene-04.png", (120, 80, 260, 200)).query)
    page.click("#keep")
    upload(page, case.query)
    assert set(settled(page)[:2]) == {case.image, "scene-04.png"}
    page.click("summary")
    page.get_by_label("city").fill("venice")
    page.keyboard.press("Enter")
    assert settled(page) == ["scene-03.png"]
    page.get_by_label("Ignore").check()
    page.locator("#stage").scroll_into_view_if_needed()
    drag(page, (100, 100), [(x, y) for y in range(2, 100, 5) for x in (1, 99)])
    expect(page.get_by_role("alert")).to_contain_text("The mask leaves under")
    page.click("#undo")
    assert settled(page) == ["scene-03.png"]


def tab_to(page, selector):
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_a_region_of_the_collection_by_keyboard_alone(page):
    tab_to(page, "#browse")
    page.keyboard.press("Enter")
    page.keyboard.type("scene-06")
    expect(page.locator("#found")).to_have_text("1 image")
    tab_to(page, "#choices button")
    page.keyboard.press("Enter")
    expect(page.locator("#stage")).to_be_visible()
    tab_to(page, "#stage")
    for key, times in {"Shift+ArrowLeft": 28, "Shift+ArrowUp": 12, "ArrowRight": 20, "ArrowDown": 5}.items():
        for _ in range(times):
            page.keyboard.press(key)
    assert (names := settled(page))[0] == "scene-06.png"
    assert best_box(page).overlap(veduta.Box(260, 65, 276, 244)) > 0.8
    tab_to(page, "#matches .crop")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#overlay")).to_have_attribute("opacity", "0.55")
    for key in ("Escape", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    tab_to(page, "#retrain")
    page.keyboard.press("Enter")
    assert names[0] not in settled(page)
    tab_to(page, "#exports a")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "veduta-results.csv"


def test_a_bad_file_is_explained_and_a_phone_needs_no_sideways_scrolling(page, case, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    (tmp_path / "notes.png").write_text("not a picture")
    page.set_input_files("#file", tmp_path / "notes.png")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    upload(page, case.query)
    assert settled(page)[0] == case.image
    assert page.evaluate("document.documentElement.scrollWidth") == 360
