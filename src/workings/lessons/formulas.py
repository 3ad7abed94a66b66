"""A step's one-line matrix formula, with a symbol for each of its inputs."""

from typing import NamedTuple

from workings.operations.base import Notation, notation
from workings.trace.step import Step
from workings.trace.trace import Trace

_SYMBOLS = {
    "q": Notation("Q", "Q"),
    "k": Notation("K", "K"),
    "v": Notation("V", "V"),
    "delta": Notation("ΔE", r"\Delta E"),
}
_X = Notation("X", "X")


class Formula(NamedTuple):
    text: str
    latex: str
    legend: tuple[tuple[str, str], ...]  # the symbols that need it, each with its step's name


def symbol(name: str) -> Notation:
    """`W_Q` for `encoder.0.attention.w_q`; most steps go by the last word of their name."""
    if name.endswith(".x_hat"):  # serves a norm's derivative, but is not a gradient
        return Notation("x_hat", r"\hat{x}")
    if name.startswith("grad."):
        of, _via, reader = name.removeprefix("grad.").partition(".via.")
        gradient = notation("∇#0", r"\nabla #0", symbol(of))
        return (
            notation("#0(via #1)", r"#0_{(#1)}", gradient, symbol(reader)) if reader else gradient
        )
    if name.startswith("updated."):
        return notation("#0'", "#0'", symbol(name.removeprefix("updated.")))
    role = name.rpartition(".")[2]
    if role in _SYMBOLS:
        return _SYMBOLS[role]
    if role.startswith(("w_", "b_")):
        letter = "W" if role[0] == "w" else "b"
        tail = role[2:].upper() if role[2:] in ("q", "k", "v", "o", "vo") else role[2:]
        return Notation(f"{letter}_{tail}", f"{letter}_{{{_upright(tail)}}}")
    return Notation(role, _upright(role))


def _upright(word: str) -> str:
    return r"\mathrm{" + word.replace("_", r"\ ") + "}"


def formula_of(trace: Trace, step: Step) -> Formula | None:
    """None for a leaf."""
    if step.origin is not None:
        return None
    result = symbol(step.name)
    symbols, legend = [], []
    for name in step.used:
        own = symbol(name)
        if step.kind not in ("step", "view"):
            legend += [(own.text, name)] * (own.text != name)
        elif _comes_from_elsewhere(trace.step(name), step):
            own = _X
            legend.append((own.text, name))
        symbols.append(own)
    right = step.operation.formula(symbols, trace.columns)
    return Formula(*notation("#0 = #1", "#0 = #1", result, right), tuple(legend))


def _comes_from_elsewhere(operand: Step, step: Step) -> bool:
    """Whether `operand` is the tokens' vectors arriving from another part of the model."""
    scope, own_scope = (each.name.rpartition(".")[0] for each in (operand, step))
    return operand.kind != "parameter" and scope != own_scope and operand.role != "position_bias"
