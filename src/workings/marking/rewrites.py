"""How each known mistake rewrites a step. Most can be made in more than one way."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from workings.marking.variants import Options, Rewrite
from workings.operations.elementwise import Add, Mask
from workings.operations.moves import MergeHeads, SplitHeads
from workings.operations.positions import Rotate, Sinusoid
from workings.operations.products import Product
from workings.operations.rows import CrossEntropy, Normalise, Softmax
from workings.trace.step import Step
from workings.trace.trace import Trace

Ways: TypeAlias = Iterator[tuple[str, list[Rewrite]]]  # a mistake's id, and the ways to make it

_POSITION: dict[str, list[Options]] = {
    "position-column-index": [{"exponent": "2·column"}, {"exponent": "column"}],
    "position-one-frequency": [{"exponent": "0"}],
    "position-doubled-index": [{"exponent": "4·pair"}, {"exponent": "2·column"}],
    "position-same-row": [{"row": row} for row in (0, 1, "last", "length")],
    "position-swapped": [{"swapped": way} for way in ("table", "column", "pair", "column, pair")],
    "position-multiplied": [{"multiplied": True}],
}
_DIVISORS = {
    "scale-missing": "1",
    "scale-d-model": "√d_model",
    "scale-no-root": "d_k",
    "scale-inverted": "1/√d_k",
    "scale-heads": "√heads",
}
_NORM: dict[str, list[Options]] = {
    "norm-sample-variance": [{"sample": True}],
    "norm-epsilon-outside": [{"outside": True}],
    "norm-wrong-axis": [{"over": -2}],
}


def ways_to_err(step: Step, trace: Trace) -> Ways:
    """The mistakes that can show in a step of the forward pass."""
    if step.kind != "step":
        return
    operation = step.operation
    if isinstance(operation, Sinusoid | Rotate):
        yield from _in(step, _POSITION)
    elif isinstance(operation, Normalise):
        yield from _in(step, _NORM)
    elif isinstance(operation, CrossEntropy):
        yield from _loss(step, trace, operation)
    elif isinstance(operation, Add) and step.role == "residual":
        yield from _residual(step, trace)
    elif step.role == "ids":
        yield from _decoder_input(step, trace)
    elif step.name == "probabilities" and isinstance(operation, Softmax):
        yield from _in(step, {"softmax-wrong-axis": [{"over": (-2,)}]})
    elif step.origin is None:
        if isinstance(operation, Product) and trace.steps[step.inputs[1]].kind == "parameter":
            yield from _projection(step, trace)
        scope = step.name.rpartition(".")[0]
        if f"{scope}.weights" in trace.steps:
            yield from _attention(step, trace, scope)


def _in(step: Step, table: Mapping[str, list[Options]]) -> Ways:
    for mistake, ways in table.items():
        yield mistake, [{step.name: options} for options in ways]


def _projection(step: Step, trace: Trace) -> Ways:
    *heads, rows, columns = trace.steps[step.inputs[1]].shape
    if rows == columns:
        yield from _in(step, {"projection-transposed": [{"transposed": "right"}]})
    elif heads and rows == heads[0] * columns:
        yield from _in(step, {"projection-transposed": [{"transposed": "fused"}]})


def _attention(step: Step, trace: Trace, scope: str) -> Ways:
    name, operation, several = step.name, step.operation, trace.config.heads > 1
    scores, masked = f"{scope}.scores", f"{scope}.masked"
    match step.role:
        case "q" | "k" | "v":
            if several and isinstance(operation, Product | SplitHeads):
                yield "heads-split-no-transpose", [{name: {"reshaped": True}}]
            if scope.endswith(".cross"):
                yield from _cross(trace, scope)
        case "scores":
            yield "scores-transposed", [{name: {"inputs": step.inputs[::-1]}}]
        case "scaled" if trace.config.scale != "none":
            for mistake, divisor in _DIVISORS.items():
                if several or mistake != "scale-heads":
                    ways = [divisor]
                    if mistake == "scale-d-model" and several and _has_two_widths(trace):
                        ways.append("√(heads·d_k)")
                    yield mistake, [{name: {"by": each}} for each in ways]
        case "masked" | "weights":
            yield from _masking(step, trace, scope)
        case "context":
            yield "weights-transposed", [{name: {"transposed": "left"}}]
            raw = (masked, f"{scope}.scaled", scores)
            yield "softmax-missing", [{name: {"inputs": (each, step.inputs[1])}} for each in raw]
        case "concat" if several and isinstance(operation, MergeHeads):
            yield "heads-merge-no-transpose", [{name: {"reshaped": True}}]
    if step.role == "weights":
        yield "softmax-wrong-axis", [{name: {"over": (-2,)}}]
        if several:
            axes = ((0, 2), (0,), (0, 1, 2))
            yield "softmax-across-heads", [{name: {"over": each}} for each in axes]
        if step.shape[1] == step.shape[2]:
            yield "weights-transposed", [{name: {"turned": True}}]
        raw = (masked, f"{scope}.scaled", scores)
        forms: list[Options] = [{"zeroed": True}, *({"inputs": (each,)} for each in raw)]
        yield "softmax-missing", [{name: {"over": None, **options}} for options in forms]


def _has_two_widths(trace: Trace) -> bool:
    """Then either width may be what an author calls d_model."""
    sizes = trace.config.sizes
    return sizes.heads * sizes.d_k != sizes.d_model


def _masking(step: Step, trace: Trace, scope: str) -> Ways:
    masked, weights = trace.steps[f"{scope}.masked"], trace.steps[f"{scope}.weights"]
    mask = masked.operation
    if not isinstance(mask, Mask) or not mask.hides_anything:
        return
    # Steps that were given are leaves, and take no options.
    after: Rewrite = {weights.name: {"then_hide": mask}} if weights.origin is None else {}
    if step is weights:
        yield "mask-after-softmax", [{weights.name: {"then_hide": mask, "inputs": masked.inputs}}]
        return
    name = masked.name
    as_nan: Rewrite = {weights.name: {"empty": float("nan")}} if after else {}
    yield "mask-missing", [{name: {"hides": "nothing"}}]
    # Hiding all the rest leaves the last query nothing, and programs differ in what that gives.
    yield (
        "mask-inverted",
        [
            {name: {"hides": "past"}},
            {name: {"hides": "the rest"}},
            {name: {"hides": "the rest"}, **as_nan},
            {name: {"hides": "the rest", "fill": -1e9}},
            {name: {"hides": "the rest", "fill": -1e8, "added": True}},
        ],
    )
    yield "mask-after-softmax", [{name: {"hides": "nothing"}, **after}]
    yield "mask-zero", [{name: {"fill": fill}} for fill in (0.0, 1e-9, -1e-9)]


def _cross(trace: Trace, scope: str) -> Ways:
    q, k, v = (trace.steps[f"{scope}.{role}"] for role in "qkv")
    if not (q.inputs and k.inputs):
        return

    def reading(step: Step, source: str) -> Rewrite:
        return {step.name: {"inputs": (source, *step.used[1:])}} if step.inputs else {}

    decoder, encoder = q.inputs[0], k.inputs[0]
    swapped = {**reading(q, encoder), **reading(k, decoder)}
    yield "cross-swapped", [{**swapped, **reading(v, decoder)}, swapped]


def _residual(step: Step, trace: Trace) -> Ways:
    source, update = step.inputs
    yield "residual-missing", [{step.name: {"inputs": (update,)}}]
    layer = step.name.rsplit(".", 2)[0]
    first = trace.steps[f"{layer}.attention.residual"]
    others = list(first.inputs[:1])  # the block's input
    if trace.config.norm_placement == "pre":
        others.insert(0, step.name.removesuffix("residual") + "norm")
    elif isinstance(trace.steps[source].operation, Normalise):
        others.append(trace.steps[source].inputs[0])
    # Empty where it would be right, so that each way keeps its place in every sublayer.
    yield (
        "residual-wrong-source",
        [{step.name: {"inputs": (each, update)}} if each != source else {} for each in others],
    )


def _loss(step: Step, trace: Trace, loss: CrossEntropy) -> Ways:
    ids = trace.steps[f"{trace.config.stacks[-1]}.ids"]
    tokens, vocabulary = ids.axes[0].labels, trace.steps[step.inputs[0]].axes[-1].labels
    own: list[int] = []
    if ids.available:
        own = trace.value(ids.name).tolist()
    elif tokens and vocabulary and all(token in vocabulary for token in tokens):
        own = [vocabulary.index(token) for token in tokens]
    if len(own) == len(loss.labels):
        scored = [
            None if label is None else each for each, label in zip(own, loss.labels, strict=True)
        ]
        ways = dict.fromkeys([tuple(scored), tuple(own)])
        yield "targets-unshifted", [{step.name: {"labels": labels}} for labels in ways]
    yield "loss-double-softmax", [{step.name: {"softmax_again": True}}]


def _decoder_input(step: Step, trace: Trace) -> Ways:
    loss = trace.steps["loss"].operation if "loss" in trace.steps else None
    if step.name == "decoder.ids" and step.available and isinstance(loss, CrossEntropy):
        pairs = zip(trace.value(step.name).tolist(), loss.labels, strict=False)
        ids = tuple(own if label is None else label for own, label in pairs)
        yield "targets-unshifted", [{step.name: {"ids": ids}}]
