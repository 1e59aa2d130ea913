"""What is too large, too slow or too much is refused with its cause, and the server goes on answering."""

import asyncio
import base64
import errno
import io
import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import services
from browsers import TOKEN, serving, visitor
from PIL import Image

import veduta
from veduta.images import jpegs
from veduta.web import bodies, decoding, json_bodies, searches, server
from veduta.web.project import Project
from veduta.web.rules import Rules

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def serve(collection, tmp_path):
    """Return a client of a server with some rules. Its project is in `tmp_path`."""
    with ExitStack() as stack:

        def serve(**rules):
            address = stack.enter_context(
                serving(collection, Rules(TOKEN, **rules), project=Project(tmp_path))
            )
            return stack.enter_context(visitor(address))

        yield serve


def encoded(size, kind="JPEG", **options):
    Image.linear_gradient("L").resize(size).convert("RGB").save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def search(api, case):
    query = {"data": base64.b64encode(case.query.read_bytes()).decode()}
    return api.post("/api/search", json={"query": query, "options": {"method": "whitened"}})


def begun(api, length, sent=b""):
    """A connection on which a request's headers have been sent, and a part of its body."""
    connection = socket.create_connection((api.base_url.host, api.base_url.port), 60)
    head = f"POST /api/search HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"
    connection.sendall(f"{head}\r\nContent-Length: {length}\r\n\r\n".encode() + sent)
    return connection


def refusal(response):
    return response.status_code, response.json()["error"]


def test_json_with_too_many_values_is_refused_before_it_is_validated(serve):
    api, query = serve(), {"query": {"id": "a"}}
    for body in (query | dict.fromkeys(range(20_000), 0), query | {"examples": [{}] * 20_000}):
        assert refusal(api.post("/api/search", json=body)) == (
            413,
            "The JSON is over the limit of 10,000 values.",
        )
    for body, status, cause in (
        ({"name": "A", "places": [0] * 700_000}, 413, "600,000 values"),
        (dict.fromkeys(range(2000), 0), 413, "1,000 keys"),
        ({"name": "A", "places": [{}] * 2000}, 422, "14,000 of its values"),
    ):
        found, message = refusal(api.put("/page/sets/a?revision=0", json=body))
        assert (found, cause in message) == (status, True)
    for content in (b"[" * 5000, b"\xff", b"9" * 5000):
        assert "cannot be read as JSON" in refusal(api.post("/api/search", content=content, headers=JSON))[1]
    assert api.get("/page/sets").json() == []


def test_commas_in_a_text_are_no_values():
    body = json.dumps({"note": '\\",[{' * 100, "box": [1, 2]}).encode()
    assert [json_bodies._has_more_values(body, most) for most in (3, 4)] == [True, False]


def test_json_is_read_and_written_away_from_the_event_loop(serve, case, monkeypatch):
    on_loop = {}

    def watch(module, name):
        real = getattr(module, name)

        def watched(*given):
            on_loop[name] = asyncio._get_running_loop() is not None
            return real(*given)

        monkeypatch.setattr(module, name, watched)

    watch(json_bodies, "_validated")
    watch(searches, "_line")
    assert search(serve(), case).status_code == 200
    assert on_loop == {"_validated": False, "_line": False}


def test_stalled_requests_take_no_slot(serve, case, monkeypatch):
    monkeypatch.setattr(bodies, "PAUSE_SECONDS", 600)
    api = serve()
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(begun(api, 1000, b"{"))
        assert search(api, case).status_code == 200


def test_a_client_that_stalls_is_sent_away(serve, monkeypatch):
    monkeypatch.setattr(bodies, "PAUSE_SECONDS", 0.2)
    monkeypatch.setattr(server, "HEADER_SECONDS", 0.5)
    api = serve()
    with begun(api, 1000, b"{") as in_body, socket.create_connection(in_body.getpeername(), 60) as in_head:
        in_head.sendall(b"GET / HTTP/1.1\r\nHo")
        assert in_body.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert in_head.recv(1) == b""


