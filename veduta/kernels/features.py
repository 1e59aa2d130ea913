"""The grid features, by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from veduta.errors import InputError
from veduta.kernels import filterbank, hog, ssim
from veduta.kernels.cells import even_contrast


@dataclass(frozen=True)
class Feature:
    """`cells` turns grey float32 pixels (8 rows, 8 columns) into bytes (rows, columns, channels)."""

    channels: int
    cells: Callable[[np.ndarray], np.ndarray]


FEATURES = {
    "hog": Feature(hog.CHANNELS, hog.hog),
    "filterbank": Feature(filterbank.CHANNELS, filterbank.filterbank),
    "ssim": Feature(ssim.CHANNELS, ssim.ssim),
}


def cells_of(pixels: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
    """Return each named feature's cells for grey float32 pixels from 0 to 255."""
    pixels = even_contrast(pixels)
    return [FEATURES[name].cells(pixels) for name in names]


def choose(names: str | Sequence[str], available: Sequence[str] = tuple(FEATURES)) -> tuple[str, ...]:
    """Check a list or comma-separated string of features, and put it in the order of `available`."""
    listed = str(names).split(",") if isinstance(names, str) or not isinstance(names, Iterable) else names
    wanted = {str(name).strip().lower() for name in listed} - {""}
    if not wanted or not wanted <= set(available):
        unknown = ", ".join(sorted(wanted - set(available))) or "an empty list"
        raise InputError(f"The features to choose from are {', '.join(available)}, not {unknown}.")
    return tuple(name for name in available if name in wanted)
