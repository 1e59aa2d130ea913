"""Narrow a search to the images that have some path, date, column value or place."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.sources.catalogue import Catalogue, values
from veduta.sources.dates import Span, read_date, read_span
from veduta.sources.degrees import parse_degrees
from veduta.sources.selection import chooser
from veduta.text import folded

EARTH_KM = 6371.0
_KM = {"km": 1.0, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}

Test = Callable[[Origin], bool | None]
"""None for an image that lacks the fact."""


def left_out(snapshot: Snapshot, options: Mapping[str, Any]) -> tuple[list[tuple[str, int]], list[str]]:
    """The shard and row of each image that fails a filter, and notes on those that only lacked a fact."""
    catalogue = snapshot.catalogue
    fits = [chooser(options.get("include"), options.get("exclude"))]
    fits += [_holds(catalogue, *each) for each in _conditions(catalogue, options.get("where", {})).items()]
    makers = {"date": ("date", _dated), "near": ("position", _near)}
    tests = {fact: make(options[name]) for name, (fact, make) in makers.items() if name in options}
    gone, lacking = [], Counter[str]()
    for listed in snapshot.manifest.shards:
        shard, removed = snapshot.shard(listed.id), set(listed.removed)
        for row, name in enumerate(shard.names):
            if row in removed or not all(each(name) for each in fits):
                gone.append((listed.id, row))
            elif tests:
                origin = catalogue.origin(name, shard.origins[row])
                verdicts = {fact: test(origin) for fact, test in tests.items()}
                gone += [(listed.id, row)] * (not all(verdicts.values()))
                if False not in verdicts.values():
                    lacking.update(fact for fact, verdict in verdicts.items() if verdict is None)
    return gone, [f"Images that the filter left out for having no {f}: {n:,}." for f, n in lacking.items()]


def _dated(given: Any) -> Test:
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

    def test(origin: Origin) -> bool | None:
        dated = read_date(origin.date[:10] if "T" in origin.date else origin.date)
        return any(map(wanted.overlaps, dated.spans)) if dated and dated.spans else None

    return test


def _near(given: Any) -> Test:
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

    def test(origin: Origin) -> bool | None:
        if math.isnan(origin.latitude + origin.longitude):
            return None
        latitude, longitude = math.radians(origin.latitude), math.radians(origin.longitude)
        across = math.cos(north) * math.cos(latitude) * math.sin((longitude - east) / 2) ** 2
        return math.sin((latitude - north) / 2) ** 2 + across <= math.sin(min(angle, math.pi) / 2) ** 2

    return test


def _conditions(catalogue: Catalogue, where: Any) -> dict[str, list[tuple[bool, str]]]:
    """By column, the texts that will do, each with whether a cell need only contain it."""
    known = {folded(name): name for name in catalogue.columns}
    conditions: dict[str, list[tuple[bool, str]]] = {}
    for name, partly, texts in _clauses(where, known):
        if (column := known.get(folded(name))) is None:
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


def _holds(catalogue: Catalogue, column: str, wanted: list[tuple[bool, str]]) -> Callable[[str], bool]:
    """A text is equal to a cell if it is the whole cell or one of its values."""

    @cache
    def fits(cell: str) -> bool:
        whole, own = _plain(cell), set(map(_plain, values(cell)))
        return any(
            text in whole and bool(whole) if partly else text in {whole, *own} for partly, text in wanted
        )

    return lambda name: fits(catalogue.facts(name).get(column, ""))


def _plain(value: object) -> str:
    return folded(str(value)).replace("\\", "/").removeprefix("./")
