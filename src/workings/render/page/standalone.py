"""The page as one file that works offline, with every shown cell already worked out."""

import base64
import hashlib
import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from workings.lessons.grids import Grid, Window, grids_of
from workings.lessons.lesson import decimals_for, lesson_steps
from workings.lessons.overview import is_big
from workings.messages import WorkingsError, _, current_language
from workings.render.page.attention import attention_steps, first_head, heads_data, links_data
from workings.render.page.cells import Cells
from workings.render.page.matrices import matrix_data
from workings.render.page.overview import overview_data, run_data
from workings.render.page.sections import head_to_show, section_data
from workings.render.page.shell import page_html, scripts, styles
from workings.render.page.showing import Data, Showing
from workings.render.page.words import words
from workings.trace.addresses import Address, select
from workings.trace.step import Step
from workings.trace.trace import Trace

MOST_CELLS = 12_000  # each takes about a kilobyte
_EVERYTHING = Window(range(10**9), range(10**9), most_heads=10**9)
_OFFLINE_VIEWS = ("overview", "lesson", "heads", "alignment")


def standalone_html(
    trace: Trace,
    chosen: Sequence[str] = (),
    decimals: int | None = None,
    window: Window | None = None,
) -> str:
    """The whole run, or the `chosen` steps, each perhaps narrowed as in `weights[3]`."""
    data = _embedded(trace, chosen, decimals_for(trace, decimals), window or Window())
    style = "\n".join(path.read_text(encoding="utf-8") for path in styles())
    modules, start = _import_map(), 'import "workings/main.js";'
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src data: {_digest(modules)} {_digest(start)}"
    )
    return page_html(
        trace.title or "Workings",
        policy=policy,
        style=style,
        modules=modules,
        start=start,
        data=_script_json(data),
    )


def _embedded(trace: Trace, chosen: Sequence[str], decimals: int, window: Window) -> Data:
    """The answers that the server would give, in the tables that `offline.js` reads."""
    order = list(dict.fromkeys(select(trace, each).step for each in chosen))
    if any(name not in trace.steps for name in order):
        trace = trace.with_gradients()
    showing = Showing(trace, decimals)
    grids = _grids(showing, chosen, window)
    order = order or [step.name for step in lesson_steps(trace)]

    run = run_data(showing)
    views = ["lesson"] if chosen else [each for each in run["views"] if each in _OFFLINE_VIEWS]
    data = {
        "page": {"language": current_language(), "words": words(), "start": {}},
        "run": run | {"views": views, "first": next(iter(order), None)},
        **_lesson(showing, grids, order),
    }
    return data if chosen else data | _other_views(showing)


def _grids(showing: Showing, chosen: Sequence[str], window: Window) -> list[Grid]:
    """Whole matrices where they fit, and otherwise the windows that the terminal would show."""
    trace = showing.trace

    def through(parts: Iterable[tuple[Step, Window]]) -> list[Grid]:
        grids: list[Grid] = []
        cells = 0
        for step, each in parts:
            # Counted before it is cut out, since a whole table has millions of cells.
            sides = zip(step.shape[::-1], (each.columns, each.rows), strict=False)
            asked = [len(range(size)[part.start : part.stop]) for size, part in sides if part]
            if math.prod(asked) > MOST_CELLS:
                raise _too_large()
            new = grids_of(trace, step, showing.decimals, each)
            grids += new
            cells += sum(grid.values.size for grid in new)
            if cells > MOST_CELLS:
                raise _too_large()
        return grids

    if not chosen:
        steps = trace.reached()
        if _fit(steps):
            return through((step, _EVERYTHING) for step in steps)
        if is_big(trace):
            raise _too_large()
        return through((step, window) for step in steps)

    selections = [select(trace, each) for each in chosen]
    names = {name for name, _focus in selections}
    ancestors = _ancestors(trace, names)
    if _fit(ancestors) and window.rows is None and window.columns is None:
        # The clicks can go all the way back. What was asked for comes first, to be shown first.
        asked = [(trace.step(name), _EVERYTHING._replace(focus=at)) for name, at in selections]
        narrowed = [part for part in asked if any(isinstance(at, int) for at in part[1].focus)]
        first = [(grid.step, grid.head) for grid in through(narrowed)]
        whole = through((step, _EVERYTHING) for step in ancestors)
        return sorted(whole, key=lambda grid: (grid.step, grid.head) not in first)
    every_head = window._replace(most_heads=_EVERYTHING.most_heads)
    return through((trace.step(name), every_head._replace(focus=at)) for name, at in selections)


