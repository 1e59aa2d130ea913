"""What a worker keeps in memory between tasks, within a budget of bytes.

Keys name things that never change, so an entry is never stale, and a lost one only costs a read.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

T = TypeVar("T")

IDLE_SECONDS = 120
RESERVE = 500_000_000  # the interpreter, its libraries, and a shard that is streaming through


@dataclass
class _Entry:
    size: int
    priority: int
    used: float
    lock: threading.Lock
    value: Any = None


class Cache:
    """Admits an entry if there is room, or if idle or less important entries can make room.

    Scans visit the shards in a cycle. Evicting the least recently used would then never hit, whereas
    turning newcomers away keeps a fixed share of the collection in memory.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[str, Hashable], _Entry] = {}
        self._size = 0
        self.memory_limit: int | None = None
        self._lock = threading.Lock()

    def get(self, location: str, key: Hashable, size: int, priority: int, load: Callable[[], T]) -> T | None:
        """Return the value, loading it if it is admitted, or None without loading it."""
        with self._lock:
            entry = self._entries.get((location, key))
            if entry is None:
                if not self._make_room(size, priority):
                    return None
                entry = self._entries[location, key] = _Entry(size, priority, 0, threading.Lock())
                self._size += size
            entry.used = time.monotonic()
        with entry.lock:
            if entry.value is None:
                entry.value = load()
            return entry.value

    def has(self, location: str, key: Hashable) -> bool:
        return (location, key) in self._entries

    def forget(self, location: str | None = None) -> None:
        """Drop all that came from one store, or from any."""
        with self._lock:
            for key in [key for key in self._entries if location in (None, key[0])]:
                self._size -= self._entries.pop(key).size

    def _make_room(self, size: int, priority: int) -> bool:
        needed = self._size + size - self.budget()
        if needed <= 0:
            return True
        idle = time.monotonic() - IDLE_SECONDS
        spare = [(key, e) for key, e in self._entries.items() if e.used < idle or e.priority < priority]
        if sum(entry.size for _, entry in spare) < needed:
            return False
        for key, entry in sorted(
            spare, key=lambda item: (item[1].used >= idle, item[1].priority, item[1].used)
        ):
            if needed <= 0:
                break
            del self._entries[key]
            self._size, needed = self._size - entry.size, needed - entry.size
        return True

    def budget(self) -> int:
        """Bytes that it may hold: Dask's setting `veduta.cache`, or a share of the worker's `memory_limit`."""
        if (chosen := dask.config.get("veduta.cache", None)) is not None:
            return parse_bytes(chosen)
        limit = self.memory_limit or MEMORY_LIMIT
        return max(int(0.6 * limit) - RESERVE, limit // 20)


def give_back() -> None:
    """Empty the cache, and return to the system the freed memory that glibc keeps."""
    CACHE.forget()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


CACHE = Cache()
