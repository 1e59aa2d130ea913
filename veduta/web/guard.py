"""What every request must pass before it reaches a route."""

import html
import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_VIEWER_STYLE = "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"
"""The one rule that OpenSeadragon adds to the page."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; "
        f"style-src 'self' {_VIEWER_STYLE}; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = """<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Veduta</title><main><h1>Veduta</h1><p>{}</p>{}</main></html>
"""
_TOKEN_FORM = """<p>Whoever started the server chose it, with --token or VEDUTA_TOKEN.</p>
<form><label>Token <input name="token" type="password" required autofocus></label>
<button>Open</button></form>
"""


@dataclass(frozen=True)
class Rules:
    """`hosts` are the names by which the server may be called, besides localhost and numeric addresses."""

    token: str | None = None
    hosts: Collection[str] = ()
    upload_bytes: int = 50_000_000
    queries: int = 16


def refusal(request: Request, status: int, message: str, **given: str) -> Response:
    """A browser that came by its address bar gets a page, and a program gets JSON."""
    headers = {name.replace("_", "-"): value for name, value in given.items()}
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": message}, status, headers)
    if status == 401:
        cause = (
            "That is not this server's token."
            if "token" in request.query_params
            else "This server needs its token."
        )
        return HTMLResponse(_REFUSAL.format(cause, _TOKEN_FORM), status, headers)
    return HTMLResponse(
        _REFUSAL.format(html.escape(message), '<a href="/">Go to the start</a>' * (status != 403)),
        status,
        headers,
    )


class Guard:
    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self._app, self._rules, self._busy = app, rules, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, received = Request(scope), 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > self._rules.upload_bytes:
                raise HTTPException(413, self._too_large)
            return message

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-cache")
            await send(message)

        if answer := self._foreign(request) or self._unknown(request) or self._excessive(request):
            await answer(scope, receive, stamped)
            return
        self._busy += request.method == "POST"
        try:
            await self._app(scope, limited, stamped)
        finally:
            self._busy -= request.method == "POST"

    def _foreign(self, request: Request) -> Response | None:
        """Another site's page may point its own name at this machine, or send requests from afar."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            return refusal(
                request, 403, f"This server is not called {host}. Start it with --allow-host to add a name."
            )
        if origin is not None and origin.lower().partition("://")[2] != host:
            return refusal(request, 403, "Requests from other sites' pages are refused.")
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in {"localhost", *(own.lower() for own in self._rules.hosts)}:
                return True
            return ipaddress.ip_address(name).is_loopback or bool(self._rules.token)
        except ValueError:
            return False

    def _unknown(self, request: Request) -> Response | None:
        """The token in the page's address is moved to a cookie, which scripts cannot read."""
        if not (token := self._rules.token):
            return None
        cookie = f"veduta-{request.scope['server'][1]}"  # browsers share cookies among ports
        if request.scope["path"] == "/" and _same(request.query_params.get("token", ""), token):
            answer = RedirectResponse("./", 303)
            answer.set_cookie(
                cookie, token, httponly=True, samesite="lax", secure=request.scope["scheme"] == "https"
            )
            return answer
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if _same(bearer, token) or _same(request.cookies.get(cookie, ""), token):
            return None
        advice = "Open /?token=TOKEN, or send the header `Authorization: Bearer TOKEN`."
        return refusal(request, 401, f"This server needs its token. {advice}", WWW_Authenticate="Bearer")

    def _excessive(self, request: Request) -> Response | None:
        if int(request.headers.get("content-length", 0)) > self._rules.upload_bytes:
            return refusal(request, 413, self._too_large)
        if request.method == "POST" and self._busy >= self._rules.queries:
            message = (
                f"The server is at its limit of {self._rules.queries} queries at once. Try again shortly."
            )
            return refusal(request, 429, message, Retry_After="2")
        return None

    @property
    def _too_large(self) -> str:
        return f"The upload is over the limit of {self._rules.upload_bytes / 1e6:g} MB."


def _same(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())
