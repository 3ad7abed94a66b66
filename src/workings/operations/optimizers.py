"""How a parameter moves against its gradient. Inputs: the parameter, its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workings.operations.base import Index, Notation, Operand, SameAxes, notation
from workings.operations.expression import Expression, Number, Part, call


@dataclass(frozen=True)
class Descend(SameAxes):
    name = "sgd"
    learning_rate: float

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return inputs[0] - self.learning_rate * inputs[1]

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        rate = np.format_float_positional(self.learning_rate, trim="-")
        return notation(f"#0 − {rate} × #1", rf"#0 - {rate} \times #1", *inputs)

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        return inputs[0].cell(*index) - self.learning_rate * inputs[1].cell(*index)


@dataclass(frozen=True)
class Adam(SameAxes):
    """The first step of Adam (Kingma and Ba, 2015), so both moments start from 0."""

    name = "adam"
    learning_rate: float
    betas: tuple[float, float]
    epsilon: float

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        # On the first step the bias corrections undo the averaging: m̂ = g and √v̂ = |g|.
        parameter, gradient = inputs
        return parameter - self.learning_rate * gradient / (np.abs(gradient) + self.epsilon)

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        rate = np.format_float_positional(self.learning_rate, trim="-")
        return notation(
            f"#0 − {rate} × m_hat / (√v_hat + ε),  m_hat = #1,  v_hat = #1²",
            rf"#0 - {rate} \times \frac{{\hat m}}{{\sqrt{{\hat v}} + \varepsilon}},"
            r"\quad \hat m = #1,\quad \hat v = #1^2",
            *inputs,
        )

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        parameter, gradient = (each.cell(*index) for each in inputs)
        first, second = (1 - Number(beta) for beta in self.betas)
        m_hat = Part("m_hat", Part("m", first * gradient) / first)
        v_hat = Part("v_hat", Part("v", second * gradient**2) / second)
        return parameter - self.learning_rate * m_hat / (call("sqrt", v_hat) + self.epsilon)
