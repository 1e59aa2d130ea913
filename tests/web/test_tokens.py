"""Nobody reads from a server without its token, and a browser needs that only once."""

import sys
from types import SimpleNamespace

import pytest
from browsers import TOKEN
from fastapi.testclient import TestClient

import veduta
from veduta.web import server, tokens
from veduta.web.app import create_app
from veduta.web.rules import Rules


def browser_of(app, port=8765, **options):
    return TestClient(app, f"http://127.0.0.1:{port}", follow_redirects=False, **options)


@pytest.fixture
def serve(run, small, client, tmp_path, monkeypatch):
    """Run the command up to where it would answer, and return its application and printed token."""
    monkeypatch.delenv("VEDUTA_TOKEN", raising=False)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    apps = []
    monkeypatch.setattr(server, "warm", lambda collection: None)
    monkeypatch.setattr(server, "run", lambda app, listener: apps.append(app))

    def serve(*flags):
        done = run("serve", small.store, "--port", 0, "--scheduler", client.scheduler.address, *flags)
        assert done.status == 0, done.err
        return SimpleNamespace(
            app=apps[-1], token=done.out.split("/?token=")[1].strip(), said=done.out + done.err
        )

    return serve


def test_by_default_only_the_printed_address_lets_a_client_in(serve):
    served = serve()
    browser = browser_of(served.app)
    for path in (
        "/",
        "/main.js",
        "/api/images",
        "/page/queries",
        "/?token=",
        f"/api/images?token={served.token}",
    ):
        assert browser.get(path).status_code == 401
    assert browser.put("/page/sets/a?revision=0", json={"name": "A"}).status_code == 401
    entry = browser.get(f"/?token={served.token}")
    assert (entry.status_code, entry.headers["location"]) == (303, "./")
    assert browser.get("/api/images").json()["total"] == 4


def test_a_tab_and_a_bookmark_outlive_a_restart_and_the_token_does_not(serve, tmp_path):
    first, second = serve(), serve()
    (before := browser_of(first.app)).get(f"/?token={first.token}")
    after = browser_of(second.app, cookies=dict(before.cookies))
    assert [after.get(path).status_code for path in ("/api/images", f"/?token={first.token}")] == [200, 303]
    assert browser_of(second.app).get(f"/?token={first.token}").status_code == 401
    (key,) = (tmp_path / "home").rglob("cookie-key")
    assert sys.platform == "win32" or key.stat().st_mode & 0o077 == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if second.token.encode() in path.read_bytes()]


def test_a_given_token_is_not_printed_and_may_have_spaces_around_it(serve):
    served = serve("--token", f" {TOKEN}\n")
    assert TOKEN not in served.said
    assert browser_of(served.app).get("/", params={"token": f" {TOKEN} "}).status_code == 303
    bearer = {"Authorization": f"Bearer  {TOKEN}"}
    assert browser_of(served.app).get("/api/images", headers=bearer).status_code == 200


def test_a_cookie_is_no_token_and_serves_one_port_for_a_time(collection, monkeypatch):
    app = create_app(collection, Rules(TOKEN))
    header = (browser := browser_of(app)).get(f"/?token={TOKEN}").headers["set-cookie"]
    assert ("HttpOnly" in header, TOKEN in header) == (True, False)
    cookie = browser.cookies["veduta-8765"]
    for stranger in (
        browser_of(app, headers={"Authorization": f"Bearer {cookie}"}),
        browser_of(app, 8766, cookies={"veduta-8766": cookie}),
        browser_of(app, cookies={"veduta-8765": f"9{cookie}"}),
    ):
        assert stranger.get("/api/images").status_code == 401
    assert browser.get("/api/images").status_code == 200
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: float(cookie.partition(".")[0])))
    assert browser.get("/api/images").status_code == 401


def test_no_rules_lack_a_token():
    assert Rules().token != Rules().token
    for token in (None, ""):
        with pytest.raises(veduta.InputError, match="at least 16"):
            Rules(token)
