"""Rounding that an author did not write down: of whole steps, of their parts, or of constants."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from workings.marking.question import Question
from workings.marking.variants import Options, Rewrite, merged
from workings.messages import _
from workings.operations.elementwise import Mask, Scale
from workings.operations.moves import Move
from workings.operations.positions import Rotate, Sinusoid
from workings.operations.products import Product
from workings.operations.rows import CrossEntropy, Normalise, Softmax
from workings.trace.step import Step

_FINEST = 6
_MOST_ALONE = 6  # unwritten steps that are each tried as the only rounded one
_MOST_COST = 4_000_000  # nobody works a bigger calculation by hand
FEW_CELLS = 4  # among many tries, coarse rounding would hit fewer cells than this by chance


class Rounder(NamedTuple):
    decimals: int
    cut: bool = False

    def __call__(self, values: Any) -> Any:
        # Binary fractions fall a shade short of what decimal arithmetic gives, as in 0.3 − 0.1.
        units = np.abs(values) * 10.0**self.decimals + 1e-7
        return np.copysign(np.floor(units + (0 if self.cut else 0.5)), values) / 10.0**self.decimals


def rounding_note(question: Question, way: Rewrite) -> str | None:
    """A note on the rounding with which working this `way` gives the answer, if any does."""
    standard, calculation = question.standard, question.calculation
    miss, before = question.miss_under(way), question.outcome(way)
    if standard.from_code or calculation.cost > _MOST_COST or not standard.scale:
        return None
    if before is None or not np.isfinite(miss):
        return None

    plans = _Plans(calculation.worked)
    coarsest = 1 if standard.count >= FEW_CELLS else 2
    for decimals in range(coarsest, min((standard.decimals or 0) + 2, _FINEST) + 1):
        reach = 0.0
        for cut in (False, True):
            after = question.outcome(merged(way, plans.everything(Rounder(decimals, cut))))
            moved = np.inf if after is None else np.abs(after - before)
            reach = max(
                reach, np.max(np.where(np.isfinite(before), np.nan_to_num(moved, nan=9), 0))
            )
        if miss > 4 * reach:  # finer rounding does still less
            return None
        for plan in _distinct(plans.at(decimals)):
            if question.miss_under(merged(way, plan)) < 0:
                return _describe(plan, decimals)
    return None


def _distinct(plans: Iterable[Rewrite]) -> Iterable[Rewrite]:
    found: dict[object, Rewrite] = {}
    for plan in filter(None, plans):
        key = frozenset((name, *option) for name, each in plan.items() for option in each.items())
        found.setdefault(key, plan)
    return found.values()


def _describe(plan: Rewrite, decimals: int) -> str:
    unit = f"{10.0**-decimals:.{decimals}f}"
    kinds = {option for options in plan.values() for option in options}
    if kinds <= {"constant", "reciprocal", "e"}:
        return _(
            "It comes out so with a constant, such as √d_k, rounded to {unit}.",
            unit=unit,
        )
    return _(
        "It comes out so when numbers on the way are rounded to {unit}, in: {steps}.",
        unit=unit,
        steps=", ".join(dict.fromkeys(name.rpartition(".")[2] for name in plan)),
    )


class _Plans:
    """The ways in which people round, for the steps that lead to one answer."""

    def __init__(self, worked: list[Step]) -> None:
        self._worked = [
            step
            for step in worked
            if step.origin is None and not isinstance(step.operation, Move | Mask)
        ]
        self._unwritten = [step for step in self._worked if step is not worked[-1]]

    def _of(self, kinds: Any, options: Options) -> Rewrite:
        return {step.name: options for step in self._worked if isinstance(step.operation, kinds)}

    def _steps(self, rounder: Rounder) -> Rewrite:
        return {step.name: {"result": rounder} for step in self._unwritten}

    def _parts(self, rounder: Rounder) -> Rewrite:
        return {
            **self._of(Softmax | Normalise, {"part": rounder, "divisor": rounder}),
            **self._of(CrossEntropy | Rotate, {"part": rounder}),
            **self._of(Sinusoid, {"angle": rounder}),
        }

    def _constants(self, rounder: Rounder, option: str = "constant") -> Rewrite:
        inexact = (
            step
            for step in self._worked
            if isinstance(step.operation, Scale) and step.operation.factor % 1
        )
        return {step.name: {option: rounder} for step in inexact}

    def everything(self, rounder: Rounder) -> Rewrite:
        terms = self._of(Product, {"term": rounder})
        return merged(self._steps(rounder), self._parts(rounder), self._constants(rounder), terms)

    def at(self, decimals: int) -> Iterator[Rewrite]:
        """The simplest first."""
        rounders = (Rounder(decimals), Rounder(decimals, cut=True))
        for rounder in rounders:
            yield self._constants(rounder)
            yield self._constants(rounder, "reciprocal")
        for rounder in rounders:
            yield from self._with(rounder)

    def _with(self, rounder: Rounder) -> Iterator[Rewrite]:
        steps, parts = self._steps(rounder), self._parts(rounder)
        for step in self._unwritten[-_MOST_ALONE:] if len(steps) > 1 else ():
            yield {step.name: {"result": rounder}}
        yield steps
        if rounder.decimals == 1:  # nobody works a softmax or a norm so coarsely
            return
        shifted = self._of(Softmax, {"shifted": True})
        terms = self._of(Product, {"term": rounder})
        yield parts
        yield self._of(Softmax | Normalise, {"divisor": rounder})
        yield self._of(Normalise, {"mean": rounder, "divisor": rounder})
        yield self._of(Softmax, {"e": rounder})
        yield merged(parts, shifted) if shifted else {}
        yield terms
        bodies = [steps] if steps else []
        if parts:
            bodies += [merged(steps, parts), parts]
            bodies += [merged(steps, parts, terms)] if terms else []
        if not rounder.cut:
            bodies += self._uneven(rounder)
        constants = [self._constants(Rounder(each)) for each in {2, 3, rounder.decimals}]
        constants += [self._constants(rounder), self._constants(rounder, "reciprocal")]
        for body in bodies:
            yield body
            yield from (merged(body, constant) for constant in constants if constant)

    def _uneven(self, rounder: Rounder) -> list[Rewrite]:
        """Small numbers, such as weights, tend to get one more place than the others."""
        finer = Rounder(rounder.decimals + 1)
        softmaxes = [step.name for step in self._unwritten if isinstance(step.operation, Softmax)]
        weights = {name: {"result": finer} for name in softmaxes}
        exponentials = self._of(Softmax, {"part": rounder})
        plans = [merged(self._steps(rounder), weights)] if weights else []
        return [*plans, merged(self._steps(finer), exponentials)] if exponentials else plans
