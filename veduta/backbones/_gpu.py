"""A transformer's blocks on a graphics card, through PyTorch. This needs the extra `gpu`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from veduta.kernels.int8.transformer import BlockWeights


class OnGraphicsCard:
    batch = 32

    def __init__(self, blocks: Iterable[BlockWeights], may_halve: bool, device: str = "cuda") -> None:
        self.precision = "bfloat16" if may_halve and torch.cuda.is_bf16_supported(False) else "float32"
        self._device = device
        self._blocks = [BlockWeights(*map(self._sent, block)) for block in blocks]

    def __call__(self, tokens: np.ndarray, depths: Sequence[int]) -> list[np.ndarray]:
        with torch.inference_mode():
            states = [self._tensor(tokens)]
            for block in self._blocks:
                states.append(_after_block(states[-1], block))
            return [states[depth].float().cpu().numpy() for depth in depths]

    def _sent(self, field: Any) -> Any:
        return tuple(map(self._tensor, field)) if isinstance(field, tuple) else field

    def _tensor(self, values: np.ndarray) -> Any:
        return torch.tensor(values, dtype=getattr(torch, self.precision), device=self._device)


def _after_block(tokens: Any, block: BlockWeights) -> Any:
    normed = functional.layer_norm(tokens, tokens.shape[-1:], *block.attention_norm, block.epsilon)
    by_head = (
        functional.linear(normed, *layer).unflatten(2, (block.heads, -1)).transpose(1, 2)
        for layer in (block.queries, block.keys, block.values)
    )
    attended = functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)
    tokens = tokens + functional.linear(attended, *block.join)
    normed = functional.layer_norm(tokens, tokens.shape[-1:], *block.perceptron_norm, block.epsilon)
    hidden = functional.linear(normed, *block.widen)
    if block.is_gated:
        gates, values = hidden.chunk(2, -1)
        return tokens + functional.linear(functional.silu(gates) * values, *block.narrow)
    return tokens + functional.linear(functional.gelu(hidden, approximate="tanh"), *block.narrow)
