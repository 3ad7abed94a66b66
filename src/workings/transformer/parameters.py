"""The axes of each parameter that `forward.py` asks for, and which ones are another's twin."""

from typing import NamedTuple

from workings.transformer.config import Config

# By the last part of a parameter's name: each axis's name, and the field of `Sizes` it spans.
_AXES: dict[str, dict[str, str]] = {
    "w_embed": {"vocabulary": "vocabulary", "dim": "d_model"},
    "w_position": {"position": "context", "dim": "d_model"},
    "w_token_type": {"type": "token_types", "dim": "d_model"},
    "w_position_bias": {"bucket": "buckets", "head": "heads"},
    "w_q": {"head": "heads", "in": "d_model", "out": "d_k"},
    "w_k": {"head": "kv_heads", "in": "d_model", "out": "d_k"},
    "w_v": {"head": "kv_heads", "in": "d_model", "out": "d_v"},
    "w_o": {"in": "d_concat", "out": "d_model"},
    "b_q": {"head": "heads", "dim": "d_k"},
    "b_k": {"head": "kv_heads", "dim": "d_k"},
    "b_v": {"head": "kv_heads", "dim": "d_v"},
    "b_o": {"dim": "d_model"},
    "w_up": {"in": "d_model", "out": "d_ff"},
    "w_gate": {"in": "d_model", "out": "d_ff"},
    "w_down": {"in": "d_ff", "out": "d_model"},
    "b_up": {"dim": "d_ff"},
    "b_gate": {"dim": "d_ff"},
    "b_down": {"dim": "d_model"},
    "gain": {"dim": "d_model"},
    "bias": {"dim": "d_model"},
    "w_dense": {"in": "d_model", "out": "d_model"},
    "b_dense": {"dim": "d_model"},
    "w_unembed": {"in": "d_model", "vocabulary": "vocabulary"},
    "b_unembed": {"vocabulary": "vocabulary"},
}


class Tie(NamedTuple):
    """The stored parameter that stands in for another."""

    name: str
    transposed: bool


def parameter_axes(name: str) -> dict[str, str]:
    return _AXES[name.rpartition(".")[2]]


def tie_of(config: Config, name: str) -> Tie | None:
    shared = config.share_embeddings and len(config.stacks) == 2
    if name == "decoder.w_embed" and shared:
        return Tie("encoder.w_embed", transposed=False)
    if name == "w_unembed" and config.tie_output:
        return Tie(f"{'encoder' if shared else config.stacks[-1]}.w_embed", transposed=True)
    return None


def neutral_value(name: str) -> float | None:
    """The value that makes a bias or a gain do nothing. A weight matrix has none."""
    role = name.rpartition(".")[2]
    if role == "gain":
        return 1.0
    return 0.0 if role == "bias" or role.startswith("b_") else None
