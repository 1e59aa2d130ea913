"""The answer to one query."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results.motifs import Motif, Motifs
from veduta.results.records import Match, Round, match_dicts, plain
from veduta.text import encodable

if TYPE_CHECKING:
    import xarray as xr
    from PIL.Image import Image

    from veduta.results.trained import Training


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

    @property
    def name(self) -> str:
        """What exports call it, which is the query's name."""
        return self.query

    def __repr__(self) -> str:
        best = f", best={self.matches[0].image!r}" if self.matches else ""
        return f"Result(query={self.query!r}, method={self.method!r}, matches={len(self.matches)}{best})"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the template and the pictures, in types that `json.dumps` takes."""
        content: dict[str, Any] = {
            "query": encodable(self.query),
            "box": self.box._asdict(),
            "method": self.method,
        }
        content |= {
            name: getattr(self, name) for name in ("seconds", "convincing", "feature_weights", "rounds")
        }
        content |= {"notes": list(map(encodable, self.notes)), "matches": match_dicts(self.matches)}
        return plain(content)

    def to_xarray(self) -> xr.Dataset:
        """The matches along `rank` (from 1), `feature_weight` along `feature`, and the template.

        `page` is 0 for a file without pages. A feature's template is `template_NAME`, with the dimensions
        `row`, `column` and `NAME_channel`; one on a grid of its own has `NAME_row` and `NAME_column`.
        """
        import xarray as xr

        matches = self.matches
        boxes = np.array([match.box for match in matches], np.int64).reshape(-1, 4)
        transforms = [np.array(match.transform or np.full((3, 3), np.nan)) for match in matches]
        variables: dict[str, Any] = {
            "image": ("rank", _strings([match.image for match in matches])),
            **{name: ("rank", boxes[:, n]) for n, name in enumerate(Box._fields)},
            "score": ("rank", np.array([match.score for match in matches], np.float64)),
            "page": ("rank", np.array([match.page or 0 for match in matches], np.int64)),
            "mirrored": ("rank", np.array([match.mirrored for match in matches], bool)),
            "angle": ("rank", np.array([match.angle for match in matches], np.float64)),
            "convincing": ("rank", np.array([match.convincing for match in matches], bool)),
            "corners": (
                ("rank", "corner", "axis"),
                np.reshape([m.corners for m in matches], (-1, 4, 2)) * 1.0,
            ),
            "transform": (("rank", "image_axis", "query_axis"), np.reshape(transforms, (-1, 3, 3))),
            "feature_weight": ("feature", np.array(list(self.feature_weights.values()), np.float64)),
        }
        positions = np.array([match.position or (np.nan, np.nan) for match in matches], float).reshape(-1, 2)
        variables |= {"latitude": ("rank", positions[:, 0]), "longitude": ("rank", positions[:, 1])}
        variables["date"] = "rank", _strings([match.date or "" for match in matches])
        variables["copies"] = "rank", _strings(["; ".join(match.copies) for match in matches])
        if columns := list(dict.fromkeys(column for match in matches for column in match.metadata)):
            cells = _strings([match.metadata.get(column, "") for match in matches for column in columns])
            variables["metadata"] = ("rank", "field"), cells.reshape(len(matches), -1)
            variables["field"] = "field", _strings(columns)
        grids = [weights.shape[:2] for weights in self.template.values()]
        for name, weights in self.template.items():
            own = "" if weights.shape[:2] == grids[0] else f"{name}_"
            variables[f"template_{name}"] = ((f"{own}row", f"{own}column", f"{name}_channel"), weights)
        return xr.Dataset(
            variables,
            coords={"rank": np.arange(1, len(matches) + 1), "feature": _strings(list(self.feature_weights))},
            attrs={
                "query": encodable(self.query),
                "box": [int(value) for value in self.box],
                "method": self.method,
                "seconds": float(self.seconds),
                "convincing": int(self.convincing),
                "notes": [encodable(note) for note in self.notes],
            },
        )


Found = Result | Motif
"""Some matches under one name."""


def listed(results: Found | Iterable[Found]) -> list[Any]:
    return [results] if isinstance(results, Found) else list(results)


def as_motifs(results: Found | Iterable[Found], own: list[Found]) -> Motifs | None:
    """Return the motifs, if that is what was given. `own` is the same, `listed`."""
    if isinstance(results, Motifs):
        return results
    motifs = [each for each in own if isinstance(each, Motif)]
    if motifs and len(motifs) < len(own):
        raise InputError("Motifs and the results of searches cannot go into one table or page.")
    return Motifs(motifs, [], [], "") if motifs else None


def _strings(texts: list[str]) -> np.ndarray:
    """Strings of variable length, the only kind that Zarr 3 specifies."""
    return np.array([encodable(text) for text in texts], np.dtypes.StringDType())
