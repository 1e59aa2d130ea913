"""The values of a IIIF document, which may each be one or a list, and the facts that they give."""

import html
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from veduta.sources.catalogue import suited
from veduta.sources.dates import read_date
from veduta.text import encodable, folded

Json = dict[str, Any]

_TAGS = re.compile(r"</?(a|b|br|div|em|i|img|li|p|small|span|strong|sub|sup|ul)\b[^<>]*>", re.IGNORECASE)
_NO_LABEL = re.compile(r"(?i)[\s-]*(n/a|np)?")
_DATE_HEADINGS = re.compile(
    r"\b(dates?|dated|year|imprint|created|issued|datum|data|fecha|année|anno)\b"
    r"|publi(cati|shed)|creation|production|erschein|erschienen|entstehung|datierung|jahr\b|jaar\b"
)
_OTHER_DATES = re.compile(r"digit|numéris|online|access|acqui|modif|updat|record|meta|birth|death")
_LONGEST_FACT_CHARACTERS = 2000


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def objects(value: Any) -> list[Json]:
    """A bare address stands for an object that has only that id."""
    items = ({"id": item} if isinstance(item, str) else item for item in listed(value))
    return [item for item in items if isinstance(item, dict)]


def id_of(thing: Json) -> str:
    given = thing.get("id") or thing.get("@id")
    return encodable(given.strip()) if isinstance(given, str) else ""


def absolute(address: str, base: str) -> str:
    """An address that cannot be parsed stays as it is, and fails alone when it is fetched."""
    try:
        return urljoin(base, address)
    except ValueError:
        return address


def kind_of(thing: Json) -> str:
    """The type in lower case, without a prefix such as `sc:`."""
    return str(next(iter(listed(thing.get("type") or thing.get("@type"))), "")).rpartition(":")[2].lower()


def text_of(value: Any) -> str:
    """In English or no language, or else in the first, and without markup."""
    languages: dict[str, list[Any]] = {}
    for item in listed(value):
        if not isinstance(item, dict):
            item = {"none": item}
        elif "@value" in item or "@id" in item:
            item = {str(item.get("@language", "none")): item.get("@value", id_of(item))}
        for language, values in item.items():
            languages.setdefault(language, []).extend(listed(values))
    best = min(languages, key=lambda name: (name.lower()[:2] != "en", "none" not in name), default="")
    texts = (html.unescape(_TAGS.sub(" ", str(text))) for text in languages.get(best, ()))
    return encodable("; ".join(filter(None, (" ".join(text.split()) for text in texts))))[
        :_LONGEST_FACT_CHARACTERS
    ]


def facts_of(*things: Json) -> dict[str, str]:
    """Of a manifest and one of its canvases, whose own values come before the manifest's."""
    labels = [label for thing in things if not _NO_LABEL.fullmatch(label := text_of(thing.get("label")))]
    stated = {heading: texts for thing in things for heading, texts in _metadata(thing).items()}

    def nearest(*keys: str) -> Any:
        return next((thing[key] for thing in things[::-1] for key in keys if thing.get(key)), None)

    statement = next((item.get("value") for item in objects(nearest("requiredStatement"))), None)
    links = objects(nearest("homepage", "related", "see_also"))
    standard = {
        "title": ", ".join(dict.fromkeys(labels)),
        "date": _date(stated) or str(nearest("navDate") or "")[:10],
        "link": next((id_of(link) for link in links if "html" in str(link.get("format", "html"))), ""),
        "attribution": text_of(statement or nearest("attribution")),
        "rights": text_of(nearest("rights", "license")),
        "manifest": id_of(things[0]),
    }
    facts = {name: text for name, text in standard.items() if text}
    for heading, texts in stated.items():
        text = "; ".join(texts)[:_LONGEST_FACT_CHARACTERS]
        if (same := facts.get(folded(heading))) is None:
            facts[heading] = text
        elif text not in same:
            facts[f"library's {folded(heading)}"] = text
    return facts


def _metadata(thing: Json) -> dict[str, list[str]]:
    """All the values under each heading, which may be repeated, and in another letter case."""
    spellings: dict[str, str] = {}
    values: dict[str, list[str]] = {}
    for pair in objects(thing.get("metadata")):
        if (heading := text_of(pair.get("label"))) and (text := text_of(pair.get("value"))):
            texts = values.setdefault(spellings.setdefault(folded(heading), heading), [])
            if text not in texts:
                texts.append(text)
    return values


def _date(stated: dict[str, list[str]]) -> str:
    """When the thing was made or published. A value that is a date comes before one that ends in a date."""
    headings = [heading for heading in stated if not _OTHER_DATES.search(folded(heading))]
    plain = [headings[n] for n in suited(headings, "date", {})]
    others = [heading for heading in headings if _DATE_HEADINGS.search(folded(heading))]
    values = [stated[heading] for heading in (*plain, *others)]
    whole = [text for texts in values for text in ("; ".join(texts), *texts)]
    endings = [ending for texts in values for text in texts for ending in _endings(text)]
    return next((text for text in (*whole, *endings) if (dated := read_date(text)) and dated.spans), "")


def _endings(imprint: str) -> Iterator[str]:
    """What follows each of the last separators in a text like `London : J. Smith, 1850.`, longest first."""
    for separator in list(re.finditer(r"[,:;]", imprint))[-3:]:
        yield imprint[separator.end() :].strip(" .")
