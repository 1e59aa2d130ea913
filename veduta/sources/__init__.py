"""What users bring: folders, buckets and IIIF collections of pictures, and tables about them."""

import os
import re
from collections.abc import Callable
from typing import Protocol

from veduta.paths import user_path
from veduta.sources.bucket import Bucket
from veduta.sources.folder import Folder
from veduta.sources.iiif.library import Library
from veduta.sources.listing import ImageFile, Listing


class Source(Protocol):
    """Where a collection's pictures come from. Its `location` means the same in every worker."""

    location: str

    def listing(self) -> Listing:
        """List the pictures with their versions and facts, and decode none."""

    def file(self, name: str) -> ImageFile:
        """Return the way to the bytes of one that was listed."""


SOURCES: list[tuple[str, Callable[[str], Source]]] = [
    ("s3:/", Bucket),
    ("https?:/", Library),
    (r"(?s).*\.(json|jsonld|txt)$", lambda place: (Folder if user_path(place).is_dir() else Library)(place)),
    ("", Folder),
]
"""The first whose regular expression fits the start of what the user typed is taken."""


def open_source(place: str | os.PathLike[str]) -> Source:
    text = os.fspath(place)
    return next(source(text) for pattern, source in SOURCES if re.match(pattern, text, re.IGNORECASE))
