"""The forward pass on PyTorch tensors: autograd, dropout and any device."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workings.engines.engine import Engine
from workings.transformer.config import Config
from workings.transformer.parameters import tie_of

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class TorchEngine(Engine):
    """Reads `weights` on every pass, so an optimiser may update them in place."""

    def __init__(
        self, config: Config, weights: Mapping[str, Tensor], training: bool = False
    ) -> None:
        super().__init__(config)
        self.weights = weights  # by parameter name, without the tied twins
        self.training = training
        sample = next(iter(weights.values()))
        self.device, self.dtype = sample.device, sample.dtype

    def tensor(self, array: np.ndarray) -> Tensor:
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    def allocate(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        return like.new_empty(shape)

    def parameter(self, name: str) -> Tensor:
        name = self.scope + name
        tie = tie_of(self.config, name)
        if tie is None:
            return self.weights[name]
        return self.weights[tie.name].T if tie.transposed else self.weights[tie.name]

    def lookup(self, name: str, table: Tensor, ids: Tensor) -> Tensor:
        return functional.embedding(ids, table)

    def project(self, name: str, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if weight.ndim == 2:
            return self.linear(x, weight, bias)
        # One wide product is much faster than a narrow one for each head.
        heads, d_in, d_out = weight.shape
        side_by_side = weight.transpose(0, 1).reshape(d_in, heads * d_out)
        y = self.linear(x, side_by_side, None if bias is None else bias.reshape(-1))
        return y.unflatten(-1, (heads, d_out)).transpose(1, 2)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(x, weight.T, bias)

    def dot(self, name: str, q: Tensor, k: Tensor) -> Tensor:
        return q @ k.transpose(-1, -2)

    def mix(self, name: str, weights: Tensor, v: Tensor) -> Tensor:
        return weights @ v

    def share_heads(self, name: str, x: Tensor) -> Tensor:
        return x.repeat_interleave(self.config.heads // x.shape[1], dim=1)

    def activate(self, name: str, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.config.activation](x)

    def softmax(self, name: str, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def normalise(self, name: str, x: Tensor, gain: Tensor, bias: Tensor | None) -> Tensor:
        if self.config.norm == "rms":
            return functional.rms_norm(x, gain.shape, gain, self.config.norm_epsilon)
        return functional.layer_norm(x, gain.shape, gain, bias, self.config.norm_epsilon)

    def dropout(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.config.dropout, self.training)
