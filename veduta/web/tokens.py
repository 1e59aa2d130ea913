"""The token that a client presents, and the cookie that a browser gets for it.

Browsers send a host's cookies to all its ports, so a cookie never holds the token. It is a signed date of
expiry, which only a server with the same key and port accepts.
"""

import hmac
import os
import time
from contextlib import suppress
from pathlib import Path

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


def check_known(request: Request, rules: Rules) -> None:
    """Refuse a request that has neither the token nor a cookie."""
    bearer = request.headers.get("authorization", "").partition(" ")[2]
    if not (_same(bearer, rules.token) or _has_cookie(request, rules)):
        advice = "Open /?token=TOKEN, or send the header `Authorization: Bearer TOKEN`."
        raise HTTPException(401, f"This server needs its token. {advice}", {"WWW-Authenticate": "Bearer"})


def entrance(request: Request, rules: Rules) -> Response | None:
    """The answer to the page's address with a token in it: a cookie, and the address without the token."""
    if request.scope["path"] != "/" or "token" not in request.query_params:
        return None
    answer = RedirectResponse("./", 303)
    if _same(request.query_params["token"], rules.token):
        cookie = _cookie(request, rules, str(int(time.time()) + COOKIE_SECONDS))
        secure = request.scope["scheme"] == "https"
        answer.set_cookie(
            _name(request), cookie, COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure
        )
    else:
        check_known(request, rules)  # a bookmark may hold the token of an earlier run
    return answer


def _has_cookie(request: Request, rules: Rules) -> bool:
    given = request.cookies.get(_name(request), "")
    expiry = given.partition(".")[0]
    return _same(given, _cookie(request, rules, expiry)) and int(expiry) > time.time()


def _cookie(request: Request, rules: Rules, expiry: str) -> str:
    key, signed = ascii(rules.cookie_key or rules.token), ascii([_name(request), expiry])
    return f"{expiry}.{hmac.digest(key.encode(), signed.encode(), 'sha256').hex()}"


def _name(request: Request) -> str:
    return f"veduta-{request.scope['server'][1]}"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), secret.encode())
