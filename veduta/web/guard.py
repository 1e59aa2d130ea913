"""What every request must pass before it reaches a route."""

import asyncio
import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veduta.results.rendering import content_hash
from veduta.web import tokens
from veduta.web.bodies import Bodies
from veduta.web.refusals import STYLE, busy, refusal
from veduta.web.rules import Rules

READING_SECONDS = 60.0
"""A client that takes no part of a streamed answer for this long loses its place."""

_VIEWER_STYLE = "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"
"""The one rule that OpenSeadragon adds to the page."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; "
        f"style-src 'self' {_VIEWER_STYLE} {content_hash(STYLE)}; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """A route is reached only by a client that is known, and only once its whole body has come."""

    def __init__(self, app: ASGIApp, for_guests: ASGIApp, rules: Rules) -> None:
        self._for_guests = for_guests
        self._app, self._rules, self._bodies = app, rules, Bodies(rules.upload_bytes)
        self._queries = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            async with asyncio.timeout(READING_SECONDS):
                await send(message)

        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            try:
                await self._serve(request, stamped)
            except (HTTPException, MemoryError) as error:
                await refusal(request, error)(scope, receive, stamped)

    async def _serve(self, request: Request, send: Send) -> None:
        self._check_site(request)
        if answer := tokens.entrance(request, self._rules):
            await answer(request.scope, request.receive, send)
            return
        app = self._for_guests if tokens.is_guest(request, self._rules) else self._app
        self._check_queries(request)  # so that nobody uploads in vain
        async with self._bodies.received(request) as body:
            unread = [{"type": "http.request", "body": body}]

            async def replayed() -> Message:
                return unread.pop() if unread else await request.receive()

            with self._counted(request):
                await app(request.scope, replayed, send)

    def _check_site(self, request: Request) -> None:
        """Another site's page may point its own name at this machine, or send requests from afar."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            raise HTTPException(
                403, f"This server is not called {host}. Start it with --allow-host to add a name."
            )
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise HTTPException(403, "Requests from other sites' pages are refused.")

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in {"localhost", *map(str.lower, self._rules.hosts)}:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True

    def _check_queries(self, request: Request) -> None:
        if request.method == "POST" and self._queries >= self._rules.queries:
            raise busy(f"The server is at its limit of {self._rules.queries} queries at once.")

    @contextmanager
    def _counted(self, request: Request) -> Iterator[None]:
        self._check_queries(request)
        count = 1 if request.method == "POST" else 0
        self._queries += count
        try:
            yield
        finally:
            self._queries -= count
