"""DINOv2 (Oquab et al., TMLR 2024), whose class token is the image vector."""

from typing import Any

import numpy as np

from veduta.backbones._pretrained import Pretrained
from veduta.kernels.deep.patches import quantise
from veduta.kernels.int8.transformer import HEAD, Block
from veduta.storage.manifest import Network


class Dino(Pretrained):
    default_model, family, model_types = (
        "facebook/dinov2-small",
        "DINOv2",
        ("dinov2", "dinov2_with_registers"),
    )
    mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    fit_scale = 0.1, 0.016

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._blocks = []
        if self.precision == "int8":
            self._blocks = list(map(_rounded, self.model.encoder.layer))
            del self.model.encoder

    def can_round(self, config: Any) -> bool:
        plain = config.hidden_act == "gelu" and config.qkv_bias and not config.use_swiglu_ffn
        return plain and config.hidden_size == HEAD * config.num_attention_heads

    def tokens(self, pixels: Any) -> np.ndarray:
        if not self._blocks:
            return quantise(self.model(pixels).last_hidden_state.float().cpu().numpy())
        (tokens,) = self.model.embeddings(pixels).numpy()
        for block in self._blocks:
            tokens = block(tokens)
        return quantise(self.model.layernorm(pixels.new_tensor(tokens[None])).numpy())


def _rounded(layer: Any) -> Block:
    """The factors on the output of attention and of the perceptron go into the layers before them."""

    def arrays(module: Any) -> list[np.ndarray]:
        return [values.detach().numpy().copy() for values in module.parameters()]

    values = arrays(layer.attention) + arrays(layer.mlp)
    layers = list(zip(values[::2], values[1::2], strict=True))
    for n, (factors,) in ((3, arrays(layer.layer_scale1)), (5, arrays(layer.layer_scale2))):
        layers[n] = layers[n][0] * factors[:, None], layers[n][1] * factors
    return Block(
        [(gains, bias) for gains, bias in map(arrays, (layer.norm1, layer.norm2))], layer.norm1.eps, layers
    )


BACKBONE = Dino
