"""Which model a worksheet is about, as far as its options and the names of its keys tell."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from workings.messages import WorkingsError, _
from workings.models.worksheet.fitting import has_heads
from workings.models.worksheet.head_rows import is_split_by_rows
from workings.models.worksheet.options import PAGE_OPTIONS, PAPER
from workings.models.worksheet.page import MAX_LAYERS, Entry, Page, located
from workings.models.worksheet.sizes import OPTION_OF
from workings.trace.recorder import record
from workings.trace.trace import Trace
from workings.transformer.config import Config

# A step or parameter that only one setting of an option has.
_IMPLIED: dict[str, dict[str, Any]] = {
    "w_position": {"position": "learned"},
    "w_position_bias": {"position": "relative"},
    "rotated_q": {"position": "rope"},
    "rotated_k": {"position": "rope"},
    "w_gate": {"gated": True},
    "scaled_embedding": {"embedding_scale": True},
}
_LAYER = re.compile(r"(?:^|\.)([0-9]{1,6})\.")
_IN_DECODER = re.compile(r"(?:^|\.)(?:decoder|cross)\.")


def model_options(page: Page) -> dict[str, Any]:
    """Fields of `Config`: the paper's, then what the keys imply, then what is declared."""
    options = dict(PAPER)
    if page.target:
        options["architecture"] = "encoder-decoder"
    layers: dict[str, int] = {}
    for entry in (*page.givens, *page.answers):
        options |= _IMPLIED.get(entry.role, {})
        if number := _LAYER.search(entry.name):
            option = "decoder_layers" if _IN_DECODER.search(entry.name) else "layers"
            layers[option] = min(max(layers.get(option, 1), int(number[1]) + 1), MAX_LAYERS)
    if page.options.get("architecture") == "decoder":
        layers = {"layers": max(layers.values(), default=1)}
    if "layers" not in page.options:
        options |= layers
    return options | {k: v for k, v in page.options.items() if k not in PAGE_OPTIONS}


def outline_of(options: Mapping[str, Any]) -> Trace:
    """A trace with the model's names and axes, and sizes that mean nothing."""
    shaping = {key: value for key, value in options.items() if key not in OPTION_OF.values()}
    shaping |= {"token_types": options.get("token_types", 0), "relative_distance": 128}
    if options.get("kv_heads") and options.get("projections") is not False:
        shaping["kv_heads"] = 1 if options["kv_heads"] != options["heads"] else None
    return _outline(tuple(shaping.items()))


@lru_cache(maxsize=32)
def _outline(options: tuple[tuple[str, Any], ...]) -> Trace:
    return record(Config(**dict(options), d_model=4, heads=2), {}, {}, labels=[0])


def resolve(trace: Trace, entry: Entry, file: str) -> str:
    """The full name of the step that `entry` is for."""
    with located(file, entry.line):
        if "cross." in entry.name and len(trace.config.stacks) == 1:
            raise WorkingsError(
                _(
                    "{key} belongs to cross-attention. Add a target, or architecture: "
                    "encoder-decoder under model.",
                    key=entry.key,
                )
            )
        if _IN_DECODER.search(entry.name) and "decoder" not in trace.config.stacks:
            raise WorkingsError(
                _(
                    "{key} belongs to a decoder. Add a target, or architecture: decoder "
                    "under model.",
                    key=entry.key,
                )
            )
        name = trace.resolve(entry.name)
        axes = trace.step(name).axes
        if entry.head is not None and not (has_heads(axes) or is_split_by_rows(name)):
            raise WorkingsError(
                _(
                    "An index in a key is always a head, and {step} is not split by head. "
                    "Write it whole, as {name}.",
                    step=name,
                    name=entry.name,
                )
            )
    return name
