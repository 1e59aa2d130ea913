"""Find the images that a table's keys name: by path or file name, with or without extension, or by folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from veduta.errors import InputError
from veduta.sources.catalogue import Catalogue, folders, merged, stem
from veduta.text import folded, plain_path

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|file:/")


def check(table: Catalogue, images: Collection[str]) -> None:
    """Refuse a new table that is ambiguous for these images, or fits none."""
    paths = set(map(plain_path, images))
    table = _rebased(table, paths)
    named = _named(table, paths, paths)
    for key, owners in named.items():
        if not _one_picture(owners):
            raise InputError(
                f"The metadata name {key}, and {len(owners)} files have that name, such as {owners[0]} and "
                f"{owners[-1]}. Give its path."
            )
    if not named and len(strays(table, paths)) == len(table.rows):
        raise InputError(
            f"No row of the metadata names an image. The first has {next(iter(table.rows))!r}, and images "
            f"are named from the indexed folder, like {min(images)!r}."
        )


def place(table: Catalogue, images: Collection[str], arrived: Collection[str]) -> Catalogue:
    """Give each image that a key names a row under its own path. A folder's row stays, for later images."""
    paths, new = set(map(plain_path, images)), set(map(plain_path, arrived))
    if new >= paths:
        table = _rebased(table, paths)
    rows = dict(table.rows)
    for key, owners in _named(table, paths, new).items():
        if _one_picture(owners):
            rows.update(dict.fromkeys(owners, rows.pop(key)))
    if above := {_folder(key): row for key, row in rows.items() if key not in paths}:
        for path in paths:
            if inherited := [above[folder] for folder in folders(folded(path)) if folder in above]:
                rows[path] = merged([rows.get(path, inherited[0]), *inherited]) or ()
    return replace(table, rows=rows)


def strays(table: Catalogue, paths: set[str]) -> list[str]:
    """The keys that are the path neither of an image nor of a folder that holds one."""
    if not (keys := [key for key in table.rows if key not in paths]):
        return []
    nearest = {path[: path.rfind("/") + 1] for path in paths}
    known = {folded(folder) for path in nearest for folder in folders(path)}
    return [key for key in keys if _folder(key) not in known]


def _rebased(table: Catalogue, paths: set[str]) -> Catalogue:
    """Make the keys relative, if all are absolute paths from when the indexed folder was somewhere else.

    That place is the one under which they name the most images. If two places tie, neither is taken.
    """
    if not all(map(_ABSOLUTE.match, table.rows)):
        return table
    places = Counter(
        key[: slash.end()]
        for key in table.rows
        for slash in re.finditer("/", key)
        if key[slash.end() :] in paths
    )
    best = places.most_common(2)
    if not best or (len(best) == 2 and best[0][1] == best[1][1]):
        return table
    root = best[0][0]
    rows = {key.removeprefix(root): row for key, row in table.rows.items()}
    remark = f"The metadata name files in {root}, which is taken to be the indexed folder."
    return replace(table, rows=rows, remarks=(*table.remarks, remark))


def _named(table: Catalogue, paths: set[str], arrived: set[str]) -> dict[str, list[str]]:
    """For each stray key, the images without a row that it fits most closely.

    A whole name may be that of a file that is gone, so it fits only an image that has just arrived.
    """
    exact = {key: key for key in strays(table, paths)}
    fits: dict[str, list[tuple[int, str]]] = defaultdict(list)
    alike = {folded(key): key for key in exact}
    for path in sorted(paths - table.rows.keys()) if exact else ():
        for offset, keys in enumerate((exact, alike)):
            whole = folded(path) if offset else path
            name = whole.rpartition("/")[2]
            forms = (
                (whole, stem(whole), name, stem(name))
                if path in arrived
                else ("", stem(whole), "", stem(name))
            )
            if ranks := [n for n, form in enumerate(forms) if form in keys]:
                fits[keys[forms[ranks[0]]]].append((2 * ranks[0] + offset, path))
                break
    closest = {key: min(found)[0] for key, found in fits.items()}
    return {key: [path for rank, path in found if rank == closest[key]] for key, found in fits.items()}


def _one_picture(owners: list[str]) -> bool:
    """Files that differ only in their extension are forms of one picture."""
    return len(owners) == 1 or len(set(map(stem, owners))) == 1


def _folder(key: str) -> str:
    return folded(key).rstrip("/")
