"""How a failure is told to a client."""

import errno
import html
import sqlite3
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

import veduta
from veduta.text import printable

FAILURES = veduta.VedutaError, HTTPException, RequestValidationError, OSError, MemoryError
NO_MEMORY = "The server does not have the memory for this now. Try again, or use a smaller picture."

_FULL_DISK = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_LONGEST_FIELD = 200
STYLE = """
body { margin: 0; background: light-dark(#f7f4ee, #171614); font: 1rem/1.5 system-ui, sans-serif; }
main { max-width: 30rem; margin: 15vh auto; padding: 1rem; }
h1, a { color: light-dark(#b0431c, #f5946a); }
h1 { font-size: .95rem; letter-spacing: .18em; text-transform: uppercase; }
input, button { padding: .4rem .7rem; font: inherit; }
"""
"""It is inside the page, since a client without the token is served no file."""
_PAGE = """<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Veduta</title><style>{}</style><main><h1>Veduta</h1><p>{}</p>{}</main></html>
"""
_TOKEN_FORM = """<p>It ends the address that veduta serve printed, unless --token or VEDUTA_TOKEN gave it.</p>
<form><label>Token <input name="token" type="password" required autofocus></label>
<button>Open</button></form>
"""


def refusal(request: Request, error: Exception) -> Response:
    """A browser that came by its address bar gets a page, and a program gets JSON."""
    (status, message), headers = explained(error), getattr(error, "headers", None)
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": message}, status, headers)
    if status == 401:
        tried = "token" in request.query_params
        cause = "That is not this server's token." if tried else "This server needs its token."
        return HTMLResponse(_PAGE.format(STYLE, cause, _TOKEN_FORM), status, headers)
    link = "" if status == 403 else '<a href="/">Go to the start</a>'
    return HTMLResponse(_PAGE.format(STYLE, html.escape(message), link), status, headers)


def busy(message: str) -> HTTPException:
    return HTTPException(429, f"{message} Try again shortly.", {"Retry-After": "2"})


def explained(error: Exception) -> tuple[int, str]:
    """The status and the message for one of `FAILURES`."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, misfit(error.errors()[0])
    cause: BaseException | None = error
    while cause:
        if _is_full_disk(cause):
            return 507, "The server's disk is full. Free some space there, and try again."
        if isinstance(cause, MemoryError):
            return 503, NO_MEMORY
        cause = cause.__cause__
    if isinstance(error, veduta.InputError):
        return 400, printable(str(error))
    return 409 if isinstance(error, veduta.Cancelled) else 503, printable(str(error))


def misfit(fault: Mapping) -> str:
    """The message for one of Pydantic's errors."""
    field, cause = ".".join(str(part)[:_LONGEST_FIELD] for part in fault["loc"]), fault["msg"]
    if fault["type"] == "too_long":
        cause = f"There are too many {fault['loc'][-1]}: the limit is {fault['ctx']['max_length']}"
    return printable(f"{field}: {cause}.")


def _is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _FULL_DISK
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
