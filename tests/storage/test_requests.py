"""What a store in a bucket costs in requests. `benchmarks/bucket.py` also counts their rounds."""

from collections import Counter

import pytest
from services import fake_s3
from stores import Archive, matches

import veduta
from veduta.pipeline.search import miners
from veduta.tasks.search.cache import CACHE

pytestmark = pytest.mark.slow

STORE = "s3://archive/store.zarr"


@pytest.fixture
def bucket(tmp_path, client):
    """Six pictures in three shards, with a catalogue."""
    archive = Archive(tmp_path, client)
    for n in range(6):
        archive.put(f"{n}.tif", n)
    table = archive.table({f"{n}.tif": f"Plate {n}" for n in range(6)})
    with fake_s3() as server:
        veduta.index(
            archive.folder, STORE, features="hog", resolution=128, shard_size=2, metadata=table, client=client
        )
        server.archive = archive
        server.requests.clear()
        CACHE.forget()
        yield server


def read(server):
    return [key.removeprefix("store.zarr/") for _, key in server.requests]


def test_a_search_opens_a_shard_with_its_bundles_and_reads_no_catalogue(bucket, client):
    with veduta.open(STORE, client=client, preload=False) as collection:
        best = collection.search(Archive.picture(3)).matches[0]
    assert (best.image, best.metadata) == ("3.tif", {"title": "Plate 3"})
    keys = read(bucket)
    assert max(Counter(key.split("/")[2] for key in keys if key.startswith("codes/")).values()) <= 3
    assert {key.split("/")[-3] for key in keys if key.startswith("shards/")} <= {
        "hog_packed",
        "thumbnails",
        "descriptors_packed",
        "c",
    }
    assert not [key for key in keys if key.startswith("catalogues/")]
    assert {key.split("/")[2] for key in keys if key.startswith("images/")} == {"zarr.json", "record"}


def test_names_and_facts_are_listed_without_opening_a_shard(bucket, client):
    with veduta.open(STORE, client=client) as collection:
        assert collection.images().to_dataframe()["title"].tolist() == [f"Plate {n}" for n in range(6)]
        assert not [key for key in read(bucket) if key.startswith(("codes/", "shards/"))]
        collection.picture("4.tif")
    assert len({key.split("/")[2] for key in read(bucket) if key.startswith("codes/")}) == 1


@pytest.mark.parametrize("table", [None, "table.csv"])
def test_an_index_with_nothing_to_do_makes_few_requests(bucket, client, table):
    metadata = table and bucket.archive.root / table
    assert veduta.index(bucket.archive.folder, STORE, metadata=metadata, client=client).changes.unchanged == 6
    assert len(bucket.requests) <= 15
    assert {key for method, key in bucket.requests if method == "PUT"} == {
        "store.zarr/locks/writer/zarr.json"
    }


def test_an_update_reads_back_none_of_the_cells_that_it_writes(bucket, client):
    bucket.archive.put("new.tif", 9)
    veduta.index(bucket.archive.folder, STORE, client=client)
    (written,) = (
        key for method, key in bucket.requests if method == "PUT" and key.endswith("hog_packed/c/0")
    )
    assert bucket.requests.count(("GET", written)) <= 1  # its index of chunks
    assert matches(STORE, client, Archive.picture(9))[0].image == "new.tif"


def test_a_file_that_is_cut_short_is_damage(bucket, client):
    for key in [key for key in bucket.objects if key.endswith("hog_packed/c/0")]:
        bucket.objects[key] = bucket.objects[key][:100]
    with pytest.raises(veduta.StoreError, match="damaged"):
        matches(STORE, client, Archive.picture(3))


def test_of_a_large_collection_the_coarse_cells_of_near_images_are_read_once(
    gallery, case, client, tmp_path, tiny_defaults, cascade, monkeypatch
):
    monkeypatch.setattr(miners, "COARSE_ROWS", 28)
    monkeypatch.setattr(miners, "SAMPLED_ROWS", 14)
    with fake_s3() as server:
        veduta.index(gallery.copy(tmp_path / "images", 50), STORE, shard_size=25, client=client)
        server.requests.clear()
        with veduta.open(STORE, client=client, preload=False) as collection:
            best = collection.search(case.query, top=3, keep_out=5, mirror=False, expand=0).matches[0]
        assert 20 < sum(key.endswith("/scans/c/0") for key in read(server)) < 42
    assert best.image == case.image
    assert best.evidence["grid"] > 0
