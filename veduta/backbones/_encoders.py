"""Run a transformer's blocks: in 8 bits on x86, through BLAS on other processors, or on a graphics card."""

import shutil
from collections.abc import Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from veduta.kernels.deep.transformer import FloatBlock, perceptron
from veduta.kernels.int8.tiles import tile_rows
from veduta.kernels.int8.transformer import Block, BlockWeights, Perceptron, can_round


class Encoder(Protocol):
    precision: str
    batch: int
    """The pictures that it takes at once."""

    def __call__(self, tokens: np.ndarray, depths: Sequence[int]) -> list[np.ndarray]:
        """Return float32 tokens (pictures, tokens, channels) as they are after some numbers of blocks."""


class OnProcessor:
    batch = 1

    def __init__(self, blocks: Iterable[BlockWeights], may_round: bool) -> None:
        self._blocks = [
            _rounded(block, depth) if may_round and tile_rows() and can_round(block) else FloatBlock(block)
            for depth, block in enumerate(blocks)
        ]
        self.precision = "int8" if isinstance(self._blocks[0], Block) else "float32"

    def __call__(self, tokens: np.ndarray, depths: Sequence[int]) -> list[np.ndarray]:
        states = [tokens[0]]
        for block in self._blocks:
            states.append(block(states[-1]))
        return [states[depth][None] for depth in depths]


def _rounded(block: BlockWeights, depth: int) -> Block:
    """The first perceptron stays in floats. Rounding it would garble the patches of blank paper and sky."""
    return Block(block, Perceptron(block) if depth else partial(perceptron, weights=block))


def fastest(blocks: Iterable[BlockWeights], coarsest: str) -> Encoder:
    """The fastest way whose precision is no coarser than some other. If that is empty, any will do."""
    if _has_graphics_card():
        from veduta.backbones._gpu import OnGraphicsCard

        return OnGraphicsCard(blocks, may_halve=coarsest != "float32")
    return OnProcessor(blocks, may_round=coarsest in ("", "int8"))


def _has_graphics_card() -> bool:
    """PyTorch takes seconds to import, so it is asked only where a card's driver is installed."""
    if not (find_spec("torch") and any(map(shutil.which, ("nvidia-smi", "rocm-smi")))):
        return False
    import torch

    return torch.cuda.is_available()
