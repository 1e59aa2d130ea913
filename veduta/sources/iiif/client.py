"""One request within limits, and never to a private address on the word of a public host."""

import ipaddress
import ssl
import time
from contextlib import suppress
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy

from veduta.sources.iiif import addresses
from veduta.sources.iiif.hosts import Blocked, Host, Refused, Silent, Unavailable
from veduta.version import __version__

USER_AGENT = f"Veduta/{__version__} (visual search for research; IIIF client)"
SILENCE_SECONDS = 30.0
REPLY_SECONDS = 300.0
MOST_REDIRECTS = 8

_PASSING_STATUSES = 408, 500, 502, 503, 504
_REFUSALS = {
    401: "it is behind a login",
    404: "it is missing",
    407: "the proxy asks for a name and a password",
    410: "it is missing",
}


def get(url: str, host: Host, trusted: bool, limit: int, accept: str) -> tuple[bytes, str, bool]:
    """Return the content, the address to which any redirects led, and whether that is still trusted."""
    adapter, authorities = _GuardedAdapter(host, trusted), ssl.get_default_verify_paths()
    with requests.Session() as session:
        session.trust_env = False  # or passwords from ~/.netrc would go wherever a document leads
        session.verify = authorities.cafile or authorities.capath or True
        session.max_redirects = MOST_REDIRECTS
        session.mount("http://", adapter)
        session.mount("https://", adapter)
        headers = {"User-Agent": USER_AGENT, "Accept": accept, "Accept-Encoding": "gzip"}
        try:
            with session.get(url, headers=headers, timeout=SILENCE_SECONDS, stream=True) as response:
                _check_status(response)
                landed = response.url if response.history else url  # requests respells an address
                return _body(response.raw, limit), landed, adapter.trusted
        except (Refused, Unavailable):
            raise
        except requests.TooManyRedirects:
            raise Refused(f"it redirects more than {MOST_REDIRECTS} times") from None
        except requests.exceptions.ProxyError:
            raise Unavailable("the proxy does not answer, or refuses the request") from None
        except requests.exceptions.SSLError as error:
            raise Unavailable(f"no secure connection can be made ({error})") from None
        except (requests.Timeout, urllib3.exceptions.TimeoutError, TimeoutError):
            raise Silent("the server takes too long") from None
        except ValueError as error:
            raise Refused(f"it is no http or https address that can be used ({str(error)[:200]})") from None
        except urllib3.exceptions.HTTPError:
            raise Unavailable("the reply broke off") from None
        except OSError:
            raise Unavailable("the server does not answer") from None


class _GuardedAdapter(HTTPAdapter):
    """Paces and checks a request and each of its redirects. Trust ends at the first public host."""

    def __init__(self, host: Host, trusted: bool) -> None:
        super().__init__()
        self.host, self.trusted = host, trusted

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url = str(request.url)
        proxy = select_proxy(url, get_environ_proxies(url))
        proxies = {"all": proxy if "://" in proxy else f"http://{proxy}"} if proxy else {}
        found = addresses.resolve(url)
        self.trusted = self.trusted and bool(found) and not any(map(addresses.is_public, found))
        for address in found:
            self.check(address)
        if not found and not proxy:
            raise Unavailable(f"the host {addresses.machine_name(url)} cannot be found")
        self.host.wait_for_turn()
        options["proxies"] = proxies
        response = super().send(request, **options)
        if response.is_redirect:
            response.close()  # requests would read its body, however long
        return response

    def check(self, address: str) -> None:
        if ipaddress.ip_address(address).is_link_local or not (self.trusted or addresses.is_public(address)):
            raise Refused(f"{address} is a private address, to which a public document may not lead")

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        """A name may resolve otherwise the second time, so the peer is checked too, before it is asked."""
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        check = self.check

        class CheckedConnection(pool.ConnectionCls):
            def connect(self) -> None:
                super().connect()
                check(self.sock.getpeername()[0])

        if not pool.proxy:
            pool.ConnectionCls = CheckedConnection
        return pool


def _check_status(response: requests.Response) -> None:
    status, retry_after = response.status_code, 0.0
    with suppress(urllib3.exceptions.InvalidHeader):
        retry_after = urllib3.Retry().get_retry_after(response.raw) or 0
    if status == 429 or (status == 403 and retry_after):
        raise Blocked(f"the server is busy (HTTP {status})", retry_after)
    if status in _PASSING_STATUSES:
        raise Unavailable(f"the server fails (HTTP {status})", retry_after)
    if status != 200:
        raise Refused(f"{_REFUSALS.get(status, 'the server refuses it')} (HTTP {status})")


def _body(stream: urllib3.BaseHTTPResponse, limit: int) -> bytes:
    content, deadline = bytearray(), time.monotonic() + REPLY_SECONDS
    while max(len(content), stream.length_remaining or 0) <= limit:
        if not (more := stream.read1(1 << 16, decode_content=True)):
            return bytes(content)
        if time.monotonic() > deadline:
            raise TimeoutError
        content += more
    raise Refused(f"the reply is over the limit of {limit / 1e6:g} MB")
