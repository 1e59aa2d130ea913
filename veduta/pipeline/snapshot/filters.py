"""Narrow a search to the images that have some path, date, column value or place."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.sources.catalogue import Catalogue, parse_date, parse_degrees
from veduta.sources.selection import chooser
from veduta.text import plain_path

EARTH_KM = 6371.0
_KM = {"km": 1.0, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}

Test = Callable[[str, Origin], bool]


def passes(options: Mapping[str, Any], catalogue: Catalogue) -> Test:
    """Return whether an image, given its name and its file's own origin, passes every filter."""
    fits = chooser(options.get("include"), options.get("exclude"))
    tests: list[Test] = [lambda name, _: fits(name)]
    if "date" in options:
        tests.append(_dated(options["date"]))
    if "near" in options:
        tests.append(_near(options["near"]))
    tests += [_equal(catalogue, column, values) for column, values in _conditions(options.get("where", {}))]

    def test(name: str, own: Origin) -> bool:
        origin = catalogue.origin(name, own)
        return all(each(name, origin) for each in tests)

    return test


def _dated(given: Any) -> Test:
    """A year or a month stands for all of it, in the bounds and in an image's date alike."""
    if isinstance(given, list | tuple):
        ends = ["" if end is None else str(end) for end in given]
    else:
        ends = re.split(r"\.\.|(?<=^\d{4})[-\u2013](?=\d{4}$)", str(given))
    dates = [parse_date(end.strip()) for end in ends]
    if (
        len(ends) > 2
        or not any(dates)
        or any(end.strip() and not date for end, date in zip(ends, dates, strict=True))
    ):
        raise InputError(f"`date` is like 1904, 1904-02-28, 1900..1914 or ..1914-06. Got {given!r}.")
    first, last = dates[0], dates[-1]
    if first[: len(last)] > last:
        raise InputError(f"`date` ends before it begins: {given!r}.")
    return lambda _, origin: (
        bool(when := origin.date) and when >= first[: len(when)] and when[: len(last)] <= last
    )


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

    def test(_: str, origin: Origin) -> bool:
        latitude, longitude = math.radians(origin.latitude), math.radians(origin.longitude)
        across = math.cos(north) * math.cos(latitude) * math.sin((longitude - east) / 2) ** 2
        return math.sin((latitude - north) / 2) ** 2 + across <= math.sin(min(angle, math.pi) / 2) ** 2

    return test


def _conditions(where: Any) -> Iterable[tuple[str, list]]:
    if isinstance(where, Mapping):
        return [(str(c), list(v) if isinstance(v, list | tuple | set) else [v]) for c, v in where.items()]
    conditions: dict[str, list] = {}
    for text in where if isinstance(where, list | tuple) else [where]:
        column, sign, value = str(text).partition("=")
        if not sign:
            raise InputError(f"`where` is COLUMN=VALUE, not {text!r}.")
        conditions.setdefault(_folded(column), []).append(value)
    return conditions.items()


def _equal(catalogue: Catalogue, column: str, values: list) -> Test:
    known, wanted = {_folded(name): name for name in catalogue.columns}, set(map(_folded, values))
    if (own := known.get(_folded(column))) is None:
        has = (
            f"They have: {', '.join(catalogue.columns)}."
            if known
            else "`veduta index --metadata` adds a table."
        )
        raise InputError(f"The store's metadata have no column {column!r}. {has}")
    return lambda name, _: _folded(catalogue.facts(name).get(own, "")) in wanted


def _folded(value: object) -> str:
    return plain_path(str(value)).strip().casefold()
