"""What lies among pictures and is none of them: stores, wastebaskets, previews and side files."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

MARKS = frozenset({"zarr.json", ".zgroup", ".zarray", "veduta-project.sqlite"})
"""A folder with one of these is a store or a project, whose pictures are no part of a collection."""
_SIDE_NAMES = {
    *(".documentrevisions-v100", "thumbs.db", ".appledouble", ".ds_store", "__macosx"),
    *(".fseventsd", ".spotlight-v100", ".temporaryitems", "lost+found", "system volume information"),
    *(".git", ".ipynb_checkpoints"),
}
_SIDE_SUFFIXES = (".xmp", ".thm", ".ovr", ".msk")  # The last three hold small copies or masks of an image.

_WASTEBASKETS = (
    *("$recycle.bin", "recycler", "#recycle", "@recycle", "@recycle.bin", ".recycle", ".recycle_bin"),
    *(".trash", ".trashes", ".trash-*", "network trash folder", ".dtrash", "files_trashbin"),
)
_SNAPSHOTS = (
    *(
        "#snapshot",
        ".snapshot",
        ".snapshots",
        "~snapshot",
        "@recently-snapshot",
        "@sharesnap",
        ".zfs",
        ".snap",
    ),
    *(".stversions", ".sync", ".dropbox.cache", ".synologyworkingdirectory", "files_versions"),
    ".picasaoriginals",
)
_PREVIEWS = (
    *("@eadir", ".@__thumb", "@__thumb", "@transcode", ".wdmc", ".thumbnails", ".thumbs", "*.lrdata"),
    *("captureone/cache", "*.photoslibrary/resources", "*.photoslibrary/private", "*.photoslibrary/scopes"),
    *(
        f"*.{library}/{part}"
        for library in ("photolibrary", "aplibrary")
        for part in ("previews", "thumbnails")
    ),
)
_SIDE_FOLDERS = re.compile(
    "|".join(re.escape(name).replace(r"\*", "[^/]*") for name in (*_WASTEBASKETS, *_SNAPSHOTS, *_PREVIEWS))
)

Named = Callable[[str], bool]
"""Whether the user asks for a side folder, given its path."""


def tops(path: str) -> Iterator[str]:
    """The folders above a path, outermost first, and then the path itself."""
    return accumulate(path.split("/"), "{}/{}".format)


def is_side_file(name: str) -> bool:
    return name in _SIDE_NAMES or name.startswith("._") or name.endswith(_SIDE_SUFFIXES)


def is_side_folder(path: str) -> bool:
    """Whether a folder is a wastebasket, or keeps snapshots or previews. Its pictures count only if named."""
    parts = path.lower().split("/")
    return any(_SIDE_FOLDERS.fullmatch("/".join(parts[-n:])) for n in (1, 2))
