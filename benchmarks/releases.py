"""Time this release against an earlier one. The two take turns, each in a process of its own.

usage: python benchmarks/releases.py EARLIER search STORE EARLIER_STORE QUERIES.csv... [--only-warm]
       python benchmarks/releases.py EARLIER index PHOTOS FEATURES

EARLIER is the Python of an environment that has the earlier release.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from sets import spaced

import veduta

SEARCHER = """
import json, sys, time, veduta
with veduta.open(sys.argv[1]) as collection:
    for line in sys.stdin:
        began = time.perf_counter()
        collection.search(**json.loads(line))
        print(time.perf_counter() - began, flush=True)
"""
WARMING, TIMED, SLOW = 2, 12, 3
POSES = {"mirror": True, "rotations": 12}


def ask(searcher: subprocess.Popen, query: veduta.Query, **options: object) -> float:
    line = json.dumps({"image": str(query.image), "box": query.box} | options)
    print(line, file=searcher.stdin, flush=True)
    return float(searcher.stdout.readline())


def command(python: Path, *arguments: object) -> float:
    line = [python, "-P", "-m", "veduta", *map(str, arguments)]
    return peers.seconds(partial(subprocess.run, line, check=True, capture_output=True))


def report(what: str, times: list[list[float]]) -> None:
    first, second = np.median(times, 0)
    print(
        f"{what}, median of {len(times)}: {first:.2f} s against {second:.2f} s, or 1 to {second / first:.2f}"
    )


def search(given: argparse.Namespace) -> None:
    releases = (sys.executable, given.store), (given.earlier, given.earlier_store)
    queries = spaced(given.queries, WARMING + TIMED)
    few = [] if given.only_warm else queries[WARMING :: TIMED // SLOW]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        now, then = (
            stack.enter_context(subprocess.Popen([python, "-P", "-c", SEARCHER, store], **pipes))
            for python, store in releases
        )
        times = [[ask(now, query), ask(then, query)] for query in queries]
        report("The first query", times[:1])
        report("A warm query", times[WARMING:])
        if few:
            report("One view and 24, in this release", [[ask(now, q), ask(now, q, **POSES)] for q in few])
    if few:
        lines = [(q.image, *(("--box", ",".join(map(str, q.box))) if q.box else ())) for q in few]
        report("A command", [[command(p, "search", store, *line) for p, store in releases] for line in lines])


def index(given: argparse.Namespace) -> None:
    def seconds(python: Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return command(python, "index", given.photos, Path(folder, "s"), "--features", given.features)

    report("Indexing, from start to end", [[seconds(sys.executable), seconds(given.earlier)]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("earlier", type=Path)
    jobs = parser.add_subparsers(required=True)
    (searching := jobs.add_parser("search")).set_defaults(job=search)
    for name, count in (("store", None), ("earlier_store", None), ("queries", "+")):
        searching.add_argument(name, type=Path, nargs=count)
    searching.add_argument("--only-warm", action="store_true")
    (indexing := jobs.add_parser("index")).set_defaults(job=index)
    indexing.add_argument("photos", type=Path)
    indexing.add_argument("features")
    given = parser.parse_args()
    print(peers.machine())
    given.job(given)


if __name__ == "__main__":
    main()
