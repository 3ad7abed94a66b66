"""How to train, as opposed to what: the budget, the tokenizer and the optimiser."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from workings.messages import WorkingsError, _
from workings.transformer.config import Config

BUDGETS = ("minutes", "epochs", "steps")
TOKENIZERS = ("bpe", "words", "characters")
DEFAULT_EPOCHS = 10
BUILT_IN_STEPS = 1_200
BUILT_IN_BATCH_TOKENS = 500
MAX_BATCH_TOKENS = 1_200
MIN_BATCH_TOKENS = 120
_MOST = 2**63 - 1
_STEPS_AN_EPOCH = 300  # a small corpus gets small batches, so that it still takes many steps


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything here affects the weights. None is worked out from the corpus and the model."""

    minutes: float | None = None
    epochs: int | None = None
    steps: int | None = None
    seed: int = 0
    tokenizer: Literal["bpe", "words", "characters"] | None = None
    vectors: str | None = None  # a word2vec or GloVe file
    hold_out: int | None = None  # distinct sources to validate on
    batch_tokens: int | None = None
    learning_rate: float | None = None  # at its peak
    warmup: float = 0.1  # a share of the budget or, from 1 up, a number of steps
    weight_decay: float = 0.01
    label_smoothing: float | None = None
    clip: float = 1.0  # the gradient's greatest norm; 0 for no limit

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in BUDGETS) > 1:
            raise WorkingsError(_("Give only one budget: minutes, epochs or steps."))
        for name in ("epochs", "steps", "batch_tokens", "seed", "hold_out"):
            least = 0 if name in ("seed", "hold_out") else 1
            fits = isinstance(self._number(name), int) and least <= self._number(name) <= _MOST
            wanted = _("a whole number from {least} to {most:,}", least=least, most=_MOST)
            self._require(name, fits, wanted)
        for name in ("minutes", "learning_rate"):
            self._require(name, 0 < self._number(name) < math.inf, _("a number above 0"))
        for name in ("warmup", "weight_decay", "clip"):
            self._require(name, 0 <= self._number(name) < math.inf, _("a number from 0"))
        smoothing = self._number("label_smoothing")
        self._require("label_smoothing", 0 <= smoothing < 1, _("a number from 0 up to 1"))
        self._require("tokenizer", self.tokenizer in TOKENIZERS, ", ".join(TOKENIZERS))

    def _number(self, name: str) -> float:
        value = getattr(self, name)
        return value if isinstance(value, int | float) and not isinstance(value, bool) else math.nan

    def _require(self, name: str, fits: bool, wanted: str) -> None:
        value = getattr(self, name)
        if not fits and not (value is None and getattr(Settings, name) is None):
            raise WorkingsError(
                _(
                    "{option} cannot be {value}. It takes: {wanted}.",
                    option=name,
                    value=str(value)[:40],
                    wanted=wanted,
                )
            )

    def completed(self, config: Config, tokens: int, built_in: bool) -> Self:
        """With the budget and the optimiser's defaults filled in, for `tokens` to predict."""
        settings = self
        if all(getattr(self, name) is None for name in BUDGETS):
            if built_in:
                settings = replace(self, steps=BUILT_IN_STEPS)
            else:
                settings = replace(self, epochs=DEFAULT_EPOCHS)
        fitted = min(max(tokens // _STEPS_AN_EPOCH, MIN_BATCH_TOKENS), MAX_BATCH_TOKENS)
        smoothing = 0.1 if config.architecture == "encoder-decoder" else 0.0
        return replace(
            settings,
            batch_tokens=self.batch_tokens or (BUILT_IN_BATCH_TOKENS if built_in else fitted),
            learning_rate=self.learning_rate or usual_learning_rate(config),
            label_smoothing=smoothing if self.label_smoothing is None else self.label_smoothing,
        )

    def rate_at(self, step: int, steps: int | None, time_spent: float) -> float:
        """A straight line up, then down to 0. With no `steps`, the budget's share is by time."""
        spent = (step + 0.5) / steps if steps else time_spent
        if self.warmup >= 1:
            rising, peak_at = (step + 0.5) / self.warmup, self.warmup / (steps or math.inf)
        else:
            rising, peak_at = spent / self.warmup if self.warmup else 1.0, self.warmup
        falling = (1 - spent) / (1 - peak_at) if peak_at < 1 else 1.0
        return (self.learning_rate or 0.0) * min(rising, falling)


def usual_learning_rate(config: Config) -> float:
    """Adam moves every weight by about this much, which disturbs a wider layer more."""
    return 0.003 * min(1.0, 128 / config.d_model)
