"""The steps from an author's last written numbers to one answer, run under many rewrites.

A search tries hundreds of rewrites that differ in a step or two, so each step's value is
remembered by its options and inputs. Shapes are not checked beforehand, because a mistake may
change them: a step that cannot be computed is None.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from workings.marking.variants import Options, Rewrite, carry_out
from workings.trace.step import Step
from workings.trace.trace import Trace

Values: TypeAlias = dict[str, np.ndarray | None]

_Plan: TypeAlias = list[tuple[str, Step, tuple[str, ...]]]  # each step in order, and what it reads

_MOST_REMEMBERED = 20_000  # cells in one value
_CALL_COST = 20_000  # what starting one step costs, in cells read


class Entered(NamedTuple):
    """What an author wrote for a step, on all of its axes."""

    values: np.ndarray
    answered: np.ndarray
    doubt: np.ndarray  # how far rounding may have moved each cell
    complete: bool


class Calculation:
    def __init__(
        self,
        trace: Trace,
        steps: Mapping[str, Step],
        target: str,
        entered: Mapping[str, Entered],
        given_doubts: Mapping[str, np.ndarray],
    ) -> None:
        """`steps` are the trace's, perhaps wired otherwise. `entered` has only earlier steps."""
        self.trace, self.steps, self.target, self.entered = trace, steps, target, entered
        self._given_doubts = given_doubts
        self._plans: dict[tuple[tuple[str, object], ...], _Plan] = {}
        self._remembered: dict[tuple[object, ...], tuple[np.ndarray | None, object]] = {}
        self.order = [step for _name, step, _sources in self._plan({})]
        self._plain: Values = {}
        self._plain = self.run({})

    def is_written(self, step: Step) -> bool:
        return step.name in self.entered and self.entered[step.name].complete

    @cached_property
    def worked(self) -> list[Step]:
        """The steps that the author had to work out to reach the target, which is the last."""
        return [
            step
            for step in self.order
            if step.kind != "parameter" and not self.is_written(step) and step.origin != "given"
        ]

    @cached_property
    def cost(self) -> int:
        """Roughly how much work one run is."""
        read = (self._plain.get(name) for step in self.worked for name in step.used)
        return sum(each.size for each in read if each is not None) + _CALL_COST * len(self.worked)

    def doubts(self, rewrite: Rewrite, values: Values) -> dict[str, np.ndarray]:
        """For each rounded input of a run, how far each of its cells may be out."""
        doubts = {}
        for name, _step, _sources in self._plan(rewrite):
            value, own = values[name], self.entered.get(name)
            doubt = self._given_doubts.get(name) if own is None else own.doubt
            if doubt is not None and value is not None and doubt.shape == value.shape:
                doubts[name] = doubt
        return {name: doubt for name, doubt in doubts.items() if doubt.any()}

    def run(self, rewrite: Rewrite) -> Values:
        """Every value on the way to the target."""
        return self._rerun(self._plain, rewrite, rewrite, {})

    def is_changed_by(self, rewrite: Rewrite) -> bool:
        """Whether any rewritten step comes out otherwise, though the target may not."""
        values = self.run(rewrite)
        pairs = ((values.get(name), self._plain.get(name)) for name in rewrite)
        return any(
            new is None or old is None or new.shape != old.shape or not np.allclose(new, old)
            for new, old in pairs
        )

    def nudged(
        self, values: Values, rewrite: Rewrite, nudges: Mapping[str, np.ndarray]
    ) -> np.ndarray | None:
        """The target when `nudges` are added to some of the `values` that `rewrite` gave."""
        return self._rerun(values, rewrite, {}, nudges)[self.target]

    def _rerun(
        self, start: Values, rewrite: Rewrite, stale: Rewrite, nudges: Mapping[str, np.ndarray]
    ) -> Values:
        values = dict(start)
        changed: set[str] = set()
        work = self._compute if nudges else self._recall
        for name, step, sources in self._plan(rewrite):
            if name in stale or name not in values or not changed.isdisjoint(sources):
                inputs = [values[each] for each in sources]
                values[name] = work(step, inputs, rewrite.get(name, {}))
                changed.add(name)
            value = values[name] if name in nudges else None
            if value is not None and value.shape == nudges[name].shape:
                values[name] = value + nudges[name]
                changed.add(name)
        return values

    def _sources(self, step: Step, options: Options) -> tuple[str, ...]:
        if self.is_written(step):
            return ()
        return cast(tuple[str, ...], options.get("inputs", step.used))

    def _plan(self, rewrite: Rewrite) -> _Plan:
        wiring = tuple((name, each["inputs"]) for name, each in rewrite.items() if "inputs" in each)
        if wiring not in self._plans:
            needed, pending = set(), [self.target]
            while pending:
                if (name := pending.pop()) not in needed:
                    needed.add(name)
                    pending += self._sources(self.steps[name], rewrite.get(name, {}))
            self._plans[wiring] = [
                (name, step, self._sources(step, rewrite.get(name, {})))
                for name, step in self.steps.items()
                if name in needed
            ]
        return self._plans[wiring]

    def _recall(
        self, step: Step, inputs: list[np.ndarray | None], options: Options
    ) -> np.ndarray | None:
        key = (step.name, *options.items(), *map(id, inputs))
        if key in self._remembered:
            return self._remembered[key][0]
        value = self._compute(step, inputs, options)
        if value is None or value.size <= _MOST_REMEMBERED:
            self._remembered[key] = value, inputs  # holding the inputs keeps their ids unique
        return value

    def _compute(
        self, step: Step, inputs: list[np.ndarray | None], options: Options
    ) -> np.ndarray | None:
        own = self.entered.get(step.name)
        dtype = np.int64 if step.role == "ids" else self.trace.dtype
        value = None
        if own is not None and own.complete:
            value = own.values
        elif step.origin is not None and "ids" not in options:
            value = self.trace.value(step.name) if step.available else None
        elif not any(each is None for each in inputs):
            try:
                arrays = cast(list[np.ndarray], inputs)
                value = carry_out(step.operation, arrays, options, self.trace.config.sizes)
            except (ValueError, IndexError):  # the shapes do not fit
                value = None
        if value is not None and "result" in options:
            value = cast(Callable[[np.ndarray], np.ndarray], options["result"])(value)
        if step.patch is not None and step.origin is None and not self.is_written(step):
            value = _overlaid(value, step.patch, ~np.isnan(step.patch))
        if own is not None and not own.complete:
            value = _overlaid(value, own.values, own.answered)
        return None if value is None else np.asarray(value, dtype)


def _overlaid(value: np.ndarray | None, cells: np.ndarray, where: np.ndarray) -> np.ndarray:
    return cells if value is None or value.shape != cells.shape else np.where(where, cells, value)
