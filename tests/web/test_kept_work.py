"""In Chromium, work outlives reloads, restarts, other tabs and changes to the collection."""

import io
import json
import zipfile
from urllib.parse import unquote

import pytest
from browsers import HOUSE, notice_update, saved
from PIL import Image

import veduta

pytestmark = pytest.mark.slow


def test_a_drawing_with_its_marks_and_notes_outlives_a_reload_back_and_a_restart(tab, site, case):
    tab.push("Draw")
    for line in HOUSE:
        tab.drag((800, 600), line)
    tab.get_by_label("Box", exact=True).check()
    tab.drag((800, 600), [(80, 40), (420, 440)])
    names, box = tab.settled(), tab.box()
    tab.push("Right: house.png")
    tab.fill("#note", "From memory")
    saved(tab)

    def check():
        tab.expect("#note").to_have_value("From memory")
        assert (tab.settled(), tab.box(), tab.names("#marks")) == (names, box, ["house.png"])

    tab.reload()
    check()
    tab.upload(case.query)
    tab.go_back()
    check()
    site.stop()
    site.start()
    assert (tab.table()[0]["image"], tab.table()[0]["mark"]) == ("house.png", "right")
    tab.reload()
    check()
    assert sorted(len(own["sheet"]["strokes"]) for own in site.kept()) == [0, 3]


def test_marks_retrain_go_into_exports_and_a_wrong_one_is_undone(tab, case):
    tab.upload(case.query)
    first = tab.settled()
    tab.push(f"Wrong: {first[1]}")
    tab.push(f"Right: {first[15]}")
    tab.push("Search again with 2 marks")
    second = tab.settled()
    assert (set(second[:2]), first[1] in second) == ({case.image, first[15]}, False)
    tab.push(f"Open {case.image}")
    tab.fill("#remark", "=the same plate")
    tab.keyboard.press("Escape")
    said = {row["image"]: (row["mark"], row["note"]) for row in tab.table() if row["mark"] or row["note"]}
    assert said == {first[15]: ("right", ""), case.image: ("", "'=the same plate")}
    marks = {row["image"]: (row["mark"], row["note"]) for row in tab.table("Export the marks")}
    assert marks == said | {first[1]: ("wrong", "")}
    coco = json.loads(tab.export("COCO").read_text())
    assert tuple(coco["annotations"][0]["bbox"]) == tab.best_box()
    assert [mark["verdict"] for mark in coco["info"]["searches"][0]["project"]["marks"]] == [
        "wrong",
        "right",
        None,
    ]

    tab.expect("#marks [aria-pressed=true] >> nth=0").to_have_accessible_name(f"Wrong: {first[1]}")
    tab.push(f"Wrong: {first[1]}")
    with tab.asked(False):
        tab.push("Clear the marks")
    assert tab.names("#marks") == [first[15], case.image]
    with tab.asked(True):
        tab.push("Clear the marks")
    assert tab.settled() == first


def test_searching_with_a_match_keeps_the_search_that_found_it(searched, case):
    searched.push(f"Right: {case.image}")
    searched.push(f"Open {case.image}")
    searched.push("Search with this image")
    searched.expect("#name").to_have_value(case.image)
    searched.expect("#marked").to_be_hidden()
    searched.go_back()
    searched.expect("#marks .name").to_have_text(case.image)


def test_a_set_is_named_annotated_exported_and_deleted(searched, small_site, case):
    searched.push(f"Open {case.image}")
    searched.fill("#remark", "fresh")
    for _ in range(2):
        searched.push("Add to a set")
        searched.fill("#set-name", "Plates")
        searched.push("Make the set")
        searched.expect("#adding").to_be_hidden()
        searched.expect("#error").to_contain_text("“Plates” now has 1 match.")
    searched.keyboard.press("Escape")
    searched.go("Project")
    searched.get_by_role("link", name="Plates").click()
    searched.push(f"Open {case.image}")
    searched.expect("#remark").to_have_value("fresh")
    searched.fill("#remark", "worn")
    searched.keyboard.press("Escape")
    assert [(row["query"], row["image"], row["note"]) for row in searched.table()] == [
        ("Plates", case.image, "worn")
    ]
    searched.go("Project")
    with searched.asked(True):
        searched.push("Delete Plates")
    searched.expect("#project-view .rows").to_have_count(1)
    assert (small_site.kept("sets"), len(small_site.kept())) == ([], 1)


