"""Networks that turn pixels into patches and an image vector.

Each public file here is one backbone, and gives its name to the feature. It defines `BACKBONE`, a subclass of
`Backbone`.
"""

import pkgutil
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

from veduta.backbones import _hub
from veduta.errors import InputError, StoreError
from veduta.kernels.deep import patches
from veduta.kernels.deep.patches import Embedding, Shape
from veduta.paths import user_path
from veduta.storage.manifest import Network

Views = tuple[Shape, list[np.ndarray]]
"""A picture's grid of patches, and the pixels of its small view and of each tile."""

_loading = threading.Lock()
_loaded: deque["Backbone"] = deque(maxlen=4)


class Backbone(ABC):
    """A loaded network.

    Attributes:
        default_model, default_revision: What to load if the user names no model.
        files: What a model's folder must have.
        sketch_step: How many of its patches make the side of a cell, when a sketch is matched.
        fit_scale: The mean and standard deviation of a fit of its patches in an unrelated image. Without it,
            no map is fitted.
        reads: Whether it has `read`, which places words among its image vectors.
        patch: Pixels along a patch's side.
        revision, precision: What tells these weights from others of their name, and the type they run in.
        signature: What tells them from all others, under any name. It is empty if nothing needs to.
    """

    default_model: str
    default_revision = "main"
    files: tuple[str, ...] = ()
    sketch_step = 2
    fit_scale: tuple[float, float] | None = None
    reads = False
    patch: int
    revision, precision, signature = "", "float32", ""

    def __init__(self, network: Network) -> None:
        self.network = network

    @abstractmethod
    def run(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each RGB picture's vector and its patches (rows, columns, channels), `patches.quantise`d."""

    def read(self, text: str) -> np.ndarray:
        raise NotImplementedError

    def fitting_cosine(self) -> float:
        """The cosine between a text's vector and an image's from which the image fits the text."""
        raise NotImplementedError

    @property
    def tile(self) -> int:
        """Patches along the side of the tiles in which a larger grid is seen."""
        return patches.TILE

    def grid(self, size: tuple[int, int], count: int) -> Shape:
        """The grid of about `count` patches in which a picture of some size is seen whole."""
        return patches.fit_grid(size, count)

    def level_grid(self, level: tuple[int, int]) -> Shape:
        """The grid that suits a picture's finest level."""
        return patches.level_grid(level)

    def pixels(self, image: Image.Image, grid: Shape, box: tuple | None = None) -> np.ndarray:
        """Return a picture, or its part from (left, top) to (right, bottom), as RGB for a grid of patches."""
        size = grid[1] * self.patch, grid[0] * self.patch
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC, box).convert("RGB"))

    def views(self, image: Image.Image, level: tuple[int, int]) -> Views:
        """A small view that would only repeat the one tile is left out."""
        grid, small = self.level_grid(level), self.grid(image.size, patches.GLANCE)
        whole, side = self.pixels(image, grid), self.patch
        tiles = [
            whole[down.start * side : down.stop * side, across.start * side : across.stop * side]
            for down, across in patches.tiles(grid, self.tile)
        ]
        return grid, tiles if small == grid else [self.pixels(image, small), *tiles]

    def embed(self, pictures: Sequence[Views]) -> list[Embedding]:
        outputs = iter(self.run([view for _, views in pictures for view in views]))
        return [Embedding.join(grid, self.tile, [next(outputs) for _ in views]) for grid, views in pictures]


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")


def find(feature: str) -> type[Backbone]:
    if feature not in names():
        raise StoreError(f"The store has the feature {feature}, which is not known here. Upgrade Veduta.")
    return import_module(f"{__name__}.{feature}").BACKBONE


def choose(feature: str, model: object = None) -> Network:
    """Name a model so that it means the same to every worker."""
    path = user_path(name := str(model or find(feature).default_model))
    return Network(feature, str(path.absolute()) if path.is_dir() else name)


def is_at_hand(network: Network) -> bool:
    """Whether this process can load a network without a download."""
    files = find(network.feature).files
    return not files or _hub.at_hand(network.model, _revision(network), files) is not None


def fetch(network: Network) -> Path:
    """Return the folder of a network's files, after any download."""
    wanted = network.model, _revision(network), find(network.feature).files
    try:
        return _hub.at_hand(*wanted) or _hub.download(*wanted)
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(
            f"Cannot load the model {network.model}: {reason}. For a new store, "
            f"`--{network.feature}-model FOLDER` takes a copy of its {' and '.join(wanted[2])}. "
            "For any other use, set HF_HOME to a copy of Hugging Face's cache. "
            "`--features hog,filterbank,ssim` indexes or searches without a model, and finds much less."
        ) from None


def adopt(network: Network, folder: Path) -> None:
    """Load a network from a copy of its files, in a folder that is named by their revision."""
    for revision in (_revision(network), folder.name):
        _hub.SENT[network.model, revision] = folder


def revision_of(network: Network) -> str:
    return _hub.revision_in(fetch(network), network.model)


def _revision(network: Network) -> str:
    kind = find(network.feature)
    return network.revision or (kind.default_revision if network.model == kind.default_model else "main")


def load(network: Network) -> Backbone:
    """Return a process's one copy of a network."""
    with _loading:
        known = (loaded for loaded in _loaded if network in (loaded.network, _identity(loaded)))
        if (found := next(known, None)) is None:
            _loaded.append(found := _load(network))
        return found


def identify(network: Network) -> Network:
    """Fill in the revision and the precision with which this process runs a network."""
    return _identity(load(network))


def _identity(loaded: Backbone) -> Network:
    return replace(loaded.network, revision=loaded.revision, precision=loaded.precision)


def _load(network: Network) -> Backbone:
    loaded = find(network.feature)(network)
    if network.revision not in ("", loaded.revision):
        raise StoreError(
            f"The model {network.model} has changed since the store was indexed. "
            "Put the earlier one back, or index into a new store."
        )
    return loaded
