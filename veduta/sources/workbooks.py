"""The cells of a workbook's visible sheets."""

import io
import warnings
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from veduta.errors import InputError
from veduta.sources.cell_formats import Formatted

SUFFIXES = ".xlsx", ".xlsm", ".xls", ".ods"

_WITH_FORMATS = ".xlsx", ".xlsm"


@dataclass
class Grid:
    """A sheet's rows. `unsaved` has the addresses, such as B2, of formulas whose value is not in the file."""

    rows: list[list[Any]]
    unsaved: list[str] = field(default_factory=list)


def read_workbook(path: Path, content: bytes) -> dict[str, Grid]:
    """Return each visible sheet by its name. A cell that is merged over several rows counts in each."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        grids = {sheet.name: Grid(sheet.to_python(skip_empty_area=False)) for sheet in sheets}
        if path.suffix.lower() in _WITH_FORMATS and content.startswith(b"PK"):
            _add_formats(content, grids)
    except MemoryError:
        raise
    except Exception as error:  # openpyxl lets the errors of its parsers through.
        raise InputError(f"{path} cannot be read as a workbook: {str(error).rstrip('.')}.") from None
    for sheet in sheets:
        rows = grids[sheet.name].rows
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return grids


def _add_formats(content: bytes, grids: dict[str, Grid]) -> None:
    """Take numbers and dates from openpyxl, since calamine tells no formats and loses dates before 1900."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # They concern parts that are not needed.
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=saved, keep_links=False)
            for saved in (True, False)
        )
        for name in grids.keys() & set(values.sheetnames):
            grid, valueless = grids[name], set()
            for cell in _cells(values[name]):
                if cell.data_type == "n" and cell.value is None:
                    valueless.add(cell.coordinate)
                elif cell.data_type in "nd" and isinstance(cell.value, int | float | datetime):
                    grid.rows[cell.row - 1][cell.column - 1] = Formatted(cell.value, cell.number_format)
            if valueless:
                unsaved = (cell.coordinate for cell in _cells(formulas[name]) if cell.data_type == "f")
                grid.unsaved = [address for address in unsaved if address in valueless]


def _cells(sheet: Any) -> Any:
    """The cells that the file holds, whatever extent it claims for the sheet."""
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()
    return (cell for row in sheet.iter_rows() for cell in row if cell is not EMPTY_CELL)
