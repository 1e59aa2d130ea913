"""Join the changes that two tabs have made to one document, unless they have changed the same thing."""

from collections.abc import Callable, Hashable
from typing import Any

from starlette.exceptions import HTTPException

import veduta
from veduta.web.listing import Json, Listing

_OF_A_PLACE = "verdict", "note"


def merged(base: Json, mine: Json, theirs: Json, listing: Listing, is_query: bool) -> Json:
    """Both began from `base`. A query has one place for an image, and a set one for each box."""

    def identity(place: Json) -> Hashable:
        return place["key"], *([] if is_query else (place[name] for name in veduta.Box._fields))

    fields = {name: _chosen(base[name], mine[name], theirs[name]) for name in mine if name != "places"}
    places = (list(map(listing.current, body["places"])) for body in (base, mine, theirs))
    return fields | {"places": _merged_places(identity, *places)}


def _merged_places(identity: Callable[[Json], Hashable], *versions: list[Json]) -> list[Json]:
    base, mine, theirs = ({identity(place): place for place in places} for places in versions)
    joined = []
    for key, place in (theirs | mine).items():
        said = [_said(version.get(key)) for version in (base, mine, theirs)]
        if key in mine and key in theirs:
            before, ours, other = (each or (None, "") for each in said)
            joined.append(place | dict(zip(_OF_A_PLACE, map(_chosen, before, ours, other), strict=True)))
        elif _chosen(*said):
            joined.append(place)
    return joined


def _said(place: Json | None) -> tuple | None:
    return tuple(place[name] for name in _OF_A_PLACE) if place else None


def _chosen(base: Any, mine: Any, theirs: Any) -> Any:
    if base != mine != theirs != base:
        raise HTTPException(409, "Another tab has changed the same thing.")
    return theirs if mine == base else mine
