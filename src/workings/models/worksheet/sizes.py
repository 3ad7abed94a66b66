"""Reading a model's sizes from its matrices, and naming the two that disagree."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from workings.messages import N_, WorkingsError, _
from workings.transformer.config import Config

# The option that declares each size.
OPTION_OF = {
    **{name: name for name in ("d_model", "heads", "kv_heads", "d_k", "d_v", "d_ff")},
    **{"vocabulary": "vocabulary_size", "context": "context"},
    **{"buckets": "relative_buckets", "token_types": "token_types"},
}
_MEANINGS = {
    "tokens": N_("the number of tokens"),
    "queries": N_("the number of queries"),
    "heads": N_("the number of heads"),
    "vocabulary": N_("the size of the vocabulary"),
    "context": N_("the number of positions"),
    "d_concat": N_("the width of the heads side by side"),
    "d_out": N_("the width of attention's output"),
}


class Fact(NamedTuple):
    size: int
    source: str  # what told it, with its shape: "w_q (4×3)"


class Sizes:
    """What is known of each extent, such as `d_k` or `encoder.tokens`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.facts: dict[str, Fact] = {}
        self._options = options
        for extent, option in OPTION_OF.items():
            if options.get(option):
                self.learn(extent, options[option], f"{option}: {options[option]}")

    def __getitem__(self, extent: str) -> int | None:
        fact = self.facts.get(extent)
        return fact.size if fact else None

    def learn(self, extent: str, size: int, source: str) -> None:
        known = self.facts.setdefault(extent, Fact(size, source))
        if known.size != size:
            raise clash(extent, Fact(size, source), known)

    def allows(self, extent: str, size: int) -> bool:
        return self[extent] in (None, size)

    def derive(self) -> None:
        """Learn the sizes that follow from others."""
        heads = self["heads"] or 1
        if self._options.get("projections") is False:
            self._times("d_k", heads, "d_model")
            self._times("d_k", 1, "d_v")
        if self._options.get("combine") == "sum":
            self._times("d_v", 1, "d_model")
        self._times("d_v", heads, "d_concat")

    def _times(self, part: str, factor: int, whole: str) -> None:
        small, large = self.facts.get(part), self.facts.get(whole)
        if small and large and small.size * factor != large.size:
            raise clash(whole, large, Fact(small.size * factor, small.source))
        if small:
            self.learn(whole, small.size * factor, small.source)
        elif large and large.size % factor:
            raise uneven(large.source, factor)
        elif large:
            self.learn(part, large.size // factor, large.source)

    def assume(self, extent: str, size: int | None) -> None:
        """Choose a size that nothing has told."""
        if size and extent not in self.facts:
            self.learn(extent, size, f"{extent}: {size}")
            self.derive()

    def config(self, options: Mapping[str, Any]) -> tuple[Config, set[str]]:
        """The model, and the sizes in it that are only placeholders."""
        known = {
            OPTION_OF[name]: fact.size for name, fact in self.facts.items() if name in OPTION_OF
        }
        heads = self["heads"] or 1
        d_k = self["d_k"] or 2
        longest = max(self[f"{stack}.tokens"] or 0 for stack in ("encoder", "decoder"))
        placeholders = {"d_model": heads * d_k, "d_k": d_k, "context": max(longest, Config.context)}
        sizes = ("d_model", "d_k", "d_v", "d_concat", "d_ff", "vocabulary", "context")
        return Config(**{**options, **placeholders, **known}), {s for s in sizes if not self[s]}


def clash(extent: str, new: Fact, old: Fact) -> WorkingsError:
    name = extent.rpartition(".")[2]
    return WorkingsError(
        _(
            "{first} does not fit {second}: they make {size} {one} and {other}.",
            first=new.source,
            second=old.source,
            size=_(_MEANINGS[name]) if name in _MEANINGS else name,
            one=new.size,
            other=old.size,
        )
    )


def uneven(source: str, heads: int) -> WorkingsError:
    return WorkingsError(
        _("{matrix} cannot be split evenly between {heads} heads.", matrix=source, heads=heads)
    )
