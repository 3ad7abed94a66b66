"""Windows on a step's numbers: its own, and those that bring a cell's operands into view."""

from collections.abc import Collection, Sequence

import numpy as np

from workings.lessons.formulas import symbol
from workings.lessons.grids import Grid, Side
from workings.lessons.numbers import matrix_text
from workings.operations.base import Axis, Index
from workings.render.mathml import mathml
from workings.render.page.heat import heat
from workings.render.page.showing import Data, Showing
from workings.trace.step import Step, shape_text

WHOLE_OPERAND = 8  # an operand's axis up to this long is shown whole
_NEIGHBOURS = 3  # places shown along a longer axis when only one of them is read


def matrix_data(showing: Showing, grid: Grid, latex: str | None = None) -> Data:
    """`latex` is the matrix's symbol, where a formula gives it another than its own."""
    step = showing.trace.step(grid.step)
    last = len(step.axes) - 1
    row_axis, column_axis = (last, last - 1) if grid.transposed else (last - 1, last)
    sizes = [side.axis.size for side in (grid.rows, grid.columns) if side]
    data = {
        "step": step.name,
        "symbol": mathml(latex or symbol(step.name).latex),
        "head": grid.head,
        "heads": step.shape[0] if grid.head is not None else None,
        "shape": shape_text(sizes) if sizes else "",
        "rows": _side_data(grid.rows, row_axis, last),
        "columns": _side_data(grid.columns, column_axis, last),
        "texts": grid.texts,
    }
    if step.role != "ids" and step.axes:
        is_share = step.role == "weights" and step.kind == "step"
        data |= heat(grid.values, 1 if is_share else None)
    if (before := showing.before(step.name)) is not None:
        data["changed"] = [
            place
            for place, value in np.ndenumerate(grid.values)
            if differs(value, before[grid.index(*place)])
        ]
    return data


def differs(value: float, before: float) -> bool:
    return bool(value != before and not (np.isnan(value) and np.isnan(before)))


def _side_data(side: Side | None, position: int, last: int) -> Data | None:
    if side is None:
        return None
    return {
        "axis": side.axis.name,
        "position": position,  # in a cell's index
        "key": "columns" if position == last else "rows",  # in the address, and in a `Window`
        "size": side.axis.size,
        "places": side.places,
        "labels": side.labels if side.axis.labels else None,
        "ranked": side.by_size,
    }


def places_around(step: Step, cells: Sequence[Index]) -> tuple[tuple[int, ...], ...]:
    """Along each of the last two axes, the places to show so that all of `cells` are in view."""
    first = max(len(step.axes) - 2, 0)
    return tuple(
        _places(axis, {cell[position] for cell in cells})
        for position, axis in enumerate(step.axes[first:], first)
    )


def _places(axis: Axis, read: Collection[int]) -> tuple[int, ...]:
    size = axis.size or 0
    if size <= WHOLE_OPERAND:
        return tuple(range(size))
    if len(read) > 1:
        return tuple(sorted(read))
    start = min(max(min(read) - _NEIGHBOURS // 2, 0), size - _NEIGHBOURS)
    return tuple(range(start, start + _NEIGHBOURS))


def grid_at(
    showing: Showing, step: Step, head: int | None, places: Sequence[tuple[int, ...]]
) -> Grid:
    """A grid of any places on the last two axes; they need not be neighbours."""
    values = showing.trace.value(step.name)
    values = values if head is None else values[head]
    matrix = np.atleast_2d(values[np.ix_(*places)] if places else values)
    sides: list[Side | None] = [
        Side(axis, each) for axis, each in zip(step.axes[-2:], places, strict=True)
    ]
    rows, columns = [None, None, *sides][-2:]
    transposed = showing.trace.columns and step.role != "ids"
    if transposed:
        rows, columns, matrix = columns, rows, matrix.T
    texts = matrix_text(matrix, showing.decimals)
    return Grid(step.name, head, "", rows, columns, matrix, texts, transposed)


def place_in(matrix: Data, index: Index) -> tuple[int, ...]:
    """The [row, column] at which `matrix` shows the cell at `index`."""
    return tuple(
        side["places"].index(index[side["position"]]) if side else 0
        for side in (matrix["rows"], matrix["columns"])
    )
