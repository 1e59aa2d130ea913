"""Paths as users type them."""

import os
from pathlib import Path

Folder = str | os.PathLike[str] | None
"""One that a caller may name, in place of the usual one."""


def user_path(path: str | os.PathLike[str]) -> Path:
    """A leading `~` is a home folder, unless it is nobody's or a file has that very name."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path))  # noqa: PTH111
