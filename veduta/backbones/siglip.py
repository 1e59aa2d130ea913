"""SigLIP (Zhai et al., ICCV 2023), whose image vectors lie in one space with those of words."""

import math
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from veduta.backbones._encoders import OnProcessor
from veduta.backbones._pretrained import Pretrained
from veduta.errors import InputError
from veduta.kernels.deep.patches import Shape, quantise, unit
from veduta.kernels.deep.transformer import attend, linear, perceptron
from veduta.kernels.int8.transformer import BlockWeights, normalised
from veduta.storage.manifest import Network

TILE_PIXELS = 350
"""Pixels of the finest pyramid level along a tile's side: one tile at the default resolution."""

DEPTHS = 7 / 12, 9 / 12
"""A patch is the sum of its last layer and of these, which still know its shape. That helps sketches most."""

PROMPT = "a picture of {}."

FITTING_LOGIT = -4.13
"""An image fits a text from this logit on. For the default model that is a cosine of 0.075."""

SPREAD = 8
"""Of a stored vector's values. A few channels are many times the rest, and must not be clipped."""


_USUAL = {"num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
"""What a model's configuration leaves out if it has these values."""


class Siglip(Pretrained):
    """It was trained on pictures that were squeezed into one square, so it sees each tile that way."""

    default_model = "google/siglip-base-patch16-224"
    default_revision = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    files = *Pretrained.files, "tokenizer.json"
    family, model_types = "SigLIP", ("siglip",)
    projection = "vision_model.embeddings.patch_embedding"
    mean = deviation = 0.5, 0.5, 0.5
    sketch_step = 1
    reads = True

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        with self.reading():
            self._positions = self.array("vision_model.embeddings.position_embedding.weight")
            self._norm = self.layer("vision_model.post_layernorm")
            self._probe, self._head = self.array("vision_model.head.probe")[0], self._pooling_head()

    @property
    def tile(self) -> int:
        return math.isqrt(len(self._positions))

    def grid(self, size: tuple[int, int], count: int) -> Shape:
        return self.tile, self.tile

    def level_grid(self, level: tuple[int, int]) -> Shape:
        across, down = (self.tile * max(round(side / TILE_PIXELS), 1) for side in level)
        return down, across

    def blocks(self, side: str = "vision") -> Iterator[BlockWeights]:
        config = self._config_of(side)
        for name in (f"{side}_model.encoder.layers.{n}" for n in range(config["num_hidden_layers"])):
            yield BlockWeights(
                attention_norm=self.layer(f"{name}.layer_norm1"),
                queries=self.layer(f"{name}.self_attn.q_proj"),
                keys=self.layer(f"{name}.self_attn.k_proj"),
                values=self.layer(f"{name}.self_attn.v_proj"),
                join=self.layer(f"{name}.self_attn.out_proj"),
                perceptron_norm=self.layer(f"{name}.layer_norm2"),
                widen=self.layer(f"{name}.mlp.fc1"),
                narrow=self.layer(f"{name}.mlp.fc2"),
                heads=config["num_attention_heads"],
                epsilon=config["layer_norm_eps"],
            )

    def tokens(self, patches: np.ndarray) -> np.ndarray:
        blocks = self._config_of("vision")["num_hidden_layers"]
        placed = patches.reshape(len(patches), *self._positions.shape) + self._positions
        *inner, last = self.encoder(placed, [round(depth * blocks) for depth in (*DEPTHS, 1)])
        last = np.stack([normalised(tokens, *self._norm, self._head.epsilon) for tokens in last])
        vectors = np.stack([self._pooled(tokens) for tokens in last])
        return quantise(np.hstack([vectors, sum(map(unit, (*inner, last)))]), SPREAD)

    def read(self, text: str) -> np.ndarray:
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        known = tokenizer.decode(tokenizer.encode(text.lower()).ids)
        if not re.sub("<0x..>", "", known).strip():  # letters that it never saw are spelled out in bytes
            raise InputError(f"The model {self.network.model} knows none of the words in {text!r}.")
        positions = self.array("text_model.embeddings.position_embedding.weight")
        if len(ids := tokenizer.encode(PROMPT.format(text.lower())).ids) > len(positions):
            raise InputError(f"The text is too long. The model reads about {len(positions) * 2 // 3} words.")
        ids += ids[-1:] * (len(positions) - len(ids))  # the token that ends a text also pads it
        placed = self.array("text_model.embeddings.token_embedding.weight")[ids] + positions
        config = self._config_of("text")
        ((last,),) = self._text_encoder(placed[None], [config["num_hidden_layers"]])
        last = normalised(last, *self.layer("text_model.final_layer_norm"), config["layer_norm_eps"])
        return linear(last[-1], self.layer("text_model.head"))

    def fitting_cosine(self) -> float:
        """Each model has learned the scale and the bias that turn its cosines into logits."""
        return (FITTING_LOGIT - self.array("logit_bias").item()) / math.exp(self.array("logit_scale").item())

    @cached_property
    def _text_encoder(self) -> OnProcessor:
        with self.reading():
            return OnProcessor(self.blocks("text"), may_round=False)

    def _config_of(self, side: str) -> dict:
        return _USUAL | self.config.get(f"{side}_config", {})

    def _pooling_head(self) -> BlockWeights:
        """A block whose attention has no norm, and whose only query is a learned probe."""
        name, config = "vision_model.head", self._config_of("vision")
        joined = (np.split(self.array(f"{name}.attention.in_proj_{part}"), 3) for part in ("weight", "bias"))
        (queries, keys, values), norm = zip(*joined, strict=True), self.layer(f"{name}.layernorm")
        return BlockWeights(
            attention_norm=norm,
            queries=queries,
            keys=keys,
            values=values,
            join=self.layer(f"{name}.attention.out_proj"),
            perceptron_norm=norm,
            widen=self.layer(f"{name}.mlp.fc1"),
            narrow=self.layer(f"{name}.mlp.fc2"),
            heads=config["num_attention_heads"],
            epsilon=config["layer_norm_eps"],
        )

    def _pooled(self, tokens: np.ndarray) -> np.ndarray:
        head = self._head
        keys, values = linear(tokens, head.keys), linear(tokens, head.values)
        pooled = linear(attend(linear(self._probe, head.queries), keys, values, head.heads), head.join)
        return pooled + perceptron(pooled, head)


BACKBONE = Siglip
