"""Stores and images on a real SeaweedFS server, which these tests start on loopback."""

import json
import time
from contextlib import suppress

import pytest
from services import free_ports, need, running
from stores import matches

import veduta
from veduta.storage.files import locks, places, s3

pytestmark = pytest.mark.slow

KEY, SECRET = "VEDUTAKEY", "veduta-secret"
PORTS = "master.port", "volume.port", "filer.port", "s3.port"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server that does not come up is replaced, twice at most."""
    pytest.importorskip("obstore")
    need("weed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        for _ in range(3):
            flags = settings(folder := tmp_path_factory.mktemp("seaweed"))
            patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{flags['s3.port']}")
            command = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
            with running(folder / "log", *command, cwd=folder) as weed:
                if comes_up(weed):
                    yield
                    return
        pytest.fail(f"SeaweedFS did not start:\n{(folder / 'log').read_text()[-3000:]}")


def settings(folder):
    user = {"name": "t", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [*PORTS, *(f"{name}.grpc" for name in PORTS)]
    flags = dict(zip(names, free_ports(len(names)), strict=True))
    flags |= dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1") | {"dir": folder}
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 64}
    flags |= {"volume.max": 50, "volume.minFreeSpace": "100MiB"}
    return flags | {"s3": "true", "s3.port.iceberg": 0, "s3.config": folder / "s3.json"}


def comes_up(weed):
    """Veduta's own client waits for minutes, so this asks with one that does not."""
    import obstore

    impatient = {"client_options": {"allow_http": True, "timeout": "10s"}, "retry_config": {"max_retries": 0}}
    bucket, deadline = obstore.store.S3Store("archive", **impatient), time.monotonic() + 60
    while weed.poll() is None and time.monotonic() < deadline:
        with suppress(OSError, obstore.exceptions.BaseError):
            return bucket.put("ready", b"yes")
        time.sleep(0.2)
    return None


@pytest.fixture
def url(server, request):
    return f"s3://archive/{request.node.originalname}"


def test_life_of_a_store(url, small, client, remote, case, scene, decoded):
    photos, store = s3.bucket(url), f"{url}/the store.zarr"
    for path in small.folder.iterdir():
        photos.put(path.name, path.read_bytes())
    for name, content in {"._a.jpg": b"side", "a.psd": b"8BPS", "cut.jpg": b"\xff\xd8\xff"}.items():
        photos.put(name, content)
    info = veduta.index(url, store, client=client)
    assert (info.images, info.skipped, info.unread) == (4, 1, {"Photoshop": 1})
    assert matches(store, client, case.query) == matches(small.store, client, case.query)

    decoded.clear()
    photos.put(odd := "Straße #1/a+b %20é", (small.folder / case.image).read_bytes())
    photos.delete(case.image)
    assert "1 renamed" in remote("index", url, store).err
    assert (decoded, matches(store, client, case.query)[0].image) == ([], odd)

    with veduta.open(store, client=client) as collection:
        assert (held := veduta.compact(store, client=client)).held
        assert collection.search(case.query).thumbnails(0)
    assert veduta.compact(store, grace=1e-9, client=client).after < held.after - 0.9 * held.held

    lost = next(key for key in places.files(store) if key.endswith("/hog_packed/c/0"))
    places.delete(store, [lost])
    remote("search", store, case.query).refused("damaged")
    assert [damage.file for damage in veduta.verify(store, client=client)] == [lost]
    veduta.index(url, store, client=client)
    assert veduta.verify(store, client=client) == []
    contents = (bytes(s3.bucket(store).get(key).bytes()) for key in places.files(store))
    assert not any(KEY.encode() in content or SECRET.encode() in content for content in contents)


def test_lease(url, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    with (
        locks.sole_writer(url),
        pytest.raises(veduta.StoreError, match="Another run"),
        locks.sole_writer(url),
    ):
        pass
    dead = locks._Lease(url)
    dead._take()
    with locks.sole_writer(url) as still_mine:
        with pytest.raises(veduta.StoreError, match="Another run"):
            dead._renew()
        still_mine()


def test_errors_are_plain_and_quote_no_credentials(url, run, remote, small, monkeypatch):
    run("info", f"{url}/none").refused("no store")
    remote("index", f"{url}/none", small.store).refused("no images")
    remote("index", small.folder, "s3://archive").refused("not a Veduta store")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    (denied := run("info", url)).refused("access is denied")
    (typed := run("info", f"s3://{KEY}:{SECRET}@archive/x")).refused("environment")
    assert not any(word in denied.err + typed.err for word in (KEY, SECRET, "wrong-secret"))
