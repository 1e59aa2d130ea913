"""Where queries were made and their matches lie: as GeoJSON, and as a page with a map."""

import json
import re
from collections.abc import Iterator
from typing import Any

from veduta.errors import InputError
from veduta.results.files import Target, jpeg, write_file
from veduta.results.records import Match
from veduta.results.rendering import data_uri, write_page
from veduta.results.result import Exported, Found, Result, listed
from veduta.text import encodable

PICTURED_MATCHES = 300

_TILE_SERVER = re.compile(r"(https?://[\w.-]+(:\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{-?y\})[^\s\"'<>]*")

_Feature = dict[str, Any]


def write_geojson(results: Exported, path: Target) -> None:
    """Write a point for each query that can be placed, and for each convincing match that has a position.

    A query's point has the properties `query` and `radius_m`, and a match's has `query` and `image`.
    """
    features = [feature for found in listed(results) for feature, _ in _features(found)]
    write_file(path, json.dumps({"type": "FeatureCollection", "features": features}, indent=2).encode())


def write_map(results: Exported, path: Target, tiles: str | None = None, home: str | None = None) -> None:
    """Write a page with the same points on a map. It asks no host for anything, unless you name one.

    Args:
        tiles: The address of a tile server, with `{z}`, `{x}` and `{y}` in it.
        home: The address of a page to link back to.
    """
    listing, features = listed(results), list[_Feature]()
    for feature, match in (pair for found in listing for pair in _features(found)):
        if match and len(features) < PICTURED_MATCHES:
            (crop := match.crop()).thumbnail((240, 240))
            feature["properties"]["crop"] = data_uri(jpeg(crop))
        features.append(feature)
    unplaced = [found.name for found in listing if isinstance(found, Result) and not found.place]
    content, hosts = {"features": features, "tiles": tiles}, f"data: {tile_host(tiles)}"
    write_page(
        "map.html.jinja",
        path,
        results=listing,
        content=content,
        unplaced=unplaced,
        picture_hosts=hosts,
        home=home,
    )


def tile_host(tiles: str | None) -> str:
    if tiles is None:
        return ""
    if not (found := _TILE_SERVER.fullmatch(tiles)):
        raise InputError(
            f"A tile server is like https://tiles.example.org/{{z}}/{{x}}/{{y}}.png, and not {tiles!r}."
        )
    return found[1]


def _features(found: Found) -> Iterator[tuple[_Feature, Match | None]]:
    query = encodable(found.name)
    if isinstance(found, Result) and (place := found.place):
        yield (
            _point(place[:2], query=query, radius_m=place.radius_m, probability=round(place.probability, 4)),
            None,
        )
    for match in found.matches:
        if match.convincing and match.position:
            facts: dict[str, Any] = {
                "page": match.page,
                "title": encodable(match.title),
                "date": match.shown_date,
                "credit": match.credit,
            }
            facts |= {"probability": match.probability and round(match.probability, 4)}
            yield _point(match.position, query=query, image=encodable(match.image), **facts), match


def _point(position: tuple[float, ...], **properties: Any) -> _Feature:
    geometry = {"type": "Point", "coordinates": [position[1], position[0]]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
