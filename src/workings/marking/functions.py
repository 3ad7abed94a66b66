"""Checking a NumPy or PyTorch function of a known kind, by calling it on revealing inputs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workings.marking.marks import Mark, Marking
from workings.marking.probes import (
    Probe,
    Trial,
    as_numbers,
    draw,
    judge,
    not_numbers_text,
    probe_trace,
    raised_text,
    shapes_text,
)
from workings.messages import WorkingsError, _, require_torch
from workings.trace.trace import Trace

# Heads, tokens and width: all different, then all equal, which lets a wrong axis run.
_SHAPES = ((3, 5, 8), (4, 4, 4), (2, 7, 6))


class _Call(NamedTuple):
    arguments: dict[str, Any]
    trace: Trace
    step: str


def _position(random: np.random.Generator) -> Iterator[_Call]:
    for length, d_model in ((5, 8), (6, 6), (12, 4), (9, 16)):
        trace = probe_trace(length, {}, d_model=d_model)
        yield _Call({"length": length, "d_model": d_model}, trace, "position")


def _attention(random: np.random.Generator, causal: bool = False) -> Iterator[_Call]:
    for heads, tokens, width in _SHAPES:
        qkv = {name: draw(random, heads, tokens, width) for name in "qkv"}
        trace = probe_trace(tokens, qkv, d_model=heads * width, heads=heads, causal=causal)
        yield _Call(qkv, trace, "context")


def _multi_head(random: np.random.Generator) -> Iterator[_Call]:
    for heads, tokens, width in _SHAPES:
        d_model = heads * width
        x = draw(random, tokens, d_model)
        weights = {
            f"w_{role}": draw(random, d_model, d_model, spread=d_model**-0.5) for role in "qkvo"
        }
        givens = {
            name: each if name == "w_o" else each.reshape(d_model, heads, width).swapaxes(0, 1)
            for name, each in weights.items()
        }
        trace = probe_trace(tokens, {"input": x, **givens}, d_model=d_model, heads=heads)
        yield _Call({"x": x, **weights, "heads": heads}, trace, "attention.output")


def _layer_norm(random: np.random.Generator) -> Iterator[_Call]:
    # Epsilon shows only beside a variance that is about as small.
    for tokens, width, spread in ((5, 8, 2.0), (4, 4, 1.0), (7, 6, 2.0**-8), (3, 6, 2.0**-15)):
        x = (draw(random, tokens, width) + draw(random, tokens, 1)).astype(np.float32) * spread
        x = x.astype(np.float64)
        yield _Call({"x": x}, probe_trace(tokens, {"residual": x}, d_model=width), "norm")


def _rope(random: np.random.Generator) -> Iterator[_Call]:
    for heads, tokens, width in _SHAPES:
        x = draw(random, heads, tokens, width)
        trace = probe_trace(tokens, {"q": x}, d_model=heads * width, heads=heads, position="rope")
        yield _Call({"x": x}, trace, "rotated_q")


def _cross_entropy(random: np.random.Generator) -> Iterator[_Call]:
    for tokens, words in ((5, 7), (4, 4), (9, 3)):
        logits = draw(random, tokens, words, spread=2.0)
        targets = random.permutation(np.arange(tokens) % words)
        trace = probe_trace(tokens, {"logits": logits}, targets.tolist(), vocabulary_size=words)
        yield _Call({"logits": logits, "targets": targets}, trace, "loss")


KINDS: dict[str, Callable[[np.random.Generator], Iterator[_Call]]] = {
    "position": _position,
    "attention": _attention,
    "causal_attention": partial(_attention, causal=True),
    "multi_head": _multi_head,
    "layer_norm": _layer_norm,
    "rope": _rope,
    "cross_entropy": _cross_entropy,
}


def mark_function(
    function: Callable[..., Any], kind: str, framework: str, dtype: str | None
) -> Marking:
    """Without `dtype`, the framework's usual one is passed, and the other if that is refused."""
    _check_request(function, kind, framework, dtype)
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__name__", type(named).__name__)
    calls = list(KINDS[kind](np.random.default_rng(0)))
    usual = ["float32", "float64"][:: 1 if framework == "torch" else -1]
    runs = []
    for each in [dtype] if dtype else usual:
        runs.append(_run(function, calls, framework, each))
        if runs[-1][0]:
            break
    probes, problems = runs[-1] if runs[-1][0] else runs[0]

    marking = Marking(name, (Mark(kind, calls[0].trace.resolve(calls[0].step), "wrong"),), "code")
    if probes:
        with np.errstate(all="ignore"):
            judged = judge(name, [Trial(probes, kind)])
        marking = marking if problems and judged.ok else judged
    return replace(marking, problem=problems[0] if problems else None)


def _check_request(function: object, kind: str, framework: str, dtype: str | None) -> None:
    if not callable(function):
        raise WorkingsError(_("Pass the function itself, not the result of calling it."))
    choices = {
        "kind": (kind, tuple(KINDS)),
        "framework": (framework, ("numpy", "torch")),
        "dtype": (dtype or "float32", ("float32", "float64")),
    }
    for option, (value, allowed) in choices.items():
        if value not in allowed:
            raise WorkingsError(
                _(
                    "{option} cannot be {value}. It takes: {wanted}.",
                    option=option,
                    value=str(value)[:40],
                    wanted=", ".join(allowed),
                )
            )
    if framework == "torch":
        require_torch()


def _run(
    function: Callable[..., Any], calls: list[_Call], framework: str, dtype: str
) -> tuple[list[Probe], list[str]]:
    convert: Callable[[np.ndarray], Any] = np.asarray
    guard: Callable[[], AbstractContextManager[Any]] = nullcontext
    if framework == "torch":
        from workings.marking.modules.sandbox import as_tensor, keeping_random_state

        convert, guard = as_tensor, keeping_random_state

    probes, problems = [], []
    for call in calls:
        inputs = shapes_text(call.arguments)
        # `astype` copies, so the function may write to what it is given.
        arguments = [
            convert(each.astype(dtype if each.dtype.kind == "f" else np.int64))
            if isinstance(each, np.ndarray)
            else each
            for each in call.arguments.values()
        ]
        try:
            with guard(), np.errstate(all="ignore"):
                result = function(*arguments)
        except Exception as error:
            problems.append(raised_text(error, inputs))
            if framework == "numpy" and ("Tensor" in str(error) or "numpy.ndarray" in str(error)):
                problems[-1] += "\n" + _('For a PyTorch function, pass framework="torch".')
            continue
        if (returned := as_numbers(result)) is None:
            problems.append(not_numbers_text(result, inputs))
        else:
            probes.append(Probe(call.trace, call.trace.resolve(call.step), returned, inputs))
    return probes, problems
