"""Kill first runs, updates and compactions with SIGKILL, and check what the same command then makes.

usage: python benchmarks/stress.py [--kills 50] [--seed 0]

Most runs have their workers in their own process, and die at a seeded one of their changes to the store.
Every fifth is the real command with worker processes, whose driver alone is killed after such a change.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import count, cycle
from pathlib import Path

from distributed import Client

import veduta
from veduta.cluster.connection import connect
from veduta.samples import write_samples

KINDS = "first", "update", "compact"
CHANGES = "os.rename", "os.remove", "os.rmdir", "os.mkdir"


def work(kind: str, root: Path, store: Path, client: Client | None) -> None:
    where = {"client": client, "workers": None if client else 2}
    if kind == "compact":
        veduta.compact(store, cells="lean", **where)
    else:
        veduta.index(root / kind, store, features="hog,ssim", cells="full", shard_size=3, yes=True, **where)


def victim(kind: str, root: Path, store: Path, fatal: int, processes: bool) -> None:
    """Run until the change numbered `fatal`. A run that survives prints how many it made."""
    changes = count(1)

    def watch(event: str, details: tuple) -> None:
        ours = event in CHANGES and str(details[0]).startswith(str(store))
        if ours and next(changes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    if processes:
        work(kind, root, store, None)
    else:
        with connect(None, 2) as client:
            work(kind, root, store, client)
    print(next(changes) - 1)


class Trials:
    """Two folders, the second an edited copy of the first, and the store after each kind of run."""

    def __init__(self, root: Path, client: Client) -> None:
        self.root, self.client, self.sample = root, client, write_samples(root)
        photos = sorted(path for path in self.sample.photos.iterdir() if path.name != "coffee.png")
        (first := root / "first").mkdir()
        for photo in [self.sample.photos / "coffee.png", *photos[:7]]:
            shutil.copy2(photo, first)
        update = shutil.copytree(first, root / "update")
        (update / photos[0].name).unlink()
        (update / "coffee.png").rename(update / "cup.png")
        shutil.copy(photos[7], update / photos[3].name)
        for photo in photos[8:11]:
            shutil.copy2(photo, update)
        self.changes = {}
        for kind in KINDS:
            self.changes[kind] = int(self.run(kind, root / f"{kind}.zarr", 0, False).stdout)

    def run(self, kind: str, store: Path, fatal: int, processes: bool) -> subprocess.CompletedProcess:
        if kind != "first":
            shutil.copytree(self.before(kind), store)
        command = [sys.executable, __file__, "--victim", kind, self.root, store, str(fatal)]
        if not processes:
            return subprocess.run(command, stdout=subprocess.PIPE, text=True)
        with subprocess.Popen(
            [*command, "--processes"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as driver:
            old = len(list(store.rglob("*")))
            while driver.poll() is None and len(list(store.rglob("*"))) < old + fatal // 4:
                time.sleep(0.005)
            driver.kill()
        return subprocess.CompletedProcess(command, driver.returncode)

    def before(self, kind: str) -> Path:
        return self.root / f"{KINDS[KINDS.index(kind) - 1]}.zarr"

    def answer(self, store: Path) -> list[veduta.Match] | None:
        try:
            veduta.info(store)
        except veduta.StoreError:
            return None
        with veduta.open(store, client=self.client) as collection:
            return collection.search(self.sample.sketch).matches

    def kill(self, kind: str, store: Path, fatal: int, processes: bool) -> bool:
        """Return whether the run was killed before its end."""
        status = self.run(kind, store, fatal, processes).returncode
        assert status in (0, -signal.SIGKILL), f"the run failed by itself, with status {status}"
        old = None if kind == "first" else self.answer(self.before(kind))
        new = self.answer(self.root / f"{kind}.zarr")
        assert self.answer(store) in (old, new), "the killed run left neither the old collection nor the new"
        work(kind, self.root, store, self.client)
        assert veduta.verify(store, client=self.client) == [], "the resumed store is damaged"
        assert new
        assert self.answer(store) == new, "the resumed store answers differently"
        return status != 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--victim", nargs=4, help=argparse.SUPPRESS)
    parser.add_argument("--processes", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.victim:
        kind, root, store, fatal = given.victim
        victim(kind, Path(root), Path(store), int(fatal) * (not given.processes), given.processes)
        return
    chance, kills = random.Random(given.seed), 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root, connect(None, 2) as client:
        trials = Trials(Path(root), client)
        for n, kind in enumerate(cycle(KINDS)):
            fatal, processes = chance.randint(1, trials.changes[kind]), n % 5 == 4
            killed = trials.kill(kind, Path(root, f"trial-{n}.zarr"), fatal, processes)
            when = "in processes" if processes else f"at change {fatal} of {trials.changes[kind]}"
            print(f"{kind} {when}: {'resumed to the same answer' if killed else 'ended first'}", flush=True)
            if (kills := kills + killed) == given.kills:
                break
    print(f"All {kills} killed runs resumed, verified and answered as an uninterrupted one does.")


if __name__ == "__main__":
    main()
