"""Kill a worker with SIGKILL during index, search and gram, and check that no result changes.

usage: python benchmarks/lost_workers.py [--tries 20] [--seed 0]

In each try, the worker that is given a seeded one of the job's tasks dies a seeded few milliseconds later.
"""

import argparse
import logging
import os
import random
import signal
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

import numpy as np
import stopwatch
from distributed import Client, SchedulerPlugin

import veduta
from veduta.pipeline.classify import grams
from veduta.samples import write_samples

FIRST = 6
"""Every second try chooses among a job's first tasks. Those of index write its shards."""


class Killer(SchedulerPlugin):
    """Counts the tasks that go to workers. The scheduler is in this process."""

    def __init__(self, client: Client) -> None:
        self.scheduler = client.cluster.scheduler
        self.arm(0, 0)
        self.scheduler.add_plugin(self)

    def arm(self, fatal: int, delay: float) -> None:
        self.tasks, self.fatal, self.delay, self.timer, self.victim = 0, fatal, delay, None, None

    def transition(self, key, start, finish, *_, **__) -> None:
        if finish == "processing":
            self.tasks += 1
            if self.tasks == self.fatal:
                worker = self.scheduler.tasks[key].processing_on
                self.timer = threading.Timer(self.delay, self.kill, (worker.pid, worker.address, key))
                self.timer.start()

    def kill(self, pid: int, address: str, key: object) -> None:
        os.kill(pid, signal.SIGKILL)
        self.victim = address, str(key).split("-")[0]


class Jobs:
    """Each job returns what must not change."""

    def __init__(self, root: Path, client: Client) -> None:
        self.root, self.client, self.sample, self.runs = root, client, write_samples(root), count()
        self.sets = np.random.default_rng(0).dirichlet(np.ones(200), (300, 9))
        grams.BLOCK_FEATURES = 9 * 60
        self.store = self.index()

    def index(self) -> Path:
        store = self.root / f"{next(self.runs)}.zarr"
        veduta.index(
            self.sample.photos, store, features="hog,filterbank,ssim", shard_size=3, client=self.client
        )
        return store

    def search(self, store: Path | None = None) -> list[veduta.Match]:
        with veduta.open(store or self.store, client=self.client) as collection:
            return collection.search(self.sample.sketch, keep_out=3).matches

    def gram(self) -> bytes:
        out = self.root / f"{next(self.runs)}.zarr"
        return (
            veduta.pfm.write_gram(self.sets, out, c=0.1, client=self.client)
            .compute(scheduler="sync")
            .data.tobytes()
        )

    def outcome(self, made: object) -> object:
        if isinstance(made, Path):
            return veduta.verify(made, client=self.client), veduta.info(made), self.search(made)
        return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chance = random.Random(given.seed)
    with (
        tempfile.TemporaryDirectory() as root,
        stopwatch.limited_cluster("2GB", silence_logs=logging.CRITICAL) as client,
    ):
        killer, jobs = Killer(client), Jobs(Path(root), client)
        for job in (jobs.index, jobs.search, jobs.gram):
            killer.arm(0, 0)
            made, tasks, kills = job(), killer.tasks, 0
            expected = jobs.outcome(made)
            while kills < given.tries:
                client.wait_for_workers(2)
                killer.arm(
                    fatal := chance.randint(1, tasks if kills % 2 else min(tasks, FIRST)),
                    chance.uniform(0, 0.03),
                )
                made, victim, timer, killer.fatal = job(), killer.victim, killer.timer, 0
                if timer:
                    timer.join()
                    while killer.victim[0] in client.nthreads():
                        time.sleep(0.05)
                assert jobs.outcome(made) == expected, f"{job.__name__} changed, at task {fatal}"
                kills += bool(victim)
                fate = f"the worker of {victim[1]} died" if victim else "it ended first"
                print(f"{job.__name__}, task {fatal} of {tasks}: {fate}", flush=True)
    print(f"No result changed in {given.tries} tries of each job.")


if __name__ == "__main__":
    main()
