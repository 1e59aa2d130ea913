"""What a scholar has decided about motifs: a list of steps in the project's SQLite file.

Steps name images by their versions alone, so they outlive a rename and hold no name of a file.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from veduta.errors import InputError
from veduta.results.projects import DATABASE, check_format, failing


class Impression(msgspec.Struct, frozen=True):
    """`transform` is the 3 x 3 matrix from the motif's frame to the pixels of an image's `version`."""

    version: int
    transform: list[list[float]]
    score: float


class Grouping(msgspec.Struct, frozen=True):
    """A motif's `impressions`, and those that were `removed` from it, which are never offered again."""

    number: int
    frame: tuple[int, int]
    impressions: list[Impression]
    removed: list[Impression] = []
    name: str = ""
    is_rejected: bool = False


class Step(msgspec.Struct):
    """The motifs that a step has changed, by key. One that is None was merged into another."""

    title: str
    changes: dict[str, Grouping | None]


class Decisions:
    """Reading writes nothing, and a project that does not exist has no decisions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def steps(self) -> list[Step]:
        if not (self.folder / DATABASE).exists():
            return []
        with self._database() as database:
            return _steps(database)

    def add(self, decide: Callable[[list[Step]], Step]) -> None:
        """`decide` is given the steps so far, and no other can come between."""
        with failing(self.folder):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with self._database() as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute("CREATE TABLE IF NOT EXISTS motif_steps (number INTEGER PRIMARY KEY, step)")
            step = msgspec.json.encode(decide(_steps(database))).decode()
            database.execute("INSERT INTO motif_steps (step) VALUES (?)", (step,))

    def undo(self, count: int | None = None) -> Step:
        """Drop the last step. With a `count`, there must be just so many."""
        if not self.steps():
            raise InputError("There is no decision to undo.")
        with self._database() as database:
            database.execute("BEGIN IMMEDIATE")
            if count not in (None, len(steps := _steps(database))) or not steps:
                raise InputError("The motifs have changed meanwhile. Look at them again before you undo.")
            database.execute("DELETE FROM motif_steps WHERE number = (SELECT max(number) FROM motif_steps)")
            return steps[-1]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with failing(self.folder), closing(sqlite3.connect(self.folder / DATABASE, 30)) as database, database:
            check_format(database, self.folder)
            yield database


def outcome(steps: list[Step]) -> dict[str, Grouping]:
    """The motifs that the scholar owns after some steps."""
    latest = {key: grouping for step in steps for key, grouping in step.changes.items()}
    return {key: grouping for key, grouping in latest.items() if grouping}


def _steps(database: sqlite3.Connection) -> list[Step]:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'motif_steps'").fetchone():
        return []
    rows = database.execute("SELECT step FROM motif_steps ORDER BY number")
    return [msgspec.json.decode(step, type=Step) for (step,) in rows]
