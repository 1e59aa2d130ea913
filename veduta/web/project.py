"""A project's folder: an SQLite file of documents and their results, and the files that they name."""

import hashlib
import json
import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

import veduta
from veduta.results.files import check_outside_stores, write_file
from veduta.results.projects import DATABASE, VERSION, check_format, failing

UNCLAIMED = 24 * 3600
"""Seconds for which a file is kept that no document names, since a page may be about to."""

_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS documents (kind, id, revision, changed, body, PRIMARY KEY (kind, id));
    CREATE TABLE IF NOT EXISTS results (id, name, content, PRIMARY KEY (id, name));
    CREATE TABLE IF NOT EXISTS arrivals (version PRIMARY KEY, arrival) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS claims (kind, id, file, PRIMARY KEY (kind, id, file)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS images (key PRIMARY KEY) WITHOUT ROWID;
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_FILE_NAME = re.compile(r'"([0-9a-f]{64})"')
_CHANGED = "Another tab has changed this meanwhile. Reload the page to see how it stands now."


class Row(NamedTuple):
    id: str
    revision: int
    changed: float
    body: dict[str, Any]


class Project:
    """A change names the revision that it starts from, so that no page overwrites what it has not seen."""

    is_guest = False

    def __init__(self, folder: Path) -> None:
        self.folder = self.motif_folder = folder
        check_outside_stores(folder / DATABASE)
        with failing(self.folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            (folder / "files").mkdir(exist_ok=True)
        with self._database() as database:
            check_format(database, folder)
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'claims'").fetchone():
                database.execute("VACUUM")  # release 0.3.0 left the bytes of what it deleted
            database.executescript(_TABLES)

    @classmethod
    def at(cls, folder: Path) -> "Project | None":
        """The project in a folder, if there is one. None is made."""
        return cls(folder) if (folder / DATABASE).exists() else None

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
            claims = [(kind, id, file) for file in _FILE_NAME.findall(f"{content} {body}")]
            database.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", claims)
            return now + 1

    def delete(self, kind: str, id: str, revision: int) -> None:
        """With a document go its result, and every file that it has ever named and no other document has."""
        document, where = (kind, id), "WHERE kind = ? AND id = ?"
        with self._database(writing=True) as database:
            found = database.execute(f"SELECT revision, body FROM documents {where}", document).fetchone()
            if not found or found[0] != revision:
                raise HTTPException(409, _CHANGED)
            files = {file for (file,) in database.execute(f"SELECT file FROM claims {where}", document)}
            database.execute(f"DELETE FROM documents {where}", document)
            database.execute(f"DELETE FROM claims {where}", document)
            database.execute(
                "DELETE FROM results WHERE id NOT IN (SELECT id FROM documents WHERE kind = 'queries')"
            )
            claimed = {file for (file,) in database.execute("SELECT file FROM claims")}
        self.delete_unused_files(files.union(_FILE_NAME.findall(found[1])) - claimed)

    def delete_unused_files(self, at_once: Collection[str] = ()) -> None:
        """Of the files that no document names, delete those that are old, and some others `at_once`."""
        with self._database(writing=True) as database:
            bodies = database.execute("SELECT body FROM documents")
            named = {name for (body,) in bodies for name in _FILE_NAME.findall(body)}
            for file in (self.folder / "files").glob("[0-9a-f]" * 64):
                is_old = file.stat().st_mtime < time.time() - UNCLAIMED
                if file.name not in named and (is_old or file.name in at_once):
                    file.unlink()

    def keep_result(self, id: str, parts: Mapping[str, bytes]) -> None:
        """Nothing is kept for a query that was deleted while it ran."""
        with self._database(writing=True) as database:
            if database.execute(
                "SELECT 1 FROM documents WHERE kind = 'queries' AND id = ?", (id,)
            ).fetchone():
                database.executemany(
                    "REPLACE INTO results VALUES (?, ?, ?)", [(id, *part) for part in parts.items()]
                )

    def searched(self) -> list[str]:
        """The ids of the queries that have a result."""
        with self._database() as database:
            return [id for (id,) in database.execute("SELECT DISTINCT id FROM results")]

    def drop_result(self, id: str) -> None:
        with self._database(writing=True) as database:
            database.execute("DELETE FROM results WHERE id = ?", (id,))

    def result(self, id: str, name: str) -> bytes | None:
        with self._database() as database:
            found = database.execute("SELECT content FROM results WHERE id = ? AND name = ?", (id, name))
            return (found.fetchone() or [None])[0]

    def add_file(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        try:
            write_file(self.folder / "files" / name, content, over_picture=True)
        except veduta.InputError as error:  # the fault is the server's, and not the upload's
            raise veduta.StoreError(str(error)) from error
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

    def known_images(self) -> set[str]:
        """The keys that `know_images` was last given, by this server or an earlier one."""
        with self._database() as database:
            return {key for (key,) in database.execute("SELECT key FROM images")}

    def know_images(self, keys: set[str]) -> None:
        known = self.known_images()
        with self._database(writing=True) as database:
            database.executemany("DELETE FROM images WHERE key = ?", zip(known - keys))
            database.executemany("INSERT OR IGNORE INTO images VALUES (?)", zip(sorted(keys - known)))

    @contextmanager
    def _database(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        with failing(self.folder), closing(sqlite3.connect(self.folder / DATABASE, 30)) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            if writing:
                database.execute("BEGIN IMMEDIATE")
            yield database
