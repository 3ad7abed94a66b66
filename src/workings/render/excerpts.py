"""The exact part of a step that was asked for, measured before anything is computed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workings.lessons.grids import Side, Window
from workings.messages import WorkingsError, _
from workings.trace.addresses import select
from workings.trace.step import Step
from workings.trace.trace import Trace


class Plane(NamedTuple):
    """One head's matrix, laid as it is shown."""

    head: int | None
    rows: Side | None  # None for a vector laid out as one row; both are None for a scalar
    columns: Side | None
    values: np.ndarray  # [row, column]

    def transposed(self) -> "Plane":
        return Plane(self.head, self.columns, self.rows, self.values.T)


class Excerpt(NamedTuple):
    step: Step
    places: tuple[Sequence[int], ...]  # along each axis
    focus: tuple[int | slice, ...]  # an integer where one place was named

    @property
    def cells(self) -> int:
        return math.prod(map(len, self.places))

    def values(self, trace: Trace) -> np.ndarray:
        """With all of the step's axes."""
        values = trace.value(self.step.name)
        return values if self.cells == values.size else values[np.ix_(*self.places)]

    def planes(self, trace: Trace) -> Iterator[Plane]:
        """Heads that lack an input are left out."""
        sides = [
            Side(axis, tuple(at)) for axis, at in zip(self.step.axes, self.places, strict=True)
        ]
        rows, columns = [None, None, *sides][-2:]
        values = self.values(trace)
        heads = self.places[0] if len(sides) == 3 else [None]
        for head, matrix in zip(heads, values if len(sides) == 3 else [values], strict=True):
            if head is None or not self.step.missing(head):
                plane = Plane(head, rows, columns, np.atleast_2d(matrix))
                yield plane.transposed() if trace.columns and self.step.role != "ids" else plane


def whole(step: Step) -> Excerpt:
    return Excerpt(step, tuple(map(range, step.shape)), (slice(None),) * len(step.axes))


def excerpts_of(trace: Trace, chosen: Sequence[str], window: Window) -> list[Excerpt]:
    """Each of `chosen`, such as `weights[3]`, narrowed to the window's rows and columns."""
    excerpts = []
    for text in dict.fromkeys(chosen):
        name, focus = select(trace, text)
        step = trace.step(name)
        trace.require(name, focus[0] if step.heads and isinstance(focus[0], int) else None)
        wanted = [None, window.rows, window.columns][3 - len(step.axes) :]
        places = []
        for axis, named, span in zip(step.axes, focus, wanted, strict=True):
            along = range(axis.size or 0)
            if isinstance(named, int):
                along = along[named : named + 1]
            elif span is not None:
                along = along[span.start : span.stop]
            if not along:
                raise WorkingsError(
                    _(
                        "The window lies outside the {axis} axis, which runs from 0 to {last}.",
                        axis=axis.name,
                        last=(axis.size or 0) - 1,
                    )
                )
            places.append(along)
        excerpts.append(Excerpt(step, tuple(places), focus))
    return excerpts


def check_size(cells: int, most: int, ending: str) -> None:
    """Refuse an export of more than `most` numbers, and say how to narrow it."""
    if cells > most:
        raise WorkingsError(
            _(
                "That is {cells:,} numbers, and a {ending} export takes at most {most:,}. Choose a "
                'step or a head, as in --step "weights[0]", and part of it with --rows 0:8 and '
                "--columns 0:8; or use a shorter text.",
                cells=cells,
                ending=ending,
                most=most,
            )
        )
