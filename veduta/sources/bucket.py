"""The image files under a prefix in a bucket."""

import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from veduta.errors import ImageError
from veduta.images import formats
from veduta.sources.listing import ImageFile, Listing
from veduta.sources.side_files import ZARR_MARKS, is_side_file
from veduta.storage import s3
from veduta.storage.places import locate


@dataclass(frozen=True)
class Remote:
    """An object, which is copied to a local file to be read."""

    location: str
    key: str

    def fetch(self, folder: Path) -> Path:
        path = folder / f"image{PurePosixPath(self.key).suffix[:16]}"
        try:
            with s3.reaching(self.location), path.open("wb") as file:
                file.writelines(s3.bucket(self.location).get(self.key).stream())
        except FileNotFoundError:
            raise ImageError("the file does not exist") from None
        return path


class Bucket:
    """A prefix in an S3 bucket."""

    def __init__(self, place: str) -> None:
        self.location = locate(place)

    def listing(self) -> Listing:
        return _list_objects(self.location)

    def file(self, name: str) -> ImageFile:
        return ImageFile(name, Remote(self.location, name), 0, 0)


def _list_objects(location: str) -> Listing:
    """As `list_images`, but an object is looked into only if its name has no extension."""
    bucket, files, unread = s3.bucket(location), [], Counter[str]()
    with s3.reaching(location):
        found = {PurePosixPath(entry["path"]): entry for entry in bucket.list().collect()}
        stores = {path.parent for path in found if path.name in ZARR_MARKS} - {PurePosixPath()}
        for path, entry in found.items():
            if any(is_side_file(part.lower()) for part in path.parts) or not stores.isdisjoint(path.parents):
                continue
            key, size, kind = entry["path"], entry["size"], formats.kind_by_suffix(path.suffix)
            if size and not path.suffix:
                head = bucket.get_range(key, start=0, end=min(size, formats.HEAD_BYTES))
                kind = formats.kind_by_content(bytes(head), "")
            if kind in formats.READABLE:
                # S3 keeps whole seconds, so the entity tag fills the rest and tells quick edits apart.
                tag = zlib.crc32(str(entry["e_tag"]).encode()) % 10**9
                modified = int(entry["last_modified"].timestamp()) * 10**9 + tag
                files.append(ImageFile(key, Remote(location, key), size, modified))
            elif kind:
                unread[kind] += 1
    return Listing(sorted(files, key=lambda file: file.name), dict(sorted(unread.items())), [])