def test_large_bodies_share_one_limit_and_leave_room_for_small_ones(serve, monkeypatch):
    monkeypatch.setattr(bodies, "PAUSE_SECONDS", 600)
    api = serve(upload_bytes=100_000)
    with ExitStack() as stack:
        for _ in range(bodies.HELD_UPLOADS):
            stack.enter_context(begun(api, 100_000, bytes(99_999)))
        api.get("/api/collection")
        assert "0.4 MB of uploads" in refusal(api.post("/api/pictures", content=bytes(90_000)))[1]
        assert api.post("/api/pictures", content=encoded((64, 64))).status_code == 200
    services.wait_until(lambda: api.post("/api/pictures", content=bytes(90_000)).status_code == 400)


def test_decodes_of_every_route_keep_within_one_budget(serve, monkeypatch):
    content, lock, running, seen = encoded((1000, 1000), progressive=True), threading.Lock(), [], []
    api, real = serve(picture_bytes=15_000_000), veduta.read_image
    file = api.post("/page/files", content=content).json()["file"]

    def counted(*given):
        with lock:
            running.append(None)
            seen.append(len(running))
        time.sleep(0.05)
        picture = real(*given)
        running.pop()
        return picture

    monkeypatch.setattr(veduta, "read_image", counted)
    with ThreadPoolExecutor(8) as pool:
        asked = [
            pool.submit(api.post, path, content=content) for path in ["/api/pictures", "/page/files"] * 3
        ]
        asked.append(pool.submit(api.get, f"/page/tiles/{file}/9/0/0"))
        assert [answer.result().status_code for answer in asked] == [200] * 7
    assert seen == [1] * 7


def test_a_picture_past_the_budget_is_refused_from_its_header(serve, tmp_path):
    api = serve(picture_bytes=15_000_000)
    status, message = refusal(api.post("/page/files", content=encoded((1000, 1000), "WebP")))
    assert (status, "may take 20 MB to decode, and the limit is 15 MB" in message) == (413, True)
    assert list((tmp_path / "files").iterdir()) == []


def test_the_viewer_holds_a_huge_picture_at_half_its_size():
    decoder, sizes = decoding.Decoder(Rules().picture_bytes), [(9000, 8000), (20_000, 10_000)]
    assert [decoder.largest_area(veduta.DecodingCost.of_name("map.tif", size)) for size in sizes] == [
        72 * 10**6,
        50 * 10**6,
    ]


def test_a_sound_file_is_not_called_damaged_for_lack_of_memory(serve, monkeypatch):
    def starved(*_):
        raise OSError("broken data stream when reading image file")

    api, content = serve(), encoded((640, 480))
    assert "damaged" in refusal(api.post("/api/pictures", content=content[: len(content) // 2]))[1]
    monkeypatch.setattr(jpegs, "_decode_plain", starved)
    monkeypatch.setattr(decoding, "_can_allocate", lambda size: False)
    status, message = refusal(api.post("/api/pictures", content=content))
    assert (status, "does not have the memory" in message) == (503, True)


def test_a_refused_upload_is_not_kept(serve, tmp_path):
    api, whole = serve(), encoded((640, 480))
    for query, content in (("", b"a letter"), ("", whole[: len(whole) // 2]), ("?saved=true", whole)):
        assert api.post(f"/page/files{query}", content=content).status_code == 400
    assert list((tmp_path / "files").iterdir()) == []


@pytest.mark.parametrize("failing", [(os, "fsync"), (Path, "write_bytes")], ids=["project", "temporary"])
def test_a_full_disk_is_the_servers_fault(serve, tmp_path, monkeypatch, failing):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    api = serve()
    monkeypatch.setattr(*failing, full)
    status, message = refusal(api.post("/page/files", content=encoded((64, 64))))
    assert (status, "disk is full" in message, list((tmp_path / "files").iterdir())) == (507, True, [])
