"""Pictures from the Image API, and stores that are made of them."""

import json
import threading
import time
from collections import Counter

import numpy as np
import pytest
from conftest import dead_leaves, local_cluster
from library import canvas, encoded, library, manifest, picture, quick_library  # noqa: F401
from PIL import Image, ImageOps
from services import free_ports, need, running, wait_until

import veduta
from veduta.errors import BrokenImageError, ImageError
from veduta.sources import open_source
from veduta.sources.catalogue import CANVAS
from veduta.sources.iiif import addresses
from veduta.tasks.build.turns import CONNECTIONS

pytestmark = pytest.mark.slow

AREA = 400 * 300


def fetched(iiif, described, area=AREA):
    iiif.documents["/book"] = manifest([described])
    (file,) = open_source(f"{iiif.base}/book").listing().files
    with file.local(area) as path:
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


def body_of(described):
    return described["items"][0]["items"][0]["body"]


def with_own_image(iiif, kind="3-1"):
    """A canvas whose manifest names an image, /own.jpg, that is apart from its service."""
    described = canvas(iiif.base, 1, kind=kind)
    body_of(described).update(id=f"{iiif.base}/own.jpg", width=1920, height=1440)
    return described


def asked_width(request):
    """Of a request for an image from a service."""
    if request.path.startswith("/image/") and request.path.endswith(".jpg"):
        size = request.path.split("/")[-3].partition(",")[0]
        return int(size) if size.isdecimal() else 1920
    return None


@pytest.mark.parametrize("status", [401, 403, 400, 501])
def test_a_listed_size_stands_in_for_one_that_is_refused(iiif, status):
    iiif.fault = lambda request: (asked_width(request) or 0) > 1000 and (status,)
    found = fetched(iiif, canvas(iiif.base, 1), 1600 * 1200)
    assert found.image.width == 960
    assert error(found.image, picture(1)) < 6


def test_a_smaller_size_does_not_stand_in_during_an_outage(iiif):
    iiif.fault = lambda request: (asked_width(request) or 0) > 1000 and (503,)
    with pytest.raises(ImageError, match="server fails"):
        fetched(iiif, canvas(iiif.base, 1), 1600 * 1200)


@pytest.mark.parametrize(
    "reply", [(401,), (403,), (500,), (200, b"<html>"), (200, b'{"width": 1, "height": 1, "maxArea": -1}')]
)
def test_the_manifests_image_stands_in_for_an_info_json_that_fails(iiif, reply):
    iiif.fault = lambda request: request.path.endswith("info.json") and reply
    assert error(fetched(iiif, canvas(iiif.base, 1)).image, picture(1)) < 6


def test_a_redirect_to_a_degraded_service_is_followed(iiif):
    def degrade(request):
        if request.path == "/image/3-1/1/info.json":
            return 302, b"", {"Location": "/image/2-1/1/info.json"}
        return request.path.startswith("/image/3-1/") and (401,)

    iiif.fault = degrade
    assert error(fetched(iiif, canvas(iiif.base, 1)).image, picture(1)) < 6


@pytest.mark.parametrize("area", [1200 * 900, 4000 * 3000])
def test_a_service_of_tiles_alone_gives_its_finest_level(iiif, area):
    iiif.fault = lambda request: request.path.endswith(".jpg") and "/full/" in request.path and (404,)
    found = fetched(iiif, canvas(iiif.base, 1, kind="2-0t"), area)
    assert found.image.size == (1920, 1440)
    assert error(found.image, picture(1)) < 6


@pytest.mark.parametrize(("size", "cause"), [((90, 68), "sends 90 x 68 pixels"), ((500, 500), "shape")])
def test_a_reply_that_is_not_as_stated_gives_way_to_another_form_or_is_reported(iiif, size, cause):
    wrong, right = (200, encoded(picture(2).resize(size))), (200, encoded(picture(1)))
    iiif.fault = lambda request: right if request.path == "/own.jpg" else asked_width(request) and wrong
    assert error(fetched(iiif, with_own_image(iiif)).image, picture(1)) < 6
    iiif.fault = lambda request: request.path.endswith(".jpg") and wrong
    del body_of(without_service := with_own_image(iiif))["service"]
    for described in (with_own_image(iiif), with_own_image(iiif, "2-0t"), without_service):
        with pytest.raises(ImageError, match=cause) as raised:
            fetched(iiif, described)
        assert not isinstance(raised.value, BrokenImageError)  # so the next run asks again


def test_a_service_that_states_only_a_thumbnail_gives_way(iiif):
    iiif.documents["/image/3-1/1/info.json"] = {"width": 120, "height": 90, "profile": "level1"}
    iiif.fault = lambda request: request.path == "/own.jpg" and (200, encoded(picture(1)))
    assert fetched(iiif, with_own_image(iiif)).image.width == 1920
    iiif.fault = lambda request: None
    with pytest.raises(ImageError, match="only a thumbnail"):
        fetched(iiif, with_own_image(iiif))


def test_a_damaged_reply_is_asked_for_again_by_the_next_run(iiif):
    iiif.fault = lambda request: asked_width(request) and (200, encoded(picture(1).resize((400, 300)))[:2000])
    with pytest.raises(ImageError) as raised:
        fetched(iiif, canvas(iiif.base, 1))
    assert not isinstance(raised.value, BrokenImageError)


@pytest.mark.parametrize("served", [False, True])
def test_a_transparent_layer_lets_the_page_show(iiif, served):
    (layer := Image.new("RGBA", (1920, 1440))).paste("black", (0, 0, 480, 360))
    iiif.fault = lambda request: request.path == "/notes.png" and (200, encoded(layer, "PNG"))
    described, (notes,) = canvas(iiif.base, 1), canvas(iiif.base, 2)["items"][0]["items"]
    notes["body"].update({"id": f"{iiif.base}/notes.png"} | ({} if served else {"service": []}))
    described["items"][0]["items"].append(notes)
    (wanted := picture(1).copy()).paste("black", (0, 0, 480, 360))
    assert error(fetched(iiif, described).image, wanted) < 6


