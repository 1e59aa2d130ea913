"""Read pictures and turn them into sets of features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.errors import ImageError
from veduta.images.reader import PictureInput, count_pages, read_picture
from veduta.kernels.deep.patches import fit_grid
from veduta.kernels.features.sift import LENGTH
from veduta.kernels.pfm.recipes import AREA, PATCHES, Recipe

Named = tuple[str, PictureInput]


@dataclass
class Described:
    """The set of each picture that could be read, and the name and reason for each that could not."""

    names: list[str] = field(default_factory=list)
    sets: list[np.ndarray] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)


def sample_descriptors(sources: Sequence[Named], recipe: Recipe, count: int, seed: list[int]) -> np.ndarray:
    """Draw up to `count` descriptors from each picture that can be read."""
    random, drawn = np.random.default_rng(seed), [np.empty((0, LENGTH), np.float32)]
    for _, source in sources:
        with suppress(ImageError):  # it is reported when its turn comes to be described
            values = recipe.descriptors(read_picture(source, area=AREA).image)[1]
            drawn.append(random.choice(values, min(count, len(values)), replace=False))
    return np.concatenate(drawn)


def describe_images(
    sources: Sequence[Named], recipe: Recipe, codebook: np.ndarray | None, pages: bool = True
) -> Described:
    """With `pages`, each page of a file is a picture, named as `book.tif#2`. Otherwise the first is."""
    found = Described()
    for name, source in sources:
        count = 1
        if pages and isinstance(source, Path):
            with suppress(ImageError):
                count = max(count_pages(source), 1)
        for page in range(count):
            label = f"{name}#{page + 1}" if count > 1 else name
            try:
                image = read_picture(source, page=page, area=AREA).image
            except ImageError as error:
                found.skipped.append((label, str(error)))
            else:
                found.names.append(label)
                found.sets.append(_set_of(image, recipe, codebook))
    return found


def try_picture(named: Named) -> None:
    """Read every page of a picture, to see whether the worker survives it."""
    source = named[1]
    with suppress(ImageError):
        for page in range(max(count_pages(source), 1) if isinstance(source, Path) else 1):
            with suppress(ImageError):
                read_picture(source, page=page, area=AREA)


def _set_of(image: Image.Image, recipe: Recipe, codebook: np.ndarray | None) -> np.ndarray:
    if codebook is not None:
        return recipe.histograms(image, codebook)
    model = backbones.load(backbones.choose("dino", recipe.model))
    return recipe.pooled(*model.run([model.pixels(image, fit_grid(image.size, PATCHES))])[0])