def _fit(steps: Iterable[Step]) -> bool:
    return sum(math.prod(step.shape) for step in steps) <= MOST_CELLS


def _ancestors(trace: Trace, names: set[str]) -> list[Step]:
    """These steps, and all that they are computed from."""
    wanted = set(names)
    for step in reversed(list(trace.steps.values())):
        if step.name in wanted:
            wanted.update(step.used)
    return [step for step in trace.steps.values() if step.name in wanted and step.available]


def _too_large() -> WorkingsError:
    return WorkingsError(
        _(
            "A page holds the workings of at most {most:,} cells, and this is more. Choose steps "
            'with --step, one head as in --step "weights[3]", or a part with --rows and '
            "--columns. To see everything, use workings serve.",
            most=MOST_CELLS,
        )
    )


def _lesson(showing: Showing, grids: Sequence[Grid], order: Sequence[str]) -> Data:
    """Matrices and flows recur, so each is stored once and named by its number."""
    trace, workings = showing.trace, Cells(showing)
    numbers: dict[str, int] = {}

    def stored(part: Data) -> int:
        return numbers.setdefault(json.dumps(part), len(numbers))

    sections: dict[str, list[Data]] = {}
    cells = {}
    for grid in grids:
        step, matrix = trace.step(grid.step), stored(matrix_data(showing, grid))
        ids = []
        for place in np.ndindex(grid.values.shape):
            index = grid.index(*place)
            if step.heads and step.missing(index[0]):
                continue
            cell = workings.data(Address(step.name, index))
            ids.append(cell.pop("id"))
            cells[ids[-1]] = cell | {"matrix": matrix, "operands": [*map(stored, cell["operands"])]}
        focus = () if grid.head is None else (grid.head,)
        section = section_data(showing, step, Window(focus=focus), order)
        section["flow"] = stored(section["flow"])
        if section["example"] not in ids:
            section["example"] = ids[0]
        sections.setdefault(step.name, []).append(section)
    return {"sections": sections, "cells": cells, "parts": [*map(json.loads, numbers)]}


def _other_views(showing: Showing) -> Data:
    trace = showing.trace
    data = {"overview": overview_data(showing)}
    if steps := attention_steps(trace):
        data["links"] = {
            f"{step.name}[{head}]": links_data(showing, step, head)
            for step in steps
            for head in range(step.shape[0])
            if not step.missing(head)
        }
        for view, cross in (("heads", False), ("alignment", True)):
            step, head = first_head(trace, cross)
            first = f"{step.name}[{head_to_show(step, head)}]"
            data[view] = heads_data(trace, cross) | {"first": first}
    return data


def _import_map() -> str:
    """Each module as a data: address. Those have no folder, so imports go by name instead."""
    modules = {}
    for path in scripts():
        source = re.sub(r'(?<=from ")\./', "workings/", path.read_text(encoding="utf-8"))
        encoded = base64.b64encode(source.encode()).decode()
        modules[f"workings/{path.name}"] = f"data:text/javascript;base64,{encoded}"
    return json.dumps({"imports": modules})


def _script_json(data: Any) -> str:
    """Without a single `<`, no text inside can end the script element or open a comment."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c").encode(errors="backslashreplace").decode()


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