def selected(iiif, kind, selector):
    """A canvas of 720 x 960 that shows a part of its image."""
    described = canvas(iiif.base, 1, kind=kind or "3-1", size=(720, 960))
    source = body_of(described) | ({} if kind else {"service": []})
    body = {"type": "SpecificResource", "source": source, "selector": selector}
    described["items"][0]["items"][0]["body"] = body
    return described


@pytest.mark.parametrize("kind", ["3-1", "2-0", "2-0t", None])
def test_a_selector_cuts_and_turns_with_any_service_or_none(iiif, kind):
    described = selected(iiif, kind, {"region": "480,360,960,720", "rotation": "!90"})
    wanted = ImageOps.mirror(picture(1).crop((480, 360, 1440, 1080))).transpose(Image.Transpose.ROTATE_270)
    assert error(fetched(iiif, described).image, wanted) < 7


def test_a_fragment_selector_cuts(iiif):
    described = selected(iiif, "3-1", {"type": "FragmentSelector", "value": "xywh=100,200,720,960"})
    assert error(fetched(iiif, described).image, picture(1).crop((100, 200, 820, 1160))) < 6


def found_in(iiif, *canvases, **fields):
    """A result with one match in each canvas."""
    iiif.documents["/top"] = manifest(list(canvases))
    listing, matches = open_source(f"{iiif.base}/top").listing(), []
    for file in listing.files:
        described = json.loads(listing.facts.facts(file.name)[CANVAS])
        box = veduta.Box(200, 100, 400, 300)
        matches.append(veduta.Match(file.name, box, 9.0, file.path.size, canvas=described, **fields))
    iiif.asked.clear()
    query = {"picture": picture(1), "picture_size": (400, 300), "box": veduta.Box(0, 0, 400, 300)}
    return veduta.Result("query", matches, {}, {}, "svm", [], [], 0, thumbnails=None, **query)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("kind", ["3-1", "2-0t"])
def test_a_crop_asks_for_its_region_and_for_no_manifest(iiif, tmp_path, kind, aligned):
    mirror = (-1, 0, 600), (0, 1, 100), (0, 0, 1)
    found = found_in(iiif, canvas(iiif.base, 1, kind=kind), transform=mirror)
    veduta.write_crops(found, tmp_path, f"{iiif.base}/top", aligned=aligned)
    crop, wanted = Image.open(next(tmp_path.iterdir())), picture(1).crop((200, 100, 600, 400))
    assert crop.size == (400, 300)
    assert error(crop, ImageOps.mirror(wanted) if aligned else wanted) < 4
    assert all(path.startswith("/image/") for path, _ in iiif.asked)
    assert sum(pixels for _, pixels in iiif.served) <= 6 * 256**2


def test_a_crop_takes_a_small_reply_only_if_there_is_no_better(iiif, tmp_path):
    found, small = found_in(iiif, with_own_image(iiif)), (200, encoded(picture(1).resize((88, 66))))
    for own_image, width in [((200, encoded(picture(1))), 400), ((404,), 88)]:
        iiif.fault = lambda request, own=own_image: (
            own if "own" in request.path else asked_width(request) and small
        )
        veduta.write_crops(found, tmp_path, f"{iiif.base}/top")
        assert Image.open(next(tmp_path.iterdir())).width == width


def test_a_match_cannot_lead_a_crop_to_a_private_address(iiif, tmp_path, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    with library("127.0.0.2") as private:
        found = found_in(iiif, canvas(private.base, 1))
        with pytest.raises(ImageError, match="private address"):
            veduta.write_crops(found, tmp_path, f"{iiif.base}/top")
        assert private.asked == []


def test_an_exported_manifest_has_unique_ids_and_keeps_a_selector(iiif, tmp_path):
    selector = {"type": "ImageApiSelector", "region": "480,360,960,720", "rotation": "90"}
    twin = canvas(iiif.base, 2) | {"id": f"{iiif.base}/canvas/1"}
    veduta.write_manifest(found_in(iiif, selected(iiif, "3-1", selector), twin), tmp_path / "m.json")
    first, second = json.loads((tmp_path / "m.json").read_text())["items"]
    assert body_of(first)["selector"] == selector
    assert body_of(first)["source"]["service"][0]["id"] == f"{iiif.base}/image/3-1/1"
    assert body_of(second)["service"][0]["id"] == f"{iiif.base}/image/3-1/2"
    ids = set()
    for shown in (first, second):
        (page,), (notes,) = shown["items"], shown["annotations"]
        ids |= {shown["id"], page["id"], page["items"][0]["id"]}
        assert page["items"][0]["target"] == shown["id"] == notes["items"][0]["target"].partition("#")[0]
    assert len(ids) == 6


def test_a_rerun_completes_the_store_and_fetches_no_image_twice(iiif, client, tmp_path):
    base, store, tries = iiif.base, tmp_path / "book.zarr", Counter()
    iiif.documents["/top"] = {"type": "Collection", "items": [{"id": "one"}, {"id": "two"}]}
    iiif.documents["/one"] = manifest([canvas(base, n) for n in range(4)], navDate="1850-02-03T00:00:00Z")
    iiif.documents["/two"] = manifest([canvas(base, n, 2, "2-1", (960, 720)) for n in range(4, 8)])

    def unruly(request):
        seed = int(request.path.split("/")[3]) if request.path.endswith(".jpg") else None
        first = tries.update([seed]) or tries[seed] == 1
        if seed == 0 and first:
            return True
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
