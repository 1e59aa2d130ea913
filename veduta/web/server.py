"""Listen on an address, and serve a collection there until Ctrl-C."""

import ipaddress
import re
import socket
from contextlib import suppress

import numpy as np
import uvicorn

import veduta
from veduta.web.guard import Guard

SHORTEST_TOKEN = 16


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Take the port before the long start, so that a refusal comes at once."""
    if token is not None and not re.fullmatch(rf"[\w.~-]{{{SHORTEST_TOKEN},}}", token, re.ASCII):
        raise veduta.InputError(
            f"A token is at least {SHORTEST_TOKEN} letters, digits or hyphens: try `openssl rand -hex 16`."
        )
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise veduta.InputError(
                f"Others can reach {host}, so it needs a token. Set VEDUTA_TOKEN, or give --token."
            )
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
        app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=3
    )
    return uvicorn.Server(settings)


def run(app: Guard, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        create_server(app).run([listener])
