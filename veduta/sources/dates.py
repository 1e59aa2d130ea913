"""Dates as catalogues write them, by MARC, AACR2, RDA, EDTF or habit. Each is an interval."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import NamedTuple

LAST_YEAR = 2100
"""A larger number is no year: it is a spreadsheet's day number, or of another calendar."""
MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905


class Span(NamedTuple):
    """Each end is a year, a month or a day in ISO 8601, and stands for all of it. An open end is empty."""

    first: str
    last: str
    doubt: str = ""
    """Which reading was taken, if there are two."""

    def overlaps(self, other: "Span") -> bool:
        return self.first[: len(other.last)] <= other.last and other.first[: len(self.last)] <= self.last


class Dated(NamedTuple):
    """No spans for "undated". `mark` is EDTF's: `~` for approximate, `?` for uncertain and `%` for both."""

    spans: tuple[Span, ...] = ()
    mark: str = ""

    @property
    def edtf(self) -> str:
        """Plain ISO 8601 for an exact year, month or day."""
        ends = [[end and end + self.mark for end in dict.fromkeys(span[:2])] for span in self.spans]
        if len(ends) > 1:
            return f"[{','.join(map('..'.join, ends))}]"
        return "/".join(end or ".." for end in ends[0]) if ends else ""


_NONE = re.compile(
    r"(n\.? ?[da]|[so]\.? ?[adfj]|#?n/a|nan|nat|null|none|undated|not dated|no date|(date )?unknown"
    r"|sans date|sine anno|(date( of \w+)? )?not identified|[ux]{4}|0000(-00-00)?|[-?]*)\.?"
)
_ABOUT = re.compile(
    r"~|\b(circa|ca|c|approx(imately)?|about|around|um|vers)(\b\.?|(?=\d))(?= ?[\w\[])(?! to )"
    r"|(?<=\d) (circa|ca|approx)\b"
)
_PERHAPS = re.compile(r"\?|\b(probably|possibly|perhaps)\b")
_TIME = r"([t ]\d\d?(:\d\d){1,2}([.,]\d+)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?)?"
_SLASHED = rf"(\d\d?)([-/])(\d\d?)\2(\d{{4}}){_TIME}"
_TO = re.compile(r"\.{2,3}|[-/]| (?:to|until|till|through|bis) ")
_ROMAN_MONTHS = "i ii iii iv v vi vii viii ix x xi xii"
_MONTHS = {
    spelling: n
    for n, (name, numeral) in enumerate(zip(MONTH_NAMES, _ROMAN_MONTHS.split(), strict=True), 1)
    for spelling in (name, name[:3], name[:4], numeral)
}
_NUMERALS = {"m": 1000, "d": 500, "c": 100, "l": 50, "x": 10, "v": 5, "i": 1}
_PARTS = {
    "early": (0, 33),
    "mid": (33, 66),
    "late": (66, 99),
    "first half": (0, 49),
    "second half": (50, 99),
    **{f"{n} quarter": (25 * k, 25 * k + 24) for k, n in enumerate(("first", "second", "third", "last"))},
}


@lru_cache(1 << 16)
def read_date(cell: str) -> Dated | None:
    """Return None for a cell that is not understood."""
    dated = _read(cell)
    late = dated and any(end[:4] > str(LAST_YEAR) for span in dated.spans for end in span[:2])
    return None if late else dated


def read_span(text: str) -> Span | None:
    """The one interval that a filter gives, whose years may be any."""
    spans = (_read(text) or Dated()).spans
    return spans[0] if len(spans) == 1 else None


def date_order(text: str | None) -> tuple[bool, str, str]:
    """A key that puts the earliest date first and the undated last. An open span stands at its one end."""
    spans = (read_date(text or "") or Dated()).spans
    return not spans, min((s.first or s.last for s in spans), default=""), text or ""