def test_two_tabs_keep_both_versions(searched, open_tab, small_site):
    (other := open_tab(small_site, searched.url)).settled()
    searched.fill("#note", "first")
    saved(searched)
    other.fill("#note", "second")
    other.expect("#error").to_contain_text("Another tab changed")
    saved(other)
    assert [own["note"] for own in small_site.kept()] == ["second", "first"]
    assert other.url != searched.url


def test_a_stopped_server_is_explained_and_the_work_is_saved_when_it_returns(searched, small_site, case):
    small_site.stop()
    searched.push("Search")
    searched.expect("#error").to_contain_text("Start veduta serve again")
    searched.push(f"Right: {case.image}")
    searched.expect("#saving").to_have_text("Not saved yet")
    small_site.start()
    searched.push("Search")
    assert searched.settled()[0] == case.image
    assert [place["verdict"] for place in small_site.kept()[0]["places"]] == ["right"]


def test_a_mark_follows_a_rename_and_waits_for_an_image_that_left(searched, small_site, case):
    other = next(name for name in searched.settled() if name != case.image)
    searched.push(f"Right: {case.image}")
    searched.push(f"Wrong: {other}")
    saved(searched)
    (small_site.folder / case.image).rename(small_site.folder / "renamed.png")
    (small_site.folder / other).unlink()
    small_site.update()
    notice_update(searched)
    searched.expect("#marks .name >> nth=0").to_have_text("renamed.png")
    assert searched.settled()[0] == "renamed.png"
    searched.expect("#notes").to_contain_text(f"have left the collection, and were not used: {other}")
    assert {row["image"]: row["mark"] for row in searched.table("Export the marks")} == {
        "renamed.png": "right",
        other: "wrong",
    }


def test_a_note_in_a_dialog_that_outlived_a_rename_joins_the_mark(searched, small_site, case):
    searched.push(f"Right: {case.image}")
    saved(searched)
    searched.push(f"Open {case.image}")
    (small_site.folder / case.image).rename(small_site.folder / "renamed.png")
    small_site.update()
    notice_update(searched)
    searched.fill("#remark", "worn")
    searched.keyboard.press("Escape")
    saved(searched)
    searched.expect("#marks .name").to_have_text(["renamed.png"])
    said = [
        (row["image"], row["mark"], row["note"]) for row in searched.table() if row["mark"] or row["note"]
    ]
    assert said == [("renamed.png", "right", "worn")]


def test_an_update_shows_what_is_new_for_a_kept_search(searched, small_site, case, scene):
    searched.go("Collection")
    (picture := scene(300)).paste(Image.open(case.query).resize((260, 200)), (40, 60))
    picture.save(small_site.folder / "arrival.png")
    small_site.update()
    notice_update(searched)
    searched.expect("#update").to_contain_text("with 1 new image")
    searched.click("#update a")
    searched.expect(".news").to_contain_text("1 new match")
    searched.click(".rows a")
    searched.expect("#matches li:has(mark) .name").to_have_text("arrival.png")
    searched.push("Mark as seen")
    searched.go("Project")
    searched.expect(".news").to_have_text("")


def test_an_edited_image_is_not_served_from_the_cache(open_tab, small_site, scene):
    (tab := open_tab(small_site).ready()).go("Collection")
    tab.expect("#collection-view img >> nth=0").to_have_js_property("naturalWidth", 400)
    scene(301, (200, 300)).save(small_site.folder / "scene-00.png")
    small_site.update()
    tab.reload()
    tab.expect("#collection-view img >> nth=0").to_have_js_property("naturalWidth", 200)


