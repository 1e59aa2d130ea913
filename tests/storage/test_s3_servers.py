"""Servers of S3 and their users' settings as they are: quirks, stalls, profiles and private authorities."""

import os
import pickle
import ssl
import threading

import numpy as np
import pytest
from services import certify, fake_s3, need

import veduta
from veduta.sources import open_source
from veduta.storage.arrays import Group
from veduta.storage.files import locks, places, s3
from veduta.storage.schema import Variable

URL, LEASE = "s3://archive/store", "store/locks/writer/zarr.json"
ROWS = Variable("rows", ("row",), "uint8", "Some rows")


@pytest.fixture
def server():
    with fake_s3() as server:
        server.objects["store/a.jpg"] = b"a picture"
        yield server


@pytest.fixture
def signatures(server, monkeypatch):
    """The Authorization of each request, in an environment with no keys."""
    seen, answer = [], server.RequestHandlerClass.answer

    def noting(handler):
        seen.append(handler.headers["Authorization"])
        answer(handler)

    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", noting)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return seen


@pytest.fixture
def stalls(server, monkeypatch):
    """For each entry, the next reply stops after that share of its body, or with None never begins."""
    left, ended, reply = [], threading.Event(), server.RequestHandlerClass.reply

    def stalling(handler, status, body, tagged=None):
        if not left:
            return reply(handler, status, body, tagged)
        if (share := left.pop()) is not None:
            handler.send_response(status)
            handler.send_header("Content-Length", len(body))
            handler.send_header("ETag", handler.tag(body))
            handler.end_headers()
            handler.wfile.write(body[: int(len(body) * share)])
        return ended.wait(60)

    monkeypatch.setattr(server.RequestHandlerClass, "reply", stalling)
    monkeypatch.setattr(s3, "SILENCE_SECONDS", 0.4)
    yield left
    ended.set()


def picture():
    with open_source(URL).file("a.jpg").local() as path:
        return path.read_bytes()


def test_a_server_that_matches_only_unquoted_versions_keeps_one_writer(server, monkeypatch):
    monkeypatch.setattr(
        server.RequestHandlerClass, "matches", lambda _, wanted, tag: wanted in (None, tag.strip('"'))
    )
    with locks.sole_writer(URL) as still_mine:
        still_mine()
    assert b"lease" not in server.objects[LEASE]
    with locks.sole_writer(URL) as still_mine:
        server.objects[LEASE] = b"theirs"
        with pytest.raises(veduta.StoreError, match="Another run"):
            still_mine()
    assert server.objects[LEASE] == b"theirs"


def test_a_server_that_matches_no_version_is_not_taken_for_another_run(server, monkeypatch):
    monkeypatch.setattr(server.RequestHandlerClass, "matches", lambda _, wanted, tag: wanted is None)
    with locks.sole_writer(URL) as still_mine, pytest.raises(veduta.StoreError, match="conditional writes"):
        still_mine()


def test_a_reply_that_stalls_halfway_is_asked_for_again(stalls):
    Group(URL, "g").add(ROWS, np.arange(5))
    for read, expected in [
        (picture, b"a picture"),
        (lambda: places.children(URL, "g"), ["rows", "zarr.json"]),
        (lambda: Group(URL, "g").read(ROWS).tolist(), [0, 1, 2, 3, 4]),
    ]:
        stalls.append(0.5)
        assert (read(), stalls) == (expected, [])


def test_a_reply_that_never_begins_is_asked_for_again(stalls, monkeypatch):
    monkeypatch.setattr(s3, "RETRY_SECONDS", 30)
    stalls.append(None)
    assert (picture(), stalls) == (b"a picture", [])


@pytest.mark.parametrize(("share", "cause"), [(0.5, "stall or break off"), (None, "does not answer in time")])
def test_a_server_that_always_stalls_is_named(stalls, share, cause):
    stalls.extend([share] * 20)
    with pytest.raises(veduta.StoreError, match=cause):
        picture()


def test_a_public_bucket_needs_no_setting(server, signatures):
    assert (picture(), signatures) == (b"a picture", [None])
    server.fault = lambda method, key: (403, "AccessDenied")
    with pytest.raises(veduta.StoreError, match="not public, and there are no credentials"):
        places.files(URL)


@pytest.mark.parametrize("profile", ["default", "library"])
def test_a_profile_gives_keys_region_and_endpoint(signatures, monkeypatch, tmp_path, profile):
    (tmp_path / "keys").write_text(f"[{profile}]\naws_access_key_id=MINE\naws_secret_access_key=hidden\n")
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    (tmp_path / "config").write_text(f"[profile {profile}]\nregion=eu-west-3\nendpoint_url={endpoint}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if profile != "default":
        monkeypatch.setenv("AWS_PROFILE", profile)
    assert s3.bucket(URL).config["endpoint"] == endpoint  # before any request could go elsewhere
    assert picture() == b"a picture"
    assert "Credential=MINE/" in signatures[0]
    assert "/eu-west-3/s3/" in signatures[0]
    assert b"hidden" not in pickle.dumps(s3.bucket(URL))


@pytest.mark.parametrize("variable", ["AWS_PROFILE", "AWS_CA_BUNDLE"])
def test_a_setting_that_names_nothing_is_an_error(server, monkeypatch, variable):
    monkeypatch.setenv(variable, "misspelt")
    with pytest.raises(veduta.InputError, match="misspelt"):
        places.files(URL)


def test_a_private_authority_is_trusted_once_it_is_named(tmp_path, monkeypatch):
    need("openssl")
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    certify(key, certificate, "127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with fake_s3(context) as server, monkeypatch.context() as patch:
        server.objects["store/a.jpg"] = b"a picture"
        with pytest.raises(veduta.StoreError, match=r"not trusted.*AWS_CA_BUNDLE"):
            picture()
        patch.setenv("AWS_CA_BUNDLE", str(certificate))
        assert picture() == b"a picture"
