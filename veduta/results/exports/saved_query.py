"""A result's trained query as one file. `trained.py` reads it back."""

import io
import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.results.files import write_file
from veduta.results.result import Result
from veduta.results.trained import FORMAT, VERSION

_SIDE = 720


def save_query(result: Result, path: str | os.PathLike[str]) -> None:
    """Write what a search learned, with a small copy of its picture, for `Collection.search_saved`."""
    if (training := result.training) is None:
        raise InputError("Only the result of a search has a trained query to save.")
    (picture := result.picture.copy()).thumbnail((_SIDE, _SIDE))
    arrays: dict[str, Any] = {"picture": np.asarray(picture)}
    for n, view in enumerate(training.views):
        arrays |= {f"{n}/{cue}/{name}": arrays[name] for cue, arrays in view.state.items() for name in arrays}
    header = {
        "format": FORMAT,
        "format_version": VERSION,
        "name": result.query,
        "size": result.picture_size,
        "versions": training.versions,
        "options": training.options,
        "views": [[asdict(view.frame), view.mirrored, view.angle, view.spread] for view in training.views],
    }
    np.savez_compressed(buffer := io.BytesIO(), header=json.dumps(header, default=int), **arrays)
    write_file(path, buffer.getvalue())
