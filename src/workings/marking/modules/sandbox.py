"""Running someone's module with other weights, and leaving no trace on it or on PyTorch."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array)


def keeping_random_state() -> AbstractContextManager[Any]:
    # Naming a GPU that is not in use would start it.
    in_use = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return torch.random.fork_rng(devices=list(in_use))


def parts_of(module: nn.Module) -> dict[str, nn.Module]:
    """Every module within, by name, even those kept in a plain list that PyTorch cannot see."""
    found: dict[int, tuple[str, nn.Module]] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, nn.Module) and id(item) not in found:
            found[id(item)] = name, item
            own = {key: value for key, value in vars(item).items() if not key.startswith("_")}
            for key, value in {**item._modules, **own}.items():
                visit(f"{name}.{key}" if name else key, value)
        elif isinstance(item, list | tuple | dict):
            for place, value in item.items() if isinstance(item, dict) else enumerate(item):
                if isinstance(value, nn.Module):
                    visit(f"{name}.{place}", value)

    visit("", module)
    return dict(found.values())


def own_weights(part: nn.Module) -> dict[str, torch.Tensor]:
    """Its parameters, and any plain tensor that it means to train."""
    plain = {
        name: value
        for name, value in vars(part).items()
        if isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf
    }
    return {name: each for name, each in part._parameters.items() if each is not None} | plain


@contextmanager
def borrowed(module: nn.Module, weights: Mapping[int, torch.Tensor]) -> Iterator[None]:
    """The module in evaluation mode, with `weights` in place of the tensors of those ids.

    It is not copied: a `call` may refer to the original, and a module that has kept its last
    attention weights refuses a deep copy. Each part gets a scratch `__dict__` instead.
    """

    def stand_in(value: Any, buffers: bool = False) -> Any:
        if isinstance(value, torch.Tensor):
            if id(value) in weights:
                return weights[id(value)]
            return value.detach().clone() if buffers else value
        return value

    def scratch(name: str, value: Any) -> Any:
        if name in ("_parameters", "_buffers"):
            return {key: stand_in(each, name == "_buffers") for key, each in value.items()}
        return copy.copy(value) if isinstance(value, list | dict | set) else stand_in(value, True)

    originals = [(part, vars(part)) for part in parts_of(module).values()]
    try:
        for part, state in originals:
            own = {name: scratch(name, value) for name, value in state.items()}
            object.__setattr__(part, "__dict__", own | {"training": False})
        with keeping_random_state(), torch.no_grad():
            yield
    finally:
        for part, state in originals:
            object.__setattr__(part, "__dict__", state)
