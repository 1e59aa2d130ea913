"""A project's folder: an SQLite file of documents and their results, and the files that they name."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

import veduta
from veduta.results.files import check_outside_stores, write_file

DATABASE, VERSION = "veduta-project.sqlite", 1
UNCLAIMED = 24 * 3600
"""Seconds for which a file is kept that no document names, since a page may be about to."""

_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS documents (kind, id, revision, changed, body, PRIMARY KEY (kind, id));
    CREATE TABLE IF NOT EXISTS results (id, name, content, PRIMARY KEY (id, name));
    CREATE TABLE IF NOT EXISTS arrivals (version PRIMARY KEY, arrival) WITHOUT ROWID;
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_CHANGED = "Another tab has changed this meanwhile. Reload the page to see how it stands now."


class Row(NamedTuple):
    id: str
    revision: int
    changed: float
    body: dict[str, Any]


class Project:
    """A change names the revision that it starts from, so that no page overwrites what it has not seen."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        check_outside_stores(folder / DATABASE)
        with self._failing():
            (folder / "files").mkdir(parents=True, exist_ok=True)
        with self._database() as database:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise veduta.InputError(
                    f"The project {folder} has format {found}, and this Veduta reads {VERSION}. "
                    "Upgrade Veduta."
                )
            database.executescript(_TABLES)

    def documents(self, kind: str, id: str | None = None) -> list[Row]:
        """The latest first."""
        with self._database() as database:
            rows = database.execute(
                "SELECT id, revision, changed, body FROM documents "
                "WHERE kind = ? AND id = coalesce(?, id) ORDER BY changed DESC",
                (kind, id),
            )
            return [Row(id, revision, changed, json.loads(body)) for id, revision, changed, body in rows]

    def read(self, kind: str, id: str) -> Row:
        if not (rows := self.documents(kind, id)):
            raise HTTPException(
                404, "The project has nothing at this address. See Project for what it holds."
            )
        return rows[0]

    def write(self, kind: str, id: str, revision: int, body: str) -> int:
        """Return the new revision. A new document starts from 0, and a write may be sent twice."""
        with self._database(writing=True) as database:
            kept = database.execute(
                "SELECT revision, body FROM documents WHERE kind = ? AND id = ?", (kind, id)
            )
            now, content = kept.fetchone() or (0, None)
            if content == body:
                return now
            if now != revision:
                raise HTTPException(409, _CHANGED)
            database.execute(
                "REPLACE INTO documents VALUES (?, ?, ?, ?, ?)", (kind, id, now + 1, time.time(), body)
            )
            return now + 1

    def delete(self, kind: str, id: str, revision: int) -> None:
        with self._database(writing=True) as database:
            gone = database.execute(
                "DELETE FROM documents WHERE kind = ? AND id = ? AND revision = ?", (kind, id, revision)
            )
            if not gone.rowcount:
                raise HTTPException(409, _CHANGED)
            database.execute("DELETE FROM results WHERE id NOT IN (SELECT id FROM documents)")
            bodies = "".join(body for (body,) in database.execute("SELECT body FROM documents"))
            for file in (self.folder / "files").glob("[0-9a-f]" * 64):
                if file.stat().st_mtime < time.time() - UNCLAIMED and file.name not in bodies:
                    file.unlink()

    def keep_result(self, id: str, parts: Mapping[str, bytes]) -> None:
        with self._database(writing=True) as database:
            database.executemany(
                "REPLACE INTO results VALUES (?, ?, ?)", [(id, *part) for part in parts.items()]
            )

    def result(self, id: str, name: str) -> bytes | None:
        with self._database() as database:
            found = database.execute("SELECT content FROM results WHERE id = ? AND name = ?", (id, name))
            return (found.fetchone() or [None])[0]

    def add_file(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        write_file(self.folder / "files" / name, content, over_picture=True)
        return name

    def file(self, name: str) -> Path:
        if not (path := self.folder / "files" / name).is_file():
            raise HTTPException(404, "The project no longer has this query's file. Open the file again.")
        return path

    def arrivals(self, versions: Iterable[str]) -> dict[str, int]:
        """Return the number of the update that brought each image. Unknown images make a new update."""
        with self._database(writing=True) as database:
            known = dict(database.execute("SELECT version, arrival FROM arrivals"))
            new = dict.fromkeys(set(versions) - known.keys(), max(known.values(), default=0) + 1)
            database.executemany("INSERT INTO arrivals VALUES (?, ?)", sorted(new.items()))
            return known | new

    @contextmanager
    def _database(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        with self._failing(), closing(sqlite3.connect(self.folder / DATABASE, 30)) as database, database:
            if writing:
                database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise veduta.StoreError(
                f"Cannot keep work in the project {self.folder}: {cause}. "
                "Check that folder, or name another with --project."
            ) from error
