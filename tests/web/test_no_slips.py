"""In Chromium, a slip of the hand or of the server loses no work, and the page says what to do."""

import io

import numpy as np
import pytest
from browsers import TOKEN
from PIL import Image

import veduta
from veduta.cli.serving import check_folder
from veduta.web.rules import Rules

pytestmark = pytest.mark.slow

QUERY = 338, 260


def frame_pixels(tab):
    """How many pixels of the stage have the colour of the box."""
    pixels = np.asarray(Image.open(io.BytesIO(tab.locator("#stage").screenshot())).convert("RGB"), int)
    return (np.abs(pixels - (255, 207, 51)).max(2) < 20).sum()


def test_a_box_is_typed_in_any_order_of_sizes(searched):
    for box in ([50, 10, 280, 240], [250, 200, 60, 50]):
        for field, value in zip(searched.locator("#box input").all(), box, strict=True):
            field.fill(str(value))
            field.press("Tab")
        assert searched.box() == box


def test_an_arrow_makes_a_usable_box_and_a_zoomed_view_follows_it(searched):
    searched.press("#stage", "ArrowRight")
    assert searched.box() == [85, 65, 169, 130]
    searched.push("Clear box")
    searched.expect("#unbox").to_be_focused()
    searched.press("#stage", "Shift+ArrowRight")
    searched.drag(QUERY, [(40, 40), (80, 80)])
    assert searched.box() == pytest.approx([40, 40, 40, 40], abs=2)
    for _ in range(3):
        searched.push("Zoom in")
    searched.wait_for_timeout(300)
    assert frame_pixels(searched) == 0
    searched.press("#stage", "ArrowRight")
    searched.wait_for_timeout(300)
    assert frame_pixels(searched) > 500


def test_quick_presses_turn_as_many_pages_and_the_name_follows(searched, scene, tmp_path):
    first, *rest = (scene(n, (240, 320)) for n in range(6))
    first.save(tmp_path / "book.tif", save_all=True, append_images=rest)
    searched.upload(tmp_path / "book.tif")
    searched.expect("#pages").to_have_text("of 6")
    searched.press("#stage", "ArrowRight")
    with searched.holding("**/page/tiles/*?page=*") as held:
        for _ in range(3):
            searched.push("The next page")
        searched.expect("#pages").to_have_text("of 6, reading…")
        for route in held:
            route.continue_()
    searched.expect("#name").to_have_value("book.tif, page 4")
    searched.push("The next page")
    searched.expect("#name").to_have_value("book.tif, page 5")


def test_the_page_recovers_by_itself_when_the_server_is_back(searched, small_site, case):
    searched.push(f"Open {case.image}")
    searched.push("Search with this image")
    searched.expect("#name").to_have_value(case.image)
    searched.settled()
    with searched.holding("**/page/tiles/*") as held:
        searched.go_back()
        searched.expect("#name").to_have_value(case.query.name)
        small_site.stop()
        for route in held:
            route.abort()
    searched.expect("#error").to_contain_text("does not answer")
    with searched.expect_response("**/page/tiles/*/*/0/0"):
        small_site.start()
    searched.expect("#message").to_be_hidden()


def test_a_missing_original_is_named_and_does_not_stop_the_server(searched, small_site, tmp_path):
    (small_site.folder / "scene-00.png").unlink()
    check_folder(small_site.collection, small_site.folder)
    with pytest.raises(veduta.InputError, match="Cannot read"):
        check_folder(small_site.collection, small_site.project)
    searched.push("Open scene-00.png")
    searched.expect("#missing").to_be_visible()
    searched.push("Next")
    searched.expect("#missing").to_be_hidden()


def test_on_a_phone_a_search_shows_that_it_ran_and_a_swipe_keeps_the_box(open_tab, small_site, case):
    (tab := open_tab(small_site, has_touch=True, viewport={"width": 390, "height": 700}).ready()).upload(
        case.query
    )
    tab.press("#stage", "ArrowRight")
    tab.expect("#jump").to_contain_text("4 matches")
    tab.expect("#jump").to_be_in_viewport(ratio=1)
    devtools, (x, y) = tab.context.new_cdp_session(tab.page), tab.on_screen(QUERY, (20, 240))
    for kind, up in ("touchStart", 0), ("touchMove", 40), ("touchMove", 120):
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - up}]})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert (tab.box(), tab.evaluate("scrollY") > 0) == ([85, 65, 169, 130], True)


def test_back_closes_one_dialog_at_a_time(searched, case):
    address = searched.url
    searched.push(f"Open {case.image}")
    searched.push("Add to a set")
    searched.fill("#set-name", "   ")
    searched.push("Make the set")
    searched.expect("#set-name:invalid").to_be_visible()
    for dialog in ("#adding", "#detail"):
        searched.expect(dialog).to_be_visible()
        searched.go_back()
        searched.expect(dialog).to_be_hidden()
    assert (searched.url, searched.settled()[0]) == (address, case.image)


def test_a_picture_that_is_too_small_is_told_so(searched, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "dot.png")
    searched.set_input_files("#file", tmp_path / "dot.png")
    searched.expect("#error").to_contain_text("too small")
    assert "JPEG" not in searched.inner_text("#error")


def test_a_token_with_a_space_is_taken_on_a_styled_page(open_tab, small_site):
    small_site.stop()
    small_site.start(Rules(TOKEN))
    (tab := open_tab(small_site)).expect("h1").to_have_css("text-transform", "uppercase")
    tab.get_by_label("Token").fill(f"{TOKEN} ")
    tab.push("Open")
    tab.expect("#empty").to_be_visible()


def test_a_picture_is_pasted_from_the_real_clipboard(open_tab, small_site, case):
    tab = open_tab(small_site, permissions=["clipboard-read", "clipboard-write"]).ready()
    copy = """bytes => navigator.clipboard.write([
        new ClipboardItem({ "image/png": new Blob([new Uint8Array(bytes)], { type: "image/png" }) })])"""
    tab.evaluate(copy, list(case.query.read_bytes()))
    tab.keyboard.press("Control+V")
    assert tab.settled()[0] == case.image


def test_cards_have_titles_and_text_search_ranks_them(searched, small_site, tmp_path):
    titles = ["Vue n° 14 de Venice", '"Vue n° 4 de Venice"', '"Łódź, le chœur"', "Zürich"]
    rows = [f"scene-0{n}.png,{title},before 1850\n" for n, title in enumerate(titles)]
    (tmp_path / "facts.csv").write_text("image,title,date\n" + "".join(rows))
    veduta.index(
        small_site.folder, small_site.store, metadata=tmp_path / "facts.csv", client=small_site.client
    )
    searched.reload()
    searched.click("summary")
    searched.locator("#columns").get_by_label("title").fill("zurich")
    searched.keyboard.press("Enter")
    searched.expect("#matches .title").to_have_text(["Zürich"])
    searched.expect("#matches .about").to_contain_text("before 1850")
    searched.go("Collection")
    sought = {
        "Vue n° 4 de Venice": ["Vue n° 4 de Venice", "Vue n° 14 de Venice"],
        "“n° 14 de”": ["Vue n° 14 de Venice"],
        "choeur, Lodz": ["Łódź, le chœur"],
    }
    for text, found in sought.items():
        searched.fill("#collection-view input", text)
        searched.expect("#collection-view .title").to_have_text(found)
