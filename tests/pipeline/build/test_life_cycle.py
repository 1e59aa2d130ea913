"""Whatever happens to a folder, and wherever a run dies, the store agrees with a plain model.

For a longer run, set LIFE_CYCLE_EXAMPLES.
"""

import hashlib
import itertools
import os
import time
import warnings
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from stores import Archive

import veduta
from veduta.storage.files import places
from veduta.storage.files.folders import FolderStore

pytestmark = pytest.mark.slow

NAMES = [f"{folder}{n}.tif" for n in range(4) for folder in ("drive/", "")]
ANCHOR = "anchor.tif"  # an empty folder is refused
picks, pages = st.integers(0, 7), st.sampled_from([1, 2, 5])
deaths = st.none() | st.tuples(st.integers(0, 40), st.sampled_from(["resume", "compact", "undo"]))


@dataclass(frozen=True)
class Work:
    """What a file holds, and the title that belongs to it wherever it goes."""

    pages: tuple[int, ...]
    title: str | None = None


class Killed(Exception):
    pass


class LifeCycle(RuleBasedStateMachine):
    """`files` is the folder. `stored` are the pages that must not be decoded again."""

    def __init__(self, archive, decoded):
        super().__init__()
        self.archive, self.decoded, self.numbers = archive, decoded, itertools.count()
        self.files, self.wastebasket, self.unmounted, self.stored = {}, [], None, set()
        self.write({name: self.new(1) for name in [ANCHOR, *NAMES[:3]]})
        self.describe(7)

    def new(self, count):
        return Work(tuple(next(self.numbers) for _ in range(count)))

    def names(self, taken):
        usable = [name for name in NAMES if self.unmounted is None or not name.startswith("drive/")]
        return [name for name in usable if (name in self.files) == taken]

    def pick(self, n, taken=True):
        return (names := self.names(taken))[n % len(names)]

    def write(self, changes):
        for name, work in changes.items():
            if work:
                self.archive.put(name, *work.pages)
                self.files[name] = work
            elif self.files.pop(name, None):
                (self.archive.folder / name).unlink()

    def change(self, changes, death):
        """Change the folder and index it, perhaps after a run that dies. Return whether that stands."""
        before = dict(self.files)
        self.write(changes)
        stands = True
        if death:
            with self.dying_after(death[0]) as outcome:
                self.index()
            if outcome.died:
                self.check(before)
                if death[1] == "compact":
                    self.archive.compact()
                    self.stored = {work.pages for work in before.values()}
                elif death[1] == "undo":
                    self.write({name: before.get(name) for name in changes})
                    stands = False
        self.index()
        return stands

    def index(self, **options):
        self.decoded.clear()
        with warnings.catch_warnings(action="ignore"):
            self.archive.index(shard_size=3, **options)
        unseen = {
            name.rpartition("/")[2] for name, work in self.files.items() if work.pages not in self.stored
        }
        assert set(self.decoded) <= unseen
        self.stored |= {work.pages for work in self.files.values()}

    @contextmanager
    def dying_after(self, steps):
        """After so many writes and deletions, nothing more reaches the store."""
        outcome = SimpleNamespace(died=False)
        left = itertools.count(steps, -1)
        write = FolderStore.set
        delete = places.delete

        def step():
            if next(left) <= 0:
                outcome.died = True
                raise Killed

        async def dying_write(store, key, value):
            step()
            await write(store, key, value)

        def dying_delete(location, keys):
            for key in sorted(keys, key=lambda key: (not key.endswith("/zarr.json"), key.count("/"))):
                step()
                delete(location, [key])

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(FolderStore, "set", dying_write)
            patch.setattr(places, "delete", dying_delete)
            with suppress(Killed):
                yield outcome
            while any(self.archive.client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
                time.sleep(0.01)

    def check(self, files):
        def digest(work):
            return hashlib.sha256(Archive.content(*work.pages)).hexdigest()

        assert sorted((r.name, r.digest, r.page) for r in self.archive.records()) == sorted(
            (name, digest(work), (n + 1) * (len(work.pages) > 1))
            for name, work in files.items()
            for n in range(len(work.pages))
        )
        assert self.archive.titles() == {name: work.title for name, work in files.items()}

    @invariant()
    def agrees(self):
        self.check(self.files)

    @precondition(lambda self: self.names(False))
    @rule(to=picks, count=pages, death=deaths)
    def add(self, to, count, death):
        self.change({self.pick(to, False): self.new(count)}, death)

    @precondition(lambda self: self.names(True))
    @rule(n=picks, count=pages, death=deaths)
    def overwrite(self, n, count, death):
        self.change({self.pick(n): self.new(count)}, death)

    @precondition(lambda self: self.names(True))
    @rule(n=picks, death=deaths)
    def put_a_page_in_front(self, n, death):
        work = self.files[name := self.pick(n)]
        self.change({name: replace(work, pages=self.new(1).pages + work.pages)}, death)

    @precondition(lambda self: self.names(True) and self.names(False))
    @rule(n=picks, to=picks, refill=st.booleans(), death=deaths)
    def rename(self, n, to, refill, death):
        name = self.pick(n)
        self.change({name: self.new(1) if refill else None, self.pick(to, False): self.files[name]}, death)

    @precondition(lambda self: self.names(True))
    @rule(death=deaths)
    def shift_names(self, death):
        names = self.names(True)
        self.change({new: self.files[old] for old, new in itertools.pairwise([*names, names[0]])}, death)

    @precondition(lambda self: self.names(True))
    @rule(n=picks, death=deaths)
    def remove(self, n, death):
        work = self.files[name := self.pick(n)]
        self.wastebasket += [work] * self.change({name: None}, death)

    @precondition(lambda self: self.wastebasket and self.names(False))
    @rule(to=picks, death=deaths)
    def put_back(self, to, death):
        if self.change({self.pick(to, False): self.wastebasket[0]}, death):
            del self.wastebasket[0]

    @rule()
    def mount_or_unmount(self):
        drive, away = self.archive.folder / "drive", self.archive.root / "away"
        if self.unmounted is None:
            self.unmounted = {
                name: self.files.pop(name) for name in [*self.files] if name.startswith("drive/")
            }
            drive.rename(away)
        else:
            self.files, self.unmounted = self.files | self.unmounted, None
            away.rename(drive)
        self.index()

    @precondition(lambda self: self.unmounted is None)
    @rule(n=picks)
    def describe(self, n):
        """Give a new table, which has no row for one of the files, nor for any in the wastebasket."""
        titles = {name: f"T{next(self.numbers)}" for name in self.files if name != NAMES[n]}
        self.files = {name: replace(work, title=titles.get(name)) for name, work in self.files.items()}
        self.wastebasket = [replace(work, title=None) for work in self.wastebasket]
        self.index(metadata=self.archive.table(titles))

    @rule(death=st.none() | st.integers(0, 80))
    def compact(self, death):
        with self.dying_after(10**9 if death is None else death):
            self.archive.compact()
        self.stored = {work.pages for work in self.files.values()}

    @rule()
    def lose_root(self):
        (self.archive.store / "zarr.json").write_bytes(b"")
        self.index()

    def teardown(self):
        assert veduta.verify(self.archive.store, client=self.archive.client) == []


def test_life_cycle(client, decoded, tmp_path_factory):
    run_state_machine_as_test(
        lambda: LifeCycle(Archive(tmp_path_factory.mktemp("life"), client), decoded),
        settings=settings(
            max_examples=int(os.environ.get("LIFE_CYCLE_EXAMPLES", 3)),
            stateful_step_count=12,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
