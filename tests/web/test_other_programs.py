"""The page behind a real proxy with TLS, and an exported manifest in a real IIIF viewer."""

import functools
import io
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import services
from browsers import TOKEN
from PIL import Image

import veduta

pytestmark = pytest.mark.slow

NGINX = """
daemon off; master_process off; pid pid; error_log log;
events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate certificate; ssl_certificate_key key;
        client_max_body_size 50m;
        location /veduta/ {{
            proxy_pass {server}; proxy_buffering off;
            proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto https;
        }}
    }}
}}
"""
MIRADOR = """<!doctype html><div id="viewer"></div><script src="mirador.min.js"></script><script>
Mirador.viewer({
  id: "viewer",
  windows: [{ manifestId: location.origin + "/manifest.json" }],
  window: { highlightAllAnnotations: true, forceDrawAnnotations: true },
  theme: { palette: { annotations: { default: { strokeStyle: "#ff00fe", lineWidth: 4, globalAlpha: 1 } } } },
});
</script>"""


def test_the_token_works_behind_a_proxy_with_tls(open_tab, small_site, case, tmp_path):
    services.need("nginx", "openssl")
    (port,) = services.free_ports(1)
    services.certify(tmp_path / "key", tmp_path / "certificate", "127.0.0.1")
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, server=small_site.address))
    with services.running(tmp_path / "log", "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "log"):
        services.wait_until((tmp_path / "pid").exists)
        proxied = SimpleNamespace(address=f"https://127.0.0.1:{port}/veduta/", entrance=None)
        tab = open_tab(proxied, ignore_https_errors=True)
        assert tab.request.get(f"{proxied.address}api/collection").status == 401
        tab.goto(f"{proxied.address}?token={TOKEN}")
        tab.ready().upload(case.query)
        assert tab.settled()[0] == tab.table()[0]["image"] == case.image
        assert TOKEN not in tab.url
        assert [(own["secure"], own["httpOnly"]) for own in tab.context.cookies()] == [(True, True)]


def test_mirador_draws_the_box_of_a_manifest(browser, collection, case, tmp_path):
    if not (script := os.environ.get("VEDUTA_MIRADOR")):
        services.need("mirador.min.js, named by VEDUTA_MIRADOR,")
    shutil.copy(script, tmp_path)
    (tmp_path / "index.html").write_text(MIRADOR)
    result = collection.search(case.query, top=1)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        veduta.write_manifest(
            result, tmp_path / "manifest.json", address := f"http://127.0.0.1:{server.server_port}/"
        )
        context.route(lambda url: not url.startswith(address), lambda route: route.abort())
        (page := context.new_page()).goto(address)

        def drawn_box():
            """Whether the viewer, which shows all of the image, has a frame where the match is."""
            canvas = page.locator(".openseadragon-canvas").screenshot(
                style="header, .mirador-canvas-nav { visibility: hidden }"
            )
            pixels = np.asarray(Image.open(io.BytesIO(canvas)).convert("RGB"), int)
            frame = np.argwhere(np.abs(pixels - (255, 0, 254)).max(2) < 2)[:, ::-1]
            scale = min(np.divide(pixels.shape[1::-1], size := result.matches[0].image_size))
            if not len(frame):
                return False
            corner = (frame.min(0) - np.divide(pixels.shape[1::-1], 2)) / scale + np.divide(size, 2)
            return veduta.Box(*corner, *np.ptp(frame, axis=0) / scale).overlap(result.matches[0].box) > 0.9

        services.wait_until(drawn_box, 30)
        server.shutdown()
