"""DINOv2 (Oquab et al., TMLR 2024), whose class token is the image vector."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from veduta.backbones import Backbone
from veduta.errors import InputError
from veduta.kernels.deep.patches import quantise
from veduta.kernels.learn.fusion import Scale
from veduta.storage.manifest import Network

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_GPU_BATCH = 32


class Dino(Backbone):
    """On the GPU if there is one. In bfloat16 where the hardware has that, unless the store has float32."""

    default_model, libraries = "facebook/dinov2-small", ("torch", "transformers")
    patch_scale, vector_scale = Scale(7.0, 3.0, prior=0.5), Scale(0.0, 0.11, prior=0.2)
    fit_scale = Scale(0.1, 0.016, prior=1 / 3, trusted=np.inf)

    def __init__(self, network: Network) -> None:
        import torch
        import transformers

        gpu, name = torch.cuda.is_available(), network.model
        fast = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu.get_capabilities().get("avx512_bf16")
        self.precision = "bfloat16" if fast and network.precision != "float32" else "float32"
        options = {"trust_remote_code": False, "revision": (revision := network.revision or "main")}
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name, **options)
            if not config.model_type.startswith("dinov2"):
                raise ValueError(f"it is a {config.model_type} model, and not DINOv2")
            model = transformers.AutoModel.from_pretrained(name, dtype=self.precision, **options)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from None
        self.revision = _digest(Path(name)) if Path(name).is_dir() else _commit(name, revision)
        self._model, self.patch = model.to("cuda" if gpu else "cpu").eval(), config.patch_size
        # On a processor a batch is no faster, and its rounding could depend on the other pictures in it.
        self._batch = _GPU_BATCH if gpu else 1

    def run(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        import torch

        found = {}
        for shape in {picture.shape for picture in pictures}:
            alike = [n for n, picture in enumerate(pictures) if picture.shape == shape]
            rows, columns = shape[0] // self.patch, shape[1] // self.patch
            for first in range(0, len(alike), self._batch):
                batch = alike[first : first + self._batch]
                values = torch.from_numpy((np.stack([pictures[n] for n in batch]) - _MEAN) / _DEVIATION)
                with torch.inference_mode():
                    output = self._model(values.permute(0, 3, 1, 2).to(self._model.device, self._model.dtype))
                for n, own in zip(
                    batch, quantise(output.last_hidden_state.float().cpu().numpy()), strict=True
                ):
                    found[n] = own[0], own[-rows * columns :].reshape(rows, columns, -1)
        return [found[n] for n in range(len(pictures))]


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


BACKBONE = Dino
