"""Tie the rows of the user's table to images, and keep them tied as files come, go and are renamed."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from veduta.errors import DamageError, InputError
from veduta.images.exif import Origin
from veduta.pipeline.snapshot.changes import Changes
from veduta.sources.catalogue import Catalogue
from veduta.text import plain_path


def in_force(location: str, stored: str | None, given: Catalogue | None) -> Catalogue | None:
    """The given table, unless the store's own came from the same content and has since followed renames."""
    if given is None:
        return Catalogue.read(location, stored) if stored else None
    with suppress(DamageError):
        if (kept := Catalogue.read(location, stored)).source == given.source:
            return kept
    return given


def check(table: Catalogue, images: Collection[str]) -> None:
    """Refuse a new table that is ambiguous for these images, or fits none."""
    paths = set(map(plain_path, images))
    named = _by_file_name(table, paths, paths)
    if shared := [name for name, owners in named.items() if len(owners) > 1]:
        raise InputError(
            f"The metadata name {shared[0]}, and {len(named[shared[0]])} files have that name. Give its path."
        )
    if not named and paths.isdisjoint(table.rows):
        raise InputError(
            f"No row of the metadata names an image. The first has {next(iter(table.rows))!r}, and images "
            f"are named from the indexed folder, like {min(images)!r}."
        )


def tie(table: Catalogue, images: Collection[str], changes: Changes, fresh: bool) -> Catalogue:
    """Key the rows by path. A row follows a renamed file, unless a `fresh` table says otherwise."""
    paths, rows = set(map(plain_path, images)), dict(table.rows)
    for new, old in (map(plain_path, pair) for pair in changes.renamed.items()):
        if old in table.rows and not (fresh and (new in table.rows or old in paths)):
            rows[new] = table.rows[old]
            if old not in paths:
                del rows[old]
    arrived = paths if fresh else set(map(plain_path, [*changes.new, *changes.renamed]))
    for name, owners in _by_file_name(replace(table, rows=rows), paths, arrived).items():
        if len(owners) == 1:
            rows[owners[0]] = rows.pop(name)
    return replace(table, rows=rows)


def warnings(table: Catalogue, images: Collection[str]) -> list[str]:
    """Name the rows that have no image, and the values that no filter can use."""
    paths, found = set(map(plain_path, images)), []
    if strays := [key for key in table.rows if key not in paths]:
        found.append(f"Rows of the metadata that name no image: {len(strays):,}, such as {strays[0]}.")
    forms = "1904 or 1904-02-28", "45.434", "12.339"
    for n, (column, form) in enumerate(zip(table.origin_columns, forms, strict=True)):
        values = ((table.facts(key).get(column), table.origin(key, Origin())[n]) for key in table.rows)
        if unread := [text for text, read in values if text and str(read) in ("", "nan")]:
            found.append(
                f"Values of {column} that are unclear, and pass no filter: {len(unread):,}, such as "
                f"{unread[0]!r}. Write them like {form}."
            )
    return found


def _by_file_name(table: Catalogue, paths: set[str], candidates: set[str]) -> dict[str, list[str]]:
    """For each key that is no image's path, the candidates of that file name that have no row."""
    named = defaultdict(list)
    for path in sorted(candidates - table.rows.keys()):
        if (name := path.rpartition("/")[2]) in table.rows and name not in paths:
            named[name].append(path)
    return named