def test_crops_with_a_missing_file_come_with_a_note(searched, small_site, case):
    (small_site.folder / case.image).unlink()
    with zipfile.ZipFile(searched.export("Crops")) as crops:
        assert [Image.open(io.BytesIO(crops.read(name))).format for name in crops.namelist()] == ["JPEG"] * 4
    searched.expect("#error").to_contain_text(f"The folder lacks {case.image}")
    assert searched.settled()[0] == case.image


def test_the_search_view_recovers_from_a_deletion_and_from_a_stopped_server(searched, small_site, case):
    searched.go("Collection")
    searched.expect("#collection-view .found").to_have_text("4 images")
    small_site.stop()
    searched.go("Search")
    searched.expect("#error").to_contain_text("does not answer")
    small_site.start()
    searched.go("Search")
    searched.expect("#stage").to_be_visible()
    searched.go("Project")
    with searched.asked(True):
        searched.push(f"Delete {case.query.name}")
    searched.expect("#project-view .rows").to_have_count(0)
    searched.go_back()
    searched.expect("#error").to_contain_text("nothing at this address")
    searched.expect("#drop").to_be_visible()


def test_a_tab_does_not_export_what_another_has_found(searched, open_tab, small_site):
    (other := open_tab(small_site, searched.url)).settled()
    other.drag((338, 260), [(20, 20), (200, 200)])
    other.settled()
    searched.push("CSV")
    searched.expect("#error").to_contain_text("Another tab has searched this since")


def test_a_mark_that_is_made_while_new_metadata_arrive_is_kept(searched, small_site, case, tmp_path):
    (tmp_path / "facts.csv").write_text(f"image,city\n{case.image},Venice\n")
    veduta.index(
        small_site.folder, small_site.store, metadata=tmp_path / "facts.csv", client=small_site.client
    )
    searched.evaluate("""() => {
        const plain = fetch;
        window.fetch = async (url, options) => {
            const response = await plain(url, options);
            if (options.method === "PUT") await new Promise((done) => setTimeout(done, 1000));
            if (!options.method && url.includes("queries/") && !window.pressed) {
                (window.pressed = document.querySelector("#matches .verdicts button")).click();
            }
            return response;
        };
    }""")
    notice_update(searched)
    searched.expect("#columns label").to_have_text("city")
    searched.expect("#marks .name").to_have_text(case.image)
    saved(searched)
    searched.fill("#note", "a later edit")
    saved(searched)
    assert [place["verdict"] for place in small_site.kept()[0]["places"]] == ["right"]


def test_exports_follow_a_larger_scan_and_name_an_image_that_left(searched, small_site, case):
    box, last, file = searched.best_box(), searched.settled()[-1], small_site.folder / case.image
    Image.open(file).resize((1280, 800)).save(file)
    (small_site.folder / last).unlink()
    small_site.update()
    small_site.api.post("page/refresh")
    files = f"page/queries/{searched.url.rpartition('/')[2]}"
    coco = small_site.api.get(f"{files}/coco.json").json()
    assert (coco["images"][0]["width"], coco["annotations"][0]["bbox"]) == (
        1280,
        [2 * value for value in box],
    )
    assert f"no longer has {last}" in unquote(small_site.api.get(f"{files}/crops.zip").headers["Veduta-Note"])


def test_a_mark_follows_a_larger_scan_and_the_page_takes_no_room_from_the_api(searched, small_site, case):
    box, file = searched.best_box(), small_site.folder / case.image
    searched.push(f"Right: {case.image}")
    saved(searched)
    Image.open(file).resize((1280, 800)).save(file)
    small_site.update()
    small_site.api.post("page/refresh")
    lines = small_site.api.post(f"page/queries/{searched.url.rpartition('/')[2]}/search").text.splitlines()
    ranking = json.loads(lines[-1])
    assert [mark["box"] for mark in ranking["provenance"]["query"]["marks"]] == [[2 * value for value in box]]
    assert (ranking["final"], ranking["id"]) == (True, None)
