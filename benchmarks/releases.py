"""Time warm queries against an earlier release. The two take turns, each in a process of its own.

usage: python benchmarks/releases.py EARLIER STORE EARLIER_STORE QUERIES.csv [--count N] [--options JSON]

EARLIER is the Python of an environment that has the earlier release. Each release makes its own store.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import veduta

SEARCHER = """
import json, sys, time, veduta
with veduta.open(sys.argv[1]) as collection:
    for line in sys.stdin:
        began = time.perf_counter()
        collection.search(**json.loads(line))
        print(time.perf_counter() - began, flush=True)
"""
WARMING = 2


def seconds(searcher: subprocess.Popen, query: veduta.Query, options: dict) -> float:
    print(
        json.dumps({"image": str(query.image), "box": query.box} | options), file=searcher.stdin, flush=True
    )
    return float(searcher.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("earlier", "store", "earlier_store", "queries"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--options", type=json.loads, default={})
    given = parser.parse_args()
    every = veduta.read_queries(given.queries)[0]
    queries = [every[n] for n in np.linspace(0, len(every) - 1, WARMING + given.count).astype(int)]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        searchers = [
            stack.enter_context(subprocess.Popen([python, "-P", "-c", SEARCHER, store], **pipes))
            for python, store in ((sys.executable, given.store), (given.earlier, given.earlier_store))
        ]
        times = np.array([[seconds(own, query, given.options) for own in searchers] for query in queries])
    (now, earlier), (now_all, earlier_all) = np.median(times[WARMING:], 0), times[WARMING:].sum(0)
    print(peers.machine())
    print(
        f"Median of {given.count} warm queries: {now:.2f} s against {earlier:.2f} s, or {now / earlier:.2f}"
    )
    print(f"All together: {now_all:.1f} s against {earlier_all:.1f} s, or {now_all / earlier_all:.2f}")


if __name__ == "__main__":
    main()
