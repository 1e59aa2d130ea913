"""What a grid feature is, and the ones that Veduta ships."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from veduta.errors import InputError
from veduta.kernels.features import filterbank, hog, lbp, sift, ssim
from veduta.kernels.features.cells import CELL, LARGEST, even_contrast


@runtime_checkable
class GridFeature(Protocol):
    """Describes each cell of 8 x 8 pixels by some small integers. Any object with these members is one."""

    @property
    def name(self) -> str:
        """Lower-case letters and digits, as `--features` and the store call it."""

    @property
    def channels(self) -> int:
        """Values a cell, from 1 to 256."""

    @property
    def version(self) -> str:
        """Change it whenever the cells would differ. A store refuses a feature of another version."""

    def cells(self, pixels: np.ndarray, /) -> np.ndarray:
        """Turn grey float32 (8 rows, 8 columns) into uint8 (rows, columns, channels), from 0 to 127.

        The pixels are scaled to a root mean square gradient of 25. A cell should have a norm of about
        256 at most, which gives it the same say as the built-in features.
        """


@dataclass(frozen=True)
class _BuiltIn:
    name: str
    channels: int
    compute: Callable[[np.ndarray], np.ndarray]
    version: str = "1"

    def cells(self, pixels: np.ndarray, /) -> np.ndarray:
        return self.compute(pixels)

    def __reduce__(self) -> tuple:
        """A worker takes its own, since a pickled kernel would be compiled again."""
        return _built_in, (self.name,)


def _built_in(name: str) -> GridFeature:
    return FEATURES[name]


CLASSICAL: tuple[GridFeature, ...] = (
    _BuiltIn("hog", hog.CHANNELS, hog.hog),
    _BuiltIn("filterbank", filterbank.CHANNELS, filterbank.filterbank),
    _BuiltIn("ssim", ssim.CHANNELS, ssim.ssim),
)
"""The paper's three, which are the default."""

FEATURES = {
    feature.name: feature
    for feature in (
        *CLASSICAL,
        _BuiltIn("sift", sift.CHANNELS, sift.cells),
        _BuiltIn("lbp", lbp.CHANNELS, lbp.lbp),
    )
}


def cells_of(pixels: np.ndarray, features: Sequence[GridFeature]) -> list[np.ndarray]:
    """Return each feature's cells for grey float32 pixels from 0 to 255."""
    pixels = even_contrast(pixels)
    return [
        feature.cells(pixels) if isinstance(feature, _BuiltIn) else _checked(feature, pixels)
        for feature in features
    ]


def _checked(feature: GridFeature, pixels: np.ndarray) -> np.ndarray:
    cells = np.asarray(feature.cells(pixels.copy()))
    shape = len(pixels) // CELL, pixels.shape[1] // CELL, feature.channels
    if (cells.shape, cells.dtype) != (shape, np.uint8):
        raise InputError(
            f"The feature {feature.name} must return uint8 {shape} for pixels {pixels.shape}, "
            f"not {cells.dtype} {cells.shape}."
        )
    if cells.max() > LARGEST:
        raise InputError(f"The feature {feature.name} returned {cells.max()}, and {LARGEST} is the most.")
    return cells
