"""Tables of queries, of true boxes and of zones, as spreadsheets save them and as people type them."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.paths import user_path
from veduta.sources.sheets import Sheet, Table, column_name, read_sheet

_BOX = ("x", "y", "width", "height")
_COLUMNS = ("query", "image", *_BOX, "domain", "text", "group")
_LABELS = ("kind", "label", "type")
_ZONE_COLUMNS = ("image", *_BOX, "page", *_LABELS)
_OTHER_BOX = re.compile(r"b?box.*|[xy](\d|min|max)|(min|max)[xy]|right|bottom|xywh")
_ABSENT = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+"


@dataclass(frozen=True)
class QueryRow:
    """One query of a batch."""

    name: str
    image: Path | None
    box: tuple[float, float, float, float] | None
    """x, y, width and height in pixels; None for the whole image."""
    domain: str
    text: str | None = None
    group: str = ""


@dataclass(frozen=True)
class _Row:
    line: int
    cells: dict[str, str]
    delimiter: str
    fault: str = ""


def read_queries(path: Path) -> tuple[list[QueryRow], list[tuple[str, str]]]:
    """The good rows of a table, and for each bad one the query's name (or "line N") and the reason."""
    path = user_path(path)
    good: list[QueryRow] = []
    bad: list[tuple[str, str]] = []
    lines: dict[str, int] = {}
    for row in _read_table(path, required=("query",)):
        name = row.cells.get("query", "")
        if name and lines.setdefault(name, row.line) != row.line:
            bad.append((f"line {row.line}", f"the name {name!r} is already used on line {lines[name]}"))
            continue
        try:
            image, text = row.cells.get("image"), row.cells.get("text")
            box = _checked_box(row, ("query",) if text else ("query", "image"))
        except InputError as error:
            bad.append((name, f"line {row.line}: {error}") if name else (f"line {row.line}", str(error)))
        else:
            file, domain = _locate(image, path.parent) if image else None, row.cells.get("domain", "")
            good.append(QueryRow(name, file, box, domain, text or None, row.cells.get("group", "")))
    return good, bad


def read_truth(path: Path) -> dict[str, dict[str, list[Box]]]:
    """The true boxes by query and image path. A bad row is an error, since it would change every score.

    Either each row has a box, or none has.
    """
    truth: dict[str, dict[str, list[Box]]] = {}
    rows = _read_table(path, required=("query", "image"))
    boxed = any(row.cells.get(name, "").casefold() not in _ABSENT for row in rows for name in _BOX)
    for row in rows:
        try:
            if (values := _checked_box(row, ("query", "image"))) is None and boxed:
                raise InputError("the box is missing")
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}.") from None
        boxes = truth.setdefault(row.cells["query"], {}).setdefault(row.cells["image"].replace("\\", "/"), [])
        if values and (box := Box(*map(round, values))) not in boxes:
            boxes.append(box)
    return truth


def read_boxes(
    table: Table,
) -> Iterator[tuple[str, int | None, tuple[float, float, float, float] | None, str]]:
    """Yield each row's image, page, box and label. A bad row is an error."""
    sheet = read_sheet(table, _zone_keys, "the columns image, x, y, width and height", measures=_BOX)
    for row in _rows_of(sheet, _BOX):
        try:
            box, page = _checked_box(row, ("image",)), row.cells.get("page", "").removesuffix(".0")
            if page.casefold() not in _ABSENT and not page.isdecimal():
                raise InputError(f"the page is {page!r}, which is not a whole number")
        except InputError as error:
            raise InputError(f"{sheet.name}, line {row.line}: {error}.") from None
        label = next((row.cells[name] for name in _LABELS if row.cells.get(name)), "")
        yield row.cells["image"], int(page) if page.isdecimal() else None, box, label


def _zone_keys(names: list[str]) -> list[int]:
    return [n for n, name in enumerate(names) if name in _ZONE_COLUMNS] if "image" in names else []


def _read_table(path: Path, required: tuple[str, ...]) -> list[_Row]:
    """The rows under the first line that names the column `query`, and `image` or `text`."""
    return _rows_of(read_sheet(path, _keys, "the columns query and image", measures=_BOX), required)


