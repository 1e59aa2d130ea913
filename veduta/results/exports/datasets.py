"""Results for pandas and xarray."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veduta.boxes import Box
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.text import encodable

_KINDS = dict.fromkeys(Box._fields, "int64") | {"score": "float64", "page": "Int64", "mirrored": "bool"}
_KINDS |= {"angle": "float64", "convincing": "bool", "corners": "object"}


def match_frame(first: Sequence[str], matches: Iterable[tuple[tuple, Match]]) -> pd.DataFrame:
    """Each match comes with its cells of the `first` columns."""
    rows, facts = [], []
    for cells, m in matches:
        cells = tuple(encodable(cell) if isinstance(cell, str) else cell for cell in cells)
        rows.append(
            (
                *cells,
                encodable(m.image),
                *m.box,
                m.score,
                m.page,
                m.mirrored,
                m.angle,
                m.convincing,
                m.corners,
            )
        )
        facts.append(m.facts)
    return with_facts(pd.DataFrame(rows, columns=[*first, "image", *_KINDS]).astype(_KINDS), facts)


def with_facts(frame: pd.DataFrame, facts: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """Facts stay text, as they were written, but for a position."""
    more = pd.DataFrame(list(facts), index=frame.index)
    for name in {"latitude", "longitude"} & set(more):
        numbers = pd.to_numeric(more[name], errors="coerce")
        more[name] = numbers if numbers.count() == more[name].count() else more[name]
    return frame.join(
        more.rename(columns=lambda name: f"metadata {name}" if name.casefold() in frame else name)
    )


def result_dataset(result: Result) -> xr.Dataset:
    dataset, grids = (
        _matches(result, np.dtypes.StringDType()),
        [weights.shape[:2] for weights in result.template.values()],
    )
    for name, weights in result.template.items():
        own = "" if weights.shape[:2] == grids[0] else f"{name}_"
        dataset[f"template_{name}"] = (f"{own}row", f"{own}column", f"{name}_channel"), weights
    return dataset.assign_attrs(
        query=encodable(result.query),
        box=[int(value) for value in result.box],
        method=result.method,
        seconds=float(result.seconds),
        convincing=int(result.convincing),
        notes=[encodable(note) for note in result.notes],
        provenance=json.dumps(result.provenance),
    )


def batch_dataset(results: Sequence[Result]) -> xr.Dataset:
    """Texts are Python's own, since NetCDF has no writer for NumPy's."""
    if not results:
        return xr.Dataset(coords={"query": np.empty(0, "U1")})
    each = [_matches(result, object) for result in results]
    blanks = {
        name: "" if v.dtype == object else False
        for own in each
        for name, v in own.items()
        if v.dtype.kind in "Ob"
    }
    dataset = xr.concat(each, "query", data_vars="all", join="outer", fill_value=blanks)
    about: dict[str, Any] = {
        "query_box": (("query", "box_field"), np.array([result.box for result in results], np.int64)),
        "any_convincing": ("query", [result.convincing for result in results]),
        "seconds": ("query", [float(result.seconds) for result in results]),
        "notes": ("query", _texts([" ".join(result.notes) for result in results], object)),
        "provenance": ("query", _texts([json.dumps(result.provenance) for result in results], object)),
    }
    return dataset.assign(about).assign_coords(query=_texts([result.query for result in results], object))


def _matches(result: Result, text: Any) -> xr.Dataset:
    matches = result.matches
    boxes = np.array([match.box for match in matches], np.int64).reshape(-1, 4)
    positions = np.array([match.position or (np.nan, np.nan) for match in matches], float).reshape(-1, 2)
    ranked: dict[str, np.ndarray] = {
        "image": _texts([match.image for match in matches], text),
        **dict(zip(Box._fields, boxes.T, strict=True)),
        "score": np.array([match.score for match in matches], np.float64),
        "page": np.array([match.page or 0 for match in matches], np.int64),
        "mirrored": np.array([match.mirrored for match in matches], bool),
        "angle": np.array([match.angle for match in matches], np.float64),
        "convincing": np.array([match.convincing for match in matches], bool),
        **dict(zip(("latitude", "longitude"), positions.T, strict=True)),
        "date": _texts([match.date or "" for match in matches], text),
        "copies": _texts(["; ".join(match.copies) for match in matches], text),
    }
    if any(match.store for match in matches):
        ranked["store"] = _texts([match.store or "" for match in matches], text)
    transforms = [np.array(match.transform or np.full((3, 3), np.nan)) for match in matches]
    variables: dict[str, Any] = {name: ("rank", values) for name, values in ranked.items()} | {
        "corners": (("rank", "corner", "axis"), np.reshape([m.corners for m in matches], (-1, 4, 2)) * 1.0),
        "transform": (("rank", "image_axis", "query_axis"), np.reshape(transforms, (-1, 3, 3))),
        "feature_weight": ("feature", np.array(list(result.feature_weights.values()), np.float64)),
    }
    if columns := list(dict.fromkeys(column for match in matches for column in match.metadata)):
        cells = _texts([match.metadata.get(column, "") for match in matches for column in columns], text)
        variables["metadata"] = ("rank", "field"), cells.reshape(len(matches), -1)
        variables["field"] = "field", _texts(columns, text)
    return xr.Dataset(
        variables,
        {"rank": np.arange(1, len(matches) + 1), "feature": _texts(list(result.feature_weights), text)},
    )


def _texts(texts: list[str], kind: Any) -> np.ndarray:
    """Strings of variable length, the only kind that Zarr 3 specifies."""
    return np.array([encodable(text) for text in texts], kind)
