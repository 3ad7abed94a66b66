"""The ways in which a module might want to be called, likeliest first."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

from workings.messages import N_, WorkingsError, _

Call = Callable[[torch.Tensor], Any]  # [batch, token, dim] in


class Style(NamedTuple):
    call: Call
    note: str | None = None


class _MaskKind(NamedTuple):
    make: Callable[[torch.Tensor, torch.dtype], torch.Tensor]  # from where a query may look
    meaning: str


_MASKS = (
    _MaskKind(
        lambda seen, dtype: seen, N_("It was given a mask that is True where a token may look.")
    ),
    _MaskKind(
        lambda seen, dtype: ~seen,
        N_("It was given a mask that is True where a token may not look."),
    ),
    _MaskKind(
        lambda seen, dtype: torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, -torch.inf),
        N_("It was given a mask of 0 and −∞ to add."),
    ),
    _MaskKind(
        lambda seen, dtype: seen.to(dtype),
        N_("It was given a mask that is 1 where a token may look."),
    ),
    _MaskKind(
        lambda seen, dtype: (~seen).to(dtype),
        N_("It was given a mask that is 1 where a token may not look."),
    ),
)


def styles_of(module: nn.Module, causal: bool, call: Callable[..., Any] | None) -> list[Style]:
    if call is not None:
        required = [each for each in _parameters(call) if each.default is each.empty]
        return [Style(call if len(required) == 1 else partial(call, module))]
    styles = list(_signatures(module, causal))
    if getattr(module, "batch_first", True) is False:
        return [each._replace(call=tokens_first(each.call)) for each in styles]
    return styles


def tokens_first(call: Call) -> Call:
    return lambda x: _first(call(x.transpose(0, 1).contiguous())).transpose(0, 1)


def one_at_a_time(call: Call) -> Call:
    return lambda x: torch.stack([_first(call(each)) for each in x])


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple | list) else result


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise WorkingsError(
            _("Say how to call it, as in call=lambda module, x: module(x).")
        ) from None
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _signatures(module: nn.Module, causal: bool) -> Iterator[Style]:
    parameters = _parameters(module.forward)
    names = [each.name for each in parameters]
    masks = [name for name in names if "mask" in name.lower() or "valid_len" in name]
    masks.sort(key=lambda name: "pad" in name)
    # Whatever else it cannot do without is the input: x, or the same x as query, key and value.
    required = [each.name for each in parameters if each.default is each.empty]
    switches: dict[str, Any] = {
        name: causal for name in names if "causal" in name and name not in masks
    }
    for each in parameters:  # as in `masked=False`
        if each.name in masks and isinstance(each.default, bool):
            switches[each.name] = causal
            masks.remove(each.name)
    inputs = [name for name in required if name not in masks and name not in switches]
    fixed = dict.fromkeys(name for name in required if name in masks)

    def calling(x: torch.Tensor, **more: Any) -> Any:
        if not inputs:
            return module(x, **fixed | more)
        return module(**dict.fromkeys(inputs, x) | fixed | more)

    def masking(x: torch.Tensor, kind: _MaskKind, lead: tuple[int, ...]) -> Any:
        tokens = x.shape[0 if x.ndim == 2 or getattr(module, "batch_first", True) is False else 1]
        seen = torch.ones(tokens, tokens, dtype=torch.bool, device=x.device)
        mask = kind.make(seen.tril() if causal else seen, x.dtype)
        return calling(x, **{masks[0]: mask.expand(*lead, tokens, tokens).contiguous()})

    unmasked = Style(partial(calling, **switches))
    if not masks or not (causal or masks[0] in required):
        yield unmasked
        return
    if not causal or masks[0] not in required:
        yield unmasked
    for kind in _MASKS:
        for lead in ((), (1,), (1, 1), (2,), (2, 1)):
            yield Style(partial(masking, kind=kind, lead=lead), _(kind.meaning) if causal else None)
    if causal and masks[0] in required:
        yield unmasked
