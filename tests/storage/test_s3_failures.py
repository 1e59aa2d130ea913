"""A server fails in scripted ways. The lease is kept, passing failures are outlasted, and causes named."""

import pytest
from services import fake_s3

import veduta
from veduta.storage.arrays import Group
from veduta.storage.files import locks, places, s3

URL, LEASE = "s3://archive/store", "store/locks/writer/zarr.json"


@pytest.fixture
def server():
    with fake_s3() as server:
        yield server


def script(server, *faults):
    """Give the next writes of the lease these faults."""
    left = list(faults)
    server.fault = lambda *request: left.pop(0) if left and request == ("PUT", LEASE) else None


def test_a_lease_is_taken_kept_and_freed_when_replies_are_lost(server):
    script(server, "lost")
    with locks.sole_writer(URL) as still_mine:
        script(server, "lost")
        still_mine()
        still_mine()
        script(server, "lost")
    assert b"lease" not in server.objects[LEASE]


def test_a_lease_is_kept_when_the_server_goes_away_after_a_write(server):
    with locks.sole_writer(URL) as still_mine:
        script(server, "lost", *[(503, "SlowDown")] * 1000)
        with pytest.raises(veduta.StoreError, match="does not answer"):
            still_mine()
        script(server)
        still_mine()


def test_a_lease_that_another_took_is_not_taken_back(server):
    with locks.sole_writer(URL) as still_mine:
        server.objects[LEASE] = b"theirs"
        with pytest.raises(veduta.StoreError, match="Another run"):
            still_mine()
    assert server.objects[LEASE] == b"theirs"


@pytest.mark.slow
def test_a_passing_failure_is_outlasted(server, monkeypatch):
    monkeypatch.setattr(s3, "RETRY_SECONDS", 60, raising=False)
    script(server, *[(503, "SlowDown")] * 8)
    with locks.sole_writer(URL):
        pass


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((501, "NotImplemented"), "needs conditional writes"),
        ((403, "InvalidObjectState"), "archived"),
        ((403, "AccessDenied"), "access is denied"),
        ((403, "RequestTimeTooSkewed"), "clock"),
        ((400, "ExpiredToken"), "AWS_SESSION_TOKEN"),
        ((301, "PermanentRedirect"), "another region"),
        ((404, "NoSuchBucket"), "no such bucket"),
    ],
)
def test_a_failure_is_named(server, fault, cause):
    server.fault = lambda method, key: fault
    with pytest.raises(veduta.StoreError, match=cause), locks.sole_writer(URL):
        pass
    with pytest.raises(veduta.StoreError, match=cause):
        Group(URL, "g").complete()


@pytest.mark.parametrize("key", ["a//b.jpg", "a/../b.jpg", "a\tb.jpg"])
def test_an_odd_key_is_named(server, key):
    server.objects[f"store/{key}"] = b"picture"
    with pytest.raises(veduta.StoreError, match="Rename") as listed:
        places.files(URL)
    assert repr(f"store/{key}") in str(listed.value)
    with pytest.raises(veduta.StoreError, match="the key"):
        places.files(f"{URL}/{key}")
