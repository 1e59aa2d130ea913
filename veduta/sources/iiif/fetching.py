"""Fetch an address at its host's pace, and try again while there is hope."""

from typing import NamedTuple

from veduta.sources.iiif.addresses import host_name
from veduta.sources.iiif.hosts import host_named


class Reply(NamedTuple):
    """`url` is where any redirects led. It is `trusted` if it may name private addresses itself."""

    content: bytes
    url: str
    trusted: bool


def fetch(url: str, trusted: bool, limit: int, accept: str = "*/*") -> Reply:
    """Only an address that is `trusted`, as the user's own are, may be private. `limit` is in bytes."""
    from veduta.sources.iiif import client  # requests is slow to import, and most commands do not need it

    host = host_named(host_name(url))
    return Reply(*host.ask(lambda: client.get(url, host, trusted, limit, accept)))
