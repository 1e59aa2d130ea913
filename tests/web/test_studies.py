"""From motifs to a published site, in Chromium, and what guests may do."""

import json

import pytest
from browsers import TOKEN, Site, saved, visitor
from PIL import Image
from studies import ASTRONAUTS, BOLD, CAMERAS

import veduta
from veduta.samples import pages
from veduta.web.rules import Rules

GUEST = "the-token-of-the-guests"


@pytest.fixture
def site(study, client):
    (own := Site(study.folder, study.store, study.project, client)).start(Rules(TOKEN, guest_token=GUEST))
    own.entrance = f"{own.address}?token={TOKEN}"
    yield own
    own.stop()


@pytest.fixture
def work(site, study):
    """A search with a right match and a private note, a search without, and a set."""
    file = site.api.post("page/files", content=(study.folder / ASTRONAUTS[0]).read_bytes()).json()
    for id, box in ("chosen", [70, 30, 150, 180]), ("idle", [20, 250, 150, 100]):
        body = {"name": f"{id} {BOLD}", "note": "secret-note", "sheet": file | {"box": box}}
        site.api.put(f"page/queries/{id}?revision=0", json=body).raise_for_status()
        ranking = json.loads(site.api.post(f"page/queries/{id}/search").text.splitlines()[-1])
        if id == "chosen":
            right = [match | {"verdict": "right", "note": "secret-note"} for match in ranking["matches"][:2]]
            site.api.put(f"page/queries/{id}?revision=1", json=body | {"places": right}).raise_for_status()
    site.api.put(
        "page/sets/plates?revision=0", json={"name": "Plates", "places": right[1:]}
    ).raise_for_status()


def everything_in(folder):
    return b"".join(
        path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".jpg"
    )


def test_a_site_holds_only_what_was_chosen_and_loses_what_no_longer_is(study, work, run):
    out = study.root / "site"
    assert veduta.publish(study.store, out) == {"Searches": [f"chosen {BOLD}"], "Sets": ["Plates"]}
    for secret in ("secret-", "idle", "page-1861", "52.4003", "Rigaud", str(study.root), BOLD):
        assert secret.encode() not in everything_in(out), secret
    assert "The Town Library" in (page := (out / "sets/plates/index.html").read_text())
    (out / "CNAME").write_text("mine")
    assert run("motifs", "promote", study.store, f"chosen {BOLD}", "Astronaut").status == 0
    assert run("publish", study.store, out, "--set", "Plates", "--motif", "Astronaut").status == 0
    assert sorted(path.name for path in out.iterdir()) == [
        ".veduta-site",
        "CNAME",
        "index.html",
        "motifs",
        "sets",
    ]
    assert (out / "sets/plates/index.html").read_text() == page
    run("publish", study.store, out, "--set", "Others").refused("no set called 'Others'")
    run("publish", study.store, study.folder).refused("no site of Veduta's")
    assert (out / "sets/plates/index.html").exists()


def test_a_guest_searches_and_looks_but_changes_nothing(study, site, work, snapshot):
    before, guest = snapshot(study.project), visitor(site.address, GUEST)
    body = guest.get("page/queries/chosen").json()["body"]
    refused = [
        guest.put("page/queries/chosen?revision=2", json=body | {"note": "mine"}),
        guest.put("page/queries/chosen/merged", json={"base": body, "mine": body | {"note": "mine"}}),
        guest.put("page/sets/new?revision=0", json={"name": "Mine"}),
        guest.delete("page/sets/plates?revision=1"),
        guest.post("page/motifs/steps", json={"action": "reject", "motif": "1"}),
        guest.delete("page/motifs/steps?steps=0"),
    ]
    assert [answer.status_code for answer in refused] == [403] * 6
    file = guest.post("page/files", content=(study.folder / CAMERAS[0]).read_bytes()).json()
    guest.put("page/queries/own?revision=0", json={"name": "Own", "sheet": file}).raise_for_status()
    for id, image in ("own", CAMERAS[0]), ("chosen", ASTRONAUTS[0]):
        guest.post(f"page/queries/{id}/search").raise_for_status()
        assert image in guest.get(f"page/queries/{id}/results.csv").text.splitlines()[1]
    assert [own["id"] for own in guest.get("page/queries").json()] == ["idle", "chosen"]
    assert site.api.get("page/queries/own").status_code == 404
    assert snapshot(study.project) == before


@pytest.mark.slow
def test_a_guests_mark_goes_into_a_copy(site, work, open_tab):
    site.entrance = f"{site.address}?token={GUEST}"
    (tab := open_tab(site, f"{site.address}#/search/idle")).push(f"Wrong: {tab.settled()[0]}")
    tab.expect("#error").to_contain_text("As a guest you cannot change")
    saved(tab)
    assert [len(own["places"]) for own in site.kept()] == [0, 2]


