"""Give each shard to a worker, the same one each time, so that the worker's cache serves it."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from distributed import Client

from veduta.cluster.workers import deadly, run_pinned, worker_threads
from veduta.storage.manifest import Listed

MOST_LOSSES = 5
"""Workers in a row that may die with a shard's task before the search gives up."""


def run_on_shards(
    client: Client,
    name: str,
    task: Callable[[Any], Any],
    shards: Sequence[Listed],
    wanted: Iterable[str],
    work: Callable[[list[Listed], float], Any],
) -> list[tuple[list[Listed], Any]]:
    """Run one task on each worker that has `wanted` shards, and return those shards with its result.

    `work` makes the task's argument from its shards and their share of all. The shards of a worker
    that leaves go to those that will have them from then on.
    """
    left, done = set(wanted), []
    for _ in range(MOST_LOSSES):
        threads, held = tuple(worker_threads(client)), defaultdict[str, list[Listed]](list)
        shares = share_out(tuple((shard.id, shard.cells) for shard in shards), threads)
        for address, share in zip(threads, shares, strict=True):
            held[address] += [shards[n] for n in share]
        busy = [
            (address, waiting) for address in held if (waiting := [s for s in held[address] if s.id in left])
        ]
        calls = [(address, work(waiting, len(held[address]) / len(shards))) for address, waiting in busy]
        for n, result in run_pinned(client, name, task, calls).items():
            done.append((busy[n][1], result))
            left -= {shard.id for shard in busy[n][1]}
        if not left:
            return done
    raise deadly(name)


@functools.lru_cache(16)
def share_out(shards: tuple[tuple[str, int], ...], threads: tuple[str, ...]) -> list[list[int]]:
    """Return the numbers of each thread's shards, which are given as (id, cells).

    Each shard ranks the workers by a hash, and goes to the first thread that has room for most of it.
    So loads are about equal, few shards move when a worker joins or leaves, and all clients agree.
    """
    fair = sum(cells for _, cells in shards) / len(threads)
    shares: list[list[int]] = [[] for _ in threads]
    loads, workers = np.zeros(len(threads)), np.array([_hashed(address) for address in threads])
    for n in sorted(range(len(shards)), key=lambda n: (-shards[n][1], shards[n][0])):
        id, cells = shards[n]
        ranks = workers * _hashed(id)  # wraps around, which mixes the two
        roomy = np.flatnonzero(loads + cells / 2 <= max(fair, loads.min() + cells / 2))
        first = roomy[ranks[roomy] == ranks[roomy].min()]
        chosen = first[loads[first].argmin()]
        shares[chosen].append(n)
        loads[chosen] += cells
    return shares


def _hashed(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) | 1)
