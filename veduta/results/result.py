"""The answer to one query."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results import notebook
from veduta.results.figures import Figure, Figures, OfOneKind, by_kind
from veduta.results.motifs import Motif, Motifs
from veduta.results.places import Place, estimate
from veduta.results.records import Match, Round, match_dicts, pictured, plain, show_matches
from veduta.results.trained import Training
from veduta.text import encodable

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from PIL.Image import Image


@dataclass(frozen=True)
class Result:
    """The matches for one query, and what was learned on the way to them.

    Attributes:
        query: The query's name.
        matches: Best first, unless sorted by date. An image appears once for each of its boxes.
        convincing: Whether any match is convincing or, if `min_score` was given, reaches that.
        feature_weights: Each feature's share of the template; non-negative, and summing to 1.
        template: For each feature, the learned weights as float32 (rows, columns, channels).
        method: How the template was learned.
        rounds: The rounds of mining, in order.
        notes: Warnings about this search, in plain words.
        seconds: How long the search took.
        picture: The whole query image, perhaps reduced.
        picture_size: Width and height of the original query image.
        box: The part of the query image that the template covers, in its original pixels.
        thumbnails: Given an index into `matches`, reads a reduced JPEG of that whole image from the store.
        training: What `save_query` writes. Its content is not public.
        provenance: Veduta's version, the state of each store, the query and the options that were given.
        intent: What was taken to be sought: `same`, `kind`, `sketch` or `words`.
    """

    query: str
    matches: list[Match]
    feature_weights: dict[str, float]
    template: dict[str, np.ndarray] = field(compare=False)
    method: str
    rounds: list[Round]
    notes: list[str]
    seconds: float
    picture: Image = field(compare=False)
    picture_size: tuple[int, int]
    box: Box
    thumbnails: Callable[[int], bytes] = field(compare=False)
    convincing: bool = True
    training: Training | None = field(default=None, compare=False)
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)
    intent: str = "same"

    def __post_init__(self) -> None:
        pictured(self.matches, self.thumbnails)

    @property
    def name(self) -> str:
        """What exports call it, which is the query's name."""
        return self.query

    @property
    def place(self) -> Place | None:
        """Where the query was made, by the positions of its matches, or None if they cannot tell."""
        return estimate(self.matches)

    def __repr__(self) -> str:
        best = f", best={self.matches[0].image!r}" if self.matches else ""
        return f"Result(query={self.query!r}, method={self.method!r}, matches={len(self.matches)}{best})"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the template and the pictures, in types that `json.dumps` takes."""
        content: dict[str, Any] = {
            "query": encodable(self.query),
            "box": self.box._asdict(),
            "method": self.method,
            "intent": self.intent,
        }
        content |= {
            name: getattr(self, name) for name in ("seconds", "convincing", "feature_weights", "rounds")
        }
        content |= {"notes": list(map(encodable, self.notes)), "matches": match_dicts(self.matches)}
        return plain(
            content | {"provenance": self.provenance, "place": (place := self.place) and place._asdict()}
        )

    def to_dataframe(self, evidence: bool = False) -> pd.DataFrame:
        """A row for each match, with the columns of the CSV and perhaps one for each piece of `evidence`."""
        return Batch([self]).to_dataframe(evidence)

    def to_xarray(self) -> xr.Dataset:
        """The matches along `rank` (from 1), `feature_weight` along `feature`, and the template.

        `page` is 0 for a file without pages. A feature's template is `template_NAME`, with the dimensions
        `row`, `column` and `NAME_channel`; one on a grid of its own has `NAME_row` and `NAME_column`.
        """
        from veduta.results import datasets

        dataset = datasets.match_dataset(self.matches, self.feature_weights, np.dtypes.StringDType())
        return datasets.with_template(dataset, self.template).assign_attrs(
            query=encodable(self.query),
            box=[int(value) for value in self.box],
            method=self.method,
            intent=self.intent,
            seconds=float(self.seconds),
            convincing=int(self.convincing),
            notes=[encodable(note) for note in self.notes],
            provenance=json.dumps(self.provenance),
        )

    def _repr_html_(self, most: int = notebook.MATCHES) -> str:
        query = notebook.query_card(self.picture, self.picture_size, self.box)
        return show_matches(self.query, self.matches, most, self.notes, [query])


class Batch(list[Result]):
    """The results of several queries, as a list."""

    def to_dataframe(self, evidence: bool = False) -> pd.DataFrame:
        """As `Result.to_dataframe`, for each match of each query."""
        from veduta.results.datasets import match_frame

        ranked = [((r.query, n), match) for r in self for n, match in enumerate(r.matches, 1)]
        return match_frame(("query", "rank"), ranked, probability=True, evidence=evidence)

    def to_xarray(self) -> xr.Dataset:
        """As `Result.to_xarray`, along `query` too and without the templates. It saves to Zarr and NetCDF.

        Past a query's last match, numbers are NaN and texts are empty.
        """
        from veduta.results import datasets

        # Texts are Python's own, since NetCDF has no writer for NumPy's.
        each = [datasets.match_dataset(result.matches, result.feature_weights, object) for result in self]
        dataset = datasets.stacked(each, [result.query for result in self])
        if not self:
            return dataset
        return dataset.assign(
            query_box=(("query", "box_field"), np.array([result.box for result in self], np.int64)),
            any_convincing=("query", [result.convincing for result in self]),
            intent=("query", datasets.texts([result.intent for result in self])),
            seconds=("query", [float(result.seconds) for result in self]),
            notes=("query", datasets.texts([" ".join(result.notes) for result in self])),
            provenance=("query", datasets.texts([json.dumps(result.provenance) for result in self])),
        )

    def _repr_html_(self) -> str:
        rows = [result._repr_html_(notebook.ROWS) for result in self[: notebook.ROWS]]
        return "".join(rows) + notebook.show("", [], [f"{len(self):,} queries in all."])


Found = Result | Motif
"""Some matches under one name."""
Exported = Found | Iterable[Found] | Figures


def listed(results: Exported) -> list[Any]:
    if (figures := as_figures(results)) is not None:
        return by_kind(figures)
    given = list(results) if isinstance(results, Iterable) and not isinstance(results, str) else [results]
    if odd := [each for each in given if not isinstance(each, Found | OfOneKind)]:
        advice = " Give the result that has the matches." if isinstance(odd[0], Match) else ""
        raise InputError(
            f"What is written is a result, a motif or a list of them, not {type(odd[0]).__name__}.{advice}"
        )
    return given


def as_figures(results: Exported) -> Figures | None:
    """Return the figures, if that is what was given, also as a plain list of some."""
    if isinstance(results, list) and results and all(isinstance(each, Figure) for each in results):
        return Figures(results, [])
    return results if isinstance(results, Figures) else None


def as_motifs(results: Exported, found: list[Found]) -> Motifs | None:
    """Return the motifs, if that is what was given. `found` is the same, `listed`."""
    if isinstance(results, Motifs):
        return results
    motifs = [each for each in found if isinstance(each, Motif)]
    if motifs and len(motifs) < len(found):
        raise InputError("Motifs and the results of searches cannot go into one table or page.")
    return Motifs(motifs, [], [], "") if motifs else None
