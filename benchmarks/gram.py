"""Write a large Gram matrix on workers of 1 GB. Then kill another run, resume it, and compare the two.

usage: python benchmarks/gram.py [--sets 10000]
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import stopwatch

import veduta


def write(out: Path, count: int, **cluster: object) -> object:
    sets = np.random.default_rng(0).dirichlet(np.full(200, 0.7), (count, 9)).astype(np.float32)
    return veduta.pfm.write_gram(sets, out, c=5, **cluster)


def blocks(out: Path) -> int:
    return len(list(out.glob("gram/c/*/*")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=10_000)
    parser.add_argument("--victim", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.victim:
        write(given.victim, given.sets)
        return
    print(peers.machine())
    with tempfile.TemporaryDirectory() as work, stopwatch.limited_cluster("1GB") as client:
        first, second, began = Path(work, "whole.zarr"), Path(work, "resumed.zarr"), time.perf_counter()
        before = client.run(os.getpid)
        whole = write(first, given.sets, client=client)
        assert client.run(os.getpid) == before, "a worker was restarted"
        driver = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(
            f"{whole.shape}: {time.perf_counter() - began:.0f} s; peak memory: a worker "
            f"{stopwatch.peak_memory(client) / 1e6:.0f} MB, the driver {driver / 1e6:.0f} MB",
            flush=True,
        )
        with subprocess.Popen([sys.executable, *sys.argv, "--victim", second]) as victim:
            while victim.poll() is None and blocks(second) < blocks(first) / 3:
                time.sleep(0.2)
            victim.kill()
        left = blocks(second)
        same = (write(second, given.sets, client=client) == whole).all().compute(scheduler="sync")
        print(f"Killed at {left} of {blocks(first)} blocks; resumed to the same matrix: {bool(same)}")


if __name__ == "__main__":
    main()
