"""A server takes up each update by itself, and lets go of what has left the store."""

import io
import json
import zipfile
from contextlib import ExitStack

import pytest
import services
from browsers import serving, visitor
from PIL import Image

import veduta
from veduta.web import documents, following
from veduta.web.project import DATABASE, Project

pytestmark = pytest.mark.slow

PRIVATE = "scene-01.png"


def listed(api, name):
    return api.get("/api/images", params={"name": name}).json()["images"][0]


def search(api, image):
    asked = {"query": {"id": image["id"]}, "options": {"method": "whitened"}}
    answer = api.post("/api/search", json=asked)
    assert answer.is_success, answer.text
    return answer.json()


def exclude(folder, store, client):
    veduta.index(folder, store, exclude=[PRIVATE], yes=True, client=client)


def test_an_excluded_image_is_gone_at_once_and_compact_frees_it(small, client):
    with (
        veduta.open(small.store, client=client) as collection,
        serving(collection, folder=small.folder) as address,
        visitor(address) as api,
    ):
        private, other = listed(api, PRIVATE), listed(api, "scene-02")
        paths = [
            f"/api/images/{private['id']}",
            f"/api/images/{private['key']}?large=true",
            f"/page/tiles/{private['key']}/8/0/0",
            f"/api/results/{search(api, private)['id']}/crops.zip",
        ]
        assert [api.get(path).status_code for path in paths] == [200] * 4
        exclude(small.folder, small.store, client)
        assert [api.get(path).status_code for path in paths] == [404] * 4
        earlier = search(api, other)
        assert sorted(match["image"] for match in earlier["matches"]) == [
            f"scene-0{n}.png" for n in (0, 2, 3)
        ]
        compaction = veduta.compact(small.store, client=client)
        assert (compaction.held, compaction.after < compaction.before) == (0, True)
        assert search(api, other)["matches"][0]["image"] == other["image"]
        assert other["image"] in api.get(f"/api/results/{earlier['id']}/results.html").raise_for_status().text


def test_a_store_in_a_bucket_is_followed_even_in_the_middle_of_a_search(small, client, monkeypatch):
    def upload():
        files = [path for path in small.store.rglob("*") if path.is_file()]
        bucket.objects = {f"store/{path.relative_to(small.store)}": path.read_bytes() for path in files}

    def overtaken(*given, **options):
        monkeypatch.setattr(collection, "search", real)
        upload()
        return real(*given, **options)

    with ExitStack() as stack:
        bucket = stack.enter_context(services.fake_s3())
        upload()
        collection = stack.enter_context(veduta.open("s3://archive/store", client=client))
        api, real = stack.enter_context(visitor(stack.enter_context(serving(collection)))), collection.search
        private, other = listed(api, PRIVATE), listed(api, "scene-02")
        exclude(small.folder, small.store, client)
        veduta.compact(small.store, client=client)
        monkeypatch.setattr(collection, "search", overtaken)
        assert len(search(api, other)["matches"]) == 3
        assert [api.get(f"/api/images/{image['id']}").status_code for image in (private, other)] == [404, 200]


def test_a_project_serves_and_keeps_no_picture_of_an_image_that_left(small_site, monkeypatch):
    monkeypatch.setattr(following, "LOOK_SECONDS", 0.05)
    site, project, private = small_site, Project(small_site.project), listed(small_site.api, PRIVATE)
    services.wait_until(project.known_images)
    place = private | {"x": 0, "y": 0, "width": 200, "height": 200}
    site.api.put("page/sets/a?revision=0", json={"name": "A", "places": [place]}).raise_for_status()
    drawn = {"size": [99, 99], "file": project.add_file(b"the user's own")}
    for id, more in {"words": {}, "both": {"sheet": drawn}}.items():
        query = documents.Query(name=id, text="a door", **more)
        project.write("queries", id, 0, query.model_dump_json())
        ranking = {"question": query.question, "provenance": {"query": {"text": query.text}}}
        parts = {"ranking.json": json.dumps(ranking).encode(), "crop.jpg": f"pixels of {id}".encode()}
        project.keep_result(id, parts)
    exclude(site.folder, site.store, site.client)
    services.wait_until(lambda: project.result("words", "crop.jpg") is None)  # with no request
    assert b"pixels of words" not in (site.project / DATABASE).read_bytes()
    assert project.result("both", "crop.jpg") == b"pixels of both"
    crops = zipfile.ZipFile(io.BytesIO(site.api.get("page/sets/a/crops.zip").content))
    darkest, lightest = Image.open(crops.open(crops.namelist()[0])).convert("L").getextrema()
    assert darkest == lightest
