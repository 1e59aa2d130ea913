"""Find a table's header and split its rows into texts, from a CSV file, a workbook or a DataFrame."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.sources import workbooks
from veduta.sources.cell_formats import shown_text, typed_text
from veduta.sources.workbooks import Grid
from veduta.text import folded, term

if TYPE_CHECKING:
    from pandas import DataFrame

Table = Union[str, os.PathLike[str], "DataFrame"]
Keys = Callable[[list[str]], list[int]]
"""Given the plain names of a line's cells, the columns that identify a row; none unless it is a header."""

_ALIASES = {"left": "x", "top": "y", "w": "width", "h": "height"}
_QUOTE = "a quotation mark is not closed, or is out of place"


class Row(NamedTuple):
    """It has at least as many cells as the header."""

    line: int
    cells: list[str]
    fault: str = ""


@dataclass(frozen=True)
class Sheet:
    """`name` is for messages, and `others` are a workbook's other sheets that have such a header.

    `unsaved` are the addresses of formulas whose value is not in the file.
    """

    name: str
    header: list[str]
    keys: list[int]
    records: Iterable[Row]
    delimiter: str = ""
    others: tuple[str, ...] = ()
    unsaved: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return max(n for n, name in enumerate(self.header) if name) + 1

    def overflow(self, cells: list[str]) -> str:
        remedy = f"quote a value that holds {self.delimiter!r}" if self.delimiter else "add a heading"
        return f"it has {len(cells)} cells and the header {self.width}; {remedy}"

    def rows(self) -> Iterator[Row]:
        """The rows that are neither empty nor the header again."""
        header, width = self.header, self.width
        titles = [(n, header[n].casefold()) for n in self.keys]
        for line, record, fault in self.records:
            cells = [cell.strip() for cell in record]
            if any(cells[width:]):
                fault = self.overflow(cells)
            cells += [""] * (len(header) - len(cells))
            if fault or (any(cells) and any(cells[n].casefold() != title for n, title in titles)):
                yield Row(line, cells, fault)


def read_sheet(
    table: Table, keys: Keys, needs: str, strict: bool = False, measures: Collection[str] = ()
) -> Sheet:
    """The table under the first line that has `keys`. `needs` describes that line.

    The cell `"Rialto" in fog` loses its quotation marks, as in a spreadsheet, or if `strict` is a fault.
    `measures` are the plain names of columns whose numbers count in full, though a format rounds them.
    """
    if not isinstance(table, str | os.PathLike):
        name, grids = "The DataFrame", {"": Grid(_frame(table))}
    elif (path := user_path(table)).suffix.lower() in workbooks.SUFFIXES:
        name, grids = str(path), workbooks.read_workbook(path, _bytes(path))
    else:
        return _delimited(path, keys, needs, strict)
    starts = {title: line for title, grid in grids.items() if (line := _header_line(grid, keys))}
    if not starts:
        lines = (",".join(map(shown_text, row)) for grid in grids.values() for row in grid.rows)
        raise _headless(name, needs, lines)
    title, *others = starts
    grid, start = grids[title], starts[title]
    header = list(map(shown_text, grid.rows[start - 1]))
    names = list(map(column_name, header))
    readers = [typed_text if column in measures else shown_text for column in names]
    rows = (
        Row(line, [read(cell) for read, cell in zip(readers, row, strict=True)])
        for line, row in enumerate(grid.rows[start:], start + 1)
    )
    return Sheet(name, header, keys(names), rows, others=tuple(others), unsaved=tuple(grid.unsaved))


def _header_line(grid: Grid, keys: Keys) -> int | None:
    named = ([column_name(shown_text(cell)) for cell in row] for row in grid.rows)
    return next((line for line, names in enumerate(named, 1) if keys(names)), None)


def column_name(cell: str) -> str:
    """The plain name of a column headed, say, " Width (px)" or "dc.date[en]"."""
    name = re.sub(r"[\W_]+(px|pixels)\W*$|(?<=\w)\[[\w-]*\]$|[\W_]", "", term(folded(cell)))
    return _ALIASES.get(name, name)


def read_lines(path: Path) -> list[str]:
    """Each line keeps its ending, since a name may hold one."""
    try:
        return io.StringIO(_bytes(path).decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {(error.strerror or 'unknown cause').lower()}.") from None


def _headless(name: str, needs: str, lines: Iterable[str]) -> InputError:
    if first := next((line.strip() for line in lines if line.strip(", \t\r\n")), None):
        return InputError(f"{name} needs a header with {needs}. Its first line is {first[:80]!r}.")
    return InputError(f"{name} is empty.")


def _delimited(path: Path, keys: Keys, needs: str, strict: bool) -> Sheet:
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            header, end = _record(lines, start, delimiter, strict=False)
            header = [cell.strip() for cell in header or ()]
            if found := keys(list(map(column_name, header))):
                return Sheet(
                    str(path), header, found, _records(lines, end, delimiter, found, strict), delimiter
                )
    raise _headless(str(path), f"{needs}, separated by commas, semicolons or tabs", lines)


def _records(lines: list[str], start: int, delimiter: str, keys: list[int], strict: bool) -> Iterator[Row]:
    """A key that spans lines and delimiters comes of a stray quote, which then costs only its own row."""
    while start < len(lines):
        cells, end = _record(lines, start, delimiter, strict)
        spanning = (cells[n] for n in keys if n < len(cells)) if cells and end > start + 1 else ()
        if cells is None or any(delimiter in cell and re.search("[\r\n]", cell) for cell in spanning):
            yield Row(start := start + 1, [], _QUOTE)
        else:
            yield Row(start + 1, cells)
            start = end


def _record(lines: list[str], start: int, delimiter: str, strict: bool) -> tuple[list[str] | None, int]:
    """The cells of the record at `start`, or None for a stray quote, and where the next record starts."""
    line = lines[start].rstrip("\r\n")
    if '"' not in line:
        return line.split(delimiter), start + 1
    rest = (lines[n] for n in range(start, len(lines)))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        return next(reader), start + reader.line_num
    with suppress(csv.Error):
        cells = next(csv.reader([line + "\n"], delimiter=delimiter, skipinitialspace=True))
        next(
            csv.reader([re.sub('" +', '"', line)], delimiter=delimiter, skipinitialspace=True, strict=strict)
        )
        if "\n" not in cells[-1]:
            return cells, start + 1
    return None, start + 1


def _frame(frame: "DataFrame") -> list[list[Any]]:
    """An index that has a name is a column."""
    if not hasattr(frame, "reset_index") or frame.ndim != 2:
        raise InputError(f"A table is a file's path or a pandas DataFrame, not a {type(frame).__name__}.")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    columns = (
        [None if absent else value for value, absent in zip(column.array, column.isna(), strict=True)]
        for _, column in frame.items()
    )
    return [list(frame.columns), *map(list, zip(*columns, strict=True))]
