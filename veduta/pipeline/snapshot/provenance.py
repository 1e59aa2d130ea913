"""What an export must say for its search to be run again. It has files' names, and not their paths."""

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
    record = {"version": __version__, "stores": list(map(_described, stores)), "options": given}
    if query:
        record |= {"query": query}
    return json.loads(json.dumps(record, default=_plain))


def _described(store: Snapshot) -> dict[str, Any]:
    return {
        "name": PurePath(store.location).name,
        "state": store.state,
        "images": store.manifest.images,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return PurePath(value).name
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, set | range) else str(value)
