"""Who shared what: the values of a column, such as books or printers, joined by their motifs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from veduta.results import notebook
from veduta.results.motifs import Motif
from veduta.results.records import Match
from veduta.text import folded, values

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

_NO_VALUE = re.compile(
    r"[\[(]?(\W*|n/?a|null|none|unknown|anonymous|anon|s\.? ?[lnd]|[no]\. ?[dpo]|sine (nomine|loco)"
    r"|inconnue?|unbekannt|.*\bnot (available|found|identified|known|stated)\b.*)\.?[\])]?\.?"
)
"""What catalogues write where they have nothing to say. It joins nobody."""


class Link(NamedTuple):
    """Two values of a column, how many `motifs` they share, and the `weight` of those.

    A motif that n values have weighs 1 / (n - 1), so a rare one counts for more than a common one.
    """

    source: str
    target: str
    motifs: int
    weight: float


class Use(NamedTuple):
    """The impressions of a motif that one value has, as indexes into its matches."""

    motif: Motif
    impressions: list[int]


@dataclass(frozen=True, repr=False)
class Links(Sequence[Link]):
    """The links between the values of a column, as a sequence with the heaviest first.

    Attributes:
        by: The column.
        uses: For each value, the motifs that it has.
        notes: Warnings, in plain words.
        provenance: That of the motifs.
    """

    by: str
    _links: list[Link]
    uses: dict[str, list[Use]] = field(compare=False)
    notes: list[str]
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @overload
    def __getitem__(self, index: int) -> Link: ...
    @overload
    def __getitem__(self, index: slice) -> list[Link]: ...
    def __getitem__(self, index: int | slice) -> Link | list[Link]:
        return self._links[index]

    def __len__(self) -> int:
        return len(self._links)

    def __iter__(self) -> Iterator[Link]:
        return iter(self._links)

    def __repr__(self) -> str:
        return f"Links(by={self.by!r}, values={len(self.uses)}, links={len(self)})"

    def behind(self, link: Link) -> list[tuple[Motif, list[Match], list[Match]]]:
        """Each motif that a link's values share, with its impressions in the source and in the target."""
        others, shared = {use.motif.number: use.impressions for use in self.uses[link.target]}, []
        for motif, impressions in self.uses[link.source]:
            if motif.number in others and len(_images(motif, [*impressions, *others[motif.number]])) > 1:
                in_source = [motif.matches[n] for n in impressions]
                shared.append((motif, in_source, [motif.matches[n] for n in others[motif.number]]))
        return shared

    def to_dataframe(self) -> pd.DataFrame:
        """With the columns of the CSV."""
        from veduta.results.datasets import pd

        return pd.DataFrame(self._links, columns=Link._fields)

    def to_networkx(self) -> nx.Graph:
        """A node has its `label`, its number of `motifs` and any `first_year` and `last_year`."""
        import networkx as nx

        graph = nx.Graph(by=self.by)
        for value, uses in self.uses.items():
            years = [
                year for motif, impressions in uses for n in impressions for year in motif.matches[n].years
            ]
            span = {"first_year": min(years), "last_year": max(years)} if years else {}
            graph.add_node(value, label=value, motifs=len(uses), **span)
        graph.add_edges_from(
            (source, target, {"motifs": n, "weight": weight}) for source, target, n, weight in self
        )
        return graph

    def _repr_html_(self) -> str:
        return (
            notebook.show(f"{len(self):,} links by {self.by}", [], self.notes)
            + self.to_dataframe()._repr_html_()
        )


def link(motifs: Iterable[Motif], column: str, provenance: dict[str, Any]) -> Links:
    """A cell may have several values. Values that differ only in letter case or spacing are one."""
    spellings, uses, lacking = dict[str, str](), defaultdict[str, list[Use]](list), 0
    for motif in motifs:
        by_value = defaultdict[str, list[int]](list)
        for n, match in enumerate(motif.matches):
            named = {folded(text): text for text in values(match.metadata.get(column, ""))}
            known = [
                spellings.setdefault(key, text) for key, text in named.items() if not _NO_VALUE.fullmatch(key)
            ]
            lacking += not known
            for value in known:
                by_value[value].append(n)
        for value, impressions in by_value.items():
            uses[value].append(Use(motif, impressions))
    notes = [f"Impressions that have no {column}, and so link nothing: {lacking:,}."] if lacking else []
    ordered = dict(sorted(uses.items()))
    return Links(column, _joined(ordered), ordered, notes, provenance)


def _images(motif: Motif, impressions: Iterable[int]) -> frozenset[tuple]:
    return frozenset((motif.matches[n].image, motif.matches[n].page) for n in impressions)


def _joined(uses: dict[str, list[Use]]) -> list[Link]:
    """Two values that have a motif only in one and the same image, as co-printers may, do not share it."""
    from scipy import sparse

    every = [(value, use) for value, of_value in enumerate(uses.values()) for use in of_value]
    if not every:
        return []
    owners, numbers = np.array([(value, use.motif.number) for value, use in every]).T
    weights = 1 / (np.bincount(numbers)[numbers] - 1).clip(1)
    ids: dict[tuple, int] = {}
    images = [_images(*use) for _, use in every]
    sole = [
        ids.setdefault((numbers[n], shown_in if len(shown_in) == 1 else n), len(ids))
        for n, shown_in in enumerate(images)
    ]

    def shared(each: np.ndarray) -> Any:
        """For each pair of values, the sum of something of each motif that they share."""
        by_motif, by_image = (
            sparse.csr_array((np.sqrt(each), (owners, things))) for things in (numbers, sole)
        )
        return by_motif @ by_motif.T - by_image @ by_image.T

    counts = sparse.triu(shared(np.ones(len(every))), 1).tocoo()
    sources, targets, motifs = (column[counts.data > 0.5] for column in (counts.row, counts.col, counts.data))
    if not len(motifs):
        return []
    sums, names = shared(weights)[sources, targets].round(9), list(uses)
    order = np.lexsort((targets, sources, -sums))
    rows = zip(*(column[order].tolist() for column in (sources, targets, motifs, sums)), strict=True)
    return [
        Link(names[source], names[target], round(count), weight) for source, target, count, weight in rows
    ]
