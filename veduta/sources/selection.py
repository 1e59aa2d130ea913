"""Choose images by patterns or by a list of names."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.sources.listing import Listing
from veduta.sources.sheets import read_lines
from veduta.sources.side_files import Named, is_side_folder, tops
from veduta.text import encodable, plain_path

Patterns = str | Sequence[str] | None
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def chooser(include: Patterns, exclude: Patterns) -> Callable[[str], bool]:
    """Return whether a path fits a pattern of `include`, if there are any, and none of `exclude`."""
    if not include and not exclude:
        return lambda name: True
    wanted, unwanted = _expression(include or "*"), _expression(exclude or ())
    return lambda name: bool(wanted.match(path := plain_path(name))) and not unwanted.match(path)


def _plain(patterns: Patterns) -> list[str]:
    listed = patterns if isinstance(patterns, list | tuple) else [patterns]
    for pattern in listed:
        if not isinstance(pattern, str) or not pattern.strip("/"):
            raise InputError(f"A pattern is text such as '*.tif' or 'scans/1904', not {pattern!r}.")
    return [plain_path(encodable(str(pattern))).rstrip("/") for pattern in listed]


def _expression(patterns: Patterns, endings: Sequence[str] = ("", "/*")) -> re.Pattern[str]:
    """A pattern fits a file or a folder above it, at any depth unless it starts with a slash."""
    choices = ["(?!)"]
    for text in _plain(patterns):
        inner = re.sub(r"^/?\*\*/", "", text)
        forms = [inner.replace("**/", folders) for folders in ("", "*/")]
        forms = [f.lstrip("/") for f in forms] if inner.startswith("/") else forms + [f"*/{f}" for f in forms]
        forms += [form.replace("[", "[[]") for form in forms]  # brackets may be part of a name
        choices += [fnmatch.translate(form + below) for form in forms for below in endings]
    return re.compile("|".join(choices), re.IGNORECASE)


def _naming(include: Patterns, names: set[str]) -> Named:
    """A side folder is named by a listed file in it, or a pattern that spells it out. Wildcards do not do."""
    spelled = [
        top for text in _plain(include or ()) for top in tops(text) if is_side_folder(top.replace("*", ""))
    ]
    fitting, listed = _expression(spelled, [""]), {top for name in names for top in tops(name)}
    return lambda path: plain_path(path) in listed or bool(fitting.match(plain_path(path)))


def select(
    listing: Listing, folder: str, include: Patterns, exclude: Patterns, files: Files
) -> tuple[Listing, list[tuple[str, str]]]:
    """Return the part of a folder's listing that is chosen, and the listed files that it lacks."""
    lines = read_lines(user_path(files)) if isinstance(files, str | os.PathLike) else files or ()
    names = {plain_path(encodable(os.fspath(line)).strip().strip('"')) for line in lines} - {""}
    if listing.passed_over and listing.entering:
        named = _naming(include, names | {_within(name, folder) for name in names})
        listing = listing.entering(named) if any(map(named, listing.passed_over)) else listing
    if not listing.files:
        raise listing.refusal(folder)
    fits, absent = chooser(include, exclude), []
    chosen = [file for file in listing.files if fits(file.name)]
    if files is not None:
        held = {plain_path(file.name) for file in listing.files}
        names = {name if name in held else _within(name, folder) for name in names}
        absent = [(name, "it is listed, but is no image in the folder") for name in sorted(names - held)]
        chosen = [file for file in chosen if plain_path(file.name) in names]
    if not chosen:
        raise InputError(
            f"None of the {len(listing.files):,} images under {folder} is chosen, so nothing was changed. "
            f"They are named like {listing.files[0].name!r}."
        )
    unwanted = chooser(None, exclude)
    return replace(
        listing, files=chosen, skipped=[entry for entry in listing.skipped if unwanted(entry[0])]
    ), absent


def _within(name: str, folder: str) -> str:
    """A path that is absolute or counts from the working folder, as `find` prints it."""
    prefix = f"{plain_path(folder)}/"
    whole = name if name.startswith(prefix) else plain_path(str(Path(name).absolute()))
    return whole.removeprefix(prefix) if whole.startswith(prefix) else name
