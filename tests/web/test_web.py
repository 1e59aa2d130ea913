"""The JSON API and its guards, on a server on loopback."""

import base64
import csv
import io
import json
import re
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from browsers import TOKEN, serving, visitor
from PIL import Image
from services import wait_until

import veduta
from veduta.web import searches
from veduta.web.rules import Rules

pytestmark = pytest.mark.slow

QUICK = {"method": "whitened"}


@pytest.fixture(scope="module")
def api(collection, gallery):
    with serving(collection, folder=gallery.folder) as address, visitor(address) as own:
        yield own


def asking(path, **more):
    return {"query": {"data": base64.b64encode(Path(path).read_bytes()).decode()}, "options": QUICK, **more}


def id_of(api, name):
    return api.get("/api/images", params={"name": name}).json()["images"][-1]["id"]


def check(case, match):
    case.check(veduta.Match(match["image"], veduta.Box(*map(match.get, veduta.Box._fields)), 0, ()))


def refused(response, status, cause):
    assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text


def test_rankings_stream_and_end_with_the_python_apis(api, collection, case):
    lines = api.post("/api/search", json=asking(case.query, options={}, drafts=True)).text.splitlines()
    rankings, expected = list(map(json.loads, lines)), collection.search(case.query).to_dict()["matches"]
    assert [(len(r["rounds"]), r["final"]) for r in rankings] == [(0, False), (1, False), (2, True)]
    assert [{k: v for k, v in match.items() if k != "id"} for match in rankings[-1]["matches"]] == expected


def test_a_region_of_an_indexed_page_and_marks(api, case):
    page, wrong = id_of(api, "BOOK"), id_of(api, case.image)
    asked = {
        "query": {"id": page, "box": [60, 120, 260, 300]},
        "wrong": [{"id": wrong}],
        "options": QUICK | {"top": 99},
    }
    matches = api.post("/api/search", json=asked).json()["matches"]
    assert (matches[0]["id"], matches[0]["page"]) == (page, 2)
    assert [matches[0][name] for name in veduta.Box._fields] == pytest.approx([60, 120, 260, 300], abs=15)
    assert (len(matches), wrong in {match["id"] for match in matches}) == (69, False)


def test_the_box_of_a_large_upload_is_in_its_own_pixels(api, gallery, case, tmp_path):
    gallery.pictures[case.image].resize((3200, 2000)).save(tmp_path / "large.jpg")
    asked = asking(tmp_path / "large.jpg")
    asked["query"]["box"] = [5 * value for value in case.box]
    check(case, api.post("/api/search", json=asked).json()["matches"][0])


def test_pictures_are_upright_and_served_by_id_alone(api, gallery):
    turned = id_of(api, "turned")
    sizes = [
        Image.open(io.BytesIO(api.get(f"/api/images/{turned}?large={large}").content)).size
        for large in (0, 1)
    ]
    assert sizes == [(424, 283), (600, 400)]
    assert Image.open(
        io.BytesIO(api.post("/api/pictures", content=(gallery.folder / "turned.jpg").read_bytes()).content)
    ).size == (600, 400)
    for path in (
        "/api/images/turned.jpg",
        "/api/images/..%2Fturned.jpg",
        "/..%2Fapp.py",
        "/%2e%2e/app.py",
        "/docs",
    ):
        assert api.get(path).status_code == 404


def test_exports(api, case, collection, tmp_path):
    found = api.post("/api/search", json=asking(case.query, name="=1+1")).json()

    def export(name):
        return api.get(f"/api/results/{found['id']}/{name}").raise_for_status()

    row = next(csv.DictReader(io.StringIO(export("results.csv").text)))
    assert (row["query"], row["image"]) == ("'=1+1", case.image)
    assert export("coco.json").json()["images"][0]["file_name"] == case.image
    assert (
        export("annotations.json").json()["items"][0]["target"].startswith(f"{case.image}#xywh={row['x']},")
    )
    assert len(zipfile.ZipFile(io.BytesIO(export("crops.zip").content)).namelist()) == 20
    assert case.image in export("results.html").text
    assert Image.open(io.BytesIO(export("template.jpg").content)).size == (480, 369)
    (tmp_path / "query.npz").write_bytes(export("query.npz").content)
    case.check(collection.search_saved(tmp_path / "query.npz").matches[0])
    refused(api.get("/api/results/another/results.csv"), 404, "Search again")


