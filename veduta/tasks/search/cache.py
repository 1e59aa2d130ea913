"""What a worker keeps in memory between tasks, within a budget of bytes.

Keys name things that never change, so an entry is never stale, and a lost one only costs a read.
"""

import ctypes
import sys
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

T = TypeVar("T")

IDLE_SECONDS = 120
SCANS_SHARE = 0.7
"""Of the budget at most, so that a search of a large collection can still keep its candidates."""
RESERVE = 500_000_000  # the interpreter, its libraries, and a shard that is streaming through

# What is worth most for its size is kept first. SCANS are what a search reads of every image.
SHARD_CELLS, SHARD_CODES, IMAGE, SCANS, TABLES = range(5)

_Key = tuple[str, Hashable]


@dataclass
class _Entry:
    size: int
    lock: threading.Lock
    used: float = 0
    value: Any = None


class Cache:
    """Admits an entry if there is room, or if idle or less important entries can make room.

    Scans visit the shards in a cycle. Evicting the least recently used would then never hit, whereas
    turning newcomers away keeps a fixed share of the collection in memory. Single images are wanted
    several times by one search and then no more, so in the tier `IMAGE` the oldest make room.
    """

    def __init__(self) -> None:
        self._tiers: dict[int, OrderedDict[_Key, _Entry]] = {}  # by priority, each in order of last use
        self._sizes = Counter[int]()  # by priority
        self.memory_limit: int | None = None
        self._lock = threading.Lock()

    def get(self, location: str, key: Hashable, size: int, priority: int, load: Callable[[], T]) -> T | None:
        """Return the value, loading it if it is admitted, or None without loading it."""
        with self._lock:
            tier = self._tiers.setdefault(priority, OrderedDict())
            if (entry := tier.get((location, key))) is None:
                if not self._make_room(size, priority):
                    return None
                entry = tier[location, key] = _Entry(size, threading.Lock())
                self._sizes[priority] += size
            tier.move_to_end((location, key))
            entry.used = time.monotonic()
        with entry.lock:
            if entry.value is None:
                entry.value = load()
            return entry.value

    def keep(self, location: str, key: Hashable, size: int, priority: int, load: Callable[[], T]) -> T:
        """Return the value, which is loaded anew each time if there is no room for it."""
        value = self.get(location, key, size, priority, load)
        return load() if value is None else value

    def has(self, location: str, key: Hashable) -> bool:
        with self._lock:
            return any((location, key) in tier for tier in self._tiers.values())

    def has_room(self, size: int) -> bool:
        """Whether so many bytes fit without anything being dropped."""
        return self._sizes.total() + size <= self.budget()

    def forget(self, location: str | None = None) -> None:
        """Drop all that came from one store, or from any."""
        with self._lock:
            for priority, tier in self._tiers.items():
                for key in [key for key in tier if location in (None, key[0])]:
                    self._drop(priority, key)

    def forget_shards(self, location: str, ids: Collection[str]) -> None:
        """Drop all that came from some shards of a store. Their keys begin with the shard's id."""
        with self._lock:
            for priority, tier in self._tiers.items():
                for store, key in list(tier):
                    if store == location and isinstance(key, tuple) and key[0] in ids:
                        self._drop(priority, (store, key))

    def _drop(self, priority: int, key: _Key) -> None:
        self._sizes[priority] -= self._tiers[priority].pop(key).size

    def _make_room(self, size: int, priority: int) -> bool:
        needed, dropped, spare = self._sizes.total() + size - self.budget(), [], self._spare(priority)
        if priority == SCANS and (excess := self._sizes[SCANS] + size - SCANS_SHARE * self.budget()) > 0:
            needed, spare = max(needed, int(excess)), self._idle(SCANS)
        while needed > 0:
            if (found := next(spare, None)) is None:
                return False
            dropped.append(found)
            needed -= self._tiers[found[0]][found[1]].size
        for found in dropped:
            self._drop(*found)
        return True

    def _idle(self, priority: int) -> Iterator[tuple[int, _Key]]:
        idle = time.monotonic() - IDLE_SECONDS
        for key, _ in takewhile(lambda item: item[1].used < idle, self._tiers[priority].items()):
            yield priority, key

    def _spare(self, priority: int) -> Iterator[tuple[int, _Key]]:
        """Yield what is idle and then what is less important, without a look at the many other entries."""
        ranks, idle = sorted(self._tiers), set[tuple[int, _Key]]()
        for found in (found for rank in ranks for found in self._idle(rank)):
            idle.add(found)
            yield found
        for rank in (rank for rank in ranks if rank < priority or rank == priority == IMAGE):
            yield from ((rank, key) for key in self._tiers[rank] if (rank, key) not in idle)

    def budget(self) -> int:
        """Bytes that it may hold: Dask's setting `veduta.cache`, or a share of the `memory_limit`."""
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