def _read(cell: str) -> Dated | None:
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    text = re.sub(r"(?<=\d{4})\u2013(?=\d\d?(?![\d\u2013-]))", " to ", text)  # never a month
    text = re.sub("[\u2010-\u2015\u2212]", "-", text)
    text = re.sub(r"[\[\]{}()\"\u200b-\u200f]|^<(?=.*>)|>$", "", text).strip()
    if _NONE.fullmatch(text):
        return Dated()
    text = re.sub(r"(?<![\d/.-])(\d\d\?\?|\d{3}\?)", lambda found: found[0].replace("?", "x"), text)
    if not re.fullmatch(r"m[mdclxvi. ]+", text):
        text = _ABOUT.sub("~", text)
    text, perhaps = _PERHAPS.subn("", text.replace("%", "~?"))
    mark = "~" if "~" in text else ""
    if perhaps:
        mark = "%" if mark else "?"
    spans = _spans(" ".join(text.replace("~", "").split()))
    return Dated(tuple(dict.fromkeys(spans)), mark) if spans else None


def _spans(text: str) -> list[Span]:
    """One date, or several."""
    text = re.sub(r"^.* i\. ?e\.,? ?|(?<!\.)[.,]$", "", text.strip())  # 1805 [i.e. 1850]
    if (found := re.fullmatch(_SLASHED, text)) and len(days := _days(found)) > 1:
        return [span._replace(doubt="either day, since the month may come first or second") for span in days]
    if span := _span(text):
        return [span]
    for separator in r"[;|]+", r" or | and | & ", ",":
        if len(parts := re.split(separator, text.strip(";| "))) > 1 and all(some := list(map(_spans, parts))):
            return [span for spans in some for span in spans]
    found = re.fullmatch(r"(\d+[-/.:]\d+[-/.:]\d+)[t ].+", text)
    days_only = _spans(found[1]) if found else []
    return [span._replace(doubt="the day that they begin with, and nothing more") for span in days_only]


def _span(text: str) -> Span | None:
    if span := _single(text):
        return span
    later, earlier = ("after", "post", "since", "later than"), ("before", "pre", "ante", "earlier than")
    if found := re.fullmatch(rf"(not |no )?({'|'.join(later + earlier)})[ -](.+)", text):
        before = (found[2] in earlier) != bool(found[1])
        return _between("", found[3]) if before else _between(found[3], "")
    if found := re.fullmatch(r"(?:by|until) (.+)|(.+) or (?:earlier|before)", text):
        return _between("", found[1] or found[2])
    if found := re.fullmatch(r"(.+) (?:or later|or after|onwards?)", text):
        return _between(found[1], "")
    if found := re.fullmatch(r"between (.+) and (.+)", text):
        return _between(found[1], found[2])
    text = re.sub(r"^from |^\.\.(?=/)|(?<=/)\.\.$|(?<=-)9999$|(?<=-)present$", "", text)
    cuts = (cut for cut in _TO.finditer(text) if cut.start() or cut[0] != "-")  # -1850 may be BC
    return next(filter(None, (_between(text[: cut.start()], text[cut.end() :]) for cut in cuts)), None)


def _between(left: str, right: str) -> Span | None:
    """One end may leave out what the other says, as in 1855-56 and 3-5 May 1904."""
    left, right = left.strip(), right.strip()
    if re.fullmatch(r"\d{4} \d\d?", f"{left} {right}"):
        year = int(left[: -len(right)] + right)
        if year < int(left) and left[2] == "9":  # 1899-00
            year += 10 ** len(right)
        right = str(year)
    elif found := re.fullmatch(r"(\d{4} )?([a-z]+\.? )\d\d? to (\d\d?)(,? \d{4})?", f"{left} to {right}"):
        left, right = left + (found[4] or ""), (found[1] or "") + found[2] + right
    if not (end := _single(right) if right else Span("", "")):
        return None
    words = right.split()
    lefts = (" ".join([left, *words[n:]]) for n in range(len(words), 0, -1))
    start = next(filter(None, map(_single, lefts if right else [left])), None) if left else Span("", "")
    if not start or not (left or right) or start.first[: len(end.last)] > end.last:
        return None
    return Span(start.first, end.last, start.doubt or end.doubt)


def _single(text: str) -> Span | None:
    for form, read in _FORMS:
        if (found := form.fullmatch(text)) and (span := read(found)):
            return span
    return None


def _day(*parts: str | int | None) -> Span | None:
    """A year, perhaps its month, and perhaps its day."""
    numbers = [int(part) for part in parts if part is not None]
    try:
        text = date(*[*numbers, 1, 1][:3]).isoformat()[: 1 + 3 * len(numbers)]
    except ValueError:
        return None
    return Span(text, text)