def _rows_of(sheet: Sheet, required: tuple[str, ...]) -> list[_Row]:
    header, rows = list(map(column_name, sheet.header)), []
    _check_header(sheet.name, header, required)
    last = max(n for n, name in enumerate(header) if name)
    for line, cells, fault in sheet.rows():
        if cells[0].startswith(("#", "```")) and not any(cells[1:]):
            continue
        # A stray delimiter can push a number into a last column that was empty, and leave only a blank over.
        if len(cells) > len(header) and header[last] not in _BOX and cells[last].isdigit():
            fault = sheet.overflow(cells)
        named = {header[n]: _tidy(header[n], cells[n]) for n in sheet.keys}
        rows.append(_Row(line, named, sheet.delimiter, fault))
    if not rows:
        raise InputError(f"{sheet.name} has no rows under its header.")
    return rows


def _keys(names: list[str]) -> list[int]:
    usable = "query" in names and not {"image", "text"}.isdisjoint(names)
    return [n for n, name in enumerate(names) if name in _COLUMNS] if usable else []


def _tidy(column: str, cell: str) -> str:
    """A path stays as it is written. Elsewhere a line break or an odd space is a space."""
    return cell if column == "image" else unicodedata.normalize("NFC", re.sub(r"\r\n|\s", " ", cell))


def _check_header(path: str, header: list[str], required: tuple[str, ...]) -> None:
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise InputError(f"{path} has more than one column for {twice[0]}.")
    boxed = any(name in _BOX or _OTHER_BOX.fullmatch(name) for name in header)
    if missing := [name for name in (_BOX if boxed else required) if name not in header]:
        raise InputError(f"{path} has no column {', '.join(missing)}. A box takes x, y, width and height.")


def _checked_box(row: _Row, filled: tuple[str, ...]) -> tuple[float, float, float, float] | None:
    """The box of a row, or None if it gives none. Raises `InputError` for any fault in the row."""
    if row.fault:
        raise InputError(row.fault)
    for name in filled:
        if not row.cells.get(name):
            raise InputError(f"the {name} cell is empty")
    missing = [name for name in _BOX if row.cells.get(name, "").casefold() in _ABSENT]
    if len(missing) == len(_BOX):
        return None
    if missing:
        raise InputError(f"the box lacks {', '.join(missing)}; give all four numbers or none")
    x, y, width, height = (_number(name, row.cells[name], row.delimiter) for name in _BOX)
    if min(width, height) <= 0:
        raise InputError(f"the box is {width:g} x {height:g} pixels; width and height must be above 0")
    return x, y, width, height


def _number(column: str, cell: str, delimiter: str) -> float:
    """A number with either decimal mark. A point in a workbook or among commas is always decimal."""
    text = re.sub(r"\s*px$", "", unicodedata.normalize("NFKC", cell).casefold()).replace("\u2212", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", text) and ("," in text or delimiter not in ("", ",")):
        whole, decimal = re.sub("[.,]", "", text), text + "0"
        raise InputError(f"{column} is {cell!r}, which is ambiguous; write {whole} or {decimal}")
    for group, mark in ((",", r"\."), (r"\.", ","), (r"[\s'\u2019]", "[.,]")):
        decimals = rf"({mark}\d+)" + ("?" if mark == "[.,]" else "")
        if re.fullmatch(_GROUPED.format(group) + decimals, text):
            text = re.sub(group, "", text)
    text = text.replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) or not math.isfinite(float(text)):
        raise InputError(f"{column} is {cell!r}, which is not a number of pixels")
    return float(text)


def _locate(written: str, folder: Path) -> Path:
    """A path relative to the table's folder.

    Backslashes, `~` and the spelling of accents are literal only if such a file exists.
    """
    spellings = [written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))]
    slashed = [text.replace("\\", "/") for text in spellings]
    paths = [folder / text for text in spellings + slashed] + [folder / user_path(t) for t in slashed]
    return next(filter(os.path.lexists, paths), folder / user_path(slashed[0])).absolute()
