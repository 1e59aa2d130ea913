"""Pictures from the Image API, and stores that are made of them."""

import json
import threading
import time
from collections import Counter

import numpy as np
import pytest
from conftest import dead_leaves, local_cluster
from library import canvas, manifest, picture
from PIL import Image
from services import free_ports, need, running, wait_until

import veduta
from veduta.errors import ImageError
from veduta.sources import open_source
from veduta.sources.iiif import fetching
from veduta.tasks.build.turns import CONNECTIONS

AREA = 400 * 300


def fetched(iiif, described):
    iiif.documents["/book"] = manifest([described])
    (file,) = open_source(f"{iiif.base}/book").listing().files
    with file.local(AREA) as path:
        return file.read(path, 0, None)


def error(image, wanted):
    return np.abs(
        np.asarray(image.convert("L"), float) - np.asarray(wanted.convert("L").resize(image.size))
    ).mean()


def index(iiif, store, client, **options):
    return veduta.index(f"{iiif.base}/top", store, features="hog", client=client, **options)


@pytest.mark.parametrize(
    ("kind", "width"),
    [("1-1", 400), ("2-1", 400), ("3-2", 400), ("2-0", 960), ("3-0", 960), ("2-0t", 480), ("3-0t", 480)],
)
def test_no_more_pixels_are_asked_for_than_the_level_allows(iiif, kind, width):
    found = fetched(iiif, canvas(iiif.base, 1, kind=kind, size=(4000, 3000)))
    assert (found.size, found.image.width) == ((4000, 3000), width)
    assert sum(pixels for _, pixels in iiif.served) == width * width * 3 // 4
    assert error(found.image, picture(1)) < 6


def test_a_choice_a_region_and_a_composition(iiif):
    described = canvas(iiif.base, 1)
    (first,), (second,) = (own["items"][0]["items"] for own in (described, canvas(iiif.base, 2)))
    second["body"]["id"] = second["body"]["id"].replace("/full/", "/0,0,960,720/")
    first["body"] = {"type": "Choice", "items": [first["body"], second["body"]]}
    described["items"][0]["items"].append(second | {"target": f"{described['id']}#xywh=960,0,960,720"})
    (wanted := picture(1).copy()).paste(picture(2).crop((0, 0, 960, 720)), (960, 0))
    assert error(fetched(iiif, described).image, wanted) < 6


def test_the_image_itself_stands_in_for_a_missing_service_and_a_login_page_is_no_image(iiif):
    iiif.fault = lambda request: request.path.endswith("info.json") and (404,)
    assert fetched(iiif, canvas(iiif.base, 1)).image.size == (1920, 1440)
    iiif.fault = lambda request: "/image/" in request.path and (200, b"<html>Log in")
    with pytest.raises(ImageError, match="log in"):
        fetched(iiif, canvas(iiif.base, 1))


def test_retry_after_is_obeyed_and_a_host_that_is_down_is_left_alone(iiif, monkeypatch):
    waits = []
    monkeypatch.setattr(
        fetching, "time", type("Clock", (), {"sleep": waits.append, "monotonic": time.monotonic})
    )
    monkeypatch.setattr(fetching, "REST", 60)
    iiif.fault = lambda request: (429, b"", {"Retry-After": 7}) if len(iiif.asked) == 1 else (503,)
    for _ in range(10):
        with pytest.raises(ImageError):
            fetching.fetch(f"{iiif.base}/a", True, 100)
    assert waits[:4] == [7, 0.02, 0.04, 0]
    assert len(iiif.asked) == fetching.TRIES * fetching.DOWN_AFTER


