"""Listen on an address, and serve a collection there until Ctrl-C."""

import asyncio
import ctypes
import ipaddress
import socket
import sys
from contextlib import suppress

import numpy as np
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

import veduta
from veduta.web.guard import Guard

HEADER_SECONDS = 10.0
_M_ARENA_MAX = -8


class _Connection(H11Protocol):
    """Is closed if its client stalls before a request's headers end. Uvicorn would wait for ever."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop.call_later(HEADER_SECONDS, self._close_if_stalled, None)

    def _close_if_stalled(self, answered: object) -> None:
        """`answered` is the latest request, if it already had its answer at the look before."""
        if self.cycle is answered:
            self.transport.close()
        elif not self.transport.is_closing():
            answered = self.cycle if self.cycle.response_complete else None
            self.loop.call_later(HEADER_SECONDS, self._close_if_stalled, answered)


def share_heap() -> None:
    """Call this before threads start. Else glibc gives each a heap, whose freed memory no other can use."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def listen(host: str, port: int) -> socket.socket:
    """Take the port before the long start, so that a refusal comes at once."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family)
    except OSError as error:
        raise veduta.InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def warm(collection: veduta.Collection) -> None:
    """One search of noise starts the cluster, loads the kernels and fills the workers' caches."""
    collection.search(np.random.default_rng(0).integers(0, 256, (96, 96), np.uint8))


def create_server(app: Guard) -> uvicorn.Server:
    """There is no log of requests, since an address may hold the token."""
    settings = uvicorn.Config(
        app, http=_Connection, log_level="warning", lifespan="on", ws="none", timeout_graceful_shutdown=3
    )
    return uvicorn.Server(settings)


def run(app: Guard, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        create_server(app).run([listener])
