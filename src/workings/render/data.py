"""Steps and workings as plain data, in the shapes that `--json` promises."""

import math
from collections.abc import Iterable
from typing import Any

from workings.lessons import spelling
from workings.lessons.working import Working
from workings.operations.expression import cells_of
from workings.trace.addresses import cell_id
from workings.trace.step import Step
from workings.trace.trace import Trace

MOST_CELLS = 4096  # a bigger step's value is null unless the step was asked for by name


def steps_data(trace: Trace, steps: Iterable[Step], whole: bool) -> dict[str, Any]:
    return {"steps": [_step_data(trace, step, whole) for step in steps]}


def _step_data(trace: Trace, step: Step, whole: bool) -> dict[str, Any]:
    wanted = whole or math.prod(step.shape) <= MOST_CELLS
    data = {
        "name": step.name,
        "kind": step.kind,
        "operation": step.operation.name if step.origin is None else _leaf_operation(step),
        "inputs": list(step.inputs),
        "axes": [axis.name for axis in step.axes],
        "shape": list(step.shape),
        "value": trace.value(step.name).tolist() if wanted else None,
    }
    if step.origin == "generated":
        data["generated"] = True
    if step.role == "ids" and step.axes[0].labels:
        data["tokens"] = list(step.axes[0].labels)
    return data


def _leaf_operation(step: Step) -> str:
    if step.kind == "parameter":
        return "parameter"
    return "tokens" if step.origin == "tokens" else "given"


def formula_text(working: Working) -> str:
    """The cell's formula with its numbers in place, then its named parts, on one line."""
    equations = [
        " = ".join([name or cell_id(*working.address), *map(spelling.text, forms)])
        for name, forms in working.equations
    ]
    return "; ".join(equations[-1:] + equations[:-1]).replace("\xa0", " ") or working.origin or ""


def working_data(trace: Trace, working: Working) -> dict[str, Any]:
    """With every operand, also those that a long sum does not show."""
    expression = trace.expression(*working.address)
    cells = [] if expression is None else cells_of(expression)
    return {
        "cell": cell_id(*working.address),
        "label": working.label,
        "value": working.value,
        "formula": formula_text(working),
        "operands": [
            {"cell": cell_id(each.step, each.index), "value": each.value} for each in cells
        ],
    }
