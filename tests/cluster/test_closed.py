"""An embedded cluster serves the program that started it, and nobody else on the machine."""

import asyncio
import os
import pickle
import ssl
import stat
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from distributed import rpc
from distributed.security import Security

from veduta.cluster import embedded

pytestmark = pytest.mark.slow

PAGES = "/", "/status", "/status/ws", "/metrics", "/health", "/sitemap.json", "/json/identity.json"


def listening(*processes):
    connections = (each for process in processes for each in process.net_connections())
    return {each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN}


@pytest.fixture(scope="module", params=["threads", "processes"])
def started(request):
    """The client, and every port on which its scheduler, nannies and workers listen."""
    me = psutil.Process()
    ports, children = listening(me), set(me.children(recursive=True))
    with embedded.start(1, processes=request.param == "processes") as client:
        yield client, listening(me, *set(me.children(recursive=True)) - children) - ports


def get(port, path, **headers):
    """The reply's status and cookie, or no status if the port does not speak HTTP."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
        except (OSError, HTTPException):
            return None, None
        return reply.status, reply.getheader("Set-Cookie")


def answers(address, context=None):
    async def ask():
        async with rpc(address, timeout=0.3, connection_args={"ssl_context": context}) as server:
            return await asyncio.wait_for(server.identity(), 5)

    try:
        return "type" in asyncio.run(ask())
    except OSError:
        return False


def test_only_the_runs_keys_reach_the_scheduler_a_nanny_or_a_worker(started):
    client, ports = started
    assert client.submit(abs, -3).result() == 3
    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    other = Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (keyless, other):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    ours = client.security.get_connection_args("client")["ssl_context"]
    for port in ports - {urlsplit(client.dashboard_link).port}:
        assert not answers(f"tcp://127.0.0.1:{port}")
        assert not answers(f"tls://127.0.0.1:{port}", keyless)
        assert not answers(f"tls://127.0.0.1:{port}", other)
        assert get(port, "/metrics") == (None, None)
    for address in (client.scheduler.address, *client.nthreads()):
        assert urlsplit(address).port in ports
        assert answers(address, ours)


def test_the_dashboard_opens_only_through_its_link(started):
    link = urlsplit(started[0].dashboard_link)
    for path in (*PAGES, "/status?token=", "/status?token=wrong%FF"):
        assert get(link.port, path) == (403, None)
    status, cookie = get(link.port, f"{link.path}?{link.query}")
    assert status == 200
    assert get(link.port, "/json/counts.json", Cookie=cookie.split(";")[0])[0] == 200
    assert get(link.port, "/json/counts.json", Cookie=cookie.split("=")[0] + "=wrong")[0] == 403


def test_the_key_is_only_in_a_private_file(started):
    client = started[0]
    key = Path(client.security.tls_client_key)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (key.parent, key)] == [0o700, 0o600]
    (pid,) = client.run(os.getpid).values()
    worker = psutil.Process(pid)
    shown = [(process.cmdline(), process.environ()) for process in (worker, worker.parent())]
    assert key.read_bytes().splitlines()[1] not in pickle.dumps((shown, client.security))


def test_each_run_has_new_keys_and_deletes_them():
    seen = set()
    for _ in range(2):
        with embedded.start(1, processes=False, dashboard=False) as client:
            seen.add((key := Path(client.security.tls_client_key)).read_bytes())
        assert not key.parent.exists()
    assert len(seen) == 2
