"""Say how a table was read, and what in it cannot be used."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from veduta.sources.catalogue import Catalogue, suited
from veduta.sources.catalogue_keys import strays
from veduta.sources.dates import read_date
from veduta.sources.degrees import parse_degrees
from veduta.text import plain_path

_FORMS = {
    "date": "1904, 1904-02-28, c. 1900 or 1900-1910",
    "latitude": "45.434 or 45°26'2\"N",
    "longitude": "12.339 or 12°20'20\"E",
}


def notes(table: Catalogue, images: Collection[str]) -> list[str]:
    found = []
    if keys := strays(table, set(map(plain_path, images))):
        found.append(f"Rows of the metadata that name no image: {len(keys):,}, such as {keys[0]}.")
    for role, n in table.roles.items():
        found += _doubts(role, table.columns[n], Counter(row[n] for row in table.rows.values() if row[n]))
    if halves := _halves(table):
        found.append(f"Rows of the metadata with half a position: {len(halves):,}, such as {halves[0]}.")
    return [*found, *table.remarks, _taken(table)]


def _halves(table: Catalogue) -> list[str]:
    both = [n for role, n in table.roles.items() if role != "date"]
    return [key for key, row in table.rows.items() if sum(bool(row[n]) for n in both) == 1] if both else []


def _doubts(role: str, column: str, cells: Counter[str]) -> Iterator[str]:
    unclear, doubtful = [], defaultdict(list)
    for cell in cells:
        if role != "date":
            if math.isnan(parse_degrees(cell, 90 if role == "latitude" else 180)):
                unclear.append(cell)
        elif (dated := read_date(cell)) is None:
            unclear.append(cell)
        elif doubt := next((span.doubt for span in dated.spans if span.doubt), ""):
            doubtful[doubt].append(cell)

    def counted(some: list[str]) -> str:
        return f"{sum(cells[cell] for cell in some):,}, such as {', '.join(repr(c[:60]) for c in some[:3])}"

    if unclear:
        yield (
            f"Values of {column} that are unclear, and pass no filter: {counted(unclear)}. "
            f"Write them like {_FORMS[role]}."
        )
    if role == "date" and any(cell.isdecimal() and len(cell) in (4, 5) for cell in unclear):
        years = [cell for cell in cells if cell.isdecimal() and len(cell) == 4 and read_date(cell)]
        doubtful["years, though the column seems to hold a spreadsheet's day numbers"] = years
    for doubt, some in doubtful.items():
        if some:
            yield f"Values of {column} that were read as {doubt}: {counted(some)}."


def _taken(table: Catalogue) -> str:
    def source(role: str) -> str:
        taken = table.roles.get(role)
        others = " or ".join(repr(table.columns[n]) for n in suited(table.columns, role, {}) if n != taken)
        name = "EXIF" if taken is None else repr(table.columns[taken])
        return f"{name} (not {others})" if others else name

    sources = ", ".join(f"the {role} from {source(role)}" for role in _FORMS)
    return f"Images take {sources}. `--column ROLE=HEADING` chooses other columns of the metadata."
