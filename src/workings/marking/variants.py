"""Operations as people really carry them out: with a mistake, a convention, or rounding.

A rewrite gives some steps options, which are the keyword arguments of the functions here.
Options combine, so two mistakes in one step need no code of their own. Every step also takes
`inputs`, the names to read in place of its own, and `result`, a function applied to its value.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from workings.operations.activations import Activate
from workings.operations.base import Leaf, Operation
from workings.operations.elementwise import Add, Mask, Scale
from workings.operations.moves import MergeHeads, SplitHeads
from workings.operations.positions import Rotate, Sinusoid, pair_columns
from workings.operations.products import Product
from workings.operations.rows import CrossEntropy, Normalise, Softmax
from workings.transformer.config import Sizes

Options: TypeAlias = Mapping[str, Hashable]
Rewrite: TypeAlias = Mapping[str, Options]  # by step
Arrays: TypeAlias = Sequence[np.ndarray]
Rounding: TypeAlias = Callable[[Any], Any]


def merged(*rewrites: Rewrite) -> Rewrite:
    result: dict[str, Options] = {}
    for rewrite in rewrites:
        for name, options in rewrite.items():
            result[name] = {**result[name], **options} if name in result else options
    return result


def clash(first: Rewrite, second: Rewrite) -> bool:
    """Whether both set the same option of the same step."""
    return any(name in second and first[name].keys() & second[name].keys() for name in first)


def carry_out(operation: Operation, inputs: Arrays, options: Options, sizes: Sizes) -> np.ndarray:
    own = {name: value for name, value in options.items() if name not in ("inputs", "result")}
    if not own:
        return operation.compute(inputs)
    return _VARIANTS[type(operation)](operation, inputs, sizes, **own)


def _exactly(values: Any) -> Any:
    return values


def _angles(
    operation: Sinusoid | Rotate,
    tokens: int,
    width: int,
    layout: str,
    base: float | None = None,
    exponent: str = "pair",
    multiplied: bool = False,
    row: int | str | None = None,
    swapped: str | None = None,
    angle: Rounding = _exactly,
) -> tuple[np.ndarray, np.ndarray]:
    """[token, dim]: each cell's angle, and whether it is the second member of its pair."""
    column = np.arange(width)[None]
    pair, second = np.empty_like(column), np.zeros((tokens, width), dtype=bool)
    for member, columns in enumerate(pair_columns(width, layout)):
        pair[0, columns] = np.arange(len(pair[0, columns]))
        second[:, columns] = member
    position = np.arange(tokens)[:, None]
    if row is not None:
        place = {"last": tokens - 1, "length": tokens}[row] if isinstance(row, str) else row
        position = np.full_like(position, place)

    match swapped:
        case "table":
            second = np.broadcast_to(position % 2 == 1, second.shape)
            position, column, pair = column, position, position // 2
        case "column, pair":
            position, column, pair = column, position, position // 2
        case "column":
            position, column, pair = column, position, position
        case "pair":
            position, column, pair = pair, position, position
    steps = {"pair": 2 * pair, "column": column, "2·column": 2 * column, "4·pair": 4 * pair}
    power = (base or operation.base) ** (steps.get(exponent, 0 * pair) / width)
    return angle(position * power if multiplied else position / power), second


def _sinusoid(
    operation: Sinusoid, inputs: Arrays, sizes: Sizes, layout: str = "", **options: Any
) -> np.ndarray:
    tokens, width = operation.token.size or 0, operation.dim.size or 0
    theta, second = _angles(operation, tokens, width, layout or operation.layout, **options)
    return np.where(second, np.cos(theta), np.sin(theta))


def _rotate(
    operation: Rotate,
    inputs: Arrays,
    sizes: Sizes,
    layout: str = "",
    part: Rounding = _exactly,
    **options: Any,
) -> np.ndarray:
    x, layout = inputs[0], layout or operation.layout
    theta, _second = _angles(operation, x.shape[-2], x.shape[-1], layout, **options)
    first, second = pair_columns(x.shape[-1], layout)
    partner = np.empty_like(x)
    partner[..., first], partner[..., second] = -x[..., second], x[..., first]
    sine = part(np.sin(theta))
    return x * part(np.cos(theta)) + partner * (-sine if operation.backwards else sine)


def _split_by_reshape(heads: np.ndarray) -> np.ndarray:
    return heads.swapaxes(0, 1).reshape(heads.shape)


def _product(
    operation: Product,
    inputs: Arrays,
    sizes: Sizes,
    transposed: str | None = None,
    reshaped: bool = False,
    term: Rounding | None = None,
) -> np.ndarray:
    left, right, *bias = inputs
    if transposed == "left":
        left = left.swapaxes(-1, -2)
    elif transposed == "right":
        right = right.swapaxes(-1, -2)
    elif transposed == "fused":  # [head, in, out], side by side, is the square matrix
        whole = right.swapaxes(0, 1).reshape(right.shape[1], -1).T
        right = whole.reshape(len(whole), len(right), -1).swapaxes(0, 1)
    _require_fit(operation, (left, right))

    if term is None:
        total = operation.compute([left, right, *bias])
    else:
        (first, second, *_rest), result = operation.letters
        summed = "".join(letter for letter in first if letter not in result)
        terms = np.einsum(f"{first},{second}->{result}{summed}", left, right)
        slip = (term(terms) - terms).reshape(*terms.shape[: len(result)], -1).sum(axis=-1)
        total = operation.compute([left, right, *bias]) + slip
    return _split_by_reshape(total) if reshaped else total


