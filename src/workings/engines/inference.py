"""What makes an engine fast when the weights never change and no gradient is wanted.

Weights are packed once, on first use. Q, K and V come from one product. The steps from `dot` to
`mix` only take notes, and attention is then computed in one go.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from workings.engines.engine import Engine, Tensor
from workings.transformer.config import Config, Factor
from workings.transformer.parameters import tie_of

Product = Callable[[Tensor], Tensor]  # [row, in] -> [row, out], bias included

_READ_AS_STORED = {"w_embed", "w_position", "w_token_type", "w_position_bias", "gain", "bias"}
# By sublayer: the projections that read the same input, in the order that forward.py asks for them.
_FUSED = {"attention": ("q", "k", "v"), "cross": ("k", "v")}
_COLUMNS = 512  # see `likeliest`


@dataclass
class Attention:
    """softmax(q·kᵀ / divisor + bias), not yet computed."""

    q: Tensor  # [batch, head, query, d_k]
    k: Tensor  # [batch, kv_head, key, d_k]
    divisor: float = 1.0
    bias: Tensor = None  # the position bias and the mask together


class InferenceEngine(Engine):
    def __init__(self, config: Config, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__(config)
        self._weights = weights
        stored = weights[f"{config.stacks[0]}.w_embed"].dtype
        self.precision = np.dtype(np.float64 if stored == np.float64 else np.float32)
        # Shared by every scope and every cache.
        self._tensors: dict[str, Tensor] = {}
        self._products: dict[str, tuple[Product, list[tuple[int, ...]]]] = {}
        # This scope's own: results of a fused product that have not been asked for yet.
        self._waiting: dict[str, Tensor] = {}

    def fresh(self) -> Self:
        engine = super().fresh()
        engine._waiting = {}
        return engine

    @abstractmethod
    def array(self, x: Tensor) -> np.ndarray:
        """The reverse of `tensor`."""

    @abstractmethod
    def pack(self, weight: np.ndarray, bias: np.ndarray | None) -> Product:
        """x·weight + bias, with the [in, out] weight laid out as suits the library."""

    @abstractmethod
    def softmax_of(self, scores: Tensor) -> Tensor:
        """Along the last axis. May overwrite the scores."""

    @abstractmethod
    def activate(self, name: str, x: Tensor) -> Tensor: ...

    @abstractmethod
    def normalise(self, name: str, x: Tensor, gain: Tensor, bias: Tensor | None) -> Tensor: ...

    @abstractmethod
    def largest(self, x: Tensor, axis: int) -> Tensor: ...

    @abstractmethod
    def log_sum_exp(self, x: Tensor, peak: Tensor) -> Tensor:
        """[row, n], and each row's largest value as [row, 1] -> [row, 1]. Overwrites x."""

    # Parameters.

    def parameter(self, name: str) -> Tensor:
        """A table or a gain itself; for a projection only its name, which `project` looks up."""
        full_name = self.scope + name
        return self._tensor_named(full_name) if name in _READ_AS_STORED else full_name

    def _tensor_named(self, name: str) -> Tensor:
        tensor = self._tensors.get(name)
        if tensor is None:
            tie = tie_of(self.config, name)
            tensor = self._tensor_named(tie.name) if tie else self.tensor(self._stored(name))
            self._tensors[name] = tensor
        return tensor

    def _stored(self, name: str) -> np.ndarray:
        if tie := tie_of(self.config, name):
            table = self.array(self._tensor_named(tie.name))
            return table.T if tie.transposed else table
        return np.require(self._weights[name], self.precision, ["ALIGNED", "ENSUREARRAY"])

    # Products.

    def project(self, name: str, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if name in self._waiting:
            return self._waiting.pop(name)
        if weight not in self._products:
            self._products[weight] = self._prepare(name, weight, bias)
        product, head_shapes = self._products[weight]
        y = product(x.reshape(-1, x.shape[-1]))
        if not head_shapes:
            return y.reshape(*x.shape[:-1], -1)

        start = 0
        for part, (heads, dim) in zip(self._fused_with(name), head_shapes, strict=True):
            columns = y[:, start : start + heads * dim]
            self._waiting[part] = columns.reshape(*x.shape[:2], heads, dim).swapaxes(1, 2)
            start += heads * dim
        return self._waiting.pop(name)

    def _fused_with(self, name: str) -> tuple[str, ...]:
        group = _FUSED[self.scope.rsplit(".", 2)[1]]
        return group if name in group else (name,)

    def _prepare(
        self, name: str, weight: str, bias: str | None
    ) -> tuple[Product, list[tuple[int, ...]]]:
        """The packed product and, if it makes heads, each part's (heads, dim)."""
        if name not in _FUSED["attention"]:
            return self.pack(self._stored(weight), self._stored(bias) if bias else None), []
        parts = self._fused_with(name)
        matrices = [self._stored(f"{self.scope}w_{part}") for part in parts]  # [head, in, out]
        flat = [matrix.transpose(1, 0, 2).reshape(matrix.shape[1], -1) for matrix in matrices]
        side_by_side = np.hstack(flat) if len(flat) > 1 else flat[0]
        biases = [self._stored(f"{self.scope}b_{part}").ravel() for part in parts if bias]
        product = self.pack(side_by_side, np.concatenate(biases) if bias else None)
        return product, [matrix.shape[::2] for matrix in matrices]

    def sum_heads(self, name: str, x: Tensor, bias: Tensor | None) -> Tensor:
        return super().sum_heads(name, x, self._tensor_named(bias) if bias else None)

    # Attention. From `dot` to `mix`, the tensor that is passed along is an `Attention`.

    def share_heads(self, name: str, x: Tensor) -> Tensor:
        return x  # `mix` lets a group of heads read one copy

    def dot(self, name: str, q: Tensor, k: Tensor) -> Tensor:
        return Attention(q, k)

    def scale_down(self, name: str, x: Tensor, by: Factor) -> Tensor:
        if not isinstance(x, Attention):
            return super().scale_down(name, x, by)
        x.divisor = by.value
        return x

    def add(self, name: str, *terms: Tensor) -> Tensor:
        if isinstance(terms[0], Attention):
            return self.mask(name, *terms)
        return super().add(name, *terms)

    def mask(self, name: str, scores: Tensor, mask: Tensor) -> Tensor:
        if mask is not None:
            scores.bias = mask if scores.bias is None else scores.bias + mask
        return scores

    def softmax(self, name: str, x: Tensor) -> Tensor:
        return x

    def mix(self, name: str, weights: Tensor, v: Tensor) -> Tensor:
        q, k = weights.q, weights.k
        batch, heads, queries, d_k = q.shape
        if weights.divisor != 1:
            q = q / weights.divisor
        # Heads that share keys are stacked as further queries of that one head.
        grouped = q.reshape(batch, k.shape[1], -1, d_k) @ k.swapaxes(2, 3)
        scores = grouped.reshape(batch, heads, queries, -1)
        if weights.bias is not None:
            scores += weights.bias
        context = self.softmax_of(scores).reshape(grouped.shape) @ v
        return context.reshape(batch, heads, queries, -1)

    # Reading the logits.

    def likeliest(self, logits: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `count` likeliest tokens, unordered: (log-probabilities, ids), [row, count].

        Overwrites the [row, vocabulary] logits. Sorting a whole vocabulary is slow, so a row is
        folded into columns: the best tokens must lie in the columns with the largest maxima.
        """
        values = self.array(logits)
        rows, size = values.shape
        ids = np.broadcast_to(np.arange(size), values.shape)
        if count < _COLUMNS < size:
            folded = size - size % _COLUMNS
            maxima = self.array(self.largest(logits[:, :folded].reshape(rows, -1, _COLUMNS), 1))
            columns = np.argpartition(maxima, -count)[:, -count:]
            in_columns = columns[:, :, None] + np.arange(0, folded, _COLUMNS)
            ids = np.hstack([in_columns.reshape(rows, -1), ids[:, folded:]])

        row = np.arange(rows)[:, None]
        count = min(count, size)
        ids = ids[row, np.argpartition(values[row, ids], -count)[:, -count:]]
        best = values[row, ids]
        peak = self.tensor(best.max(axis=1, keepdims=True))
        return best - self.array(self.log_sum_exp(logits, peak)), ids
