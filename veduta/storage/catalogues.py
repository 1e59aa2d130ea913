"""The user's table of metadata, under `catalogues/ID`."""

from collections.abc import Mapping

from veduta.storage import schema
from veduta.storage.arrays import Group

FOLDER = "catalogues"

Cells = tuple[str, ...]


def group(location: str, id: str) -> Group:
    return Group(location, f"{FOLDER}/{id}", "Run `veduta index` with `--metadata` to store it again.")


def write(
    location: str, id: str, columns: Cells, rows: Mapping[str, Cells], source: str, chosen: Mapping[str, str]
) -> None:
    if not (own := group(location, id)).is_complete():
        own.add(schema.CATALOGUE_KEYS, list(rows))
        own.add(schema.CATALOGUE_COLUMNS, columns)
        own.add(schema.CATALOGUE, list(rows.values()))
        own.complete(source=source, chosen=dict(chosen))


def read(location: str, id: str) -> tuple[Cells, dict[str, Cells], str, dict[str, str]]:
    own = group(location, id)
    keys, values = own.read(schema.CATALOGUE_KEYS).tolist(), own.read(schema.CATALOGUE).tolist()
    columns = tuple(own.read(schema.CATALOGUE_COLUMNS).tolist())
    rows, attributes = dict(zip(keys, map(tuple, values), strict=True)), own.attributes()
    return columns, rows, attributes.get("source", ""), attributes.get("chosen", {})
