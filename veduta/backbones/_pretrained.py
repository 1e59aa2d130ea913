"""What the backbones from the library transformers share: loading, naming the weights, and batching."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from veduta.backbones import Backbone, _hub
from veduta.errors import InputError
from veduta.kernels.int8.tiles import tile_rows
from veduta.storage.manifest import Network

_GPU_BATCH = 32


class Pretrained(Backbone):
    """On the GPU if there is one, and in the fastest precision that is no coarser than the store's.

    Attributes:
        family: The name of the kind of model, which `model_types` have in their configuration.
        architecture: The class of transformers that loads its image side.
        mean, deviation: What it takes from each colour's values, from 0 to 1, and divides them by.
    """

    libraries = "torch", "transformers"
    family: str
    model_types: tuple[str, ...]
    architecture = "AutoModel"
    mean: Sequence[float]
    deviation: Sequence[float]

    def __init__(self, network: Network) -> None:
        import torch

        super().__init__(network)
        gpu, name = torch.cuda.is_available(), network.model
        if (config := self.part("AutoConfig")).model_type not in self.model_types:
            raise InputError(
                f"Cannot load the model {name}: it is a {config.model_type} model, and not {self.family}"
            )
        fast = {
            "int8": not gpu and tile_rows() and self.can_round(config),
            "bfloat16": torch.cuda.is_bf16_supported(False)
            if gpu
            else torch.cpu.get_capabilities().get("avx512_bf16"),
            "float32": True,
        }
        first = list(fast).index(network.precision) if network.precision in fast else 0
        self.precision = next(name for name in list(fast)[first:] if fast[name])
        self.device, revision = "cuda" if gpu else "cpu", network.revision or "main"
        dtype = self.precision.replace("int8", "float32")
        self.model = self.part(self.architecture, dtype=dtype).to(self.device).eval()
        self.revision = _digest(Path(name)) if Path(name).is_dir() else _commit(name, revision)
        self.patch = self.model.config.patch_size
        # On a processor a batch is little faster, and its rounding could depend on the other pictures in it.
        self._batch = _GPU_BATCH if gpu else 1

    def can_round(self, config: Any) -> bool:
        """Whether it has a way to run this model in 8 bits, which it takes if its `precision` is int8."""
        return False

    def part(self, loader: str, **options: Any) -> Any:
        """Load something of the model's with a class of transformers."""
        import transformers

        name, revision = self.network.model, self.network.revision or "main"
        read = partial(getattr(transformers, loader).from_pretrained, trust_remote_code=False, **options)
        try:
            with _quiet():
                return _hub.load(read, name, revision)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from None

    @abstractmethod
    def tokens(self, pixels: Any) -> np.ndarray:
        """Return int8 (pictures, tokens, channels): each picture's vector first, and its patches last."""

    def run(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        import torch

        found, (mean, deviation) = {}, np.array([self.mean, self.deviation], np.float32) * 255
        for shape in {picture.shape for picture in pictures}:
            alike = [n for n, picture in enumerate(pictures) if picture.shape == shape]
            rows, columns = shape[0] // self.patch, shape[1] // self.patch
            for first in range(0, len(alike), self._batch):
                batch = alike[first : first + self._batch]
                values = torch.from_numpy((np.stack([pictures[n] for n in batch]) - mean) / deviation)
                with torch.inference_mode():
                    tokens = self.tokens(values.permute(0, 3, 1, 2).to(self.device, self.model.dtype))
                for n, vectors in zip(batch, tokens, strict=True):
                    found[n] = vectors[0], vectors[-rows * columns :].reshape(rows, columns, -1)
        return [found[n] for n in range(len(pictures))]


@contextmanager
def _quiet() -> Iterator[None]:
    """Loading one side of a model would list every weight of the other."""
    from transformers import logging

    level = logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _commit(name: str, revision: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    return Path(str(try_to_load_from_cache(name, "config.json", revision=revision))).parent.name


def _digest(folder: Path) -> str:
    """A folder's weights have no commit, so their SHA-256 stands for one."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
