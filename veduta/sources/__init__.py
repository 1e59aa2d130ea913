"""What users bring: folders and buckets of pictures, and tables about them."""

import os
import re
from collections.abc import Callable
from typing import Protocol

from veduta.sources.bucket import Bucket
from veduta.sources.folder import Folder
from veduta.sources.listing import ImageFile, Listing


class Source(Protocol):
    """Where a collection's pictures come from. Its `location` means the same in every worker."""

    location: str

    def listing(self) -> Listing:
        """List the pictures with their versions and facts, and decode none."""

    def file(self, name: str) -> ImageFile:
        """Return the way to the bytes of one that was listed."""


SOURCES: list[tuple[str, Callable[[str], Source]]] = [("s3:/", Bucket), ("", Folder)]
"""The first whose regular expression fits the start of what the user typed is taken."""


def open_source(place: str | os.PathLike[str]) -> Source:
    text = os.fspath(place)
    return next(source(text) for pattern, source in SOURCES if re.match(pattern, text, re.IGNORECASE))
