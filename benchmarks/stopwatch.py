"""Measure, inside worker processes, the processor time of indexing's stages, and peak memory.

The functions that go to the workers are nested, so that they travel by value.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from distributed import Client, LocalCluster

from veduta.cluster.embedded import CALM


@contextmanager
def limited_cluster(memory: str, workers: int = 2, **options: object) -> Iterator[Client]:
    """Worker processes on loopback, which Dask restarts if they outgrow `memory`."""
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        dask.config.set(CALM | {"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=workers, threads_per_worker=1, memory_limit=memory, **loopback, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def install(client: Client) -> None:
    """Count each worker's processor seconds in each stage, and the seconds elapsed in all of them."""

    def wrap_stages(dask_worker):
        import time

        from veduta.images import reader
        from veduta.kernels.learn import background
        from veduta.kernels.scan import codes
        from veduta.tasks.build import indexing

        spent = dask_worker.stage_seconds = Counter()

        def wrap(owner, name, stage):
            inner = getattr(owner, name)

            def timed(*args, **kwargs):
                began, clock = time.thread_time(), time.perf_counter()
                try:
                    return inner(*args, **kwargs)
                finally:
                    spent[stage] += time.thread_time() - began
                    spent["elapsed"] += time.perf_counter() - clock

            setattr(owner, name, timed)

        wrap(reader, "read_picture", "decoding")
        wrap(indexing, "pyramid", "pyramids")
        for step in ("_reduced", "jpeg", "fingerprint"):
            wrap(indexing, step, "thumbnails")
        wrap(background, "periodogram", "statistics")
        wrap(codes.CellCoder, "encode", "codes")

    client.run(wrap_stages)


def read(client: Client) -> Counter:
    return sum(client.run(lambda dask_worker: dask_worker.stage_seconds).values(), Counter())


def peak_memory(client: Client) -> int:
    """The most bytes that any worker has held. This reads Linux's high-water mark."""

    def high_water():
        from pathlib import Path

        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    return max(client.run(high_water).values())
