"""SigLIP (Zhai et al., ICCV 2023), whose image vectors lie in one space with those of words."""

import math
import re
from functools import cached_property
from typing import Any

import numpy as np

from veduta.backbones._pretrained import Pretrained
from veduta.errors import InputError
from veduta.kernels.deep.patches import Shape, quantise, unit

TILE_PIXELS = 350
"""Pixels of the finest pyramid level along a tile's side: one tile at the default resolution."""

DEPTHS = 7 / 12, 9 / 12
"""A patch is the sum of its last layer and of these, which still know its shape. That helps sketches most."""

PROMPT = "a picture of {}."

FITTING_LOGIT = -4.13
"""An image fits a text from this logit on. For the default model that is a cosine of 0.075."""

SPREAD = 8
"""Of a stored vector's values. A few channels are many times the rest, and must not be clipped."""


class Siglip(Pretrained):
    """It was trained on pictures that were squeezed into one square, so it sees each tile that way."""

    default_model, family, model_types = "google/siglip-base-patch16-224", "SigLIP", ("siglip",)
    architecture, reads = "SiglipVisionModel", True
    mean = deviation = 0.5, 0.5, 0.5
    sketch_step = 1

    @property
    def tile(self) -> int:
        return self.model.config.image_size // self.patch

    def grid(self, size: tuple[int, int], count: int) -> Shape:
        return self.tile, self.tile

    def level_grid(self, level: tuple[int, int]) -> Shape:
        across, down = (self.tile * max(round(side / TILE_PIXELS), 1) for side in level)
        return down, across

    def tokens(self, pixels: Any) -> np.ndarray:
        output = self.model(pixels, output_hidden_states=True)
        inner = [output.hidden_states[round(depth * (len(output.hidden_states) - 1))] for depth in DEPTHS]
        patches = sum(unit(layer.float().cpu().numpy()) for layer in (*inner, output.last_hidden_state))
        return quantise(np.hstack([output.pooler_output.float().cpu().numpy()[:, None], patches]), SPREAD)

    def read(self, text: str) -> np.ndarray:
        import torch

        tokenizer, model = self._text_side
        length = model.config.text_config.max_position_embeddings
        known = tokenizer.decode(tokenizer(text.lower()).input_ids, skip_special_tokens=True)
        if not re.sub("<0x..>", "", known).strip():  # letters that it never saw are spelled out in bytes
            raise InputError(f"The model {self.network.model} knows none of the words in {text!r}.")
        prompt = PROMPT.format(text.lower())
        tokens = tokenizer(prompt, padding="max_length", max_length=length, verbose=False).input_ids
        if len(tokens) > length:
            raise InputError(f"The text is too long. The model reads about {length * 2 // 3} words.")
        with torch.inference_mode():
            output = model.text_model(torch.tensor([tokens], device=self.device))
        return output.pooler_output[0].float().cpu().numpy()

    def fitting_cosine(self) -> float:
        """Each model has learned the scale and the bias that turn its cosines into logits."""
        _, model = self._text_side
        return (FITTING_LOGIT - model.logit_bias.item()) / math.exp(model.logit_scale.item())

    @cached_property
    def _text_side(self) -> tuple[Any, Any]:
        config = self.part("AutoConfig")
        config.vision_config.num_hidden_layers = 0  # the image side is loaded already
        model = self.part("SiglipModel", config=config, dtype=self.precision).to(self.device).eval()
        return self.part("PreTrainedTokenizerFast"), model


BACKBONE = Siglip
