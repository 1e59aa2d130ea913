"""What repeats in a collection."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TYPE_CHECKING, Any, overload

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results import notebook
from veduta.results.records import Match, match_dicts, pictured, show_matches
from veduta.text import encodable

if TYPE_CHECKING:
    import pandas as pd

MOST_COMPARED = 1000
"""Impressions of one motif that can be compared with each other."""


@dataclass(frozen=True)
class Motif:
    """One figure, and where it appears. `Collection.search` takes it as a query.

    Attributes:
        number: Its rank, from 1.
        matches: Its impressions, earliest first. The undated come last, best first. A match's score is
            that of its best pair, where 1 is just enough, and its transform starts from the motif's `box`.
        box: The figure's own frame.
        thumbnails: Given an index into `matches`, reads a reduced JPEG of that whole image from the store.
        provenance: Veduta's version, the state of the store, and the options that were given.
        key: What the motif is known by, whatever its number.
        label: The name that the scholar has given it.
        offered: New impressions of a named motif that wait for review, the most doubtful first.
    """

    number: int
    matches: list[Match]
    box: Box
    thumbnails: Callable[[int], bytes] = field(compare=False)
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)
    key: str = field(default="", compare=False)
    label: str | None = None
    offered: list[Match] = field(default_factory=list)

    def __post_init__(self) -> None:
        pictured(self.matches, self.thumbnails)

    def _repr_html_(self) -> str:
        return show_matches(self.title, self.matches)

    @property
    def name(self) -> str:
        """What exports call it."""
        return self.label or f"motif {self.number}"

    @property
    def title(self) -> str:
        return f"Motif {self.number}" + (f": {self.label}" if self.label else "")

    @property
    def score(self) -> float:
        """The median of its matches' scores."""
        return median(match.score for match in self.matches)

    def __repr__(self) -> str:
        return f"Motif(number={self.number}, matches={len(self.matches)}, first={self.matches[0].image!r})"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pictures, in types that `json.dumps` takes."""
        about = {"motif": self.number, "score": self.score, "box": self.box._asdict()}
        about |= {"matches": match_dicts(self.matches)}
        return about | {"name": self.label, "offered": match_dicts(self.offered)}


@dataclass(frozen=True)
class Motifs(Sequence[Motif]):
    """The motifs of a collection, as a sequence with the best first.

    Attributes:
        copies: Each set of images that are whole copies of one picture, the largest first.
        notes: Warnings, in plain words.
        pairs: Where the verified pairs are kept, for `xarray.open_zarr`.
        provenance: As for each motif.
    """

    _motifs: list[Motif]
    copies: list[list[str]]
    notes: list[str]
    pairs: str = field(compare=False)
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @overload
    def __getitem__(self, index: int) -> Motif: ...
    @overload
    def __getitem__(self, index: slice) -> Motifs: ...
    def __getitem__(self, index: int | slice) -> Motif | Motifs:
        return replace(self, _motifs=self._motifs[index]) if isinstance(index, slice) else self._motifs[index]

    def __len__(self) -> int:
        return len(self._motifs)

    def __repr__(self) -> str:
        return f"Motifs(motifs={len(self)}, copies={len(self.copies)})"

    def called(self, name: int | str) -> Motif:
        """Return the motif that has this number, name or key."""
        for motif in self:
            if str(name) in (str(motif.number), motif.label, motif.key):
                return motif
        what = f"number {name}" if str(name).isdecimal() else f"name {name!r}"
        raise InputError(f"The last discovery has {len(self):,} motifs, and no {what}.")

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pictures, in types that `json.dumps` takes."""
        return {
            "motifs": [motif.to_dict() for motif in self],
            "copies": [list(map(encodable, names)) for names in self.copies],
            "notes": list(map(encodable, self.notes)),
            "provenance": self.provenance,
        }

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each match of each motif, with the columns of the CSV."""
        from veduta.results.datasets import match_frame

        return match_frame(("motif",), [((m.number,), match) for m in self for match in m.matches])

    def _repr_html_(self) -> str:
        first = self[: notebook.ROWS]
        rows = [show_matches(motif.title, motif.matches, notebook.ROWS) for motif in first]
        return "".join(rows) + notebook.show("", [], [*self.notes, f"{len(self):,} motifs in all."])