def test_a_rerun_completes_the_store_and_fetches_no_image_twice(iiif, client, tmp_path):
    base, store, tries = iiif.base, tmp_path / "book.zarr", Counter()
    iiif.documents["/top"] = {"type": "Collection", "items": [{"id": "one"}, {"id": "two"}]}
    iiif.documents["/one"] = manifest([canvas(base, n) for n in range(4)], navDate="1850-02-03T00:00:00Z")
    iiif.documents["/two"] = manifest([canvas(base, n, 2, "2-1", (960, 720)) for n in range(4, 8)])

    def unruly(request):
        seed = int(request.path.split("/")[3]) if request.path.endswith(".jpg") else None
        first = tries.update([seed]) or tries[seed] == 1
        if seed == 0 and first:
            return not time.sleep(1.2)
        cut = 200, b"\xff\xd8\xff", {"Content-Length": 9000}
        return {
            1: first and (429, b"", {"Retry-After": 0}),
            2: first and cut,
            3: (401,),
            6: (500,),
            7: True,
        }.get(seed)

    iiif.fault = unruly
    reasons = [reason for _, reason in index(iiif, store, client).skipped_files]
    assert reasons == [
        "it is behind a login (HTTP 401)",
        "the server fails (HTTP 500)",
        "the server does not answer",
    ]
    iiif.fault = lambda request: None
    (tmp_path / "own.csv").write_text(f"image,seen\n{base}/canvas/5,yes\n")
    assert index(iiif, store, client, metadata=tmp_path / "own.csv").images == 8
    assert sorted(int(path.split("/")[3]) for path, _ in iiif.served) == list(range(8))

    iiif.fault = lambda request: request.path == "/two" and (503,)
    assert (index(iiif, store, client).images, len(iiif.served)) == (8, 8)
    with veduta.open(store, client=client) as collection:
        found = collection.search(dead_leaves(5), (100, 60, 260, 200), top=1)
        assert "IIIF canvas" not in collection.columns
        assert collection.search(dead_leaves(1), method="whitened", date=1850).matches[0].date == "1850-02-03"
    (best,) = found.matches
    assert (best.image, best.image_size, best.title) == (f"{base}/canvas/5", (960, 720), "A book, f. 5")
    assert best.metadata["seen"] == "yes"
    assert best.box.overlap(veduta.Box(200, 120, 520, 400)) > 0.9

    iiif.fault = lambda request: None
    veduta.write_crops(found, tmp_path / "crops", f"{base}/top")
    assert Image.open(next((tmp_path / "crops").iterdir())).width == 2 * best.box.width
    veduta.write_manifest(found, tmp_path / "m.json")
    (shown,) = json.loads((tmp_path / "m.json").read_text())["items"]
    assert shown["items"][0]["items"][0]["body"]["service"][0]["@id"] == f"{base}/image/2-1/5"
    assert (
        shown["annotations"][0]["items"][0]["target"] == f"{best.image}#xywh={','.join(map(str, best.box))}"
    )

    del iiif.documents["/two"]["sequences"][0]["canvases"][0]
    assert index(iiif, store, client).changes.removed == (f"{base}/canvas/4",)


@pytest.mark.slow
def test_the_whole_cluster_makes_few_connections(iiif, tmp_path):
    iiif.documents["/top"] = manifest([canvas(iiif.base, n) for n in range(12)])
    room, counts = threading.Semaphore(CONNECTIONS), []

    def slow(request):
        counts.append(entered := room.acquire(blocking=False))
        time.sleep(0.2)
        room.release(1) if entered else None

    iiif.fault = slow
    with local_cluster(6) as client:
        assert index(iiif, tmp_path / "a.zarr", client).images == 12
    assert all(counts)


@pytest.mark.slow
def test_a_real_image_server(client, tmp_path, monkeypatch):
    need("lighttpd", iipsrv := "/usr/lib/iipimage-server/iipsrv.fcgi")
    import tifffile

    monkeypatch.setenv("no_proxy", "*")
    ((port,), canvases) = free_ports(1), []
    for seed in range(3):
        with tifffile.TiffWriter(tmp_path / f"{seed}.tif") as file:
            for factor in (1, 2, 4, 8):
                file.write(
                    np.asarray(picture(seed).reduce(factor)), tile=(256, 256), subfiletype=int(factor > 1)
                )
        canvases.append(canvas("https://example.org", seed, 2))
        service = f"http://127.0.0.1:{port}/iip?IIIF={seed}.tif"
        canvases[-1]["images"][0]["resource"] = {"service": {"@id": service, "profile": "level1"}}
    (tmp_path / "book.json").write_text(json.dumps(manifest(canvases)))
    (tmp_path / "conf").write_text(f"""
        server.modules = ("mod_fastcgi")
        server.document-root = "{tmp_path}"
        server.bind = "127.0.0.1"
        server.port = {port}
        fastcgi.server = ("/iip" => (("socket" => "{tmp_path}/socket", "bin-path" => "{iipsrv}",
            "max-procs" => 1, "check-local" => "disable",
            "bin-environment" => ("FILESYSTEM_PREFIX" => "{tmp_path}/"))))
    """)
    with running(tmp_path / "log", "lighttpd", "-D", "-f", tmp_path / "conf"):
        wait_until(lambda: "server started" in (tmp_path / "log").read_text())
        assert (
            veduta.index(tmp_path / "book.json", tmp_path / "a.zarr", features="hog", client=client).images
            == 3
        )
    with veduta.open(tmp_path / "a.zarr", client=client) as collection:
        best = collection.search(dead_leaves(1), (100, 60, 260, 200)).matches[0]
        assert collection.picture(best).size == (400, 300)
    assert best.image == "https://example.org/canvas/1"
    assert best.box.overlap(veduta.Box(400, 240, 1040, 800)) > 0.9