@pytest.mark.slow
def test_a_published_site_works_from_a_folder_with_no_network(study, work, browser):
    veduta.publish(study.store, out := study.root / "site", links="printer", maps=True, title=BOLD)
    with browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or faults.append(asked.url))

        def visit(*links):
            page.goto((out / "index.html").as_uri())
            for text in links:
                page.get_by_role("link", name=text).first.click()
            page.wait_for_load_state()
            assert BOLD in page.locator("body").text_content()
            assert page.locator("b", has_text="x").filter(has_not_text="<").count() == 0

        visit()
        visit("chosen")
        assert page.locator("img").evaluate_all("all => all.map(own => own.naturalWidth > 0)") == [True] * 3
        visit("chosen", "Then and now")
        page.get_by_role("slider").first.fill("20")
        assert "80%" in page.locator(".then").first.get_attribute("style")
        visit("chosen", "Map")
        page.get_by_role("button", name=f"{BOLD}, c. 1820").click()
        assert page.locator(".leaflet-popup").inner_text().startswith(BOLD)
        visit("Motif 1", "Through time")
        page.get_by_text("The lines of 1 and 3 agree by 0.").wait_for()
        page.get_by_role("button", name="Flicker").click()
        visit("By printer")
        for shape in ("#graph line", "#matrix rect", "#partners button"):
            page.locator(shape).filter(has_text="Łódź").first.dispatch_event("click")
            assert page.locator("#behind .card img").count() == 2
            page.get_by_role("button", name="Close").click()
        assert page.locator("#timeline circle").count() == 4
    assert faults == []


@pytest.mark.slow
def test_motifs_are_corrected_and_reviewed_in_the_page(study, site, tab):
    tab.go("Motifs")
    tab.push("Compare and correct: motif 1")
    tab.get_by_label("Name of this motif").fill("Astronaut")
    tab.keyboard.press("Enter")
    tab.expect("#motif-view h2").to_have_text("Motif 1: Astronaut")
    tab.push(f"Move the box: {ASTRONAUTS[0]}")
    tab.on_screen((300, 420), (0, 0), "#boxed")
    tab.press("#boxed", "ArrowRight")
    tab.push("Keep this box")
    tab.expect("#motif-view [data-key=undo]").to_contain_text("Move a box")
    tab.get_by_label(f"Choose {ASTRONAUTS[2]}").check()
    tab.push("Split off the chosen")
    tab.expect("#motif-view .name").to_have_text(ASTRONAUTS[:2])
    tab.push("Merge it into this one")
    tab.expect("#motif-view .name").to_have_count(4)
    tab.keyboard.press("u")
    tab.expect("#motif-view .name").to_have_count(2)

    block = (
        Image.open(study.folder / ASTRONAUTS[0])
        .convert("L")
        .crop((70, 30, 220, 210))
        .point(lambda tone: 255 * (tone > 128))
    )
    pages.page(7, {(60, 120): block}, wear=0.25).save(study.folder / "worn.jpg")
    pages.page(8, {(90, 40): block}).save(study.folder / "clean.jpg")
    site.update()
    site.api.post("page/refresh")
    site.collection.discover()
    tab.reload()
    for name, key in ("worn.jpg", "n"), ("clean.jpg", "y"):
        tab.expect("#review").to_contain_text(name)
        tab.keyboard.press(key)
    tab.expect("#motif-view .name").to_have_text([*ASTRONAUTS[:2], "clean.jpg"])
    tab.locator("#motif-view iframe").scroll_into_view_if_needed()
    tab.frame_locator("#motif-view iframe").get_by_text("The lines of 1 and 3 agree").wait_for()

    tab.go("Links")
    tab.frame_locator("#links-view iframe").locator("#partners button").first.click()
    tab.frame_locator("#links-view iframe").locator("#behind img").first.wait_for()
    assert [row["source"] for row in tab.table()] == [BOLD, "'=Rigaud"]


@pytest.mark.slow
def test_a_search_has_a_map_and_its_marks_become_a_motif(site, work, open_tab):
    (tab := open_tab(site, f"{site.address}#/search/chosen")).settled()
    tab.locator("#placing").scroll_into_view_if_needed()
    tab.frame_locator("#placing iframe").get_by_text("was made within 133 m").wait_for()
    assert len(json.loads(tab.export("GeoJSON").read_text())["features"]) == 3
    tab.page.once("dialog", lambda asked: asked.accept("Astronaut"))
    tab.push("Make them a motif")
    tab.expect("#error").to_contain_text("is now among the motifs")
    tab.go("Motifs")
    tab.expect("#motifs-view h3 >> nth=-1").to_have_text("Motif 3: Astronaut has 2 impressions 1 to review")
    tab.go("Project")
    tab.get_by_label("Show on a published site: Plates").uncheck()
    saved(tab)
    assert list(veduta.publish(site.store, site.project.with_name("site"))) == ["Searches", "Motifs"]
