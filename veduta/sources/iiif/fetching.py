"""Fetch an address politely, and never a private one on the word of a public host."""

from __future__ import annotations

import ipaddress
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from veduta.errors import ImageError
from veduta.version import __version__

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager

USER_AGENT = f"Veduta/{__version__} (visual search for research; IIIF client)"
TRIES, BACKOFF = 4, 1.0
SILENCE, LONGEST = 30.0, 300.0
"""Seconds that a server may be silent, and that one reply, or the wait that it asks for, may take."""
REDIRECTS = 8
DOWN_AFTER, REST = 3, 60.0
"""A host that has failed this many addresses in a row is left alone for this many seconds."""

_PASSING = 408, 429, 500, 502, 503, 504
_REASONS = dict.fromkeys((401, 403), "it is behind a login") | dict.fromkeys((404, 410), "it is missing")
_failures: dict[str, list[float]] = {}


class Refused(ImageError):
    """The server has answered, and will not give this address."""


class Reply(NamedTuple):
    """`url` is where any redirects led. It is `trusted` if it may name private addresses itself."""

    content: bytes
    url: str
    trusted: bool


def fetch(url: str, trusted: bool, limit: int, accept: str = "*/*") -> Reply:
    """Only an address that is `trusted`, as the user's own are, may be private. `limit` is in bytes."""
    for _ in range(REDIRECTS):
        addresses = _resolve(url, trusted)
        trusted = trusted and bool(addresses) and not any(map(is_public, addresses))
        content, onward = _patiently(url, addresses, limit, accept)
        if not onward:
            return Reply(content, url, trusted)
        url = urljoin(url, onward)
    raise ImageError(f"it redirects more than {REDIRECTS} times")


def is_public(address: str) -> bool:
    return ipaddress.ip_address(address).is_global


def _resolve(url: str, trusted: bool) -> list[str]:
    """Return the host's addresses, to which alone a connection is made. With a proxy it may have none."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
        found = sorted(socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM))
    except ValueError:
        raise Refused(f"{url[:200]!r} is not an http or https address") from None
    except OSError:
        if _proxy(url):
            return []
        raise ImageError(f"the host {parts.hostname} cannot be found") from None
    addresses = [str(address[0]) for *_, address in found]
    if any(ipaddress.ip_address(own).is_link_local or not (trusted or is_public(own)) for own in addresses):
        raise Refused(f"{parts.hostname} is a private address, to which a public document may not lead")
    return addresses


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    return None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)


def _patiently(url: str, addresses: list[str], limit: int, accept: str) -> tuple[bytes, str | None]:
    """Return the content, or where a redirect leads."""
    from urllib3 import Retry, exceptions

    host = urlsplit(url).netloc.rpartition("@")[2]
    if len(failed := _failures.get(host, [])) >= DOWN_AFTER and time.monotonic() < failed[-1] + REST:
        raise ImageError(f"{host} keeps failing, so it was not asked")
    for attempt in range(TRIES):
        reply, wait = None, 0.0
        try:
            with _pool(url, addresses[attempt % len(addresses)] if addresses else "") as (pool, target):
                headers = {
                    "Host": host,
                    "User-Agent": USER_AGENT,
                    "Accept": accept,
                    "Accept-Encoding": "gzip",
                }
                with pool.request(
                    "GET", target, headers=headers, preload_content=False, redirect=False
                ) as reply:
                    if reply.status not in _PASSING:
                        answer = _answer(reply, limit)
                        _failures.pop(host, None)
                        return answer
            reason = f"the server {'is busy' if reply.status == 429 else 'fails'} (HTTP {reply.status})"
            with suppress(exceptions.InvalidHeader):
                wait = Retry().get_retry_after(reply) or 0
        except exceptions.SSLError as error:
            reason = f"no secure connection can be made ({error})"
        except (exceptions.HTTPError, OSError):
            reason = "the reply broke off" if reply else "the server does not answer"
        if wait > LONGEST:
            _failures[host] = [time.monotonic() + wait - REST] * DOWN_AFTER
            raise ImageError(f"the server asks for a wait of {wait:,.0f} seconds")
        time.sleep(max(wait, BACKOFF * 2**attempt * (attempt + 1 < TRIES)))
    _failures.setdefault(host, []).append(time.monotonic())
    raise ImageError(reason)


@contextmanager
def _pool(url: str, address: str) -> Iterator[tuple[PoolManager, str]]:
    """Yield a pool that ends with its request, so that no connection idles, and the URL to give it."""
    import urllib3

    parts, plain = urlsplit(url), dict[str, Any](timeout=SILENCE, retries=False)
    if proxy := _proxy(url):
        pool: PoolManager = urllib3.ProxyManager(proxy, **plain)
    else:
        pool = urllib3.PoolManager(server_hostname=parts.hostname, **plain)
        place = f"[{address}]" if ":" in address else address
        url = parts._replace(netloc=f"{place}:{parts.port}" if parts.port else place).geturl()
    with pool:
        yield pool, url


def _answer(reply: BaseHTTPResponse, limit: int) -> tuple[bytes, str | None]:
    if onward := reply.get_redirect_location():
        return b"", str(onward)
    if reply.status != 200:
        raise Refused(f"{_REASONS.get(reply.status, 'the server refuses it')} (HTTP {reply.status})")
    content, deadline = bytearray(), time.monotonic() + LONGEST
    while len(content) <= limit >= (reply.length_remaining or 0):
        if not (more := reply.read1(1 << 16)):
            return bytes(content), None
        if time.monotonic() > deadline:
            raise TimeoutError
        content += more
    raise Refused(f"the reply is over the limit of {limit / 1e6:g} MB")
