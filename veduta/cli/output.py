"""Printing: results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.results.files import check_harmless
from veduta.text import printable


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def tell_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    for name, reason in skipped:
        tell(f"Skipped {name}: {reason}")


def show(renderable: Any) -> None:
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 1000).print(renderable)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def check_targets(
    *paths: Path | None, inputs: Sequence[Path | None] = (), over_picture: bool = False
) -> None:
    """Before a long run, refuse an output that cannot be written or would destroy something."""
    taken = {_identity(user_path(path)) for path in inputs if path}
    for path in map(user_path, filter(None, paths)):
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
            raise InputError(f"Cannot write {path}: {reason}.")
        if _identity(path) in taken:
            raise InputError(
                f"Cannot write {path}: this command also reads or writes that file. Choose another name."
            )
        check_harmless(path, over_picture)
        taken.add(_identity(path))


def _identity(path: Path) -> object:
    """Where letter case does not count, two spellings are one file."""
    return (
        (status.st_dev, status.st_ino) if path.exists() and (status := path.stat()).st_ino else path.resolve()
    )