def _require_fit(operation: Product, factors: Arrays) -> None:
    lengths: dict[str, int] = {}
    for letters, factor in zip(operation.letters[0], factors, strict=False):
        for letter, length in zip(letters, factor.shape, strict=True):
            if lengths.setdefault(letter, length) != length:
                raise ValueError("the shapes do not fit")


def _split(operation: SplitHeads, inputs: Arrays, sizes: Sizes, reshaped: bool) -> np.ndarray:
    return _split_by_reshape(operation.compute(inputs))


def _merge(operation: MergeHeads, inputs: Arrays, sizes: Sizes, reshaped: bool) -> np.ndarray:
    return inputs[0].reshape(inputs[0].shape[1], -1)


def _scale(
    operation: Scale,
    inputs: Arrays,
    sizes: Sizes,
    by: str | None = None,
    constant: Rounding = _exactly,
    reciprocal: Rounding | None = None,
) -> np.ndarray:
    factor = operation.factor
    if by is not None:
        factor = {
            "1": 1.0,
            "√d_k": math.sqrt(sizes.d_k),
            "√d_model": math.sqrt(sizes.d_model),
            "√(heads·d_k)": math.sqrt(sizes.heads * sizes.d_k),
            "d_k": sizes.d_k,
            "1/√d_k": 1 / math.sqrt(sizes.d_k),
            "√heads": math.sqrt(sizes.heads),
        }[by]
    if reciprocal is not None and operation.divide:
        return inputs[0] * reciprocal(1 / factor)
    return inputs[0] / constant(factor) if operation.divide else inputs[0] * constant(factor)


def _mask(
    operation: Mask,
    inputs: Arrays,
    sizes: Sizes,
    hides: str = "future",
    fill: float | None = None,
    added: bool = False,
    causal: bool | None = None,
) -> np.ndarray:
    scores = inputs[0]
    if causal is not None:
        operation = replace(operation, causal=causal)
    hidden = operation.hidden(*scores.shape[-2:])
    if hides == "nothing":
        return scores
    if hides == "the rest":
        hidden = ~hidden
    elif hides == "past":
        queries, keys = hidden.shape
        hidden = np.tri(queries, keys, keys - queries - 1, dtype=bool)
    fill = operation.fill if fill is None else fill
    return np.where(hidden, scores + fill if added else fill, scores)


def _softmax(
    operation: Softmax,
    inputs: Arrays,
    sizes: Sizes,
    over: tuple[int, ...] | None = (-1,),
    then_hide: Mask | None = None,
    zeroed: bool = False,
    empty: float = 0.0,
    turned: bool = False,
    part: Rounding | None = None,
    shifted: bool = False,
    divisor: Rounding = _exactly,
    e: Rounding | None = None,
) -> np.ndarray:
    shares = x = inputs[0]
    if over is not None:
        largest = x.max(axis=over, keepdims=True)
        by_hand = part is not None or divisor is not _exactly
        if shifted or not by_hand:
            x = x - np.where(np.isneginf(largest), 0, largest)
        powers = (part or _exactly)(np.exp(x if e is None else x * math.log(e(math.e))))
        shares = powers / divisor(powers.sum(axis=over, keepdims=True))
        shares = np.where(np.isneginf(largest), empty, shares)
    if zeroed:
        shares = np.where(np.isneginf(shares), 0.0, shares)
    if then_hide is not None:
        shares = np.where(then_hide.hidden(*shares.shape[-2:]), 0.0, shares)
    return shares.swapaxes(-1, -2) if turned else shares


def _normalise(
    operation: Normalise,
    inputs: Arrays,
    sizes: Sizes,
    over: int = -1,
    sample: bool = False,
    outside: bool = False,
    epsilon: float | None = None,
    part: Rounding = _exactly,
    mean: Rounding = _exactly,
    divisor: Rounding = _exactly,
) -> np.ndarray:
    x = inputs[0]
    epsilon = operation.epsilon if epsilon is None else epsilon
    if operation.centred:
        x = x - mean(part(x.mean(axis=over, keepdims=True)))
    variance = part(np.square(x).sum(axis=over, keepdims=True) / (x.shape[over] - sample))
    result = x / divisor(np.sqrt(variance) + epsilon if outside else np.sqrt(variance + epsilon))
    for gain in inputs[1:2]:
        result = result * gain
    return sum(inputs[2:], result)


def _cross_entropy(
    operation: CrossEntropy,
    inputs: Arrays,
    sizes: Sizes,
    labels: tuple[int | None, ...] | None = None,
    softmax_again: bool = False,
    part: Rounding = _exactly,
) -> np.ndarray:
    probabilities = Softmax().compute(inputs) if softmax_again else inputs[0]
    scored = CrossEntropy(labels or operation.labels).scored
    return part(-np.log([probabilities[place] for place in scored])).mean()


def _add(operation: Add, inputs: Arrays, sizes: Sizes, scale_first: bool) -> np.ndarray:
    return operation.compute([inputs[0] * math.sqrt(inputs[0].shape[-1]), *inputs[1:]])


def _activate(operation: Activate, inputs: Arrays, sizes: Sizes, kind: str) -> np.ndarray:
    return Activate(kind).compute(inputs)


def _leaf(operation: Leaf, inputs: Arrays, sizes: Sizes, ids: tuple[int, ...]) -> np.ndarray:
    return np.array(ids)


_VARIANTS: dict[type, Callable[..., np.ndarray]] = {
    Activate: _activate,
    Add: _add,
    CrossEntropy: _cross_entropy,
    Leaf: _leaf,
    Mask: _mask,
    MergeHeads: _merge,
    Normalise: _normalise,
    Product: _product,
    Rotate: _rotate,
    Scale: _scale,
    Sinusoid: _sinusoid,
    Softmax: _softmax,
    SplitHeads: _split,
}
