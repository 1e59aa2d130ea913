"""The user's table of facts about the images: as it is given, and in the store."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from veduta.errors import InputError
from veduta.images.exif import Origin
from veduta.sources.catalogue_rows import read_rows
from veduta.sources.dates import Dated, read_date
from veduta.sources.degrees import parse_degrees
from veduta.sources.sheets import Table, column_name, read_sheet
from veduta.storage import catalogues
from veduta.storage.catalogues import Cells
from veduta.text import folded, plain_path

Choices = Mapping[str, str] | str | Sequence[str] | None

CANVAS = "IIIF canvas"
"""The column in which a canvas keeps its own description, as JSON. It is no fact to show."""

_HEADINGS = {
    "image": "image path filename file filepath imagefile imagename",
    "date": "date datecreated creationdate dateofcreation dateoriginal datetaken datemade productiondate "
    "objectdate displaydate dating dated dates year yearcreated created dateissued publicationdate issued "
    "datum datierung datering jahr année anno fecha año",
    "latitude": "latitude lat gpslatitude decimallatitude",
    "longitude": "longitude lon lng long gpslongitude decimallongitude",
}
"""The plain names of the columns for each role, best first."""


@dataclass(frozen=True)
class Catalogue:
    """Each row has a text for each column. Its key is an image's path, or else as the user wrote it."""

    columns: Cells
    rows: Mapping[str, Cells]
    source: str = ""
    """A digest of the table as the user gave it."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The columns that the user chose, by role."""
    remarks: tuple[str, ...] = field(default=(), compare=False)
    """What was left out when the table was read. This is not stored."""

    def row(self, image: str) -> Cells | None:
        """An image's row, filled up from those of its path without the extension and of its folders."""
        path = plain_path(image)
        keys = [path, stem(path), *(folder + end for folder in folders(path) for end in ("", "/"))]
        return merged([self.rows[key] for key in keys if key in self.rows])

    def facts(self, image: str) -> dict[str, str]:
        """The cells of an image's row that are not empty."""
        row = self.row(image) or ()
        return {column: value for column, value in zip(self.columns, row, strict=False) if value}

    def origin(self, image: str, from_file: Origin) -> Origin:
        """The table outranks the file, whose date is often that of a scan. So an undated row has no date."""
        if (row := self.row(image)) is None:
            return from_file
        cells = {role: row[n] for role, n in self.roles.items()}
        north, east = cells.get("latitude", ""), cells.get("longitude", "")
        position = (parse_degrees(north, 90), parse_degrees(east, 180)) if north or east else from_file[1:]
        date = (read_date(cells["date"]) or Dated()).edtf if "date" in cells else from_file.date
        return Origin(date, *position)

    @cached_property
    def roles(self) -> dict[str, int]:
        """Which columns, if any, hold the date, the latitude and the longitude."""
        found = {role: suited(self.columns, role, self.chosen) for role in ("date", "latitude", "longitude")}
        return {role: columns[0] for role, columns in found.items() if columns}

    def write(self, location: str) -> str:
        """Store the table under an id that follows from its content."""
        content = self.columns, dict(sorted(self.rows.items())), self.source
        id = _digest(*content, *sorted(self.chosen.items()))
        catalogues.write(location, id, *content, self.chosen)
        return id

    @classmethod
    def of(cls, facts: Mapping[str, Mapping[str, str]]) -> Catalogue:
        """Make a table of each image's facts. Headings that differ only in case are one."""
        columns: dict[str, str] = {}
        for known in facts.values():
            for heading in known:
                columns.setdefault(folded(heading), heading)
        rows = {}
        for image, known in facts.items():
            cells = {folded(heading): text for heading, text in known.items()}
            rows[plain_path(image)] = tuple(cells.get(column, "") for column in columns)
        headings = tuple(columns.values())
        return cls(headings, rows, _digest(headings, rows))

    @classmethod
    def read(cls, location: str, id: str | None) -> Catalogue:
        return cls((), {}) if id is None else cls(*catalogues.read(location, id))


