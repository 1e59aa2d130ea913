"""Keep the rows of the user's table with their pictures, as files come, go and are renamed.

A row is keyed by its image's path. When a picture leaves a path, its row is also parked under the key
`sha256:DIGEST:PATH`, where the same bytes find it again under any name, in any later run.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from veduta.errors import DamageError
from veduta.pipeline.snapshot.changes import pair_names
from veduta.sources import catalogue_keys, catalogue_notes
from veduta.sources.catalogue import Catalogue
from veduta.sources.listing import Listing
from veduta.storage.shards import ImageRecord
from veduta.text import plain_path

_PARKED = re.compile(r"sha256:([0-9a-f]{64}):(.+)", re.DOTALL)
_Parked = dict[tuple[str, str], tuple[str, ...]]
"""Rows by path and digest."""


@dataclass(frozen=True)
class Moves:
    """What a run did: each image's digest by its path, `before` and `after`.

    `present` are the paths that hold a file, whether or not it is chosen and readable. `alike` says whether
    the picture of a digest from before looks like that of a digest from after.
    """

    before: Mapping[str, str]
    after: Mapping[str, str]
    present: Collection[str]
    alike: Callable[[str, str], bool]
    earlier: Collection[tuple[str, str]] = ()
    """The path and digest of pictures that the store has, but that left in this run or an earlier one."""


def digests(images: Iterable[ImageRecord]) -> dict[str, str]:
    return {plain_path(record.name): record.digest for record in images}


def in_force(location: str, stored: str | None, given: Catalogue | None) -> Catalogue | None:
    """The given table, unless the store's own came from the same content and has since followed renames."""
    if given is None:
        return Catalogue.read(location, stored) if stored else None
    kept = if_whole(location, stored)
    return kept if kept.source == given.source else given


def with_facts(listing: Listing, given: Catalogue | None, stored: Catalogue) -> Catalogue:
    """Join what the source says with the user's table: the `given` one, or else the columns that are stored.

    Images that a partial listing lacks keep their rows.
    """
    facts = listing.facts or Catalogue((), {})
    known = {key: stored.facts(key) for key in _split(stored)[0] if listing.partial or key in facts.rows}
    rows = {key: row for key, row in known.items() if key not in facts.rows}
    if given:
        catalogue_keys.check(given, list(facts.rows))
        given = catalogue_keys.place(given, list(facts.rows), list(facts.rows))
    for key in facts.rows:
        kept = {column: text for column, text in known.get(key, {}).items() if column not in facts.columns}
        rows[key] = facts.facts(key) | (given.facts(key) if given else kept)
    return replace(Catalogue.of(rows), chosen=given.chosen if given else stored.chosen)


def if_whole(location: str, stored: str | None) -> Catalogue:
    with suppress(DamageError):
        return Catalogue.read(location, stored)
    return Catalogue((), {})


def tie(table: Catalogue, moves: Moves, replaced: Catalogue | None = None) -> tuple[Catalogue, list[str]]:
    """Move the rows with their pictures. Also return the new pictures that did not get their name's row.

    A table that has just `replaced` another has the last word on each file that is there.
    """
    before, after, present, fresh = moves.before, moves.after, moves.present, replaced is not None
    rows, parked = _split(table)
    if replaced is not None:
        parked = {
            k: row for k, row in _split(replaced)[1].items() if k[0] not in present and rows.get(k[0]) == row
        }
    left = {(path, digest) for path, digest in before.items() if after.get(path) != digest}
    left = {(path, digest) for path, digest in left if not (fresh and path in present)}
    arrived = {path: digest for path, digest in after.items() if before.get(path) != digest}
    parked |= {(path, digest): rows[path] for path, digest in left if path in rows}
    # A row may also have stayed under its path: by release 0.2.0, or in a table that came meanwhile.
    wanted = set(arrived.values())
    stayed = (key for key in moves.earlier if key[1] in wanted and key[0] not in present and key[0] in rows)
    parked = {key: rows[key[0]] for key in stayed} | parked
    held = {(digest, rows.get(path)) for path, digest in before.items()}

    def urgency(key: tuple[str, str]) -> tuple:
        return key not in left, (key[1], parked.get(key)) in held and key not in left, key[0] in after, key

    sources = pair_names(sorted(left | parked.keys(), key=urgency), arrived)
    renamed = {(old, arrived[new]) for new, old in sources.items()} & left
    for path, digest in renamed:  # what now has such a name is another picture, unless it is this one edited
        if path in after and not moves.alike(digest, after[path]):
            rows.pop(path, None)
    for (path, _), row in parked.items():
        if path not in present and rows.get(path) == row:
            del rows[path]
    for new, old in sources.items():
        if (old, arrived[new]) in parked and not (fresh and new in rows):
            rows[new] = parked[old, arrived[new]]
    for key in arrived.items():
        parked.pop(key, None)
    # A rename may have been a copy in one run, and a removal in this one.
    rowless = {path: digest for path, digest in after.items() if path not in rows}
    gone = sorted(key for key in (left & parked.keys()) - renamed if key[0] not in present)
    rows |= {new: parked[old, after[new]] for new, old in pair_names(gone, rowless).items()}
    # A picture may have been edited while it was away.
    for (path, digest), row in parked.items():
        if path in arrived and path not in rows and moves.alike(digest, arrived[path]):
            rows[path] = row
    table = catalogue_keys.place(replace(table, rows=rows), list(after), list(after if fresh else arrived))
    return _joined(table, parked), sorted(({path for path, _ in parked} & arrived.keys()) - table.rows.keys())


def tidied(table: Catalogue, images: Mapping[str, str]) -> Catalogue:
    """Drop the parked rows that their pictures have under another name. `images` has each one's digest."""
    rows, parked = _split(table)
    held = {(digest, rows.get(path)) for path, digest in images.items()}
    return _joined(
        replace(table, rows=rows), {k: row for k, row in parked.items() if (k[1], row) not in held}
    )


def notes(table: Catalogue, images: Collection[str]) -> list[str]:
    return catalogue_notes.notes(replace(table, rows=_split(table)[0]), images)


def _split(table: Catalogue) -> tuple[dict[str, tuple[str, ...]], _Parked]:
    rows, parked = {}, {}
    for key, row in table.rows.items():
        if found := _PARKED.fullmatch(key):
            parked[found[2], found[1]] = row
        else:
            rows[key] = row
    return rows, parked


def _joined(table: Catalogue, parked: _Parked) -> Catalogue:
    keyed = {f"sha256:{digest}:{path}": row for (path, digest), row in parked.items()}
    return replace(table, rows={**table.rows, **keyed})
