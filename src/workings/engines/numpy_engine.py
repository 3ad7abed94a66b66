"""The forward pass on NumPy arrays: generating and translating with no PyTorch installed."""

import numpy as np

from workings.engines.inference import Attention, InferenceEngine, Product
from workings.operations.activations import ACTIVATIONS


class NumpyEngine(InferenceEngine):
    def tensor(self, array: np.ndarray) -> np.ndarray:
        return array.astype(self.precision, copy=False) if array.dtype.kind == "f" else array

    def array(self, x: np.ndarray) -> np.ndarray:
        return x

    def allocate(self, like: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return np.empty(shape, like.dtype)

    def pack(self, weight: np.ndarray, bias: np.ndarray | None) -> Product:
        # BLAS reads a matrix or its transpose in place, so most weights are never copied.
        if not weight.flags.forc:
            weight = np.ascontiguousarray(weight)

        def product(x: np.ndarray) -> np.ndarray:
            y = x @ weight
            if bias is not None:
                y += bias
            return y

        return product

    def attend(self, attention: Attention, v: np.ndarray) -> np.ndarray:
        q, k = attention.q, attention.k
        batch, heads, queries, d_k = q.shape
        kv_heads, keys = k.shape[1:3]
        if attention.divisor != 1:
            q = q / attention.divisor
        # Heads that share keys are stacked as further queries of that one head.
        grouped = q.reshape(batch, kv_heads, -1, d_k) @ k.swapaxes(2, 3)
        scores = grouped.reshape(batch, heads, queries, keys)
        if attention.bias is not None:
            scores += attention.bias
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=-1, keepdims=True)
        return (scores.reshape(grouped.shape) @ v).reshape(batch, heads, queries, -1)

    def activate(self, name: str, x: np.ndarray) -> np.ndarray:
        return ACTIVATIONS[self.config.activation].compute(x)

    def normalise(
        self, name: str, x: np.ndarray, gain: np.ndarray, bias: np.ndarray | None
    ) -> np.ndarray:
        width = x.shape[-1]
        if self.config.norm == "layer":
            x = x - x.sum(axis=-1, keepdims=True) / width
        y = x / np.sqrt(np.vecdot(x, x)[..., None] / width + self.config.norm_epsilon)
        y *= gain
        if bias is not None:
            y += bias
        return y

    def largest(self, x: np.ndarray, axis: int) -> np.ndarray:
        return x.max(axis)

    def log_sum_exp(self, x: np.ndarray, peak: np.ndarray) -> np.ndarray:
        x -= peak
        return peak + np.log(np.exp(x, out=x).sum(axis=1, keepdims=True))
