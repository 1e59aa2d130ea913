"""A typed cell as text: as a person would have typed it, or as its number format shows it."""

import re
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

import numpy as np

from veduta.sources.dates import MONTH_NAMES, read_date

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|y+|m+|d+|.', re.IGNORECASE)
_DIGITS = "0", "#", "?"
_SIGNIFICANT_DIGITS = 15


class Formatted(NamedTuple):
    """A workbook's number or date with its format's code, such as `0000` or `d mmm yyyy` (ECMA-376)."""

    value: float | datetime
    code: str


def typed_text(cell: Any) -> str:
    """A cell in full, whatever its format."""
    value = cell.value if isinstance(cell, Formatted) else cell
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, list | tuple | np.ndarray):
        return "; ".join(map(typed_text, value))
    return "" if value is None else str(value)


def shown_text(cell: Any) -> str:
    """A cell as its sheet shows it."""
    if not isinstance(cell, Formatted):
        return typed_text(cell)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(cell.code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if isinstance(cell.value, date):
        return _shown_date(cell.value, sections[0])
    number = Decimal(f"{cell.value:.{_SIGNIFICANT_DIGITS}g}")
    if re.search(r"\[[<>=]", cell.code):  # The sections have conditions.
        return f"{number:f}"
    if number < 0:
        return (
            _shown_number(-number, sections[1]) if sections[1:] else "-" + _shown_number(-number, sections[0])
        )
    return _shown_number(number, sections[2] if sections[2:] and not number else sections[0])


def _shown_date(moment: datetime, tokens: list[str]) -> str:
    """ISO 8601 stands in for a format that could be misread, such as 01/02/04, with only its parts."""
    letters = {token[0].lower() for token in tokens}
    if letters & {"h", "s"}:
        return typed_text(moment)
    month = MONTH_NAMES[moment.month - 1].title()
    parts = {"yyyy": f"{moment.year:04}", "mmmm": month, "mmm": month[:3], "mm": f"{moment.month:02}"}
    parts |= {"m": str(moment.month), "dd": f"{moment.day:02}", "d": str(moment.day)}
    shown = "".join(parts.get(token.lower()) or _literal(token) for token in tokens).strip()
    if "y" not in letters:
        return shown
    iso = moment.isoformat()[: 10 if "d" in letters else 7 if "m" in letters else 4]
    reading = read_date(shown)
    is_clear = reading and any(span.first[: len(iso)] == iso for span in reading.spans[:1])
    return shown if reading and is_clear and len(reading.spans) == 1 else iso


def _shown_number(number: Decimal, tokens: list[str]) -> str:
    """Of a number that is not negative. One in a fraction or with an exponent is written in full."""
    if "?" in tokens and "/" in tokens or re.search(r"[0#.][eE][-+]", "".join(tokens)):  # noqa: RUF021
        return f"{number:f}"
    number *= 100 ** tokens.count("%")
    texts = [f"{number:f}" if token.lower() in ("general", "@") else _literal(token) for token in tokens]
    places = [n for n, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(texts).strip()
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = [n for n in places if n < point], [n for n in places if n > point]
    commas = [n for n, token in enumerate(tokens) if token == "," and n > places[0]]
    number /= 1000 ** sum(n > places[-1] for n in commas)
    rounded = number.scaleb(len(after)).to_integral_value(ROUND_HALF_UP).scaleb(-len(after))
    whole, _, fraction = f"{rounded:.{len(after)}f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(tokens[n] == "0" for n in before))
    fraction = fraction.rstrip("0").ljust(sum(tokens[n] == "0" for n in after), "0")
    if any(n < places[-1] for n in commas):
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    for n in commas:
        texts[n] = ""
    for index, n in enumerate(after):
        texts[n] = fraction[index : index + 1]
    for n in reversed(before):
        whole, texts[n] = whole[:-1], whole[-1:]
    first = before[0] if before else point
    texts[first] = whole + texts[first]
    return "".join(texts).strip()


def _literal(token: str) -> str:
    """What a token shows that is no placeholder. Colours, locales and padding show nothing."""
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if token[0] in "_*":
        return ""
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")
