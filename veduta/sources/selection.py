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
from veduta.storage.choices import Choice
from veduta.text import encodable, plain_path

Patterns = str | Sequence[str] | None
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def chooser(include: Patterns, exclude: Patterns) -> Callable[[str], bool]:
    """Return whether a path fits a pattern of `include`, if there are any, and none of `exclude`."""
    if not include and not exclude:
        return lambda name: True
    wanted, unwanted = _expression(include or "*"), _expression(exclude or ())
    return lambda name: bool(wanted.match(path := plain_path(name))) and not unwanted.match(path)


def plain_patterns(patterns: Patterns) -> tuple[str, ...]:
    """Check some patterns, and give them one spelling."""
    if not patterns:
        return ()
    listed = patterns if isinstance(patterns, list | tuple) else [patterns]
    for pattern in listed:
        if not isinstance(pattern, str) or not pattern.strip("/"):
            raise InputError(f"A pattern is text such as '*.tif' or 'scans/1904', not {pattern!r}.")
    return tuple(plain_path(encodable(str(pattern))).rstrip("/") for pattern in listed)


def _expression(patterns: Patterns, endings: Sequence[str] = ("", "/*")) -> re.Pattern[str]:
    """A pattern fits a file or a folder above it, at any depth unless it starts with a slash."""
    choices = ["(?!)"]
    for text in plain_patterns(patterns):
        inner = re.sub(r"^/?\*\*/", "", text)
        forms = [inner.replace("**/", folders) for folders in ("", "*/")]
        forms = [f.lstrip("/") for f in forms] if inner.startswith("/") else forms + [f"*/{f}" for f in forms]
        forms += [form.replace("[", "[[]") for form in forms]  # brackets may be part of a name
        choices += [fnmatch.translate(form + below) for form in forms for below in endings]
    return re.compile("|".join(choices), re.IGNORECASE)


def _naming(include: Patterns, names: set[str]) -> Named:
    """A side folder is named by a listed file in it, or a pattern that spells it out. Wildcards do not do."""
    spelled = [
        top for text in plain_patterns(include) for top in tops(text) if is_side_folder(top.replace("*", ""))
    ]
    fitting, listed = _expression(spelled, [""]), {top for name in names for top in tops(name)}
    return lambda path: plain_path(path) in listed or bool(fitting.match(plain_path(path)))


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
    fits, is_allowed = chooser(choice.include, choice.exclude), chooser(None, choice.exclude)

    def is_chosen(name: str) -> bool:
        return fits(name) and (not names or plain_path(name) in names)

    if not (chosen := [file for file in listing.files if is_chosen(file.name)]):
        raise InputError(
            f"None of the {len(listing.files):,} images under {folder} is chosen, so nothing was changed. "
            f"They are named like {listing.files[0].name!r}."
        )
    lacking = names - {plain_path(file.name) for file in listing.files} if names else ()
    absent = [(name, "it is listed, but is no image in the folder") for name in sorted(lacking)]
    skipped = [(name, reason) for name, reason in listing.skipped if is_allowed(name)]
    return replace(listing, files=chosen, skipped=skipped), absent


def _within(name: str, folder: str) -> str:
    """A path that is absolute or counts from the working folder, as `find` prints it."""
    prefix = f"{plain_path(folder)}/"
    whole = name if name.startswith(prefix) else plain_path(str(Path(name).absolute()))
    return whole.removeprefix(prefix) if whole.startswith(prefix) else name
