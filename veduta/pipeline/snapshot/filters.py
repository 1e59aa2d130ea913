"""Narrow a search to the images that have some path, date, column value or place."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.sources.catalogue import values
from veduta.sources.dates import Span, read_date, read_span
from veduta.sources.degrees import parse_degrees
from veduta.sources.selection import Patterns, chooser
from veduta.text import folded

EARTH_KM = 6371.0
_KM = {"km": 1.0, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}

Column = tuple[list[str], np.ndarray]
"""The distinct values of a fact, and which of them each image has."""


class Facts:
    """What filters ask of each row of each shard, end to end. Each array is made once for a collection."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.catalogue = snapshot.catalogue
        self._shards = [snapshot.shard(listed.id) for listed in snapshot.manifest.shards]
        self.names = [name for shard in self._shards for name in shard.names]
        self.column, self.chosen = cache(self._column), lru_cache(8)(self._chosen)

    @cached_property
    def _origins(self) -> list[Origin]:
        own = (origin for shard in self._shards for origin in shard.origins)
        return list(map(self.catalogue.origin, self.names, own))

    @cached_property
    def dates(self) -> Column:
        return _distinct(own.date[:10] if "T" in own.date else own.date for own in self._origins)

    @cached_property
    def positions(self) -> np.ndarray:
        """Latitudes and longitudes in radians, or NaN."""
        return np.radians([own[1:] for own in self._origins]).reshape(-1, 2).T

    def _column(self, name: str) -> Column:
        """By a folded name. A column that only other stores have is empty."""
        heading = {folded(own): own for own in self.catalogue.columns}.get(name, "")
        return _distinct(self.catalogue.facts(image).get(heading, "") for image in self.names)

    def _chosen(self, include: Patterns, exclude: Patterns) -> np.ndarray:
        return np.fromiter(map(chooser(include, exclude), self.names), bool, len(self.names))


def narrowed(corpus: Corpus, options: Mapping[str, Any]) -> tuple[Corpus, list[str]]:
    """Return the images that pass every filter, and notes on images and stores that lacked a fact."""
    given = map(options.get, ("include", "exclude"))
    patterns = [tuple(own) if isinstance(own, list) else own or None for own in given]
    chooser(*patterns)  # checks them
    columns = [name for store in corpus.stores for name in store.catalogue.columns]
    conditions, lacking = _conditions(columns, options.get("where", {})), Counter[str]()
    notes: list[str] = []

    def narrow(store: Snapshot) -> Snapshot:
        facts = store.once("facts", partial(Facts, store))
        passing = store.live & facts.chosen(*patterns)
        for column, wanted in conditions.items():
            passing &= _each(partial(_holds, wanted), facts.column(column)) == 1
        verdicts = {"date": _each(_dated(options["date"]), facts.dates)} if "date" in options else {}
        verdicts |= {"position": _near(options["near"], *facts.positions)} if "near" in options else {}
        if len(corpus.stores) > 1:
            notes.extend(_unanswered(store, conditions, verdicts))
        table = np.reshape(list(verdicts.values()), (len(verdicts), len(passing)))
        lacking.update(
            dict(zip(verdicts, (np.isnan(table) & passing & (table != 0).all(0)).sum(1), strict=True))
        )
        return store.keeping(passing & (table == 1).all(0))

    kept = corpus.among(map(narrow, corpus.stores))
    notes += [
        f"Images that the filter left out for having no {fact}: {n:,}." for fact, n in lacking.items() if n
    ]
    return kept, notes


def _unanswered(store: Snapshot, columns: Iterable[str], verdicts: Mapping[str, np.ndarray]) -> list[str]:
    """Name a store that has nothing of what a filter asks for. `columns` are folded."""
    known = set(map(folded, store.catalogue.columns))
    missing = [f"column {column!r}" for column in columns if column not in known]
    missing += [
        f"image with a {fact}" for fact, passed in verdicts.items() if np.isnan(passed[store.live]).all()
    ]
    return [f"The filter left out the store {store.location}, which has no {what}." for what in missing]


def _distinct(cells: Iterable[str]) -> Column:
    numbers: dict[str, int] = {}
    own = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], int)
    return list(numbers), own


def _each(test: Callable[[str], bool | None], column: Column) -> np.ndarray:
    """For each image, 1 if it passes, 0 if it fails, and NaN if it lacks the fact."""
    return np.array(list(map(test, column[0])), float)[column[1]]


def _dated(given: Any) -> Callable[[str], bool | None]:
    """An image passes if its interval overlaps the given one."""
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

    def test(date: str) -> bool | None:
        dated = read_date(date)
        return any(map(wanted.overlaps, dated.spans)) if dated and dated.spans else None

    return test


def _near(given: Any, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    parts = list(map(str, given)) if isinstance(given, list | tuple) else str(given).split(",")
    unit = "km" if isinstance(given, list | tuple) else ""
    reach = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", parts[2].lower()) if len(parts) == 3 else None
    centre = [math.radians(parse_degrees(part, most)) for part, most in zip(parts, (90, 180), strict=False)]
    if not reach or (reach[2] or unit) not in _KM or math.isnan(sum(centre)):
        raise InputError(
            f"`near` is a latitude, a longitude and a distance with its unit, like 45.43,12.34,30mi or "
            f"45.43,12.34,5km. Got {given!r}."
        )
    (north, east), angle = centre, float(reach[1]) * _KM[reach[2] or unit] / EARTH_KM
    across = math.cos(north) * np.cos(latitudes) * np.sin((longitudes - east) / 2) ** 2
    apart = np.sin((latitudes - north) / 2) ** 2 + across
    return np.heaviside(math.sin(min(angle, math.pi) / 2) ** 2 - apart, 1)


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
        conditions.setdefault(column, []).extend((partly, _plain(text)) for text in texts)
    return conditions


def _clauses(where: Any, known: Mapping[str, str]) -> Iterable[tuple[str, bool, Iterable[Any]]]:
    """A `~` means "contains", unless it is part of a column's heading."""
    if isinstance(where, Mapping):
        for key, texts in where.items():
            partly = (name := str(key)).endswith("~") and folded(name) not in known
            yield (
                name.removesuffix("~" * partly),
                partly,
                texts if isinstance(texts, list | tuple | set) else [texts],
            )
        return
    for text in map(str, where if isinstance(where, list | tuple) else [where]):
        name, sign, value = text.partition("=")
        if "~" in name and not (sign and folded(name) in known):
            name, sign, value = text.partition("~")
        if not sign:
            raise InputError(f"`where` is COLUMN=VALUE or COLUMN~TEXT, not {text!r}.")
        yield name, sign == "~", [value]


def _holds(wanted: list[tuple[bool, str]], cell: str) -> bool:
    """A text is equal to a cell if it is the whole cell or one of its values."""
    whole, own = _plain(cell), set(map(_plain, values(cell)))
    return any(text in whole and bool(whole) if partly else text in {whole, *own} for partly, text in wanted)


def _plain(value: object) -> str:
    return folded(str(value)).replace("\\", "/").removeprefix("./")
