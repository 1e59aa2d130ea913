"""Results for pandas and xarray."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veduta.boxes import Box
from veduta.results.records import Match
from veduta.text import encodable

_KINDS = dict.fromkeys(Box._fields, "int64") | {"score": "float64", "page": "Int64", "mirrored": "bool"}
_KINDS |= {"angle": "float64", "convincing": "bool", "corners": "object"}


def match_frame(
    first: Sequence[str],
    ranked: Sequence[tuple[tuple, Match]],
    probability: bool = False,
    evidence: bool = False,
) -> pd.DataFrame:
    """Each match comes with its cells of the `first` columns."""
    rows, matches = [], [match for _, match in ranked]
    for cells, m in ranked:
        cells = tuple(encodable(cell) if isinstance(cell, str) else cell for cell in (*cells, m.image))
        rows.append((*cells, *m.box, m.score, m.page, m.mirrored, m.angle, m.convincing, m.corners))
    frame = pd.DataFrame(rows, columns=[*first, "image", *_KINDS]).astype(_KINDS)
    if probability:
        frame["probability"] = np.array([match.probability for match in matches], float)
    if evidence:
        frame = frame.join(pd.DataFrame([match.evidence for match in matches], frame.index).fillna(0.0))
    return with_facts(frame, [match.facts for match in matches])


def with_facts(frame: pd.DataFrame, facts: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """Facts stay text, as they were written, but for a position."""
    more = pd.DataFrame(list(facts), index=frame.index)
    for name in {"latitude", "longitude"} & set(more):
        numbers = pd.to_numeric(more[name], errors="coerce")
        more[name] = numbers if numbers.count() == more[name].count() else more[name]
    return frame.join(
        more.rename(columns=lambda name: f"metadata {name}" if name.casefold() in frame else name)
    )


def with_template(dataset: xr.Dataset, template: Mapping[str, np.ndarray]) -> xr.Dataset:
    """A feature whose grid is not the first one's gets dimensions of its own."""
    grids = [weights.shape[:2] for weights in template.values()]
    for name, weights in template.items():
        prefix = "" if weights.shape[:2] == grids[0] else f"{name}_"
        dataset[f"template_{name}"] = (f"{prefix}row", f"{prefix}column", f"{name}_channel"), weights
    return dataset


def stacked(datasets: Sequence[xr.Dataset], queries: list[str]) -> xr.Dataset:
    if not datasets:
        return xr.Dataset(coords={"query": np.empty(0, "U1")})
    blanks = {
        name: "" if array.dtype == object else False
        for dataset in datasets
        for name, array in dataset.items()
        if array.dtype.kind in "Ob"
    }
    joined = xr.concat(datasets, "query", data_vars="all", join="outer", fill_value=blanks)
    return joined.assign_coords(query=texts(queries))


def match_dataset(matches: Sequence[Match], feature_weights: Mapping[str, float], text: Any) -> xr.Dataset:
    """`text` is the type of its strings."""
    boxes = np.array([match.box for match in matches], np.int64).reshape(-1, 4)
    positions = np.array([match.position or (np.nan, np.nan) for match in matches], float).reshape(-1, 2)
    ranked: dict[str, np.ndarray] = {
        "image": texts([match.image for match in matches], text),
        **dict(zip(Box._fields, boxes.T, strict=True)),
        "score": np.array([match.score for match in matches], np.float64),
        "probability": np.array([match.probability for match in matches], np.float64),
        "page": np.array([match.page or 0 for match in matches], np.int64),
        "mirrored": np.array([match.mirrored for match in matches], bool),
        "angle": np.array([match.angle for match in matches], np.float64),
        "convincing": np.array([match.convincing for match in matches], bool),
        **dict(zip(("latitude", "longitude"), positions.T, strict=True)),
        "date": texts([match.date or "" for match in matches], text),
        "copies": texts(["; ".join(match.copies) for match in matches], text),
    }
    if any(match.store for match in matches):
        ranked["store"] = texts([match.store or "" for match in matches], text)
    transforms = [np.array(match.transform or np.full((3, 3), np.nan)) for match in matches]
    variables: dict[str, Any] = {name: ("rank", values) for name, values in ranked.items()} | {
        "corners": (("rank", "corner", "axis"), np.reshape([m.corners for m in matches], (-1, 4, 2)) * 1.0),
        "transform": (("rank", "image_axis", "query_axis"), np.reshape(transforms, (-1, 3, 3))),
        "feature_weight": ("feature", np.array(list(feature_weights.values()), np.float64)),
    }
    if columns := list(dict.fromkeys(column for match in matches for column in match.metadata)):
        cells = texts([match.metadata.get(column, "") for match in matches for column in columns], text)
        variables["metadata"] = ("rank", "field"), cells.reshape(len(matches), -1)
        variables["field"] = "field", texts(columns, text)
    return xr.Dataset(
        variables,
        {"rank": np.arange(1, len(matches) + 1), "feature": texts(list(feature_weights), text)},
    )


def texts(strings: list[str], kind: Any = object) -> np.ndarray:
    """Strings of variable length, the only kind that Zarr 3 specifies."""
    return np.array([encodable(text) for text in strings], kind)
