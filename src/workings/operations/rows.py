"""Operations in which a cell depends on its whole row: softmax, the norms and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workings.operations.base import (
    Axes,
    Index,
    Notation,
    Operand,
    Operation,
    SameAxes,
    added,
    notation,
)
from workings.operations.expression import Expression, Number, Part, Series, call


@dataclass(frozen=True)
class Softmax(SameAxes):
    """Along the last axis. A row that is wholly masked gives zeros, as PyTorch's attention does."""

    name = "softmax"
    # The working takes the plain exponentials of a hand calculation while the row's largest value
    # is within this of 0. Beyond it, that value is subtracted first, which changes no result.
    plain_within: float = 10.0

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        largest = inputs[0].max(axis=-1, keepdims=True)
        exponentials = inputs[0] - np.where(np.isneginf(largest), 0, largest)
        np.exp(exponentials, out=exponentials)
        # The largest term is exp(0) = 1, so only a wholly masked row sums to less.
        exponentials /= np.maximum(exponentials.sum(axis=-1, keepdims=True), 1)
        return exponentials

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        return notation("softmax(#0)", r"\operatorname{softmax}(#0)", *inputs)

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        x, row = inputs[0], inputs[0].row(index)
        if np.isneginf(row).all():
            return Number(0)
        shifted = not -self.plain_within / 4 < row.max() < self.plain_within
        largest = Part("largest", Series(row, lambda i: x.cell(*index[:-1], i), "max"))

        def exponential(i: int) -> Expression:
            cell = x.cell(*index[:-1], i)
            return call("exp", cell - largest if shifted else cell)

        total = Series(np.exp(row - row.max() if shifted else row), exponential)
        return Part("exponential", exponential(index[-1])) / Part("sum", total)


@dataclass(frozen=True)
class Normalise(SameAxes):
    """Layer norm, or without `centred`, RMS norm. Inputs: x, gain, bias."""

    name = "norm"
    required = 1
    centred: bool
    epsilon: float

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        x = inputs[0]
        if self.centred:
            x = x - x.mean(axis=-1, keepdims=True)
        result = x / np.sqrt(np.square(x).mean(axis=-1, keepdims=True) + self.epsilon)
        for gain in inputs[1:2]:
            result *= gain
        for bias in inputs[2:]:
            result += bias
        return result

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        if self.centred:
            text = "(#0 − mean) / √(variance + ε)"
            latex = r"\frac{#0 - \mathrm{mean}}{\sqrt{\mathrm{variance} + \varepsilon}}"
        else:
            text = "#0 / √(mean(#0²) + ε)"
            latex = r"\frac{#0}{\sqrt{\operatorname{mean}(#0^2) + \varepsilon}}"
        if len(inputs) > 1:
            text, latex = f"{text} ⊙ #1", rf"{latex} \odot #1"
        return added(notation(text, latex, *inputs), *inputs[2:])

    def parts(self, index: Index, x: Operand) -> tuple[Expression | None, Expression]:
        """The mean of the row through `index`, if it is taken off, and the divisor."""
        row, lead = x.row(index), index[:-1]
        if not self.centred:
            squares = Series(row**2, lambda i: x.cell(*lead, i) ** 2)
            return None, call("sqrt", Part("mean_square", squares / len(row)) + self.epsilon)
        mean = Part("mean", Series(row, lambda i: x.cell(*lead, i)) / len(row))
        squares = Series((row - row.mean()) ** 2, lambda i: (x.cell(*lead, i) - mean) ** 2)
        return mean, call("sqrt", Part("variance", squares / len(row)) + self.epsilon)

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        mean, spread = self.parts(index, inputs[0])
        cell = inputs[0].cell(*index)
        result = (cell if mean is None else cell - mean) / spread
        for gain in inputs[1:2]:
            result *= gain.trailing(index)
        for bias in inputs[2:]:
            result += bias.trailing(index)
        return result


@dataclass(frozen=True)
class CrossEntropy(Operation):
    """The mean of −ln(the probability of the right token), over the tokens that have a label."""

    name = "cross_entropy"
    labels: tuple[int | None, ...]  # [token]

    @property
    def scored(self) -> list[tuple[int, int]]:
        """The [token, vocabulary] places of the right answers."""
        return [(token, label) for token, label in enumerate(self.labels) if label is not None]

    def axes(self, inputs: Sequence[Axes]) -> Axes:
        return ()

    def _surprises(self, probabilities: np.ndarray) -> np.ndarray:
        right = np.array([probabilities[place] for place in self.scored], dtype=np.float64)
        with np.errstate(divide="ignore"):
            return -np.log(right)

    def compute(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(self._surprises(inputs[0]).mean())

    def formula(self, inputs: Sequence[Notation], columns: bool) -> Notation:
        return notation(
            "mean(−ln #0[token, label])",
            r"\operatorname{mean}(-\ln #0[\mathrm{token}, \mathrm{label}])",
            *inputs,
        )

    def expression(self, index: Index, inputs: Sequence[Operand]) -> Expression:
        p, scored = inputs[0], self.scored
        total = Series(self._surprises(p.value), lambda i: -call("ln", p.cell(*scored[i])))
        return total / len(scored)
