"""The PyTorch engine with the trainer's two shortcuts: cheap dropout, and products on oneDNN."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor

from workings.engines.torch_engine import TorchEngine
from workings.training.dropout import Dropout
from workings.transformer.config import Config

_LEAST_WORK = 4_000_000  # multiplications; below it, calling oneDNN costs more than it saves


class TrainingEngine(TorchEngine):
    def __init__(self, config: Config, weights: Mapping[str, Tensor], drop: Dropout | None) -> None:
        super().__init__(config, weights)
        self._drop = drop
        self._on_onednn = self.device.type == "cpu" and _onednn_works()

    def dropout(self, x: Tensor) -> Tensor:
        return x if self._drop is None else self._drop(x)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not self._on_onednn or x.numel() * weight.shape[1] < _LEAST_WORK:
            return super().linear(x, weight, bias)
        return _Linear.apply(x.flatten(0, -2), weight, bias).unflatten(0, x.shape[:-1])


class _Linear(torch.autograd.Function):
    """X·W + b. PyTorch's own float32 product uses MKL, which on AMD runs at half the speed."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padded = _with_usual_rows(x)
        ctx.save_for_backward(padded, weight)
        return _product(padded, weight, bias)[: len(x)]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        rows, gradient = len(gradient), _with_usual_rows(gradient)
        # The left factor gets copied in order to transpose it, so make that the narrower one.
        if x.shape[1] <= gradient.shape[1]:
            at_weight = _product(x.T, gradient)
        else:
            at_weight = _product(gradient.T, x).T
        at_bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return _product(gradient, weight.T)[:rows], at_weight, at_bias


def usual_rows(rows: int) -> int:
    """Rounded up to one of 16 sizes between each power of two and the next.

    oneDNN compiles and keeps a kernel for each shape: 2 ms and half a megabyte every time.
    """
    return rows + -rows % 2 ** max(rows.bit_length() - 5, 0)


def _with_usual_rows(x: Tensor) -> Tensor:
    extra = usual_rows(len(x)) - len(x)
    return torch.cat([x, x.new_zeros(extra, x.shape[1])]) if extra else x.contiguous()


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    b = b if b.T.is_contiguous() else b.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a.contiguous(), b.T, bias, "none", [], "")


@cache
def _onednn_works() -> bool:
    """The operator is not public, so it is tried before it is trusted."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    a, b = torch.arange(6.0).reshape(2, 3), torch.arange(12.0).reshape(3, 4)
    try:
        return all(torch.equal(_product(a, each), a @ b) for each in (b, b.T.contiguous().T))
    except (AttributeError, RuntimeError):
        return False
