"""What lies among pictures and is none of them: stores, wastebaskets, previews and side files."""

ZARR_MARKS = frozenset({"zarr.json", ".zgroup", ".zarray"})
_SIDE_NAMES = {
    *("$recycle.bin", "#recycle", ".trash", ".trashes", "#snapshot", ".snapshot", ".documentrevisions-v100"),
    *(".@__thumb", ".thumbnails", "@eadir", "thumbs.db", ".appledouble", ".ds_store", "__macosx"),
    *(".fseventsd", ".spotlight-v100", ".temporaryitems", "lost+found", "system volume information"),
    *(".git", ".ipynb_checkpoints"),
}
_SIDE_PREFIXES = ("._", ".trash-")
_SIDE_SUFFIXES = (".xmp", ".thm", ".ovr", ".msk")  # The last three hold small copies or masks of an image.


def is_side_file(name: str) -> bool:
    return name in _SIDE_NAMES or name.startswith(_SIDE_PREFIXES) or name.endswith(_SIDE_SUFFIXES)
