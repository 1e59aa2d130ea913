"""Users' file and query names, made fit to write and to show."""

import re
import unicodedata

from anyascii import anyascii

_SURROGATES = re.compile("[\ud800-\udfff]")
# Control characters, line separators and the marks that reorder the text around them.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LATIN_LETTERS = re.compile("[\xdf-\xf6\xf8-\u02af\u1e00-\u1eff\u2c60-\u2c7f\ua720-\ua7ff]+")
# Characters that take no room, and the printer's dashes and quotation marks.
_LOOKS = str.maketrans(
    "\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\u201c\u201d",
    "-----'''\"\"",
    "\0\u00ad\u200b\u200e\u200f\u2060\ufeff",
)


def _escape(found: re.Match[str]) -> str:
    code = ord(found.group())
    if 0xDC80 <= code <= 0xDCFF:  # Python's stand-in for a byte that is not UTF-8
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def encodable(text: str) -> str:
    r"""The text as valid Unicode: a byte of a file name that is not UTF-8 is spelled out, as in `\xe9`."""
    return _SURROGATES.sub(_escape, text)


def printable(text: str) -> str:
    """As `encodable`, with control characters spelled out too."""
    return _UNSEEN.sub(_escape, encodable(text))


def plain_path(path: str) -> str:
    """One spelling for a path, whichever system it was typed on."""
    return unicodedata.normalize("NFC", path.replace("\\", "/")).removeprefix("./")


def folded(text: str) -> str:
    """One spelling for texts that look the same, whatever their letter case."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).translate(_LOOKS)
    return " ".join(text.lower().split())


def unaccented(text: str) -> str:
    """As `folded`, and with Latin letters in their plain forms, so that Lodz is Łódź. Other scripts stay."""
    if (text := folded(text)).isascii():
        return text
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    return _LATIN_LETTERS.sub(lambda found: anyascii(found[0]).lower(), bare)


def values(cell: str) -> list[str]:
    """The several values of a cell such as `bridges; canals`."""
    return [value for value in re.split(r"\s*[;|\n]\s*", cell) if value]


def term(heading: str) -> str:
    """The last word of a heading that is a vocabulary's address, such as `http://purl.org/dc/terms/date`."""
    return re.sub(r"^https?://\S*[/#](?=\w)", "", heading)


def paged(name: str, page: int | None) -> str:
    """A file's name with any page, as in `book.tif#2`."""
    return f"{name}#{page}" if page else name
