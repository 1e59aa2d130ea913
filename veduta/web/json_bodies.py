"""Read and write JSON away from the event loop, and refuse a body that has too many values."""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from veduta.web.refusals import NO_MEMORY, misfit
from veduta.web.requests import Search, Strict

MOST_SEARCH_VALUES = 10_000
MOST_DOCUMENT_VALUES = 600_000
MOST_KEYS = 1000
"""In one object."""
MOST_FAULTS = 5000
"""Past this, a body's faults are only counted, since Pydantic would describe them all to name one."""

_SMALL_BYTES = 100_000
_SMALL, _LARGE = ThreadPoolExecutor(1, "small-json"), ThreadPoolExecutor(1, "large-json")
"""One large body is parsed at a time, and small ones do not wait for it."""
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def as_json(value: Any) -> Response:
    """For a route that runs in a thread. FastAPI would serialise a plain value on the event loop."""
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


class JsonRoute(APIRoute):
    """Gives FastAPI the body as a model that is already validated, which it then takes as it is."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        if self.body_field is None:
            return handler
        model: Any = self.body_field.field_info.annotation

        class Validating(Request):
            async def json(self) -> Strict:
                body = await self.body()
                pool = _SMALL if len(body) <= _SMALL_BYTES else _LARGE
                try:
                    return await asyncio.wrap_future(pool.submit(_validated, body, model))
                except MemoryError:  # FastAPI would blame the body
                    raise HTTPException(503, NO_MEMORY) from None

        async def handle(request: Request) -> Response:
            return await handler(Validating(request.scope, request.receive))

        return handle


def _validated(body: bytes, model: type[Strict]) -> Strict:
    most = MOST_SEARCH_VALUES if model is Search else MOST_DOCUMENT_VALUES
    if _has_more_values(body, most):
        raise HTTPException(413, f"The JSON is over the limit of {most:,} values.")
    try:
        parsed = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, f"body: It cannot be read as JSON in UTF-8 ({error}).") from None
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        if (count := error.error_count()) > MOST_FAULTS:
            raise HTTPException(422, f"body: {count:,} of its values do not fit the schema.") from None
        first = error.errors(include_url=False, include_input=False)[0]
        raise HTTPException(422, misfit({**first, "loc": ("body", *first["loc"])})) from None


def _has_more_values(body: bytes, most: int) -> bool:
    """Each value follows a comma or an opening bracket. Those inside strings do not count."""
    values = start = 0
    for strings, found in enumerate(_STRING.finditer(body)):
        values += sum(body.count(mark, start, found.start()) for mark in b",[{")
        if values > most or strings > 2 * most:  # a value and its key
            return True
        start = found.end()
    return values + sum(body.count(mark, start) for mark in b",[{") > most


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > MOST_KEYS:
        raise HTTPException(413, f"An object in the JSON is over the limit of {MOST_KEYS:,} keys.")
    return dict(pairs)
