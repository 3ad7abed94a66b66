"""The answer to a click: a cell's arithmetic, and its operands in the matrices they come from."""

from collections import defaultdict
from functools import lru_cache

from workings.lessons import spelling
from workings.lessons.working import TERMS, Working, work_out
from workings.operations.base import Index
from workings.operations.expression import Arithmetic, Call, Expression, Part, Series
from workings.render.page.matrices import differs, grid_at, matrix_data, place_in, places_around
from workings.render.page.showing import Data, Showing
from workings.trace.addresses import Address, cell_id

_WHOLE_SUM = 16  # terms; a sum no longer than this is written out in full


class Cells:
    """Neighbouring cells read the same windows, so each window is built once."""

    def __init__(self, showing: Showing) -> None:
        self._showing = showing
        self._matrix = lru_cache(maxsize=4096)(self._build_matrix)

    def data(self, address: Address, terms: int = TERMS) -> Data:
        """`reads` holds each operand as [matrix, row, column]; a linked piece points into it."""
        showing = self._showing
        longest = _longest_sum(showing.trace.expression(*address))
        terms = max(terms, longest) if longest <= _WHOLE_SUM else terms
        working = work_out(showing.trace, address, showing.decimals, terms)
        matrices, reads = self._operands(working)
        numbers = {each.address: number for number, each in enumerate(working.operands)}
        unlinked = dict.fromkeys(numbers)

        def written(form: Expression) -> list[str | tuple[str, int]]:
            result: list[str | tuple[str, int]] = []
            for text, cell in spelling.pieces(form):
                if cell is not None:
                    read = Address(cell.step, cell.index)
                    unlinked.pop(read, None)
                    result.append((text, numbers[read]))
                elif result and isinstance(result[-1], str):
                    result[-1] += text
                else:
                    result.append(text)
            return result

        data = {
            "id": cell_id(*address),
            "label": working.label,
            "text": working.text,
            "equations": [(name, [*map(written, forms)]) for name, forms in working.equations],
            "operands": matrices,
            "reads": reads,
        }
        before = showing.before(address.step)
        optional = {
            "origin": working.origin,
            "shortened": longest > terms,
            # A token's number picks the row of a table, and appears in no sum.
            "pickers": [
                (each.label, each.value, numbers[each.address])
                for each in working.operands
                if each.address in unlinked
            ],
            "before": before is not None
            and differs(working.value, before[address.index])
            and showing.text(before[address.index]),
        }
        return data | {key: value for key, value in optional.items() if value}

    def _operands(self, working: Working) -> tuple[list[Data], list[tuple[int, ...]]]:
        trace = self._showing.trace
        groups: dict[tuple[str, int | None], list[Index]] = defaultdict(list)
        for each in working.operands:
            groups[_matrix_of(each.address)].append(each.address.index)
        used = trace.step(working.address.step).used
        order = sorted(groups, key=lambda key: (used.index(key[0]), key[1]))
        legend = working.formula.legend if working.formula else ()
        called_x = {name for text, name in legend if text == "X"}
        matrices = [
            self._matrix(
                name, head, places_around(trace.step(name), groups[name, head]), name in called_x
            )
            for name, head in order
        ]
        reads = []
        for each in working.operands:
            number = order.index(_matrix_of(each.address))
            reads.append((number, *place_in(matrices[number], each.address.index)))
        return matrices, reads

    def _build_matrix(
        self, name: str, head: int | None, places: tuple[tuple[int, ...], ...], called_x: bool
    ) -> Data:
        grid = grid_at(self._showing, self._showing.trace.step(name), head, places)
        return matrix_data(self._showing, grid, "X" if called_x else None)


def _matrix_of(address: Address) -> tuple[str, int | None]:
    """The step and the head."""
    return address.step, address.index[0] if len(address.index) == 3 else None


def _longest_sum(node: Expression | None) -> int:
    match node:
        case Series():
            return len(node.values)
        case Part():
            return _longest_sum(node.expression)
        case Arithmetic(operands=children) | Call(arguments=children):
            return max(map(_longest_sum, children))
    return 0
