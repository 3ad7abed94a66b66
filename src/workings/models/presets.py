"""Published models whose weights are not to be had, as sizes to count."""

from dataclasses import replace
from typing import NamedTuple

from workings.messages import N_
from workings.transformer.config import Config


class Preset(NamedTuple):
    config: Config
    source: str
    stated: str  # the total, as the source prints it
    remark: str | None = None  # where the source leaves a size open, or contradicts itself


# Also what size flags start from when no model is named.
GPT3_SMALL = Config(
    architecture="decoder",
    d_model=768,
    heads=12,
    layers=12,
    vocabulary_size=50_257,
    context=2_048,
    embedding_scale=False,
    position="learned",
    activation="gelu_tanh",
)
_BASE = Config(d_model=512, heads=8, layers=6, vocabulary_size=37_000, norm_placement="post")


def _gpt3(stated: str, layers: int, d_model: int, heads: int, remark: str | None = None) -> Preset:
    config = replace(GPT3_SMALL, layers=layers, d_model=d_model, heads=heads)
    return Preset(config, "Brown et al. 2020, Table 2.1", stated, remark)


def _original(stated: str, config: Config) -> Preset:
    remark = N_(
        "The paper gives its shared vocabulary only roughly, and does not say what it counted. "
        "This count takes exactly 37,000 tokens."
    )
    return Preset(config, "Vaswani et al. 2017, Table 3", stated, remark)


PRESETS = {
    "gpt3": _gpt3("175.0B", 96, 12_288, 96),
    "gpt3-125m": _gpt3("125M", 12, 768, 12),
    "gpt3-350m": _gpt3("350M", 24, 1_024, 16),
    "gpt3-760m": _gpt3("760M", 24, 1_536, 16),
    "gpt3-1.3b": _gpt3(
        "1.3B",
        24,
        2_048,
        16,
        N_("The paper lists 24 heads of 128, but 24 × 128 is not 2048. This count takes 16 heads."),
    ),
    "gpt3-2.7b": _gpt3("2.7B", 32, 2_560, 32),
    "gpt3-6.7b": _gpt3("6.7B", 32, 4_096, 32),
    "gpt3-13b": _gpt3(
        "13.0B",
        40,
        5_120,
        40,
        N_("The paper lists d_model 5140, but 40 heads of 128 make 5120. This count takes 5120."),
    ),
    "base": _original("65M", _BASE),
    "big": _original("213M", replace(_BASE, d_model=1_024, heads=16)),
}

_ALIASES = {
    "gpt3-small": "gpt3-125m",
    "gpt3-medium": "gpt3-350m",
    "gpt3-large": "gpt3-760m",
    "gpt3-xl": "gpt3-1.3b",
    "gpt3-175b": "gpt3",
}


def find_preset(name: str) -> Preset | None:
    name = name.lower().replace("gpt-3", "gpt3")
    return PRESETS.get(_ALIASES.get(name, name))