def stem(path: str) -> str:
    """The path without its extension."""
    start, dot, extension = path.rpartition(".")
    return start if dot and "/" not in extension else path


def folders(path: str) -> Iterable[str]:
    """The folders above a path, the nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def merged(rows: Sequence[Cells]) -> Cells | None:
    """For each column, the first cell that is not empty."""
    if len(rows) < 2:
        return rows[0] if rows else None
    return tuple(next(filter(None, cells), "") for cells in zip(*rows, strict=True))


def suited(headings: Sequence[str], role: str, chosen: Mapping[str, str]) -> list[int]:
    """The columns that can have a role, best first."""
    if role in chosen:
        return [n for n, heading in enumerate(headings) if heading and folded(heading) == chosen[role]]
    names = [re.sub("^dc(terms)?", "", column_name(heading)) for heading in headings]
    return [n for wanted in _HEADINGS[role].split() for n, name in enumerate(names) if name == wanted]


def choose(table: Catalogue | None, columns: Choices) -> Catalogue | None:
    """Give the table's columns these roles, in place of any that they were given before."""
    chosen = _choices(columns)
    if table is None:
        if chosen:
            raise InputError("There is no table to choose columns of. `--metadata` adds one.")
        return None
    for role, heading in chosen.items():
        if role == "image" and heading != table.chosen.get(role):
            raise InputError("To choose the column that names the images, give `--metadata` as well.")
        if role != "image" and heading and not suited(table.columns, role, chosen):
            raise InputError(
                f"The metadata have no column {heading!r}. They have: {', '.join(table.columns)}."
            )
    return replace(table, chosen=chosen)


def _choices(columns: Choices) -> dict[str, str]:
    if isinstance(columns, Mapping):
        columns = [f"{role}={heading or ''}" for role, heading in columns.items()]
    elif not isinstance(columns, list | tuple):
        columns = [str(columns)] if columns else []
    chosen = {}
    for text in columns:
        role, sign, heading = map(folded, str(text).partition("="))
        if not sign or role not in _HEADINGS:
            raise InputError(f"A column is chosen as ROLE=HEADING, for {', '.join(_HEADINGS)}. Got {text!r}.")
        chosen[role] = heading
    return chosen


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def read_catalogue(table: Table, folder: str, columns: Choices = None) -> Catalogue:
    """Read a table. Its paths count from the indexed `folder`, or begin with it."""
    chosen = {role: heading for role, heading in _choices(columns).items() if role == "image"}
    wanted = [column_name(name) for name in chosen.values() or _HEADINGS["image"].split()]

    def keys(names: list[str]) -> list[int]:
        """A line may name several pictures, under one repeated heading."""
        best = next((name for name in wanted if name in names), None)
        found = [n for n, name in enumerate(names) if name == best]
        return found if sum(map(bool, names)) > len(found) else []

    needs = f"the column {chosen.get('image', 'image (or `--column image=HEADING`)')} and at least one more"
    degrees = f"{_HEADINGS['latitude']} {_HEADINGS['longitude']}".split()
    sheet = read_sheet(table, keys, needs, strict=True, measures=degrees)
    headings, rows, remarks = read_rows(sheet, f"{plain_path(folder)}/")
    if len(suited(sheet.header, "image", chosen)) > len(sheet.keys):
        remarks.append(f"The metadata name the images in the column {sheet.header[sheet.keys[0]]!r}.")
    if sheet.others:
        remarks.append(f"Only one sheet of the metadata was read, and not: {', '.join(sheet.others)}.")
    if sheet.unsaved:
        remarks.append(
            f"Formulas of the metadata that have no saved value, and count as empty: {len(sheet.unsaved):,}, "
            f"such as {sheet.unsaved[0]}. Open the workbook in a spreadsheet program, and save it."
        )
    return Catalogue(headings, rows, _digest(headings, rows, *chosen.values()), chosen, tuple(remarks))
