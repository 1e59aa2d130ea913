"""The values of a IIIF document, which may each be one or a list, and the facts that they give."""

import html
import re
from typing import Any

from veduta.sources.catalogue import suited
from veduta.sources.dates import read_date
from veduta.text import encodable, folded

Json = dict[str, Any]

_TAGS = re.compile(r"</?(a|b|br|div|em|i|img|li|p|small|span|strong|sub|sup|ul)\b[^<>]*>", re.IGNORECASE)
_NO_LABEL = re.compile(r"(?i)[\s-]*(n/a|np)?")
_LONGEST = 2000  # characters of one fact


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * (value is not None)


def objects(value: Any) -> list[Json]:
    """A bare address stands for an object that has only that id."""
    return [
        {"id": own} if isinstance(own, str) else own for own in listed(value) if isinstance(own, str | dict)
    ]


def id_of(thing: Json) -> str:
    return encodable(own.strip()) if isinstance(own := thing.get("id") or thing.get("@id"), str) else ""


def kind_of(thing: Json) -> str:
    """The type in lower case, without a prefix such as `sc:`."""
    return str(next(iter(listed(thing.get("type") or thing.get("@type"))), "")).rpartition(":")[2].lower()


def text_of(value: Any) -> str:
    """In English or no language, or else in the first, and without markup."""
    languages: dict[str, list[Any]] = {}
    for own in listed(value):
        if not isinstance(own, dict):
            languages.setdefault("none", []).append(own)
        elif "@value" in own or "@id" in own:
            languages.setdefault(str(own.get("@language", "none")), []).append(own.get("@value", id_of(own)))
        else:
            languages |= {language: listed(texts) for language, texts in own.items()}
    best = min(languages, key=lambda name: (name.lower()[:2] != "en", "none" not in name), default="")
    texts = (html.unescape(_TAGS.sub(" ", str(text))) for text in languages.get(best, ()))
    return encodable("; ".join(filter(None, (" ".join(text.split()) for text in texts))))[:_LONGEST]


def facts_of(*things: Json) -> dict[str, str]:
    """Of a manifest and one of its canvases, whose own values come before the manifest's."""
    labels = [label for thing in things if not _NO_LABEL.fullmatch(label := text_of(thing.get("label")))]
    stated = {
        heading: text
        for thing in things
        for pair in objects(thing.get("metadata"))
        if (heading := text_of(pair.get("label"))) and (text := text_of(pair.get("value")))
    }

    def nearest(*keys: str) -> Any:
        return next((thing[key] for thing in things[::-1] for key in keys if thing.get(key)), None)

    statement = next((own.get("value") for own in objects(nearest("requiredStatement"))), None)
    pages = (
        own
        for own in objects(nearest("homepage", "related", "see_also"))
        if "html" in str(own.get("format", "html"))
    )
    own = {
        "title": ", ".join(dict.fromkeys(labels)),
        "date": _date(stated) or str(nearest("navDate") or "")[:10],
        "link": next(map(id_of, pages), ""),
        "attribution": text_of(statement or nearest("attribution")),
        "rights": text_of(nearest("rights", "license")),
        "manifest": id_of(things[0]),
    }
    facts = {name: text for name, text in own.items() if text}
    for heading, text in stated.items():
        if (same := facts.get(folded(heading))) is None:
            facts[heading] = text
        elif text not in same:
            facts[f"library's {folded(heading)}"] = text
    return facts


def _date(stated: dict[str, str]) -> str:
    headings = list(stated)
    plain = [headings[n] for n in suited(headings, "date", {})]
    others = [name for name in headings if re.search(r"(?i)\bdate\b(?!.*(digit|online|access))", name)]
    dates = (stated[name] for name in (*plain, *others) if "digit" not in name.lower())
    return next((text for text in dates if (dated := read_date(text)) and dated.spans), "")
