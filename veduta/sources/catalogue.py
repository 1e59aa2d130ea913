"""The user's table of facts about the images: as a CSV file, and in the store."""

from __future__ import annotations

import csv
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import product
from pathlib import Path

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.sources.tables import column_name, read_lines, split_line
from veduta.storage import catalogues
from veduta.text import plain_path

_KEYS = "image", "path", "filename", "file"
_ORIGIN = {
    "date": ("date",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
}


@dataclass(frozen=True)
class Catalogue:
    """Each row has a text for each column. Its key is an image's path, or else as the user wrote it."""

    columns: tuple[str, ...]
    rows: Mapping[str, tuple[str, ...]]
    source: str = ""
    """A digest of the table as the user gave it."""

    def facts(self, image: str) -> dict[str, str]:
        """The cells of an image's row that are not empty."""
        row = self.rows.get(plain_path(image), ())
        return {column: value for column, value in zip(self.columns, row, strict=False) if value}

    def origin(self, image: str, own: Origin) -> Origin:
        """The table outranks the file, whose date is often that of a scan."""
        facts = self.facts(image)
        when, north, east = (facts.get(column, "") for column in self.origin_columns)
        position = (parse_degrees(north, 90), parse_degrees(east, 180)) if north or east else own[1:]
        return Origin(parse_date(when) if when else own.date, *position)

    @cached_property
    def origin_columns(self) -> list[str]:
        return [next((c for c in self.columns if column_name(c) in names), "") for names in _ORIGIN.values()]

    def write(self, location: str) -> str:
        """Store the table under an id that follows from its content."""
        content = self.columns, dict(sorted(self.rows.items())), self.source
        catalogues.write(location, id := _digest(*content), *content)
        return id

    @classmethod
    def read(cls, location: str, id: str | None) -> Catalogue:
        return cls((), {}) if id is None else cls(*catalogues.read(location, id))


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def read_catalogue(path: Path, folder: str) -> Catalogue:
    """Read a CSV file. Its paths count from the indexed `folder`, or begin with it."""
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            header = [cell.strip() for cell in split_line(line, delimiter)]
            names = list(map(column_name, header))
            if sum(map(bool, names)) > 1 and (keys := [names.index(key) for key in _KEYS if key in names]):
                return _table(path, lines, start + 1, delimiter, header, keys[0], folder)
    raise InputError(f"{path} needs a header with the column image and at least one more.")


def _table(
    path: Path, lines: list[str], start: int, delimiter: str, header: list[str], key: int, folder: str
) -> Catalogue:
    kept = [n for n, name in enumerate(header) if name and n != key]
    if twice := [name for name, count in Counter(header[n].casefold() for n in kept).items() if count > 1]:
        raise InputError(f"{path} has more than one column for {twice[0]}.")
    rows: dict[str, tuple[str, ...]] = {}
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record] + [""] * len(header)
            if any(cells[max(key, *kept) + 1 :]):
                raise csv.Error(f"it has more cells than the header; quote a value that holds {delimiter!r}")
            name = plain_path(cells[key]).removeprefix(f"{plain_path(folder)}/")
            values = tuple(cells[n] for n in kept)
            if name and cells[key] != header[key] and rows.setdefault(name, values) != values:
                raise csv.Error(f"{name} already has a row, with other values")
    except csv.Error as error:
        reason = "a quotation mark is out of place or not closed" if "expected" in str(error) else error
        raise InputError(f"{path}, line {start + reader.line_num}: {reason}.") from None
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    columns = tuple(header[n] for n in kept)
    return Catalogue(columns, rows, _digest(columns, rows))


def parse_date(text: str) -> str:
    """Return ISO 8601 for a year, a month or a day, and nothing for what is no date or is ambiguous."""
    if found := re.fullmatch(r"(\d{4})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?)(?:[T ].*)?)?)?", text):
        parts = [int(part) for part in found.groups() if part]
    elif found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?: .*)?", text):
        day, month = int(found[1]), int(found[3])
        if found[2] != "." and day != month and max(day, month) <= 12:
            return ""
        parts = [int(found[4]), *((day, month) if month > 12 else (month, day))]
    else:
        return _named_date(text)
    with suppress(ValueError):
        return date(*[*parts, 1, 1][:3]).isoformat()[: 1 + 3 * len(parts)]
    return ""


def _named_date(text: str) -> str:
    """A date whose month is a word, as in 28-Feb-1904 or February 1904."""
    words = " ".join(re.findall(r"\w+", text))
    for form, month in product(("%d {} %Y", "{} %d %Y", "{} %Y"), ("%b", "%B")):
        with suppress(ValueError):
            return datetime.strptime(words, form.format(month)).isoformat()[: 10 if "%d" in form else 7]
    return ""


def parse_degrees(text: str, most: float) -> float:
    """Return decimal degrees, with either decimal mark and perhaps a compass point, or NaN."""
    found = re.fullmatch(
        r"([-+]?\d+(?:[.,]\d+)?(?:E[-+]\d+)?)\s*°?\s*([NSEW]?)", text.replace("\u2212", "-").strip().upper()
    )
    value = float(found[1].replace(",", ".")) * (-1 if found[2] in ("S", "W") else 1) if found else math.nan
    return value if abs(value) <= most else math.nan
