"""What the vision transformers share: reading a model's files, and running pictures through its blocks."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from safetensors import SafetensorError, safe_open

from veduta import backbones
from veduta.backbones import Backbone, _encoders
from veduta.errors import InputError
from veduta.kernels.deep.transformer import linear
from veduta.kernels.int8.transformer import Affine, BlockWeights
from veduta.storage.manifest import Network


class Pretrained(Backbone):
    """It runs in the fastest precision that is no coarser than the store's.

    Attributes:
        family: The name of the kind of model, which `model_types` have in their configuration.
        projection: The name of the layer that turns a patch's pixels into a token.
        mean, deviation: What it takes from each colour's values, from 0 to 1, and divides them by.
    """

    files: tuple[str, ...] = "config.json", "model.safetensors"
    family: str
    model_types: tuple[str, ...]
    projection: str
    mean: Sequence[float]
    deviation: Sequence[float]

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.folder = backbones.fetch(network)
        with self.reading():
            self.config = json.loads((self.folder / "config.json").read_bytes())
            if (kind := self.config["model_type"]) not in self.model_types:
                raise ValueError(f"it is a {kind} model, and not {self.family}")
            weights, bias = self.layer(self.projection)
            self._projection, self.patch = (weights.reshape(len(bias), -1), bias), weights.shape[-1]
            self.encoder = _encoders.fastest(self.blocks(), network.precision)
        self.revision, self.precision = backbones.revision_of(network), self.encoder.precision

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            reason = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"Cannot load the model {self.network.model}: {reason}.") from None

    def array(self, name: str) -> np.ndarray:
        """The file is closed again each time, so that its pages do not count as the worker's memory."""
        with safe_open(self.folder / "model.safetensors", "numpy") as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    def layer(self, name: str) -> Affine:
        return self.array(f"{name}.weight"), self.array(f"{name}.bias")

    @abstractmethod
    def blocks(self) -> Iterator[BlockWeights]: ...

    @abstractmethod
    def tokens(self, patches: np.ndarray) -> np.ndarray:
        """Given the projected patches (pictures, rows, columns, channels), run the network.

        Return int8 (pictures, tokens, channels): each picture's vector first, and its patches last.
        """

    def run(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        found = {}
        for shape in {picture.shape for picture in pictures}:
            alike = [n for n, picture in enumerate(pictures) if picture.shape == shape]
            for first in range(0, len(alike), self.encoder.batch):
                batch = alike[first : first + self.encoder.batch]
                patches = np.stack([self._projected(pictures[n]) for n in batch])
                rows, columns = patches.shape[1:3]
                for n, tokens in zip(batch, self.tokens(patches), strict=True):
                    found[n] = tokens[0], tokens[-rows * columns :].reshape(rows, columns, -1)
        return [found[n] for n in range(len(pictures))]

    def _projected(self, picture: np.ndarray) -> np.ndarray:
        rows, columns, side = picture.shape[0] // self.patch, picture.shape[1] // self.patch, self.patch
        mean, deviation = np.array([self.mean, self.deviation], np.float32)[..., None] * 255
        squares = picture.reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3)
        values = (squares.reshape(rows * columns, 3, -1) - mean) / deviation
        return linear(values.reshape(rows * columns, -1), self._projection).reshape(rows, columns, -1)
