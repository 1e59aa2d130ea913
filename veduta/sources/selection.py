"""Choose images by patterns or by a list of names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.sources.listing import Listing
from veduta.sources.patterns import Patterns, chosen, fitting, path_lines, plain_patterns
from veduta.sources.sheets import read_lines
from veduta.sources.side_files import Named, is_side_folder, tops
from veduta.storage.choices import Choice
from veduta.text import encodable, plain_path

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def _naming(include: Patterns, names: set[str]) -> Named:
    """A side folder is named by a listed file in it, or a pattern that spells it out. Wildcards do not do."""
    spelled = [
        top for text in plain_patterns(include) for top in tops(text) if is_side_folder(top.replace("*", ""))
    ]
    themselves = [f"{top}/." for top in spelled]  # and no folder below them
    listed = {top for name in names for top in tops(name)}
    return lambda path: plain_path(path) in listed or bool(fitting(path_lines([f"{path}/."]), themselves)[0])


def listed_paths(files: Files, folder: str, listing: Listing) -> tuple[str, ...]:
    """The paths within the folder that a list names, or a text file with one a line."""
    lines = read_lines(user_path(files)) if isinstance(files, str | os.PathLike) else files or ()
    names = {plain_path(encodable(os.fspath(line)).strip().strip('"')) for line in lines} - {""}
    if not names:
        raise InputError("The list of files is empty, so nothing was changed.")
    held = {plain_path(file.name) for file in listing.files}
    return tuple(sorted({name if name in held else _within(name, folder) for name in names}))


def select(listing: Listing, folder: str, choice: Choice) -> tuple[Listing, list[tuple[str, str]]]:
    """Return the part of a folder's listing that is chosen, and the listed files that it lacks."""
    names = set(choice.files)
    if listing.passed_over and listing.entering:
        named = _naming(choice.include, names)
        listing = listing.entering(named) if any(map(named, listing.passed_over)) else listing
    if not listing.files:
        raise listing.refusal(folder)
    files = [file for file in listing.files if not names or plain_path(file.name) in names]
    if choice.include or choice.exclude:
        lines = path_lines(file.name for file in files)
        files = list(compress(files, chosen(lines, choice.include, choice.exclude)))
    if not files:
        raise InputError(
            f"None of the {len(listing.files):,} images under {folder} is chosen, so nothing was changed. "
            f"They are named like {listing.files[0].name!r}."
        )
    lacking = names - {plain_path(file.name) for file in listing.files} if names else ()
    absent = [(name, "it is listed, but is no image in the folder") for name in sorted(lacking)]
    is_excluded = fitting(path_lines(name for name, _ in listing.skipped), choice.exclude)
    skipped = list(compress(listing.skipped, ~is_excluded))
    return replace(listing, files=files, skipped=skipped), absent


def _within(name: str, folder: str) -> str:
    """A path that is absolute or counts from the working folder, as `find` prints it."""
    prefix = f"{plain_path(folder)}/"
    whole = name if name.startswith(prefix) else plain_path(str(Path(name).absolute()))
    return whole.removeprefix(prefix) if whole.startswith(prefix) else name
