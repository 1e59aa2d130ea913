"""Tables of queries and of true boxes, as spreadsheets save them and as people type them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from veduta.boxes import Box
from veduta.errors import InputError

_BOX = ("x", "y", "width", "height")
_COLUMNS = ("query", "image", *_BOX, "domain")
_ALIASES = {"left": "x", "top": "y", "w": "width", "h": "height"}
_OTHER_BOX = re.compile(r"b?box.*|[xy](\d|min|max)|(min|max)[xy]|right|bottom|xywh")
_ABSENT = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+"


@dataclass(frozen=True)
class QueryRow:
    """One query of a batch."""

    name: str
    image: Path
    box: tuple[float, float, float, float] | None
    """x, y, width and height in pixels; None for the whole image."""
    domain: str


@dataclass(frozen=True)
class _Row:
    line: int
    cells: dict[str, str]
    delimiter: str
    fault: str = ""


def read_queries(path: Path) -> tuple[list[QueryRow], list[tuple[str, str]]]:
    """The good rows of a table, and for each bad one the query's name (or "line N") and the reason."""
    path = Path(path)
    good: list[QueryRow] = []
    bad: list[tuple[str, str]] = []
    lines: dict[str, int] = {}
    for row in _read_table(path, required=("query", "image")):
        name = row.cells.get("query", "")
        if name and lines.setdefault(name, row.line) != row.line:
            bad.append((f"line {row.line}", f"the name {name!r} is already used on line {lines[name]}"))
            continue
        try:
            box = _checked_box(row)
        except InputError as error:
            bad.append((name, f"line {row.line}: {error}") if name else (f"line {row.line}", str(error)))
        else:
            good.append(
                QueryRow(name, _locate(row.cells["image"], path.parent), box, row.cells.get("domain", ""))
            )
    return good, bad


def read_truth(path: Path) -> dict[str, dict[str, list[Box]]]:
    """The true boxes by query and image path. A bad row is an error, since it would change every score."""
    truth: dict[str, dict[str, list[Box]]] = {}
    for row in _read_table(Path(path), required=("query", "image", *_BOX)):
        try:
            if (values := _checked_box(row)) is None:
                raise InputError("the box is missing")
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}.") from None
        boxes = truth.setdefault(row.cells["query"], {}).setdefault(row.cells["image"].replace("\\", "/"), [])
        if (box := Box(*map(round, values))) not in boxes:
            boxes.append(box)
    return truth


def _read_table(path: Path, required: tuple[str, ...]) -> list[_Row]:
    """The rows under the first line that names the columns `query` and `image`."""
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            header = [column_name(cell) for cell in split_line(line, delimiter)]
            if "query" in header and "image" in header:
                _check_header(path, header, required)
                if rows := list(_rows(lines, start + 1, header, delimiter)):
                    return rows
                raise InputError(f"{path} has no rows under its header.")
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{path} is empty.")
    raise InputError(
        f"{path} needs a header with the columns query and image, separated by commas, semicolons or tabs. "
        f"Its first line is {first[:80]!r}."
    )


def read_lines(path: Path) -> list[str]:
    try:
        return io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {(error.strerror or 'unknown cause').lower()}.") from None


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def column_name(cell: str) -> str:
    """The plain name of a column headed, say, " Width (px)"."""
    name = re.sub(r"[\W_]+(px|pixels)\W*$|[\W_]", "", cell.casefold())
    return _ALIASES.get(name, name)


def _check_header(path: Path, header: list[str], required: tuple[str, ...]) -> None:
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise InputError(f"{path} has more than one column for {twice[0]}.")
    boxed = any(name in _BOX or name in required[2:] or _OTHER_BOX.fullmatch(name) for name in header)
    if missing := [name for name in (_BOX if boxed else required) if name not in header]:
        raise InputError(f"{path} has no column {', '.join(missing)}. A box takes x, y, width and height.")


def _rows(lines: list[str], start: int, header: list[str], delimiter: str) -> Iterator[_Row]:
    width = max(index for index, name in enumerate(header) if name) + 1
    while start < len(lines):
        number = start + 1
        cells, start = _record(lines, start, header, delimiter)
        if cells is None:
            yield _Row(number, {}, delimiter, "a quotation mark is not closed")
            continue
        cells = [cell.strip().replace("\n", " ") for cell in cells]
        named = {name: cell for name, cell in zip(header, cells, strict=False) if name in _COLUMNS}
        repeated_header = all(column_name(named.get(name, "")) == name for name in ("query", "image"))
        if not any(cells) or repeated_header or (cells[0].startswith(("#", "```")) and not any(cells[1:])):
            continue
        # A stray delimiter can push a number into a last column that was empty, and leave only a blank over.
        shifted = len(cells) > len(header) and header[width - 1] not in _BOX and cells[width - 1].isdigit()
        fault = ""
        if any(cells[width:]) or shifted:
            fault = (
                f"it has {len(cells)} cells and the header {width}; quote a value that holds {delimiter!r}"
            )
        yield _Row(number, named, delimiter, fault)


def _record(lines: list[str], start: int, header: list[str], delimiter: str) -> tuple[list[str] | None, int]:
    """The cells of the record at `start`, or None for an open quote, and where the next record starts.

    A name or path that spans lines and delimiters comes of a stray quote, which then costs only its own row.
    """
    cells = split_line(lines[start].rstrip("\n") + "\n", delimiter)
    if cells and "\n" in cells[-1]:
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None, start + 1
        read = (cell for name, cell in zip(header, cells, strict=False) if name in _COLUMNS)
        if any("\n" in cell and delimiter in cell for cell in read):
            return None, start + 1
        return cells, start + reader.line_num
    return cells, start + 1


def _checked_box(row: _Row) -> tuple[float, float, float, float] | None:
    """The box of a row, or None if it gives none. Raises `InputError` for any fault in the row."""
    if row.fault:
        raise InputError(row.fault)
    for name in ("query", "image"):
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
    """A number with either decimal mark. A point in a comma-separated file is always decimal."""
    text = re.sub(r"\s*px$", "", unicodedata.normalize("NFKC", cell).casefold()).replace("\u2212", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", text) and ("," in text or delimiter != ","):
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
    """A path relative to the table's folder. Backslashes and `~` are literal only if such a file exists."""
    if not os.path.lexists(folder / written):
        written = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    return (folder / written).absolute()