def test_only_the_latest_results_are_kept(collection, case, monkeypatch):
    monkeypatch.setattr(searches, "KEPT", 1)
    with serving(collection) as address, visitor(address) as api:
        ids = [api.post("/api/search", json=asking(case.query)).json()["id"] for _ in range(2)]
        assert [api.get(f"/api/results/{id}/results.csv").status_code for id in ids] == [404, 200]


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"query": {}}, 422, "either `data` or `id`"),
        ({"query": {"id": "scene-00.png"}}, 404, "no image with this id"),
        ({"query": {"data": "AAAA"}}, 400, "not an image"),
        ({"options": {"negatives": "other.zarr"}}, 422, "options.negatives"),
        ({"options": {"top": 10**6}}, 422, "options.top"),
        ({"options": {"date": "spring"}}, 400, "`date` is like"),
        ({"options": {"where": "city=Venice"}}, 400, "no column 'city'"),
    ],
)
def test_bad_requests_name_their_cause(api, case, changes, status, cause):
    refused(api.post("/api/search", json=asking(case.query) | changes), status, cause)


def test_other_hosts_and_origins_are_refused(api):
    own = str(api.base_url).rstrip("/")
    for headers in ({"Origin": own}, {"Host": "localhost:80"}, {"Host": "[::1]:80"}):
        assert api.get("/api/collection", headers=headers).json()["images"] == 70
    for host in ("example.org", "127.0.0.1.example.org", "["):
        refused(api.get("/", headers={"Host": host}), 403, "--allow-host")
    for origin in ("https://example.org", "null", "http://127.0.0.1:1"):
        refused(api.post("/api/pictures", headers={"Origin": origin}), 403, "other sites")


def test_the_page_names_no_other_host(api):
    assert "default-src 'self'" in api.get("/").headers["content-security-policy"]
    for file in Path(searches.__file__).with_name("static").glob("*.*"):
        assert re.findall(r"https?://[^/]+", api.get(file.name).text) in ([], ["http://www.w3.org"])


def test_the_command_refuses_before_it_listens(run, small, monkeypatch):
    monkeypatch.delenv("VEDUTA_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run("serve", small.store, "--port", taken.getsockname()[1]).refused("Cannot listen", "in use")
    run("serve", small.store, "--port", 0, "--folder", small.store).refused("scene-00.png")
    monkeypatch.setattr(socket, "create_server", pytest.fail)
    for token in ("short", ""):
        run("serve", small.store, "--token", token).refused("at least 16")


def test_uploads_over_the_limit_are_refused_however_they_are_sent(collection):
    with serving(collection, Rules(TOKEN, upload_bytes=10_000)) as address, visitor(address) as api:
        for path in ("/api/pictures", "/api/search"):
            for content in (bytes(10_001), iter([bytes(6000)] * 2)):
                refused(api.post(path, content=content), 413, "0.01 MB")


@pytest.fixture
def stalled(collection, monkeypatch):
    """Searches of the first five images wait to be cancelled. This lists their events."""
    events, search = [], collection.search

    def stall(*given, cancel, **options):
        if options["top"] == 5:
            events.append(cancel)
            assert cancel.wait(60)
        return search(*given, cancel=cancel, **options)

    monkeypatch.setattr(collection, "search", stall)
    yield events
    for event in events:
        event.set()


def test_a_new_search_cancels_its_sessions_last_and_no_other(api, case, stalled):
    with ThreadPoolExecutor() as pool:
        old = pool.submit(api.post, "/api/search", json=asking(case.query, session="a", options={"top": 5}))
        wait_until(lambda: stalled)
        assert api.post("/api/search", json=asking(case.query, session="b")).status_code == 200
        assert not stalled[0].is_set()
        assert api.post("/api/search", json=asking(case.query, session="a")).status_code == 200
        refused(old.result(), 409, "cancelled")


def test_a_full_server_refuses_until_a_client_leaves(collection, case, stalled):
    body = json.dumps(asking(case.query, options={"top": 5}))
    known = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}"
    head = f"POST /api/search HTTP/1.1\r\n{known}\r\nContent-Length: {len(body)}"
    with serving(collection, Rules(TOKEN, queries=1)) as address, visitor(address) as api:
        with socket.create_connection((api.base_url.host, api.base_url.port)) as first:
            first.sendall(f"{head}\r\nContent-Type: application/json\r\n\r\n{body}".encode())
            wait_until(lambda: stalled)
            refused(api.post("/api/search", json=asking(case.query)), 429, "limit of 1")
        assert stalled[0].wait(60)
        wait_until(lambda: api.post("/api/search", json=asking(case.query)).status_code == 200)


def test_eight_clients_get_their_own_results(api, gallery):
    cases = [gallery.case(f"scene-{n:02}.png", (60, 60, 240, 220)) for n in range(8)]
    start = threading.Barrier(8)

    def search(case):
        start.wait()
        return api.post("/api/search", json=asking(case.query)).json()["matches"][0]

    with ThreadPoolExecutor(8) as pool:
        for case, match in zip(cases, pool.map(search, cases), strict=True):
            check(case, match)
