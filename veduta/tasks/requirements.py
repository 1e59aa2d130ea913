"""What a worker must have before it may do a job's tasks."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veduta.errors import InputError, VedutaError
from veduta.storage.arrays import Group, out_of_reach
from veduta.version import __version__

WITNESSES = 8


@dataclass(frozen=True)
class Requirements:
    """The driver's version, its store, and a few of its files, of which a worker must be able to read one."""

    store: str | None = None
    files: tuple[Path, ...] = ()
    version: str = __version__

    @classmethod
    def of(cls, store: str | None, pictures: Sequence[object]) -> Requirements:
        spread = pictures[:: len(pictures) // WITNESSES + 1]
        return cls(store, tuple(p for p in spread if isinstance(p, Path) and os.access(p, os.R_OK)))

    def check(self) -> None:
        if self.version != __version__:
            raise other_version(f"A worker on {socket.gethostname()}", __version__, self.version)
        if self.store and not Group(self.store, "").attributes():
            raise out_of_reach(self.store)
        if self.files and not any(os.access(path, os.R_OK) for path in self.files):
            raise InputError(
                f"A worker on {socket.gethostname()} cannot read {self.files[0]}. "
                "Every worker must see the images at the same paths as the driver."
            )

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        self.check()
        return task(*arguments)


def other_version(worker: str, theirs: str | None, ours: str) -> VedutaError:
    has = f"has Veduta {theirs}" if theirs else "cannot import Veduta"
    return VedutaError(f"{worker} {has}, and the driver has {ours}. Install the same version everywhere.")
