"""Notice a run that takes most of a collection away, which is more often a slip than a wish."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.pipeline.snapshot.summary import index_command
from veduta.sources.selection import Files, Patterns
from veduta.storage.manifest import Manifest
from veduta.text import encodable


def source_arguments(folder: str, include: Patterns, exclude: Patterns, files: Files) -> tuple[str, ...]:
    """The folder and the flags with which the command takes the same images."""
    words = [folder]
    for flag, patterns in ("--include", include), ("--exclude", exclude):
        for pattern in [patterns] if isinstance(patterns, str) and patterns else patterns or ():
            words += [flag, pattern]
    if files is not None:
        words += [
            "--files",
            str(user_path(files).absolute()) if isinstance(files, str | os.PathLike) else "LIST",
        ]
    return tuple(map(encodable, words))


def to_remember(old: Manifest, new: Manifest, source: tuple[str, ...]) -> tuple[str, ...]:
    """A run that changes nothing writes nothing, so the old arguments stay while they are as good."""
    same = old.shards == new.shards and old.source[1:] == source[1:]
    return old.source if same and old.source and os.path.isdir(old.source[0]) else source  # noqa: PTH112


@dataclass
class RemovalGuard:
    """Watches over a store that had so many `images`, from the `source` of the run before."""

    location: str
    images: int
    source: tuple[str, ...]
    confirm: Callable[[str], bool] | None

    def check(self, removed: int) -> None:
        """Ask, once at most, if more than half of the images are to go."""
        if self.confirm and 2 * removed > self.images:
            if not self.confirm(
                f"This would remove {removed:,} of the store's {self.images:,} images. Go on?"
            ):
                raise InputError("Stopped, so the collection is as it was.")
            self.confirm = None

    def warnings(self, removed: int) -> list[str]:
        if 2 * removed <= self.images:
            return []
        command = index_command(self.location, self.source)
        unknown = "" if self.source else ", with the folder and the choice of files that you used before,"
        return [
            f"This run removed {removed:,} of the store's {self.images:,} images. If that was a slip, such "
            f"as a wrong folder or a drive that is not mounted, `{command}`{unknown} brings them back with "
            "their metadata once the files are there. Until `veduta compact`, that decodes none of them."
        ]
