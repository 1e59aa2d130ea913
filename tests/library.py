"""A library on loopback: IIIF documents, and the Image API at a version and level that the address names."""

import io
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import dead_leaves

from veduta.sources.iiif import client, hosts

SIZE, TILE = (1920, 1440), 256
SIZES = [(240, 180), (960, 720)]


@cache
def picture(seed):
    return dead_leaves(seed).resize(SIZE)


def canvas(base, seed, version=3, kind="3-1", size=SIZE):
    """`kind` is the Image API's version and level, with `t` for tiles."""
    id, service = f"{base}/canvas/{seed}", f"{base}/image/{kind}/{seed}"
    url, about = f"{service}/full/max/0/default.jpg", {"width": size[0], "height": size[1]}
    if version == 2:
        resource = {"@id": url, "@type": "dctypes:Image", "service": {"@id": service, "profile": "level1"}}
        images = [{"motivation": "sc:painting", "resource": resource, "on": id}]
        return {"@id": id, "@type": "sc:Canvas", "label": f"f. {seed}", "images": images} | about
    body = {"id": url, "type": "Image", "service": [{"id": service, "type": f"ImageService{kind[0]}"}]}
    items = [{"items": [{"motivation": "painting", "body": body, "target": id}]}]
    return {"id": id, "type": "Canvas", "label": {"none": [f"f. {seed}"]}, "items": items} | about


def manifest(canvases, **more):
    if canvases and "@id" in canvases[0]:
        return {"@type": "sc:Manifest", "label": "A book", "sequences": [{"canvases": canvases}]} | more
    return {"type": "Manifest", "label": {"en": ["A book"]}, "items": canvases} | more


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["User-Agent"]))
        with suppress(ConnectionError):
            if fault := server.fault(self):
                return None if fault is True else self.reply(*fault)
            if self.path in server.documents:
                return self.reply(200, json.dumps(server.documents[self.path]).encode())
            if not (found := re.fullmatch(r"/image/(\d)-(\d)(t?)/(\d+)/(.+)", self.path)):
                return self.reply(404)
            return self.image(int(found[1]), int(found[2]), bool(found[3]), picture(int(found[4])), found[5])

    def image(self, version, level, tiled, whole, rest):
        if rest == "info.json":
            info = {
                "@context": f"http://iiif.io/api/image/{version}/context.json",
                "profile": f"level{level}",
            }
            info |= {
                "width": SIZE[0],
                "height": SIZE[1],
                "sizes": [{"width": w, "height": h} for w, h in SIZES],
            }
            info |= {"tiles": [{"width": TILE, "scaleFactors": [1, 2, 4, 8]}]} if tiled else {}
            return self.reply(200, json.dumps(info).encode())
        region, size, _, ending = rest.split("/")
        x, y, width, height = (0, 0, *SIZE) if region == "full" else map(int, region.split(","))
        across = width if size in ("full", "max") else int(size.partition(",")[0])
        down = -(-height * across // width)
        canonical = size == (f"{across},{down}" if version == 3 else f"{across},") or size in ("full", "max")
        made = (across, down) in (*SIZES, SIZE) if region == "full" else tiled and x % TILE == y % TILE == 0
        if (
            ending != ("native.jpg" if version == 1 else "default.jpg")
            or across > width
            or not (level or (canonical and made))
        ):
            return self.reply(400)
        content = encoded(whole.resize((across, down), box=(x, y, x + width, y + height)))
        self.server.served.append((self.path, across * down))
        return self.reply(200, content)

    def reply(self, status, content=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def library(host="127.0.0.1"):
    """Yield the server, with its `base`, its `documents` by path, and what was `asked` and `served`.

    Its `fault(request)` may return a status, content and headers, or True to hang up.
    """
    with ThreadingHTTPServer((host, 0), _Handler) as server:
        server.base, server.fault = f"http://{host}:{server.server_port}", lambda request: None
        server.documents, server.asked, server.served = {}, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Clock:
    """Stands in for the module `time`. A sleep passes at once, and is kept in `waits`."""

    def __init__(self):
        self.now, self.waits = time.time(), []

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.waits.append(seconds)


class RateLimit:
    """A fault that allows so many `requests` in some `seconds`, and then blocks all for a while.

    With `retry_after` it says for how long. With `restarts`, each request during a block starts that anew.
    """

    def __init__(self, clock, requests=10, seconds=10, block=300, retry_after=False, restarts=False):
        self.clock, self.requests, self.seconds, self.block = clock, requests, seconds, block
        self.retry_after, self.restarts = retry_after, restarts
        self.times, self.blocks, self.blocked_until = [], 0, 0

    def __call__(self, request):
        now = self.clock.time()
        if now >= self.blocked_until:
            self.times = [*(then for then in self.times if then > now - self.seconds), now]
            if len(self.times) <= self.requests:
                return None
            self.blocks, self.blocked_until, self.times = self.blocks + 1, now + self.block, []
        elif self.restarts:
            self.blocked_until = now + self.block
        return 429, b"", {"Retry-After": int(self.blocked_until - now) + 1} if self.retry_after else {}


def encoded(image, format="JPEG"):
    image.save(content := io.BytesIO(), format)
    return content.getvalue()


@pytest.fixture(name="iiif")
def quick_library(monkeypatch):
    """A library whose clients in this process wait on its `clock`, and so lose no time."""
    monkeypatch.setattr(hosts, "time", clock := Clock())
    monkeypatch.setattr(hosts, "_hosts", {})
    monkeypatch.setattr(client, "SILENCE_SECONDS", 2.0)
    monkeypatch.setenv("no_proxy", "*")
    with library() as server:
        server.clock = clock
        yield server
