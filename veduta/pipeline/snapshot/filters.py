"""Narrow a search to the images that have some path, date, column value or place."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.image_table import SEPARATOR, ImageTable, day_number, plain_text
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.places import distances
from veduta.sources.dates import Span, read_span
from veduta.sources.degrees import parse_degrees
from veduta.sources.patterns import chosen, plain_patterns
from veduta.text import folded

_KM = {"km": 1.0, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}


def narrowed(corpus: Corpus, options: Mapping[str, Any]) -> tuple[Corpus, list[str]]:
    """Return the images that pass every filter, and notes on images and stores that lacked a fact."""
    include, exclude = plain_patterns(options.get("include")), plain_patterns(options.get("exclude"))
    columns = [name for store in corpus.stores for name in store.table.columns]
    conditions, lacking = _conditions(columns, options.get("where", {})), Counter[str]()
    notes: list[str] = []

    def narrow(store: Snapshot) -> Snapshot:
        passing, verdicts = store.live.copy(), {}
        if include or exclude:
            passing &= chosen(store.table.path_lines, include, exclude)
        for column, wanted in conditions.items():
            passing &= _holding(store.table, column, wanted)
        if "date" in options:
            verdicts["date"] = _dated(options["date"], store.table.dates, len(passing))
        if "near" in options:
            verdicts["position"] = _near(options["near"], store.table.positions)
        if len(corpus.stores) > 1:
            notes.extend(_unanswered(store, conditions, verdicts))
        for verdict in verdicts.values():
            passing &= verdict != 0
        for fact, verdict in verdicts.items():  # of the images that no filter has refused
            lacking[fact] += int((passing & np.isnan(verdict)).sum())
        for verdict in verdicts.values():
            passing &= verdict == 1
        return store.keeping(passing)

    kept = corpus.among(map(narrow, corpus.stores))
    notes += [
        f"Images that the filter left out for having no {fact}: {n:,}." for fact, n in lacking.items() if n
    ]
    return kept, notes


def _unanswered(store: Snapshot, columns: Iterable[str], verdicts: Mapping[str, np.ndarray]) -> list[str]:
    """Name a store that has nothing of what a filter asks for. `columns` are folded."""
    known = set(map(folded, store.table.columns))
    missing = [f"column {column!r}" for column in columns if column not in known]
    missing += [
        f"image with a {fact}" for fact, passed in verdicts.items() if np.isnan(passed[store.live]).all()
    ]
    return [f"The filter left out the store {store.location}, which has no {what}." for what in missing]


def _dated(given: Any, spans_of_images: np.ndarray, images: int) -> np.ndarray:
    """For each image, 1 if one of its intervals overlaps the given one, 0 if none does, or NaN if undated."""
    if isinstance(given, list | tuple):
        ends = ["" if end is None else str(end) for end in given]
    else:
        ends = re.split(r"\.\.(?!/)(?<!/\.\.)|(?<=^\d{4})[-\u2013](?=\d{4}$)", str(given))
    spans = [span for end in ends if (span := read_span(end) if end.strip() else Span("", ""))]
    if len(ends) > 2 or len(spans) < len(ends) or not any(span.first or span.last for span in spans):
        raise InputError(f"`date` is like 1904, 1904-02-28, 1850s, 1900..1914 or ..1914-06. Got {given!r}.")
    wanted = Span(spans[0].first, spans[-1].last)
    if not wanted.overlaps(wanted):
        raise InputError(f"`date` ends before it begins: {given!r}.")
    owners, first, last = spans_of_images.T
    overlaps = (first <= day_number(wanted.last, is_last=True)) & (
        last >= day_number(wanted.first, is_last=False)
    )
    verdicts = np.full(images, np.nan)
    verdicts[owners], verdicts[owners[overlaps]] = 0, 1
    return verdicts


def _near(given: Any, positions: np.ndarray) -> np.ndarray:
    parts = list(map(str, given)) if isinstance(given, list | tuple) else str(given).split(",")
    unit = "km" if isinstance(given, list | tuple) else ""
    reach = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", parts[2].lower()) if len(parts) == 3 else None
    centre = [parse_degrees(part, most) for part, most in zip(parts, (90, 180), strict=False)]
    if not reach or (reach[2] or unit) not in _KM or math.isnan(sum(centre)):
        raise InputError(
            f"`near` is a latitude, a longitude and a distance with its unit, like 45.43,12.34,30mi or "
            f"45.43,12.34,5km. Got {given!r}."
        )
    metres = 1000 * float(reach[1]) * _KM[reach[2] or unit]
    return np.heaviside(metres - distances(centre, positions), 1)


def _conditions(columns: Iterable[str], where: Any) -> dict[str, list[tuple[bool, str]]]:
    """By folded column, the texts that will do, each with whether a cell need only contain it."""
    known = {folded(name): name for name in columns}
    conditions: dict[str, list[tuple[bool, str]]] = {}
    for name, partly, texts in _clauses(where, known):
        if (column := folded(name)) not in known:
            has = (
                f"They have: {', '.join(known.values())}."
                if known
                else "`veduta index --metadata` adds a table."
            )
            raise InputError(f"The store's metadata have no column {name!r}. {has}")
        conditions.setdefault(column, []).extend((partly, plain_text(text)) for text in texts)
    return conditions


def _clauses(where: Any, known: Mapping[str, str]) -> Iterable[tuple[str, bool, Iterable[Any]]]:
    """A `~` means "contains", unless it is part of a column's heading."""
    if isinstance(where, Mapping):
        for key, texts in where.items():
            partly = (name := str(key)).endswith("~") and folded(name) not in known
            values = texts if isinstance(texts, list | tuple | set) else [texts]
            yield name[:-1] if partly else name, partly, values
        return
    for text in map(str, where if isinstance(where, list | tuple) else [where]):
        name, sign, value = text.partition("=")
        if "~" in name and not (sign and folded(name) in known):
            name, sign, value = text.partition("~")
        if not sign:
            raise InputError(f"`where` is COLUMN=VALUE or COLUMN~TEXT, not {text!r}.")
        yield name, sign == "~", [value]


def _holding(table: ImageTable, column: str, wanted: list[tuple[bool, str]]) -> np.ndarray | bool:
    """A text is equal to a cell if it is the whole cell or one of its values."""
    if (heading := {folded(heading): heading for heading in table.columns}.get(column)) is None:
        return (False, "") in wanted  # a column that only other stores have is empty
    texts, numbers = table.column(heading)
    fitting = np.zeros(len(texts), bool)
    for partly, text in wanted:
        if partly and not text:
            fitting |= texts != 2 * SEPARATOR
        else:
            fitting |= np.strings.find(texts, text if partly else SEPARATOR + text + SEPARATOR) >= 0
    return fitting[numbers]
