"""Which catalogue a run goes by: the store's, the user's, or one made of the source's own facts."""

from contextlib import suppress
from dataclasses import dataclass, replace

from veduta.errors import DamageError
from veduta.pipeline.build.cataloguing import Moves, tie
from veduta.pipeline.build.rows import Rows
from veduta.sources import catalogue_keys, catalogue_notes
from veduta.sources.catalogue import Catalogue, Choices, choose
from veduta.sources.listing import Listing
from veduta.storage.manifest import Manifest
from veduta.text import plain_path


@dataclass(frozen=True)
class RunTable:
    """The `table` in force. It may have `replaced` the store's, or the user has given the store's `again`."""

    table: Catalogue
    replaced: Catalogue | None = None
    again: Catalogue | None = None
    is_explained: bool = False
    """Whether the summary says how the table was read."""

    def tied(self, moves: Moves) -> tuple[Catalogue, list[str]]:
        """Return the table to store, and the notes on it."""
        table, notes = tie(self.table, moves, self.replaced, self.again)
        if self.is_explained:
            notes += catalogue_notes.notes(replace(table, rows=Rows.of(table).named), moves.present)
        return table, notes


def in_force(
    location: str, old: Manifest | None, listing: Listing, given: Catalogue | None, columns: Choices
) -> RunTable | None:
    """The `given` table, unless the store's own came from the same content and has since followed renames."""
    id, is_chosen = old.catalogue if old else None, bool(given or columns)
    if not (given or listing.facts):
        table = Catalogue.read(location, id) if id else None
        table = choose(table, columns) if columns else table
        return RunTable(table, is_explained=is_chosen) if table else None
    stored = if_whole(location, id)
    if listing.facts:
        found = RunTable(_with_facts(listing, given, stored), replaced=stored)
    elif given and given.source == stored.source:
        found = RunTable(stored, again=given)
    else:
        assert given
        catalogue_keys.check(given, [file.name for file in listing.files])
        found = RunTable(given, replaced=stored)
    table = choose(found.table, columns) if is_chosen else found.table
    assert table
    return replace(found, table=table, is_explained=True)


def if_whole(location: str, stored: str | None) -> Catalogue:
    with suppress(DamageError):
        return Catalogue.read(location, stored)
    return Catalogue((), {})


def _with_facts(listing: Listing, given: Catalogue | None, stored: Catalogue) -> Catalogue:
    """Join what the source says with the user's table: the `given` one, or else the columns that are stored.

    Images that a partial listing lacks keep their rows. One that is not chosen gets no new row.
    """
    facts, chosen = listing.facts or Catalogue((), {}), {plain_path(file.name) for file in listing.files}
    stored = replace(stored, rows=Rows.of(stored).named)
    known = {key: stored.facts(key) for key in stored.rows if listing.partial or key in facts.rows}
    rows = {key: row for key, row in known.items() if key not in facts.rows}
    if given:
        catalogue_keys.check(given, list(facts.rows))
        given = catalogue_keys.place(given, list(facts.rows), list(facts.rows))
    for key in (key for key in facts.rows if key in chosen or key in known):
        kept = {column: text for column, text in known.get(key, {}).items() if column not in facts.columns}
        rows[key] = facts.facts(key) | (given.facts(key) if given else kept)
    return replace(Catalogue.of(rows), chosen=given.chosen if given else stored.chosen)
