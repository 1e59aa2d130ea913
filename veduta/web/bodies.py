"""Receive the bodies of requests, within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request

from veduta.web.refusals import busy

PAUSE_SECONDS = 10.0
"""A client may send nothing for this long, and may be this far behind the slowest pace."""
SLOWEST_BYTES_A_SECOND = 10_000
HELD_UPLOADS = 4
"""The bodies in memory may together be as large as so many of the largest."""


class Bodies:
    """Everything runs on the event loop, so nothing needs a lock."""

    def __init__(self, upload_bytes: int) -> None:
        self._upload_bytes = upload_bytes
        self._held_bytes = self._count = 0

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[bytes]:
        """Yield a request's whole body, which counts as held until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, size, began = list[bytes](), 0, asyncio.get_running_loop().time()
        stream = request.stream()
        self._count += 1
        try:
            while chunk := await _next_chunk(stream, began + size / SLOWEST_BYTES_A_SECOND):
                chunks.append(chunk)
                size += len(chunk)
                self._held_bytes += len(chunk)
                self._check_size(size)
                self._check_room(size)
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            self._count -= 1
            self._held_bytes -= size

    def _check_size(self, size: int) -> None:
        if size > self._upload_bytes:
            raise HTTPException(413, f"The upload is over the limit of {self._upload_bytes / 1e6:g} MB.")

    def _check_room(self, size: int) -> None:
        """A body within its even share is let in, so that large ones cannot shut out small ones."""
        room = HELD_UPLOADS * self._upload_bytes
        if self._held_bytes > room and size > room / self._count:
            raise busy(f"The server is at its limit of {room / 1e6:g} MB of uploads at once.")


async def _next_chunk(stream: AsyncIterator[bytes], due: float) -> bytes:
    """`due` is when the chunk would come at the slowest pace."""
    try:
        async with asyncio.timeout_at(min(due, asyncio.get_running_loop().time()) + PAUSE_SECONDS):
            return await anext(stream, b"")
    except TimeoutError:
        message = "The request's body stopped, or came too slowly."
        raise HTTPException(408, message, {"Connection": "close"}) from None
