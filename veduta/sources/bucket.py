"""The image files under a prefix in a bucket."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from veduta.errors import ImageError
from veduta.images import formats
from veduta.sources.listing import ImageFile, Listing
from veduta.sources.side_files import MARKS, Named, is_side_file, is_side_folder, tops
from veduta.storage.files import aws, s3
from veduta.storage.files.places import locate
from veduta.text import printable

_ODD_KEY = re.compile(r"(^|/)\.{0,2}(/|$)|[\x00-\x1f\x7f]")
_ODD = "its key has an empty part, a part of dots or a control character; rename it"


@dataclass(frozen=True)
class Remote:
    """An object, which is copied to a local file to be read."""

    location: str
    key: str

    def fetch(self, folder: Path) -> Path:
        path = folder / f"image{PurePosixPath(self.key).suffix[:16]}"

        def copy(bucket: Any) -> None:
            with path.open("wb") as file:
                file.writelines(bucket.get(self.key).stream())

        with _one_object():
            s3.read(self.location, copy)
        return path


class Bucket:
    """A prefix in an S3 bucket."""

    def __init__(self, place: str) -> None:
        self.location = locate(place)

    def listing(self) -> Listing:
        return _list_objects(self.location)

    def file(self, name: str) -> ImageFile:
        return ImageFile(name, Remote(self.location, name), 0, 0)


@contextmanager
def _one_object() -> Iterator[None]:
    """What fails for one object costs only that object."""
    try:
        yield
    except FileNotFoundError:  # obstore lists /a.jpg and a.jpg/ as a.jpg.
        raise ImageError("the file does not exist, or its key begins or ends with a slash") from None
    except s3.ArchivedError:
        raise ImageError("the object is archived, and must be restored first") from None
    except s3.DeniedError:
        raise ImageError("access to the object is denied") from None


def _list_objects(location: str, named: Named = lambda path: False) -> Listing:
    """As `list_images`, but an object is looked into only if its name has no extension."""
    found = {entry["path"]: entry for entry in _entries(location)}
    stores = {key.rpartition("/")[0] for key in found if key.rpartition("/")[2] in MARKS} - {""}
    files, unread, skipped, passed_over = [], Counter[str](), [], set()

    @cache
    def enters(folder: str) -> bool:
        for top in tops(folder):
            if is_side_folder(top) and not named(top):
                passed_over.add(top)
                return False
            if top in stores or is_side_file(top.rpartition("/")[2].lower()):
                return False
        return True

    for key, entry in sorted(found.items()):
        folder, _, name = key.rpartition("/")
        if enters(folder) and not is_side_file(name.lower()):
            try:
                kind = _kind(location, key, entry["size"])
            except ImageError as error:
                skipped.append((printable(key), str(error)))
                continue
            if kind in formats.READABLE:
                # S3 keeps whole seconds, so the entity tag fills the rest and tells quick edits apart.
                tag = zlib.crc32(str(entry["e_tag"]).encode()) % 10**9
                modified = int(entry["last_modified"].timestamp()) * 10**9 + tag
                files.append(ImageFile(key, Remote(location, key), entry["size"], modified))
            elif kind:
                unread[kind] += 1
    again = partial(_list_objects, location)
    return Listing(files, dict(sorted(unread.items())), skipped, None, tuple(sorted(passed_over)), again)


def _kind(location: str, key: str, size: int) -> str | None:
    suffix = PurePosixPath(key).suffix
    kind, unknown = formats.kind_by_suffix(suffix.strip()), size and not suffix
    if _ODD_KEY.search(key) and (unknown or kind in formats.READABLE):
        raise ImageError(_ODD)
    if not unknown:
        return kind
    with _one_object():
        head = s3.read(
            location, lambda bucket: bucket.get_range(key, start=0, end=min(size, formats.HEAD_BYTES))
        )
    return formats.kind_by_content(bytes(head), "")


def _entries(location: str) -> list[Mapping[str, Any]]:
    try:
        return list(s3.read(location, lambda bucket: bucket.list().collect()))
    except s3.OddKeyError as refusal:
        try:
            return list(_entries_by_botocore(location))
        except Exception:  # Its errors can quote the access key, and the refusal says what to do.
            raise refusal from None


def _entries_by_botocore(location: str) -> Iterator[Mapping[str, Any]]:
    """obstore drops a whole page of a listing for one key that it cannot hold, and offers no way round."""
    import botocore.config

    name, _, prefix = location.removeprefix(s3.SCHEME).partition("/")
    prefix, account = prefix and f"{prefix.rstrip('/')}/", aws.account()
    settings = botocore.config.Config(
        signature_version=None if account.credentials else botocore.UNSIGNED,
        connect_timeout=s3.SILENCE_SECONDS,
        read_timeout=s3.SILENCE_SECONDS,
    )
    client = account.session.create_client(
        "s3", region_name=account.region, endpoint_url=account.endpoint, config=settings
    )
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=name, Prefix=prefix):
        for entry in page.get("Contents", ()):
            yield {
                "path": entry["Key"].removeprefix(prefix).removesuffix("/"),
                "size": entry["Size"],
                "e_tag": entry.get("ETag"),
                "last_modified": entry["LastModified"],
            }
