"""What a source lists: pictures with stable names and versions, whose bytes any worker can get."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from veduta.errors import BrokenImageError, ImageError, InputError
from veduta.images import reader
from veduta.sources.catalogue import Catalogue
from veduta.sources.iiif.canvases import Canvas
from veduta.sources.side_files import Named

Area = float | Callable[[tuple[int, int]], float] | None
"""The pixels that are needed, perhaps by the picture's size. None asks for all."""
Turn = Callable[[str], AbstractContextManager]
"""Waits until a host may be asked."""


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
    def local(self, area: Area = None, turn: Turn = nullcontext, any_size: bool = False) -> Iterator[Path]:
        """Yield the file's path, or that of a temporary copy.

        A canvas comes with about `area` pixels. With `any_size`, its server may send fewer than it offers.
        """
        if isinstance(self.path, Path):
            yield self.path
            return
        with TemporaryDirectory() as folder:
            if isinstance(self.path, Canvas):
                pixels = area(self.path.size) if callable(area) else area
                with turn(self.path.host):
                    path = self.path.fetch(Path(folder), pixels, any_size)
            else:
                path = self.path.fetch(Path(folder))
            yield path

    def read(self, path: Path, page: int, area: Area, max_pixels: int = reader.MAX_PIXELS) -> reader.Picture:
        """Decode what `local` gave. `page` counts from 1, or is 0. A canvas keeps its own coordinates."""
        try:
            picture = reader.read_picture(path, page=max(page - 1, 0), area=area, max_pixels=max_pixels)
        except BrokenImageError as error:
            if isinstance(self.path, Canvas):  # the server's next reply may be sound
                raise ImageError(str(error)) from error
            raise
        return replace(picture, size=self.path.size) if isinstance(self.path, Canvas) else picture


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
    """What the source itself says of its pictures. A table that the user gives is added to it."""
    passed_over: tuple[str, ...] = ()
    """The folders of deleted files, snapshots or previews that were not entered, sorted."""
    entering: "Callable[[Named], Listing] | None" = field(default=None, compare=False)
    """Lists the source again, with those of these folders that are named."""
    partial: bool = False
    """Whether some of the source could not be listed, so that an image that is not here may still exist."""

    def refusal(self, location: str) -> InputError:
        """The error for a listing without images."""
        others = "".join(f" {count:,} {kind} files are not read." for kind, count in self.unread.items())
        if self.passed_over:
            others += f" Folders such as {self.passed_over[0]} are passed over, unless `include` names them."
        others += "".join(f" Skipped {name}: {reason}." for name, reason in self.skipped[:1])
        return InputError(f"There are no images under {location}, so nothing was changed.{others}")
