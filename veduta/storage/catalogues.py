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
    if not (stored := group(location, id)).is_complete():
        stored.add(schema.CATALOGUE_KEYS, list(rows))
        stored.add(schema.CATALOGUE_COLUMNS, columns)
        stored.add(schema.CATALOGUE, list(rows.values()))
        stored.complete(source=source, chosen=dict(chosen))


def read(location: str, id: str) -> tuple[Cells, dict[str, Cells], str, dict[str, str]]:
    stored = group(location, id)
    keys, values = stored.read(schema.CATALOGUE_KEYS).tolist(), stored.read(schema.CATALOGUE).tolist()
    columns = tuple(stored.read(schema.CATALOGUE_COLUMNS).tolist())
    rows, attributes = dict(zip(keys, map(tuple, values), strict=True)), stored.attributes()
    return columns, rows, attributes.get("source", ""), attributes.get("chosen", {})
