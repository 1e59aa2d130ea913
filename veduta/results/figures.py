"""The figures of a collection: its pictures, ornaments, initials and stamps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, overload

from veduta.results.records import Match, match_dicts, show_matches
from veduta.text import encodable

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "image", "x", "y", "width", "height", "kind", "score", "page"


@dataclass(frozen=True)
class Figure(Match):
    """One figure in one image. It has the fields of a match, and `Collection.search` takes it as a query.

    Its `score` says from 0 to 1 how sure the finder is, and is 1 for a zone that the user gave.

    Attributes:
        kind: `picture`, `ornament`, `initial` or `stamp`, or the label of the user's zone.
    """

    kind: str = "picture"


@dataclass(frozen=True)
class OfOneKind:
    """Figures as exports take them: some `matches` under the `name` of their kind."""

    name: str
    matches: list[Figure]
    thumbnails: Callable[[int], bytes]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Figures(Sequence[Figure]):
    """Figures as a sequence, in the order of the images' names and pages, and from the top of each down.

    Attributes:
        notes: Warnings, in plain words.
        folder: The folder that was indexed, if it is on this machine. Crops are cut from its files.
        provenance: Veduta's version, the state of each store, and the options that were given.
    """

    _figures: list[Figure]
    notes: list[str]
    folder: str | None = field(default=None, compare=False)
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @overload
    def __getitem__(self, index: int) -> Figure: ...
    @overload
    def __getitem__(self, index: slice) -> Figures: ...
    def __getitem__(self, index: int | slice) -> Figure | Figures:
        if isinstance(index, slice):
            return replace(self, _figures=self._figures[index])
        return self._figures[index]

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        counts = ", ".join(f"{group.name}: {len(group.matches):,}" for group in by_kind(self))
        return f"<Figures ({counts or 'none'})>"

    def where(self, condition: Callable[[Figure], bool]) -> Figures:
        """Those for which a function returns true."""
        return replace(self, _figures=list(filter(condition, self._figures)))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pictures, in types that `json.dumps` takes."""
        shown = *COLUMNS, "image_size", "date", "position", "metadata", "store"
        figures = [{name: fields[name] for name in shown} for fields in match_dicts(self)]
        return {"figures": figures, "notes": list(map(encodable, self.notes)), "provenance": self.provenance}

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each figure, with the columns of the CSV."""
        from veduta.results.datasets import pd, with_facts

        rows = [
            (encodable(figure.image), *figure.box, figure.kind, figure.score, figure.page) for figure in self
        ]
        frame = pd.DataFrame(rows, columns=COLUMNS).astype({"page": "Int64"})
        return with_facts(frame, [figure.facts for figure in self])

    def _repr_html_(self) -> str:
        return show_matches(f"{len(self):,} figures", self, notes=self.notes)


def by_kind(figures: Figures) -> list[OfOneKind]:
    groups: dict[str, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(figure.kind, []).append(figure)

    def group(kind: str, of_kind: list[Figure]) -> OfOneKind:
        return OfOneKind(kind, of_kind, lambda n: of_kind[n].thumbnail(), figures.provenance)

    return [group(kind, groups[kind]) for kind in sorted(groups)]
