"""Looking at results, the collection and its motifs in Chromium, and the main path in Firefox."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest
import services
from browsers import LONG, ODD, Site
from PIL import Image

from veduta.web.rules import Rules

pytestmark = pytest.mark.slow

TOKEN = "a-token-of-some-length"


def rectangle(tab, selector):
    return np.array(list(tab.locator(selector).bounding_box().values()))


def tones(tab, selector):
    return np.asarray(Image.open(io.BytesIO(tab.locator(selector).screenshot())).convert("L"))


def test_a_match_at_an_edge_gets_an_overlay_of_the_querys_shape(tab, gallery, scene, tmp_path):
    (query := scene(400, (300, 220))).paste(gallery.pictures["scene-02.png"].crop((390, 90, 640, 310)))
    query.save(tmp_path / "edge.png")
    tab.upload(tmp_path / "edge.png")
    assert tab.settled()[0] == "scene-02.png"
    tab.push("Open scene-02.png")
    tab.expect("#overlay").to_be_visible()
    tab.expect("#facts").to_contain_text(ODD)
    first, last = (tab.on_screen((640, 400), point, "#whole") for point in ((390, 90), (690, 310)))
    over = rectangle(tab, "#overlay")
    assert over == pytest.approx([*first, *np.subtract(last, first)], abs=12)

    tab.get_by_label("Difference").check()
    x, y = (over[:2] - rectangle(tab, "#panes")[:2]).astype(int) + 30
    assert tones(tab, "#panes")[y : y + 200, x : x + 250].mean() < 25
    tab.get_by_label("Side by side").check()
    tab.push("Zoom to the match")
    tab.wait_for_timeout(500)
    left, right = (tones(tab, pane)[200:400, 150:350].ravel() for pane in ("#whole", "#warped"))
    assert np.corrcoef(left, right)[0, 1] > 0.8


def test_the_detail_view_reaches_the_files_own_pixels(tab):
    tab.go("Collection")
    tab.push(f"Open {LONG}")
    with tab.expect_response("**/page/tiles/*/12/2/2") as tile:
        tab.expect("#whole .layer").to_be_visible()
        for _ in range(4):
            tab.push("Zoom in")
    assert Image.open(io.BytesIO(tile.value.body())).size == (512, 512)
    assert tab.request.get(tile.value.url.rsplit("/", 3)[0]).json()["width"] == 2880


@pytest.mark.parametrize("width", [1280, 360])
def test_next_stays_under_the_pointer_and_nothing_scrolls_sideways(tab, case, width):
    tab.set_viewport_size({"width": width, "height": 740})
    tab.upload(case.query)
    names = tab.settled()
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    tab.push(f"Open {names[0]}")
    x, y = (first := rectangle(tab, "#next"))[:2] + 8
    for n, name in enumerate(names[1:8], 2):
        tab.mouse.click(x, y)
        tab.expect("#detail-name").to_have_text(f"{n}. {name}")
        assert (rectangle(tab, "#next") == first).all()


def test_the_convincing_matches_end_and_dates_give_another_order(tab, case):
    tab.upload(case.query)
    tab.settled()
    tab.expect("#matches li >> nth=1").to_have_text("The convincing matches end here.")
    tab.click("summary")
    tab.locator("[name=top]").fill("200")
    tab.keyboard.press("Enter")
    tab.settled()
    tab.select_option("#order", "date")
    assert tab.names("#matches")[:3] == ["scene-04.png", "scene-03.png", "scene-02.png"]


def test_a_filter_shows_when_its_panel_is_shut_and_dates_have_one_field(tab, case):
    tab.upload(case.query)
    tab.click("summary")
    assert tab.locator("#columns label").all_inner_texts() == ["city"]
    tab.get_by_label("Dates").fill("1840..1860")
    tab.click("summary")
    assert tab.settled() == ["scene-03.png"]
    tab.expect("#saving").to_have_text("Saved")
    tab.reload()
    tab.push("Remove Dates: 1840..1860")
    assert tab.settled()[0] == case.image


def test_an_error_lies_over_everything(tab, site, case):
    tab.set_viewport_size({"width": 1280, "height": 500})
    tab.upload(case.query)
    tab.settled()
    tab.locator("#learned").scroll_into_view_if_needed()
    site.stop()
    for action in ("CSV", f"Open {case.image}"):
        tab.push(action)
        tab.expect("#error").to_be_in_viewport(ratio=1)
        tab.push("Dismiss")
        tab.expect("#message").to_be_hidden()


def test_the_picker_finds_pages_facts_and_accents_and_shows_a_names_end(tab):
    tab.push("From collection")
    sought = {
        "book page 2": ["book.tif, page 2"],
        "VENICE": ["scene-03.png", "scene-04.png"],
        "Z\u00fcrich": ["Z\u00fcrich.png"],
        "0417": [LONG],
    }
    for text, names in sought.items():
        tab.fill("#picker input", text)
        tab.expect("#picker .name").to_have_text(names)
    name, end = rectangle(tab, "#picker .name"), rectangle(tab, "#picker .name span >> nth=1")
    assert tab.inner_text("#picker .name span >> nth=1").endswith("0417.png")
    assert end[0] + end[2] <= name[0] + name[2] + 1


def test_the_collection_is_paged_and_its_place_is_in_the_address(tab):
    tab.go("Collection")
    tab.push("Next page")
    tab.expect("#collection-view .cards li").to_have_count(79 - 60)
    tab.reload()
    tab.expect("#collection-view .name >> nth=-1").to_have_text("twins.png")


def test_a_motif_is_shown_and_becomes_a_query(tab):
    tab.go("Motifs")
    tab.expect("#motifs-view h3 >> nth=0").to_contain_text("Motif 1 has 4 impressions")
    members = set(tab.names("#motifs-view section:nth-of-type(1)"))
    assert members >= {f"pages/page-{year}.jpg" for year in (1820, 1838, 1861)}
    assert {row["image"] for row in tab.table() if row["motif"] == "1"} == members
    tab.push("Search with it: motif 1")
    assert set(tab.settled()[: len(members)]) == members


def test_the_motif_on_the_screen_is_searched_though_its_number_has_changed(tab, site):
    tab.go("Motifs")
    tab.expect("#motifs-view h3 >> nth=1").to_contain_text("Motif 2 has 3 impressions")
    members = set(tab.names("#motifs-view section:nth-of-type(2)"))
    try:
        site.collection.discover(min_size=10**4)
        assert site.api.get("page/motifs").json()["motifs"] == []
        tab.push("Search with it: motif 2")
        assert set(tab.settled()[: len(members)]) == members
    finally:
        site.collection.discover()


def test_without_a_discovery_or_at_an_unknown_address_the_page_says_what_to_do(open_tab, small_site):
    open_tab(small_site, f"{small_site.address}#/motifs").expect("#motifs-view").to_contain_text(
        "veduta discover"
    )
    open_tab(small_site, f"{small_site.address}#/search/none").expect("#error").to_contain_text("See Project")


def test_without_its_token_the_page_asks_for_it(open_tab, small_site):
    small_site.stop()
    small_site.start(Rules(TOKEN))
    tab = open_tab(small_site, f"{small_site.address}#/collection")
    for token, outcome in ("wrong", "not this server's token"), (TOKEN, "scene-03.png"):
        tab.get_by_label("Token").fill(token)
        tab.push("Open")
        tab.expect("main").to_contain_text(outcome)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious(open_tab, site, case, scheme, width):
    if not (script := os.environ.get("VEDUTA_AXE")):
        services.need("axe-core, named by VEDUTA_AXE,")
    tab = open_tab(site, color_scheme=scheme, viewport={"width": width, "height": 900}).ready()
    tab.evaluate(Path(script).read_text())

    def check(shown):
        tab.expect(f"{shown} >> nth=0").to_be_visible()
        found = tab.evaluate("axe.run()")["violations"]
        assert [
            (own["id"], own["nodes"][0]["html"]) for own in found if own["impact"] in ("serious", "critical")
        ] == []

    check("#empty")
    tab.upload(case.query)
    tab.push(f"Wrong: {tab.settled()[1]}")
    tab.click("summary")
    tab.get_by_label("Near").fill("nowhere")
    tab.keyboard.press("Enter")
    check("#message")
    tab.push("Remove Near: nowhere")
    tab.settled()
    tab.push(f"Open {case.image}")
    check("#overlay")
    tab.push("Add to a set")
    check("#adding")
    tab.fill("#set-name", "Plates")
    tab.keyboard.press("Enter")
    tab.expect("#adding").to_be_hidden()
    tab.keyboard.press("Escape")
    tab.push("From collection")
    check("#picker .crop")
    tab.keyboard.press("Escape")
    for view in ("Collection", "Motifs", "Project"):
        tab.go(view)
        check(f"#{view.lower()}-view li")
    tab.get_by_role("link", name="Plates").click()
    check("#set-view li")


@pytest.fixture
def firefox(tmp_path):
    """Sends a command of the WebDriver protocol, and returns its value."""
    services.need("firefox-esr", "geckodriver")
    (port,) = services.free_ports(1)
    options = {"binary": shutil.which("firefox-esr"), "args": ["-headless", "-width=1280", "-height=1000"]}
    wanted = {"alwaysMatch": {"moz:firefoxOptions": options, "timeouts": {"implicit": 60_000}}}
    with (
        services.running(tmp_path / "log", "geckodriver", "--port", port, "--websocket-port", 0),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/session", timeout=120, trust_env=False) as driver,
    ):
        services.wait_until(lambda: "Listening" in (tmp_path / "log").read_text())
        session = driver.post(str(driver.base_url).rstrip("/"), json={"capabilities": wanted}).json()[
            "value"
        ]["sessionId"]

        def command(path, **body):
            answer = driver.post(f"{session}/{path}", json=body)
            assert answer.is_success, answer.text
            return answer.json()["value"]

        yield command
        driver.delete(session)


def test_the_main_path_in_firefox(firefox, site, gallery):
    def find(selector):
        return firefox("element", using="css selector", value=selector)

    def act(selector, action="click", **body):
        firefox(f"element/{next(iter(find(selector).values()))}/{action}", **body)

    def read(selector, what):
        return firefox("execute/sync", script=f"return arguments[0].{what}", args=[find(selector)])

    firefox("url", url=site.entrance)
    find("nav [aria-current]")
    act("#file", "value", text=str(gallery.folder / "scene-08.png"))
    find("#exports:not([hidden])")
    moves = [{"type": "pointerMove", "origin": find("#stage"), "x": x, "y": x} for x in (-110, 0, 110)]
    steps = [moves[0], {"type": "pointerDown", "button": 0}, *moves[1:], {"type": "pointerUp", "button": 0}]
    firefox("actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])
    find("[aria-busy=false] #matches li")
    assert 200 < (width := int(read("#matches svg svg", "getAttribute('width')"))) < 300
    act("#matches .verdicts button")
    act("#matches .crop")
    find("#overlay[style*=matrix]")
    assert read("#overlay", "getBoundingClientRect().width") > width
    services.wait_until(lambda: site.kept()[0]["places"])
    firefox("refresh")
    assert read("#marks .name", "title") == "scene-08.png"
    assert read("#message", "hidden")


@pytest.mark.parametrize("width", [1280, 360])
def test_figures_are_filtered_and_exported_and_a_click_searches_for_one(
    open_tab, book, client, tmp_path, width
):
    (site := Site(book.folder, book.store, tmp_path / "project", client)).start()
    try:
        tab = open_tab(site, viewport={"width": width, "height": 900}).ready()
        tab.go("Figures")
        tab.expect("#figures-view li").to_have_count(8)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        tab.locator("#figures-view select").select_option("stamp")
        tab.locator("#figures-view input[type=search]").fill("rigaud")
        tab.expect("#figures-view li").to_have_count(1)
        tab.reload()
        tab.expect("#figures-view li").to_have_count(1)
        with tab.expect_download() as download:
            tab.locator("#figures-view").get_by_role("button", name="CSV").click()
        _, row = download.value.path().read_text().splitlines()
        assert row.startswith("a/2.png,500,800,100,100,stamp,")
        crops = site.api.get("page/figures/crops.zip", params={"date": "1600.."})
        assert len(zipfile.ZipFile(io.BytesIO(crops.content)).namelist()) == 2
        tab.push("Search for the stamp in a/2.png")
        assert tab.settled()[:2] == ["a/2.png", "b/1.png"]
        assert tab.box() == [500, 800, 100, 100]
    finally:
        site.stop()
