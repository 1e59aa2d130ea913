"""Decode the pictures of all requests within one budget of memory."""

import asyncio
import math
import mmap
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.errors import BrokenImageError, ImageError

T = TypeVar("T")

SIDE = 2400
"""An upload to the JSON API is reduced to this many pixels along its long side."""
LONGEST = 65_000
PIXEL_BYTES = veduta.DecodingCost.PIXEL_BYTES
MOST_PIXELS = 120_000_000
THREADS = 12
_SPARE_BYTES = 400_000_000
"""What is left for threads and other requests, where a limit such as `ulimit -v` is set on the process."""
_LEAST_BUDGET = 100_000_000


class Budget:
    """Bytes that threads borrow. One that asks for more than there is waits until it is alone."""

    def __init__(self, total: int) -> None:
        self.total = self._free = total
        self._returned = threading.Condition()
        self._borrowers: set[int] = set()

    @contextmanager
    def borrowed(self, wanted: int) -> Iterator[None]:
        """A thread that has already borrowed takes no more, since it might wait for itself."""
        if (thread := threading.get_ident()) in self._borrowers:
            yield
            return
        wanted = min(wanted, self.total)
        with self._returned:
            self._returned.wait_for(lambda: self._free >= wanted)
            self._free -= wanted
            self._borrowers.add(thread)
        try:
            yield
        finally:
            with self._returned:
                self._free += wanted
                self._borrowers.remove(thread)
                self._returned.notify_all()


class Decoder:
    """`budget` is for decoding. The viewer and the running searches may each hold `held_bytes` more."""

    def __init__(self, picture_bytes: int) -> None:
        while picture_bytes > _LEAST_BUDGET and not _can_allocate(picture_bytes + _SPARE_BYTES):
            picture_bytes = picture_bytes * 9 // 10
        self.budget, self.held_bytes = Budget(picture_bytes), picture_bytes // 3
        self._pool = ThreadPoolExecutor(THREADS, "pictures")

    async def in_thread(self, work: Callable[..., T], *given: object) -> T:
        """Run what may wait for the budget, without taking a thread from other requests."""
        return await asyncio.wrap_future(self._pool.submit(work, *given))

    def decode(self, content: bytes) -> Image.Image:
        with uploaded(content) as path:
            return self.read(path)

    def read(self, path: Path, page: int | None = None, full: bool = False) -> Image.Image:
        """Read a client's file, reduced to `SIDE` or, in `full`, as little as the budget allows."""
        try:
            cost = veduta.DecodingCost.of_file(path, page, MOST_PIXELS)
        except ImageError as error:
            raise ImageError(f"Cannot read the picture: {error}.") from error
        side = SIDE
        if full:
            area = self.largest_area(cost)
            side = LONGEST if area == cost.pixels else max(math.isqrt(area), SIDE)
        if (needed := cost.bytes_for(side**2)) > self.budget.total:
            raise HTTPException(
                413,
                f"A picture of {cost.size[0]} x {cost.size[1]} pixels in this format may take "
                f"{needed / 1e6:.0f} MB to decode, and the limit is {self.budget.total / 1e6:.0f} MB. "
                "Use a smaller copy, or give the server more memory: see --max-memory.",
            )
        with self.room_for(needed):
            return veduta.read_image(path, side, MOST_PIXELS, page)

    def largest_area(self, cost: veduta.DecodingCost) -> int:
        """The pixels that a picture has once its sides are halved until it can be decoded and held."""
        area = cost.pixels
        while area >= 4 * SIDE**2 and (
            area * PIXEL_BYTES > self.held_bytes
            or cost.least_bytes < self.budget.total < cost.bytes_for(area)
        ):
            area //= 4
        return area

    @contextmanager
    def room_for(self, needed: int) -> Iterator[None]:
        """Codecs fail alike on damage and on lack of memory, so the memory is tested after a failure."""
        with self.budget.borrowed(needed):
            try:
                yield
            except ImageError as error:
                if isinstance(error.__cause__, BrokenImageError) or _can_allocate(needed):
                    raise
                raise MemoryError from error


@contextmanager
def uploaded(content: bytes) -> Iterator[Path]:
    """Yield a file with that content, which only this user can read."""
    with TemporaryDirectory(prefix="veduta-upload-") as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        yield path


def _can_allocate(size: int) -> bool:
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True
