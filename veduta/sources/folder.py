"""The image files under a folder."""

import heapq
import os
import re
import stat
from collections import Counter
from functools import partial
from pathlib import Path

from veduta.errors import InputError
from veduta.images import formats
from veduta.sources.listing import ImageFile, Listing
from veduta.sources.side_files import MARKS, Named, is_side_file, is_side_folder
from veduta.storage.files.places import locate


class Folder:
    """A folder on this machine, which every worker sees at the same path."""

    def __init__(self, place: str) -> None:
        self.location = locate(place)

    def listing(self) -> Listing:
        return list_images(Path(self.location))

    def file(self, name: str) -> ImageFile:
        path = Path(self.location)
        for part in name.split("/"):  # A name may also hold the very characters that spell a byte.
            path /= part if os.path.lexists(path / part) else _unshown(part)
        return ImageFile(name, path, 0, 0)


def list_images(folder: Path, named: Named = lambda path: False) -> Listing:
    """Find every image under a folder, once.

    A file with an image extension is listed unopened, so that the reader can say what is wrong with it.
    Any other file is judged by its first bytes.
    """
    folder = Path(folder)
    try:
        return _Walk(folder, named).run()
    except FileNotFoundError:
        raise InputError(f"The folder {_shown(str(folder))} does not exist.") from None
    except NotADirectoryError:
        raise InputError(f"{_shown(str(folder))} is not a folder.") from None
    except OSError as error:
        raise InputError(f"The folder {_shown(str(folder))} {_unreadable(error)}.") from None


class _Walk:
    """Visits paths with the fewest links first, so that an image keeps its most direct name."""

    def __init__(self, folder: Path, named: Named) -> None:
        self.folder, self.named = folder.absolute(), named
        self.passed_over: list[str] = []
        self.waiting: list[tuple[int, str, Path]] = []
        self.files: dict[str, ImageFile] = {}
        self.unread: Counter[str] = Counter()
        self.skipped: list[tuple[str, str]] = []
        self.seen: set[object] = set()

    def run(self) -> Listing:
        self.enter(self.folder, "", 0)
        real = self.folder.resolve()
        self.seen.update([real, *real.parents])  # A link to a folder above is a loop too.
        while self.waiting:
            links, name, path = heapq.heappop(self.waiting)
            try:
                self.visit(path, name, links)
            except OSError as error:
                broken = os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114
                self.skipped.append((name, "broken link" if broken else _unreadable(error)))
        files = [self.files[name] for name in sorted(self.files)]
        unread, passed_over = dict(sorted(self.unread.items())), tuple(sorted(self.passed_over))
        return Listing(
            files, unread, sorted(self.skipped), None, passed_over, partial(list_images, self.folder)
        )

    def enter(self, folder: Path, prefix: str, links: int) -> None:
        with os.scandir(folder) as scan:
            entries = list(scan)
        if prefix and any(entry.name in MARKS for entry in entries):
            return
        for entry in entries:
            name = prefix + _shown(entry.name)
            if is_side_folder(name) and not self.named(name):
                self.passed_over.append(name)
            elif not is_side_file(entry.name.lower()):
                heapq.heappush(self.waiting, (links + entry.is_symlink(), name, folder / entry.name))

    def visit(self, path: Path, name: str, links: int) -> None:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            if self.is_new(path.resolve()):
                self.enter(path, name + "/", links)
        elif stat.S_ISREG(status.st_mode) and (kind := _kind(path)):
            # Some network and FUSE file systems give no inode numbers, or repeat them.
            identity = (status.st_dev, status.st_ino or path.resolve(), status.st_size, status.st_mtime_ns)
            if not self.is_new(identity):
                return
            if kind not in formats.READABLE:
                self.unread[kind] += 1
            elif name in self.files:
                self.skipped.append((name, "another file's name is shown the same way; rename one"))
            else:
                self.files[name] = ImageFile(name, path, status.st_size, status.st_mtime_ns)

    def is_new(self, identity: object) -> bool:
        new = identity not in self.seen
        self.seen.add(identity)
        return new


def _kind(path: Path) -> str | None:
    if (kind := formats.kind_by_suffix(path.suffix)) in formats.READABLE:
        return kind
    with path.open("rb", buffering=0) as file:
        return formats.kind_by_content(file.read(formats.HEAD_BYTES), path.suffix)


def _shown(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def _unshown(name: str) -> str:
    spelled = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name.encode())
    return os.fsdecode(spelled)


def _unreadable(error: OSError) -> str:
    return f"cannot be read: {(error.strerror or type(error).__name__).lower()}"
