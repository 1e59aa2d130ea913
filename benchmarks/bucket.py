"""Count what a store in a bucket costs: requests, rounds of requests that wait for each other, and bytes.

usage: python benchmarks/bucket.py PHOTOS... --query IMAGE --work DIR [--images N] [--shard-size N]

The bucket is the tests' small S3 server on loopback. For the rounds it delays each reply, and a request's
round is one more than that of the latest reply before it.
"""

import argparse
import subprocess
import sys
import threading
import time
from pathlib import Path

import photos

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import fake_s3

DELAY_SECONDS = 1.0
"""Long beside the time that this machine takes to send a few hundred requests."""


def run(server, title: str, *arguments: object, delay: float = 0) -> None:
    answered, lock = [0], threading.Lock()

    def wait(*_: str) -> None:
        own_round = answered[0] + 1
        time.sleep(delay)
        with lock:
            answered[0] = max(answered[0], own_round)

    server.fault, server.requests, server.sent = wait, [], []
    before = sum(map(len, server.objects.values()))
    subprocess.run([sys.executable, "-m", "veduta", *map(str, arguments)], check=True, capture_output=True)
    written = sum(map(len, server.objects.values())) - before
    rounds = f" in {answered[0]} rounds" if delay else ""
    print(
        f"{title}: {len(server.requests):,} requests{rounds}, "
        f"{sum(server.sent) / 1e6:.1f} MB down and {written / 1e6:.1f} MB up",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--query", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--images", type=int, default=600)
    parser.add_argument("--shard-size", type=int, default=20)
    given = parser.parse_args()
    folder, store = given.work / "photos", "s3://archive/store.zarr"
    photos.make_collection(given.photos, folder, given.images)
    with fake_s3() as server:
        run(server, "A first index", "index", folder, store, "--shard-size", given.shard_size)
        print(f"Shards: {sum(key.endswith('/levels/zarr.json') for key in server.objects)}")
        run(server, "An index with nothing to do", "index", folder, store)
        run(server, "A search", "search", store, given.query, delay=DELAY_SECONDS)
        run(server, "A compaction", "compact", store)
        print(f"Shards in all: {sum(key.endswith('/levels/zarr.json') for key in server.objects)}")
        run(server, "A search of the merged shards", "search", store, given.query)


if __name__ == "__main__":
    main()
