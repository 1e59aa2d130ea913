"""Run DINOv2. This is the only module that imports PyTorch, and it does so on first use."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from veduta.errors import InputError
from veduta.kernels.deep import patches
from veduta.kernels.deep.patches import Embedding, Shape

DEFAULT = "facebook/dinov2-small"

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_GPU_BATCH = 32
_loading = threading.Lock()


def model_name(model: object) -> str:
    """Return a name on the Hugging Face Hub, or a folder's path that means the same to every worker."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "dino needs PyTorch and transformers. In Veduta's clone, run `pip install '.[dino]'`."
        )
    path = Path(str(model or DEFAULT)).expanduser()
    return str(path.absolute()) if path.is_dir() else str(model or DEFAULT)


def load(name: str) -> Network:
    """Return a process's one copy of a model."""
    with _loading:
        return _load(name)


@lru_cache(2)
def _load(name: str) -> Network:
    return Network(model_name(name))


class Network:
    """A DINOv2 model on the GPU if there is one, in bfloat16 where the hardware has that."""

    def __init__(self, name: str) -> None:
        import torch
        import transformers

        gpu = torch.cuda.is_available()
        fast = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu.get_capabilities().get("avx512_bf16")
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            if not config.model_type.startswith("dinov2"):
                raise ValueError(f"it is a {config.model_type} model, and not DINOv2")
            model = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, dtype=torch.bfloat16 if fast else torch.float32
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from None
        self._model, self._patch = model.to("cuda" if gpu else "cpu").eval(), config.patch_size
        # On a processor a batch is no faster, and its rounding could depend on the other pictures in it.
        self._batch = _GPU_BATCH if gpu else 1

    def pixels(self, image: Image.Image, grid: Shape, box: tuple | None = None) -> np.ndarray:
        """Return a picture, or its part from (left, top) to (right, bottom), as RGB for a grid of patches."""
        size = grid[1] * self._patch, grid[0] * self._patch
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC, box).convert("RGB"))

    def run(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each one's class token and its patches (rows, columns, channels), as `patches.quantise`d."""
        import torch

        found = {}
        for shape in {picture.shape for picture in pictures}:
            alike = [n for n, picture in enumerate(pictures) if picture.shape == shape]
            rows, columns = shape[0] // self._patch, shape[1] // self._patch
            for first in range(0, len(alike), self._batch):
                batch = alike[first : first + self._batch]
                values = torch.from_numpy((np.stack([pictures[n] for n in batch]) - _MEAN) / _DEVIATION)
                with torch.inference_mode():
                    output = self._model(values.permute(0, 3, 1, 2).to(self._model.device, self._model.dtype))
                tokens = patches.quantise(output.last_hidden_state.float().cpu().numpy())
                for n, own in zip(batch, tokens, strict=True):
                    found[n] = own[0], own[-rows * columns :].reshape(rows, columns, -1)
        return [found[n] for n in range(len(pictures))]

    def views(self, image: Image.Image, level: tuple[int, int]) -> tuple[Shape, list[np.ndarray]]:
        """Return the grid that suits a picture's finest level; then the picture in small, and its tiles."""
        grid = patches.level_grid(level)
        whole, side = self.pixels(image, grid), self._patch
        tiles = [
            whole[down.start * side : down.stop * side, across.start * side : across.stop * side]
            for down, across in patches.tiles(grid)
        ]
        return grid, [self.pixels(image, patches.fit_grid(image.size, patches.GLANCE)), *tiles]

    def embed(self, pictures: Sequence[tuple[Shape, list[np.ndarray]]]) -> list[Embedding]:
        """Describe pictures, given the `views` of each."""
        outputs = iter(self.run([view for _, views in pictures for view in views]))
        return [Embedding.join(grid, [next(outputs) for _ in views]) for grid, views in pictures]
