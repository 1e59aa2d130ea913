"""Servers that limit, block or fail, and the ways to them."""

import base64
import gzip
import socket

import pytest
from library import RateLimit, canvas, library, manifest, quick_library  # noqa: F401

from veduta.errors import ImageError
from veduta.sources import open_source
from veduta.sources.iiif import addresses, hosts
from veduta.sources.iiif import client as http_client
from veduta.sources.iiif.fetching import fetch
from veduta.tasks.build.turns import host_turns


def books(iiif, count):
    iiif.documents |= {f"/{n}": manifest([canvas(iiif.base, n)]) for n in range(count)}
    iiif.documents["/top"] = {"type": "Collection", "items": [{"id": f"{n}"} for n in range(count)]}
    return open_source(f"{iiif.base}/top").listing()


def resolving(monkeypatch, answer):
    """Let `answer()` give the IP addresses of the host library.test."""
    real = socket.getaddrinfo

    def getaddrinfo(host, *rest, **options):
        names = answer() if host == "library.test" else [host]
        return [found for name in names for found in real(name, *rest, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.mark.parametrize("habits", [{}, {"retry_after": True}, {"restarts": True}])
def test_one_run_lists_all_manifests_under_the_library_of_congress_limit(iiif, habits, caplog):
    iiif.fault = limit = RateLimit(iiif.clock, **habits)
    found = books(iiif, 30)
    assert (len(found.files), found.partial, limit.blocks) == (30, False, 1)
    assert caplog.text.count("allows no more requests") == 1


@pytest.mark.parametrize("numbers", [(20, 60, 300), (2, 1, 1), (5, 60, 60)])
def test_the_pace_adapts_to_other_limits(iiif, numbers):
    iiif.fault = limit = RateLimit(iiif.clock, *numbers)
    assert len(books(iiif, 45).files) == 45
    assert limit.blocks <= 5


def test_a_host_is_paced_only_for_cause(iiif):
    assert (len(books(iiif, 30).files), iiif.clock.waits) == (30, [])
    assert hosts.host_named("www.loc.gov").pause > 1
    iiif.asked.clear()
    iiif.fault = lambda request: len(iiif.asked) == 2 and (429,)
    books(iiif, 3)
    assert iiif.clock.waits == [1, 0.1, 0.1, 0.1]
    iiif.clock.sleep(100)
    assert hosts.host_named(addresses.host_name(iiif.base)).pause == 0


def test_a_canvas_brings_the_pace_of_the_listing_to_its_worker(iiif):
    iiif.fault = limit = RateLimit(iiif.clock)
    files = books(iiif, 12).files
    hosts._hosts.clear()  # as in a new process
    for _ in range(6):
        with files[1].local(100 * 75):
            pass
    assert (len(iiif.served), limit.blocks) == (6, 1)


def test_a_worker_learns_the_pace_from_another(iiif, client):
    iiif.documents["/a"], iiif.fault = {}, RateLimit(iiif.clock)
    url = f"{iiif.base}/a"

    def ask_as_a_new_process():
        hosts._hosts.clear()
        with host_turns()(addresses.host_name(url)):
            return [fetch(url, True, 100).content for _ in range(12)]

    for _ in range(2):
        assert client.submit(ask_as_a_new_process, pure=False).result() == [b"{}"] * 12
    assert iiif.fault.blocks == 1


@pytest.mark.parametrize("reply", [(500,), (503, b"", {"Retry-After": 7200}), (429,), True])
def test_bad_manifests_in_a_row_cost_only_themselves(iiif, reply):
    iiif.fault = lambda request: request.path in ("/2", "/3", "/4", "/5", "/6") and reply
    found = books(iiif, 20)
    assert (len(found.files), len(found.skipped), found.partial) == (15, 5, True)


def test_a_host_that_blocks_for_good_is_waited_for_once_and_then_left_alone(iiif):
    iiif.fault = lambda request: request.path != "/top" and (429,)
    assert len(books(iiif, 100).skipped) == 100
    assert len(iiif.asked) < 25
    assert sum(iiif.clock.waits) < 700


def test_retry_after_is_obeyed(iiif):
    iiif.documents["/a"] = {}
    iiif.fault = lambda request: len(iiif.asked) == 1 and (503, b"", {"Retry-After": 7})
    assert (fetch(f"{iiif.base}/a", True, 100).content, iiif.clock.waits[0]) == (b"{}", 7)


def test_a_reply_that_stalls_or_drips_is_tried_again(iiif, monkeypatch):
    monkeypatch.setattr(http_client, "SILENCE_SECONDS", 0.2)

    def stall_once(request):
        if len(iiif.asked) == 1:
            request.reply(200, b"{", {"Content-Length": 2})
            return not request.rfile.read(1)  # until the client hangs up
        return 200, b"{}"

    iiif.fault = stall_once
    assert fetch(f"{iiif.base}/a", True, 100).content == b"{}"
    monkeypatch.setattr(http_client, "REPLY_SECONDS", -1)
    with pytest.raises(ImageError, match="takes too long"):
        fetch(f"{iiif.base}/a", True, 100)


def test_the_limit_counts_unpacked_bytes_and_the_body_of_a_redirect_is_not_read(iiif):
    packed = 200, gzip.compress(b" " * 10**6), {"Content-Encoding": "gzip"}
    endless = 302, b"", {"Location": "/b", "Content-Length": 10**12}
    iiif.fault = lambda request: endless if request.path == "/a" else packed
    assert fetch(f"{iiif.base}/a", True, 10**6) == (b" " * 10**6, f"{iiif.base}/b", True)
    with pytest.raises(ImageError, match="over the limit"):
        fetch(f"{iiif.base}/a", True, 10**5)


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_may_have_a_password_and_no_scheme(iiif, monkeypatch, scheme):
    resolving(monkeypatch, list)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"{scheme}ann:p%40ss@127.0.0.1:{iiif.server_port}")
    iiif.fault = lambda request: (200, f"{request.path} {request.headers['Proxy-Authorization']}".encode())
    wanted = b"http://library.test/a Basic " + base64.b64encode(b"ann:p@ss")
    assert fetch("http://library.test/a", True, 100).content == wanted


def test_each_try_passes_over_addresses_that_cannot_be_reached(iiif, monkeypatch):
    resolving(monkeypatch, lambda: ["::1", "127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4"])
    iiif.fault = lambda request: (429,) if len(iiif.asked) == 1 else (200, b"yes")
    assert fetch(f"http://library.test:{iiif.server_port}/a", True, 100).content == b"yes"


def test_a_name_that_turns_private_after_its_check_is_not_asked(iiif, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    resolving(monkeypatch, iter([["127.0.0.1"], ["127.0.0.2"]]).__next__)
    with library("127.0.0.2") as private:
        with pytest.raises(ImageError, match="private address"):
            fetch(f"http://library.test:{private.server_port}/a", False, 100)
        assert private.asked == []
