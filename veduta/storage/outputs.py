"""Zarr folders other than collections: each says what it is, and is never taken for something else."""

from typing import Any

import zarr

from veduta.errors import StoreError
from veduta.storage.arrays import Group, writing
from veduta.storage.manifest import is_vacant

VERSIONS = {"classifier": 2, "discovery": 1, "gram": 1}
"""The formats that are written. Earlier ones are read too."""


def root(location: str, path: str = "") -> Group:
    return Group(location, path, remedy="Delete it and run the command that made it again.")


def check_free(location: str, kind: str) -> dict[str, Any]:
    """Return the attributes of an earlier output of this kind, if there is one, and refuse anything else."""
    if is_vacant(location):
        return {}
    attributes = root(location).attributes()
    if attributes.get("format") != f"veduta-{kind}":
        raise StoreError(f"{location} holds something other than a Veduta {kind}.")
    if attributes.get("format_version") not in range(1, VERSIONS[kind] + 1):
        raise StoreError(
            f"{location} has format {attributes.get('format_version')}, "
            f"and this Veduta reads {VERSIONS[kind]}. Upgrade Veduta."
        )
    return attributes


def create(location: str, kind: str, **attributes: Any) -> None:
    with writing(location) as store:
        header = {"format": f"veduta-{kind}", "format_version": VERSIONS[kind]}
        zarr.create_group(store, attributes=header | attributes, zarr_format=3)
