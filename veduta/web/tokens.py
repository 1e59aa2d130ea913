"""The token that a client presents, and the cookie that a browser gets for it.

Browsers send a host's cookies to all its ports, so a cookie never holds the token. It is a signed date of
expiry, which only a server with the same key and port accepts.
"""

import hmac
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from veduta.web.rules import Rules, new_secret

COOKIE_SECONDS = 30 * 24 * 3600


def lasting_key(file: Path) -> str:
    """A secret that only this user can read, made on first use. If it cannot be kept, it is new each time."""
    key = new_secret()
    with suppress(OSError):
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace") as opened:
            if len(kept := opened.read()) >= len(key):
                return kept
            opened.seek(0)
            opened.write(key)
    return key


class _Pass(NamedTuple):
    """A token, with the name of its cookie and the key that signs that."""

    token: str
    cookie: str
    key: str


def is_guest(request: Request, rules: Rules) -> bool:
    """Refuse a request that has neither a token nor a cookie. One that has the owner's is no guest."""
    bearer = request.headers.get("authorization", "").partition(" ")[2]
    owners, guests = (
        _same(bearer, ticket.token) or _has_cookie(request, ticket) for ticket in _passes(request, rules)
    )
    if not (owners or guests):
        advice = "Open /?token=TOKEN, or send the header `Authorization: Bearer TOKEN`."
        raise HTTPException(401, f"This server needs its token. {advice}", {"WWW-Authenticate": "Bearer"})
    return not owners


def entrance(request: Request, rules: Rules) -> Response | None:
    """The answer to the page's address with a token in it: a cookie, and the address without the token."""
    if request.scope["path"] != "/" or "token" not in request.query_params:
        return None
    answer, secure = RedirectResponse("./", 303), request.scope["scheme"] == "https"
    for ticket in _passes(request, rules):
        if _same(request.query_params["token"], ticket.token):
            cookie = _signed(ticket, str(int(time.time()) + COOKIE_SECONDS))
            answer.set_cookie(
                ticket.cookie, cookie, COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure
            )
            return answer
    is_guest(request, rules)  # a bookmark may hold the token of an earlier run
    return answer


def _passes(request: Request, rules: Rules) -> tuple[_Pass, _Pass]:
    """The owner's and the guests'."""
    name = f"veduta-{request.scope['server'][1]}"
    return _Pass(rules.token, name, rules.cookie_key or rules.token), _Pass(
        rules.guest_token, f"{name}-guest", rules.guest_token
    )


def _has_cookie(request: Request, ticket: _Pass) -> bool:
    given = request.cookies.get(ticket.cookie, "")
    expiry = given.partition(".")[0]
    return _same(given, _signed(ticket, expiry)) and int(expiry) > time.time()


def _signed(ticket: _Pass, expiry: str) -> str:
    key, signed = ascii(ticket.key), ascii([ticket.cookie, expiry])
    return f"{expiry}.{hmac.digest(key.encode(), signed.encode(), 'sha256').hex()}"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), secret.encode())
