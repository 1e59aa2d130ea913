"""What a source lists: pictures with stable names and versions, whose bytes any worker can get."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from veduta.errors import InputError
from veduta.sources.catalogue import Catalogue
from veduta.sources.side_files import Named


class Fetched(Protocol):
    """A file that is elsewhere."""

    def fetch(self, folder: Path) -> Path: ...


@dataclass(frozen=True)
class ImageFile:
    """A file that holds a picture, or claims to."""

    name: str
    r"""The POSIX path within the folder. Bytes that are not UTF-8 are shown as \xNN."""
    path: Path | Fetched
    size: int
    modified: int
    """In nanoseconds since the epoch, or any other number that changes with the bytes."""

    @property
    def stamp(self) -> tuple[str, int, int]:
        return self.name, self.size, self.modified

    @contextmanager
    def local(self) -> Iterator[Path]:
        """Yield the file's path, or that of a temporary copy."""
        if isinstance(self.path, Path):
            yield self.path
        else:
            with TemporaryDirectory() as folder:
                yield self.path.fetch(Path(folder))


@dataclass(frozen=True)
class Listing:
    """What a source holds."""

    files: list[ImageFile]
    """Sorted by name."""
    unread: dict[str, int]
    """How many pictures there are of each kind that is not read."""
    skipped: list[tuple[str, str]]
    """Name and reason, for each folder or file that cannot be looked at."""
    facts: Catalogue | None = None
    """What the source itself says of its pictures. A table that the user gives replaces it."""
    passed_over: tuple[str, ...] = ()
    """The folders of deleted files, snapshots or previews that were not entered, sorted."""
    entering: "Callable[[Named], Listing] | None" = field(default=None, compare=False)
    """Lists the source again, with those of these folders that are named."""

    def refusal(self, location: str) -> InputError:
        """The error for a listing without images."""
        others = "".join(f" {count:,} {kind} files are not read." for kind, count in self.unread.items())
        if self.passed_over:
            others += f" Folders such as {self.passed_over[0]} are passed over, unless `include` names them."
        return InputError(f"There are no images under {location}, so nothing was changed.{others}")
