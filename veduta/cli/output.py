"""Printing: results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from veduta.errors import InputError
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


def check_targets(*paths: Path | None, inputs: tuple[Path | None, ...] = ()) -> None:
    """Before a long run, refuse an output that cannot be written or would replace another named file."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
            raise InputError(f"Cannot write {path}: {reason}.")
        if path.resolve() in taken:
            raise InputError(
                f"Cannot write {path}: this command also reads or writes that file. Choose another name."
            )
        taken.add(path.resolve())
