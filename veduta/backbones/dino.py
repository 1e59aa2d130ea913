"""DINOv2 (Oquab et al., TMLR 2024), whose class token is the image vector."""

import hashlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

from veduta.backbones._pretrained import Pretrained
from veduta.kernels.deep.patches import quantise
from veduta.kernels.int8.transformer import Affine, BlockWeights, normalised
from veduta.storage.manifest import Network


class Dino(Pretrained):
    default_model, default_revision = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    family, model_types = "DINOv2", ("dinov2", "dinov2_with_registers")
    projection = "embeddings.patch_embeddings.projection"
    mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    fit_scale = 0.125, 0.023

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        with self.reading():
            self._norm, (positions,) = self.layer("layernorm"), self.array("embeddings.position_embeddings")
            self.signature = hashlib.sha256(positions.tobytes()).hexdigest()
            side = round(len(positions) ** 0.5)
            self._positions = positions[1:].reshape(side, side, -1)
            self._leading = self.array("embeddings.cls_token")[0] + positions[:1]
            self._has_registers = self.config["model_type"] == "dinov2_with_registers"
            if self._has_registers:
                self._leading = np.vstack([self._leading, self.array("embeddings.register_tokens")[0]])

    def blocks(self) -> Iterator[BlockWeights]:
        is_gated = self.config["use_swiglu_ffn"]
        widen, narrow = ("weights_in", "weights_out") if is_gated else ("fc1", "fc2")
        for name in (f"encoder.layer.{n}" for n in range(self.config["num_hidden_layers"])):
            yield BlockWeights(
                attention_norm=self.layer(f"{name}.norm1"),
                queries=self.layer(f"{name}.attention.attention.query"),
                keys=self.layer(f"{name}.attention.attention.key"),
                values=self.layer(f"{name}.attention.attention.value"),
                join=self._scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1"),
                perceptron_norm=self.layer(f"{name}.norm2"),
                widen=self.layer(f"{name}.mlp.{widen}"),
                narrow=self._scaled(f"{name}.mlp.{narrow}", f"{name}.layer_scale2"),
                heads=self.config["num_attention_heads"],
                epsilon=self.config["layer_norm_eps"],
                is_gated=is_gated,
            )

    def _scaled(self, layer: str, scale: str) -> Affine:
        """A layer with the factors on its output taken into it."""
        (weights, bias), factors = self.layer(layer), self.array(f"{scale}.lambda1")
        return weights * factors[:, None], bias * factors

    def tokens(self, patches: np.ndarray) -> np.ndarray:
        count, rows, columns, channels = patches.shape
        positions = self._resampling(columns) @ np.tensordot(self._resampling(rows), self._positions, 1)
        placed = (patches + positions).reshape(count, -1, channels)
        tokens = np.hstack([np.tile(self._leading, (count, 1, 1)), placed])
        (last,) = self.encoder(tokens, [self.config["num_hidden_layers"]])
        normed = normalised(last.reshape(-1, channels), *self._norm, self.config["layer_norm_eps"])
        return quantise(normed.reshape(last.shape))

    def _resampling(self, count: int) -> np.ndarray:
        """The matrix that takes the learned positions along a side to `count` others, as in training.

        That was bicubic, and with registers also antialiased. Those are OpenCV's and Pillow's ways.
        """
        import cv2

        learned = np.eye(len(self._positions), dtype=np.float32)
        if self._has_registers:
            return np.asarray(
                Image.fromarray(learned).resize((len(learned), count), Image.Resampling.BICUBIC)
            )
        return cv2.resize(learned, (len(learned), count), interpolation=cv2.INTER_CUBIC)


BACKBONE = Dino