def _days(found: re.Match[str]) -> list[Span]:
    return sorted(filter(None, {_day(found[4], found[1], found[3]), _day(found[4], found[3], found[1])}))


def _month(found: re.Match[str]) -> Span | None:
    year, sign, number = found.groups()
    span = sign in "-/" and number > year[-len(number) :]
    if month := _day(year, number):
        return month._replace(doubt="a month, and not as a span of years" * span)
    if sign == "-" and 21 <= int(number) <= 24:  # EDTF's seasons
        last = year[:2] + number
        return Span(year, last, "a span of years, and not as a season") if span else _season(year)
    return None


def _named(found: re.Match[str]) -> Span | None:
    return _day(found["year"], _MONTHS[found["month"]], found["day"]) if found["month"] in _MONTHS else None


def _season(year: str) -> Span:
    return Span(year, year, "the whole year")


def _years(first: int, count: int, part: str | None = None) -> Span:
    """A decade or a century, or a part of it."""
    start, end = _PARTS.get(part or "", (0, 99))
    return Span(f"{first + start * count // 100:04}", f"{first + end * count // 100:04}")


def _decade(found: re.Match[str]) -> Span:
    if found[2].endswith("00"):
        return _years(int(found[2]), 100, found[1])._replace(doubt="a century, and not as its first decade")
    return _years(int(found[2]), 10, found[1])


def _roman(text: str) -> int:
    values = [_NUMERALS[letter] for letter in text if letter in _NUMERALS]
    return sum(-v if v < following else v for v, following in zip(values, [*values[1:], 0], strict=True))


_PART = rf"(?:the )?(?:({'|'.join(_PARTS)})(?: of)?(?: the)?[ -])?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?: of)?", r"(?P<month>[a-z]+)", r"(?P<year>\d{4})"
_GAP = r"[ ,./'-]+"
_READERS: dict[str, Callable[[re.Match[str]], Span | None]] = {
    r"(?:(?:©|℗|p|cop\.|copyright|anno|a\.?d\.?) ?)?(\d{4})(?:[.,]0+| a\.?d| ce)?": lambda f: _day(f[1]),
    rf"(\d{{4}})[-/.:](\d\d?)[-/.:](\d\d?){_TIME}": lambda f: _day(f[1], f[2], f[3]),
    r"(\d{4})([-/.:])(\d\d?)": _month,
    r"(\d{4})(?:-xx|-uu|-00-00|-xx-xx|-uu-uu|-(\d\d)-(?:xx|uu|00))": lambda f: _day(f[1], f[2]),
    r"(\d{4})(\d\d)(\d\d)": lambda f: _day(f[1], f[2], f[3]),
    rf"(\d\d?)\. ?(\d\d?)\. ?(\d{{4}}){_TIME}": lambda f: _day(f[3], f[2], f[1]) or _day(f[3], f[1], f[2]),
    _SLASHED: lambda f: days[0] if len(days := _days(f)) == 1 else None,
    r"(\d\d?)[-/.](\d{4})": lambda f: _day(f[2], f[1]),
    r"(\d{3})[-ux_]": lambda f: _years(10 * int(f[1]), 10),
    r"(\d\d)(?:--|uu|xx|__)": lambda f: _years(100 * int(f[1]), 100),
    rf"{_PART}(\d{{3}}0)['\u2019]?(?:s|er)": _decade,
    rf"{_PART}([1-9]\d?)(?:st|nd|rd|th|\.)?[ -](?:century|centuries|cent|c|jh)\.?": lambda f: _years(
        100 * int(f[2]) - 100, 100, f[1]
    ),
    rf"(?:{_DAY}{_GAP})?{_MONTH}{_GAP}{_YEAR}{_TIME}": _named,
    rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR},?{_TIME}": _named,
    rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?": _named,
    r"(?:spring|summer|autumn|fall|winter|early|mid|late)[ ,-]+(\d{4})": lambda f: _season(f[1]),
    r"(?:anno )?(m[mdclxvi. ]{2,})": lambda f: _day(_roman(f[1])),
}
_FORMS = [(re.compile(form), read) for form, read in _READERS.items()]
