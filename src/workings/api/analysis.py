"""What drives a prediction: the methods of `Trace` that ask, and the results that they return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from workings.analysis.contributions import Split, split_logit
from workings.analysis.heads import Ranking, rank_heads
from workings.analysis.layers import Lens, predict_by_layer
from workings.analysis.rank import Cut, cut_rank
from workings.analysis.whatif import Comparison, compare
from workings.messages import WorkingsError, _
from workings.render import analysis as render
from workings.render.terminal import terminal_columns
from workings.trace.changes import apply_changes
from workings.trace.trace import Trace


class _Result:
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        names = [each.name for each in fields(value) if not each.name.startswith("_")]
    elif isinstance(value, tuple):
        if not hasattr(value, "_fields"):
            return [_plain(each) for each in value]
        names = list(value._fields)
    else:
        return value
    return {name: _plain(getattr(value, name)) for name in names}


class WhatIf(Comparison, _Result):
    """The prediction before and after a change."""

    def __repr__(self) -> str:
        return render.comparison_text(self, terminal_columns())


@dataclass(frozen=True, repr=False)
class Contributions(Split, _Result):
    """One logit, split into `parts` that add up to it."""

    _top: int = field(compare=False)

    def __repr__(self) -> str:
        return render.split_text(self, self._top, terminal_columns())


class LayerPredictions(Lens, _Result):
    """What the model would predict at each of its `stages`."""

    def __repr__(self) -> str:
        return render.lens_text(self, terminal_columns())


@dataclass(frozen=True, repr=False)
class HeadRanking(Ranking, _Result):
    """All the `heads`, by how strongly one word attends to another."""

    _top: int = field(compare=False)

    def __repr__(self) -> str:
        return render.ranking_text(self, self._top, terminal_columns())


class RankCut(Cut, _Result):
    """What a matrix loses at a lower rank, and the `comparison` of the predictions."""

    def __repr__(self) -> str:
        return render.cut_text(self, terminal_columns())


def _checked(top: int) -> int:
    if not isinstance(top, int) or top < 1:
        raise WorkingsError(_("top must be a whole number from 1 up."))
    return top


class Analysing:
    """`position` is a word or an index; by default the first [MASK], or else the last token.

    `token` is the token to follow, as text or as its number; by default the likeliest.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def what_if(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        zero: str | Iterable[str] = (),
        position: str | int | None = None,
        token: str | int | None = None,
        top: int = 5,
    ) -> WhatIf:
        """Set, or `zero`, any steps, heads, cells or parameters, and compare the predictions."""
        zeros = dict.fromkeys([zero] if isinstance(zero, str) else zero, 0)
        changed = apply_changes(apply_changes(self._trace, zeros), changes or {})
        return WhatIf(**vars(compare(self._trace, changed, position, token, _checked(top))))

    def contributions(
        self,
        token: str | int | None = None,
        *,
        versus: str | int | None = None,
        position: str | int | None = None,
        top: int = 8,
    ) -> Contributions:
        """What the embedding, each head and each MLP added to a logit, with the `top` neurons."""
        split = split_logit(self._trace, position, token, versus, _checked(top))
        return Contributions(**vars(split), _top=top)

    def predictions_by_layer(
        self, token: str | int | None = None, *, position: str | int | None = None, top: int = 3
    ) -> LayerPredictions:
        """What the model would predict if it stopped after each layer."""
        lens = predict_by_layer(self._trace, position, token, _checked(top))
        return LayerPredictions(**vars(lens))

    def rank_heads(
        self, query: str | int, key: str | int, *, attention: str | None = None, top: int = 10
    ) -> HeadRanking:
        """Rank the heads by how strongly `query` attends to `key`. Printing shows the `top` ones.

        `attention` keeps only the `encoder`'s, the `decoder`'s or the `cross` heads.
        """
        ranking = rank_heads(self._trace, query, key, attention)
        return HeadRanking(**vars(ranking), _top=_checked(top))

    def cut_rank(
        self,
        matrix: str,
        rank: int,
        *,
        position: str | int | None = None,
        token: str | int | None = None,
        top: int = 5,
    ) -> RankCut:
        """Cut a weight matrix, or one head of it, to `rank`, and compare the predictions."""
        cut = cut_rank(self._trace, matrix, rank, position, token, _checked(top))
        return replace(RankCut(**vars(cut)), comparison=WhatIf(**vars(cut.comparison)))
