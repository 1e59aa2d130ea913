"""Where a project lies, and what all who open its SQLite file must check."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veduta.errors import InputError, StoreError
from veduta.paths import user_path

DATABASE, VERSION = "veduta-project.sqlite", 1


def project_folder(store: str, given: str | os.PathLike[str] | None = None) -> Path:
    """By default it is beside the store, or for a bucket in the working folder."""
    if given is not None:
        return user_path(given)
    place = Path(Path(store).name) if "://" in store else user_path(store).resolve()
    return place.with_name(f"{place.name.removesuffix('.zarr')}.veduta")


def check_format(database: sqlite3.Connection, folder: Path) -> None:
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise InputError(
            f"The project {folder} has format {found}, and this Veduta reads {VERSION}. Upgrade Veduta."
        )


@contextmanager
def failing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Cannot keep work in the project {folder}: {getattr(error, 'strerror', error)}. "
            "Check that folder, or name another with --project."
        ) from error
