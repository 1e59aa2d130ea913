"""Turn the lines of a sheet into one row for each picture that they name."""

import re
from collections.abc import Iterable, Sequence

from veduta.errors import InputError
from veduta.sources.sheets import Sheet
from veduta.storage.catalogues import Cells
from veduta.text import folded, plain_path, term

_TROPY_PATH = "https://tropy.org/v1/tropy#path"
_TROPY_TAG = "https://tropy.org/v1/tropy#tag"

_Columns = dict[str, list[int]]
"""For each heading, the columns that have it."""


def read_rows(sheet: Sheet, prefix: str) -> tuple[Cells, dict[str, Cells], list[str]]:
    """Return the headings, the rows by their keys without the `prefix`, and remarks on what is left out."""
    pictures, is_tropy = _picture_columns(sheet), sheet.header[sheet.keys[0]] == _TROPY_PATH
    headings = tuple(pictures[sheet.keys[0]])
    headless = [n for n, heading in enumerate(sheet.header) if not heading]
    tags = [n for n, heading in enumerate(sheet.header) if heading == _TROPY_TAG]
    rows, nameless, left_out = dict[str, Cells](), [], set[int]()
    for line, cells, fault in sheet.rows():
        if fault:
            raise InputError(f"{sheet.name}, line {line}: {fault}.")
        for n in tags:
            cells[n] = cells[n].replace(", ", "; ")
        names = {key: plain_path(cells[key]).removeprefix(prefix) for key in pictures if cells[key]}
        for key, name in names.items():
            row = tuple(_cell(cells, columns) for columns in pictures[key].values())
            if rows.setdefault(name, row) == row:
                continue
            if not is_tropy:
                raise InputError(f"{sheet.name}, line {line}: {name!r} already has a row, with other values.")
            # Tropy names a file once for each of its pages, and for each item that shows it.
            both = zip(rows[name], row, strict=True)
            rows[name] = tuple(_joined(f"{old}; {new}".split("; ")) for old, new in both)
        if not names:
            nameless.append(line)
        left_out.update(n for n in headless if cells[n])
    if not rows:
        raise InputError(f"{sheet.name} has no rows under its header.")
    remarks = [f"Column {n + 1} of the metadata has no heading, and is left out." for n in sorted(left_out)]
    if nameless:
        remarks.append(
            f"Rows of the metadata that name no file: {len(nameless):,}, as on line {nameless[0]}."
        )
    return headings, rows, remarks


def _picture_columns(sheet: Sheet) -> dict[int, _Columns]:
    """For each column that names a picture, the columns that describe that picture.

    Columns that are repeated after each such column belong to it alone, and all others to the whole line.
    """
    header, keys, width = sheet.header, sheet.keys, _block_width(sheet)
    in_blocks = {key + offset for key in keys for offset in range(width)}
    shared = _by_heading((heading, n) for n, heading in enumerate(header) if n not in in_blocks)
    taken = set(map(folded, shared))
    # A photo's date is that of the scan, and must not mix with its item's.
    block = header[keys[0] + 1 : keys[0] + width]
    block = [f"photo {term(heading)}" if folded(heading) in taken else heading for heading in block]
    return {key: shared | _by_heading(zip(block, range(key + 1, key + width), strict=True)) for key in keys}


def _block_width(sheet: Sheet) -> int:
    """How many columns each picture has to itself, with the one that names it."""
    header, keys = sheet.header, sheet.keys
    if len(keys) == 1:
        return sheet.width - keys[0] if header[keys[0]] == _TROPY_PATH else 1
    width = keys[1] - keys[0]
    return width if len({tuple(header[key : key + width]) for key in keys}) == 1 else 1


def _by_heading(columns: Iterable[tuple[str, int]]) -> _Columns:
    """Headings that differ only in their spelling are one."""
    spellings, found = dict[str, str](), _Columns()
    for heading, n in columns:
        if heading:
            found.setdefault(spellings.setdefault(folded(heading), heading), []).append(n)
    return found


def _cell(cells: Sequence[str], columns: Sequence[int]) -> str:
    text = cells[columns[0]] if len(columns) == 1 else _joined(cells[n] for n in columns)
    return re.sub("\r\n?", "\n", text) if "\r" in text else text


def _joined(cells: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, cells)))
