"""One object that cannot be read costs only itself."""

import pytest
from services import fake_s3
from test_folder import JPEG

from veduta.errors import BrokenImageError, ImageError, StoreError
from veduta.sources import open_source


@pytest.fixture
def server():
    with fake_s3() as server:

        class Handler(server.RequestHandlerClass):
            """Adds entity tags to listings, and answers a range with the whole object."""

            def listing(self, **query):
                return super().listing(**query).replace("<Size>", '<ETag>"tag"</ETag><Size>')

            def send_response(self, status):
                ranged = status == 200 and "Range" in self.headers
                super().send_response(206 if ranged else status)
                if ranged:
                    self.send_header("Content-Range", f"bytes 0-{len(JPEG) - 1}/{len(JPEG)}")

        server.RequestHandlerClass = Handler
        server.objects |= dict.fromkeys(["p/a.jpg", "p/scan", "p/z/z.jpg", "other/b.jpg"], JPEG) | {
            "p/z/": b""
        }
        yield server


@pytest.mark.parametrize("key", ["b//c.jpg", "/c.jpg", "b/../c.jpg", "./c", "b\tc.jpg"])
def test_odd_key_is_skipped_and_the_rest_keep_their_stamps(server, key):
    pytest.importorskip("botocore")
    before = open_source("s3://archive/p").listing()
    server.objects |= {f"p/{key}": JPEG, "p/logs//a.txt": b"text", "p/empty//": b""}
    after = open_source("s3://archive/p").listing()
    assert [file.name for file in after.files] == ["a.jpg", "scan", "z/z.jpg"]
    assert after.files == before.files
    ((name, reason),) = after.skipped
    assert name == key.replace("\t", r"\x09")
    assert "rename" in reason


@pytest.mark.parametrize(("code", "reason"), [("InvalidObjectState", "archived"), ("AccessDenied", "denied")])
def test_archived_or_closed_object_is_skipped_for_now(server, code, reason):
    server.fault = lambda method, key: (403, code) if key in ("p/a.jpg", "p/scan") else None
    listing = open_source("s3://archive/p").listing()
    assert [(name, reason in why) for name, why in listing.skipped] == [("scan", True)]
    with pytest.raises(ImageError, match=reason) as caught, listing.files[0].local():
        pass
    assert not isinstance(caught.value, BrokenImageError)
    with listing.files[1].local() as path:
        assert path.read_bytes() == JPEG


def test_failing_server_still_stops_the_run(server):
    server.fault = lambda method, key: (500, "InternalError") if key else None
    with pytest.raises(StoreError), open_source("s3://archive/p").file("a.jpg").local():
        pass
