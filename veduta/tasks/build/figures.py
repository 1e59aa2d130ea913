"""Find an image's figures with the fitted finder. `benchmarks/figures/fit.py` writes its numbers."""

from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np

from veduta import backbones
from veduta.boxes import Box, Zone
from veduta.images.reader import Picture
from veduta.kernels.deep.patches import Embedding
from veduta.kernels.features.pyramid import RESOLUTION, level_sizes
from veduta.kernels.figures.finder import Finder
from veduta.storage.manifest import Network

FINDER_FILE = Path(__file__).with_name("figure_finder.npz")
BACKBONE = "dino"


@cache
def _finder() -> tuple[Finder, str]:
    """It comes with the signature of the network that it was fitted on."""
    with np.load(FINDER_FILE) as arrays:
        return Finder(*(arrays[field.name] for field in fields(Finder))), str(arrays["signature"])


def suits_finder(network: Network) -> bool:
    return backbones.load(network).signature == _finder()[1]


def find_figures(picture: Picture, network: Network, seen: Embedding) -> list[Zone]:
    """What is no page is one figure. A page that was `seen` at another resolution is seen again."""
    finder, net = _finder()[0], backbones.load(network)
    if (chance := finder.page_chance(picture.image, seen.vectors[0])) < 0.5:
        return [Zone(Box(0, 0, *picture.size), "picture", round(1 - chance, 3))]
    level = level_sizes(picture.true_size, RESOLUTION)[0]
    if seen.patches.shape[:2] != net.level_grid(level):
        (seen,) = net.embed([net.views(picture.image, level)])
    return finder.figures(picture.image, seen.patches, picture.size)
