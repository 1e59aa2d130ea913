"""Keep the rows of the user's table with their pictures, as files come, go and are renamed.

A row is keyed by its image's path. When a picture leaves a path, its row is parked with the file's digest.
There the same picture finds it again, under any name and in any later run, and no other picture does.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from veduta.pipeline.build.rows import File, Rows
from veduta.pipeline.snapshot.changes import pair_names
from veduta.sources import catalogue_keys
from veduta.sources.catalogue import Catalogue, folders
from veduta.storage.shards import ImageRecord
from veduta.text import folded, plain_path


@dataclass(frozen=True)
class Moves:
    """What a run did: each file's digest by its path, `before` and `after`."""

    before: Mapping[str, str]
    after: Mapping[str, str]
    present: Collection[str]
    """The paths that hold a file, whether or not it is chosen and readable."""
    predecessors: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For a digest, those of earlier files that showed the same."""
    departed: Collection[File] = ()
    """The files that the store still has, but that left in this run or an earlier one."""
    excluded: Collection[str] = ()
    """The paths that hold a file that is not chosen."""

    @property
    def arrived(self) -> dict[str, str]:
        return {path: digest for path, digest in self.after.items() if self.before.get(path) != digest}


def digests(images: Iterable[ImageRecord]) -> dict[str, str]:
    return {plain_path(record.name): record.digest for record in images}


def tie(
    table: Catalogue, moves: Moves, replaced: Catalogue | None = None, again: Catalogue | None = None
) -> tuple[Catalogue, list[str]]:
    """Move the rows with their pictures, and say which images get none though their names had one.

    A table that has just `replaced` another has the last word on each file that is there. One that is only
    given `again` supplies the rows that a compaction erased.
    """
    rows, arrived, is_new = Rows.of(table), moves.arrived, replaced is not None
    if replaced is not None:
        rows.inherit(Rows.of(replaced), moves.present)
    rows.unseal(set(arrived.values()))
    left = {file for file in moves.before.items() if moves.after.get(file[0]) != file[1]}
    left = {(path, digest) for path, digest in left if not (is_new and path in moves.present)}
    _park(rows, left, moves)
    for path, source in _sources(rows, left, moves).items():
        if not (is_new and path in rows.named):
            rows.named[path] = rows.parked[source]
    for file in arrived.items():
        rows.parked.pop(file, None)

    paths = list(moves.after)
    placed = catalogue_keys.place(replace(table, rows=rows.named), paths, paths if is_new else list(arrived))
    if moves.excluded:
        placed = catalogue_keys.place(placed, moves.present, moves.excluded)
    rows.named = dict(placed.rows)
    erased = rows.restore(paths, again and catalogue_keys.place(again, paths, paths))
    denied = sorted(path for path in rows.vacated(arrived) if path not in rows.named)
    return rows.table(table, _excluded_keys(rows, moves)), _rowless(denied, erased)


def _park(rows: Rows, left: Collection[File], moves: Moves) -> None:
    """Take the rows of the pictures that left from under their paths."""
    for path, digest in left:
        if path in rows.named:
            rows.parked[path, digest] = rows.named.pop(path)
    # A table that came while a picture was away has its row under the old path, as has a store of 0.2.0.
    returning = set(moves.arrived.values())
    for path, digest in [*moves.departed, *rows.parked]:
        if digest in returning and path not in moves.present and path in rows.named:
            rows.parked[path, digest] = rows.named[path]
    for (path, _), row in rows.parked.items():
        if path not in moves.present and rows.named.get(path) == row:
            del rows.named[path]


def _sources(rows: Rows, left: Collection[File], moves: Moves) -> dict[str, File]:
    """For each path that is due a parked row, the file that left that row."""
    arrived, in_use = moves.arrived, {(digest, rows.named.get(path)) for path, digest in moves.after.items()}

    def urgency(file: File) -> tuple:
        """Among copies, one that has just left goes first, and one whose row is still in use goes last."""
        is_used = file not in left and (file[1], rows.parked.get(file)) in in_use
        return file not in left, is_used, file[0] in moves.after, file

    renamed = pair_names(sorted({*left, *rows.parked}, key=urgency), arrived)
    sources = {path: (old, arrived[path]) for path, old in renamed.items()}
    # A rename may have been a copy in one run, and a removal in this one.
    rowless = {path: digest for path, digest in moves.after.items() if path not in rows.named}
    rowless = {path: digest for path, digest in rowless.items() if sources.get(path) not in rows.parked}
    gone = sorted(file for file in {*left} - {*sources.values()} if file[0] not in moves.present)
    sources |= {path: (old, rowless[path]) for path, old in pair_names(gone, rowless).items()}
    sources = {path: file for path, file in sources.items() if file in rows.parked}

    by_digest = defaultdict(list)
    for file in rows.parked:
        by_digest[file[1]].append(file)
    for path in arrived.keys() - sources.keys():
        if files := [file for old in moves.predecessors.get(arrived[path], ()) for file in by_digest[old]]:
            sources[path] = min(files, key=lambda file: (file[0] != path, urgency(file)))
    return sources


def _excluded_keys(rows: Rows, moves: Moves) -> set[str]:
    """The paths of the excluded files, and the keys of the folders that hold no other."""
    if not moves.excluded:
        return set()
    shut, taken = (
        {folder for path in paths for folder in folders(folded(path))}
        for paths in (moves.excluded, moves.after)
    )
    return {*moves.excluded, *(key for key in rows.named if folded(key).rstrip("/") in shut - taken)}


def _rowless(denied: list[str], erased: list[str]) -> list[str]:
    notes = []
    if denied:
        notes.append(
            "New pictures under the name of one that left, whose row of the metadata they do not take: "
            f"{len(denied):,}, such as {denied[0]}. To give them one, edit the table and give it again."
        )
    if erased:
        notes.append(
            f"Images whose row of the metadata was erased while they were excluded: {len(erased):,}, "
            f"such as {erased[0]}. To restore it, give --metadata again."
        )
    return notes
