"""What an export must say for its search to be run again. It has files' names, and not their paths."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.version import __version__


def provenance(
    stores: Sequence[Snapshot], options: Mapping[str, Any], query: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    record = {"version": __version__, "stores": list(map(_described, stores)), "options": given} | (
        {"query": query} if query else {}
    )
    return json.loads(json.dumps(record, default=_plain))


def _described(store: Snapshot) -> dict[str, Any]:
    """Its `state` changes with its images, its model and its metadata."""
    manifest = store.manifest

    def state() -> str:
        parts = manifest.settings, manifest.model, manifest.catalogue, manifest.shards
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    return {
        "name": PurePath(store.location).name,
        "state": store.once("state", state),
        "images": manifest.images,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return PurePath(value).name
    return (
        value.tolist()
        if hasattr(value, "tolist")
        else list(value)
        if isinstance(value, set | range)
        else str(value)
    )
