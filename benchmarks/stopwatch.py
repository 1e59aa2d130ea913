"""Worker processes with a limit on their memory, and the most that they have held."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster

from veduta.cluster.embedded import CALM, WORKER_ENVIRONMENT


@contextmanager
def limited_cluster(memory: str, workers: int = 2, **options: object) -> Iterator[Client]:
    """Worker processes on loopback, which Dask restarts if they outgrow `memory`."""
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    usual = dask.config.get("distributed.nanny.pre-spawn-environ")
    with (
        dask.config.set(CALM | {"distributed.deploy.lost-worker-timeout": "1h"}),
        dask.config.set({"distributed.nanny.pre-spawn-environ": usual | WORKER_ENVIRONMENT}),
        LocalCluster(
            n_workers=workers, threads_per_worker=1, memory_limit=memory, **loopback, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def peak_memory(client: Client) -> int:
    """The most bytes that any worker has held. This reads Linux's high-water mark."""

    def high_water():  # nested, so that it travels by value
        from pathlib import Path

        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    return max(client.run(high_water).values())


def own_peak_memory() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
