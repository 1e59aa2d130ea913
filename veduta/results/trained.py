"""A trained query as one file, which holds arrays and JSON and never a pickle."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from veduta.errors import InputError
from veduta.kernels.geometry.matching import Pose
from veduta.kernels.learn.exemplar import Frame
from veduta.paths import user_path

FORMAT, VERSION = "veduta-query", 1
MOST_BYTES = 200_000_000


@dataclass(frozen=True)
class Trained:
    """What one view of a query has learned, before its best matches are blended in.

    `state` has the arrays of the grid features under "grid", and those of each backbone under its name.
    Those of a sketch, of poses and of a text are under "NET_sketch", "FEATURE_poses" and "words".
    """

    frame: Frame
    mirrored: bool
    angle: float
    spread: float
    state: dict[str, dict[str, Any]]

    def poses(self, feature: str) -> list[Pose]:
        arrays = self.state.get(f"{feature}_poses", {})
        count = len(arrays) // len(Pose._fields)
        return [Pose(*(arrays[f"{name}_{n}"] for name in Pose._fields)) for n in range(count)]


def state_of(poses: Sequence[Pose], feature: str) -> dict[str, dict[str, np.ndarray]]:
    arrays = {f"{name}_{n}": array for n, pose in enumerate(poses) for name, array in pose._asdict().items()}
    return {f"{feature}_poses": arrays}


@dataclass(frozen=True)
class Training:
    """Every view of a query. `versions` are those of its features, and `options` the ones that shape it."""

    views: tuple[Trained, ...]
    versions: dict[str, str]
    options: dict[str, Any]


@dataclass(frozen=True)
class Saved:
    name: str
    picture: Image.Image
    size: tuple[int, int]
    training: Training


def read_saved(path: str | os.PathLike[str]) -> Saved:
    try:
        with np.load(user_path(path)) as file:
            if sum(member.file_size for member in file.zip.infolist()) > MOST_BYTES:
                raise InputError(f"{path} holds more than the {MOST_BYTES:,} bytes of any saved query.")
            header = json.loads(str(file["header"]))
            if header["format"] == FORMAT and header["format_version"] != VERSION:
                raise InputError(
                    f"{path} has format {header['format_version']}, and this Veduta reads {VERSION}. "
                    "Upgrade Veduta."
                )
            views = tuple(_view(file, n, *view) for n, view in enumerate(header["views"]))
            training, (width, height) = Training(views, header["versions"], header["options"]), header["size"]
            return Saved(header["name"], Image.fromarray(file["picture"]), (width, height), training)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the saved query {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a saved query, or is damaged.") from error


def _view(file: Any, n: int, frame: dict[str, Any], mirrored: bool, angle: float, spread: float) -> Trained:
    state: dict[str, dict[str, Any]] = {}
    for key in (key for key in file if key.startswith(f"{n}/")):
        (_, cue, name), values = key.split("/"), file[key]
        state.setdefault(cue, {})[name] = values if values.ndim else float(values)
    return Trained(msgspec.convert(frame, Frame), mirrored, angle, spread, state)
