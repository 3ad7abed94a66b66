"""The MLP's nonlinearities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workings.operations.base import Index, Notation, Operand, SameAxes, notation
from workings.operations.expression import Expression, Number, call

CUBIC = 0.044715  # fitted so that the tanh curve follows erf (Hendrycks and Gimpel, 2016)
_SMALL = 4096  # below this many cells, a Python loop is quicker than importing SciPy


def erf(x: np.ndarray) -> np.ndarray:
    if x.size < _SMALL:
        return np.vectorize(math.erf, otypes=[x.dtype])(x)
    import scipy.special

    return scipy.special.erf(x)


def _gelu_tanh(x: np.ndarray) -> np.ndarray:
    # In place: on GPT-2, fresh arrays for each term cost more than the arithmetic.
    y = x * x
    y *= CUBIC * math.sqrt(2 / math.pi)
    y += math.sqrt(2 / math.pi)
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y


def _gelu_tanh_cell(x: Expression) -> Expression:
    inner = call("sqrt", 2 / Number(math.pi, "π")) * (x + CUBIC * x**3)
    return 0.5 * x * (1 + call("tanh", inner))


def _silu(x: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # exp overflows to ∞ just where the answer is 0
        return x / (1 + np.exp(-x))


class Activation(NamedTuple):
    title: str
    compute: Callable[[np.ndarray], np.ndarray]
    cell: Callable[[Expression], Expression]


ACTIVATIONS = {
    "relu": Activation("ReLU", lambda x: np.maximum(x, 0), lambda x: call("max", 0, x)),
    "gelu": Activation(
        "GELU",
        lambda x: 0.5 * x * (1 + erf(x / math.sqrt(2))),
        lambda x: 0.5 * x * (1 + call("erf", x / call("sqrt", 2))),
    ),
    "gelu_tanh": Activation("GELU", _gelu_tanh, _gelu_tanh_cell),
    "silu": Activation("SiLU", _silu, lambda x: x / (1 + call("exp", -x))),
}


@dataclass(frozen=True)
class Activate(SameAxes):
    name = "activation"
    kind: str

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return ACTIVATIONS[self.kind].compute(inputs[0])

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        title = ACTIVATIONS[self.kind].title
        return notation(f"{title}(#0)", rf"\operatorname{{{title}}}(#0)", *inputs)

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        return ACTIVATIONS[self.kind].cell(inputs[0].cell(*index))
