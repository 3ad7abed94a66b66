"""Decoding with every step shown, and the commands that open the result."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

from workings.api.trace import Trace
from workings.api.writer import Prompt, Writer
from workings.render.choices import ChoiceReport, Reopening
from workings.text.display import printable


class Choices:
    """What a model wrote, as `text`. Printing this shows how each token was chosen."""

    def __init__(self, writer: Writer, prompt: Prompt, model: str) -> None:
        self._network, self._read = writer.network, prompt.ids
        self._report: list[str] = []
        written = explain_choices(writer, prompt, model, self._report.append)
        self._written = [token for token in written if token not in writer.network.end_ids]
        self.text = "".join(writer.pieces(prompt, written))

    def trace(self) -> Trace:
        """One pass over exactly the tokens that were read and written, to open any position."""
        return Trace(self._network.trace_ids(self._read, self._written))

    def __repr__(self) -> str:
        return "\n".join(self._report)


def explain_choices(
    writer: Writer, prompt: Prompt, model: str, show: Callable[[str], None]
) -> list[int]:
    """Pass each part of the report to `show` as it is ready, and return the tokens written."""
    strategy = writer.settings.strategy
    if strategy.samples and strategy.seed is None:  # choose one, so that the run can be repeated
        strategy = replace(strategy, seed=secrets.randbelow(10**6))
        writer = Writer(writer.network, replace(writer.settings, strategy=strategy))
    before = prompt.ids if writer.continues else [writer.network.start_id or 0]
    report = ChoiceReport(writer.network.tokenizer, strategy, before, writer.network.end_ids)

    show(report.introduction())
    written = list(writer.tokens(prompt, watch=lambda step: show(report.step(step))))
    text = "".join(writer.pieces(prompt, written))
    show(report.conclusion(text, written, _reopening(writer, prompt, written, model)))
    writer.report_limit(prompt, written)
    return written


def _reopening(writer: Writer, prompt: Prompt, written: Sequence[int], model: str) -> Reopening:
    """The text and target that make `explain` read these same tokens, or as many as can be.

    `explain` takes text, and a model may write a word in other pieces than its tokenizer would.
    """
    tokenizer = writer.network.tokenizer
    text = prompt.text
    if (
        tokenizer.encode(text) != prompt.ids
    ):  # a chat template wrote the tokenizer's own start token
        text = text.removeprefix(tokenizer.decode(prompt.ids[:1], special=True))
    if tokenizer.encode(text) != prompt.ids:
        return Reopening(model, text, None, steps=0)

    ids = [token for token in written if token not in writer.network.end_ids]
    lead_in = prompt.ids[-8:] if writer.continues else []
    skip = len(tokenizer.decode(lead_in, special=True))
    while ids:
        target = tokenizer.decode([*lead_in, *ids], special=True)[skip:]
        for spelling in (target, target.removeprefix(" ")):
            readable = spelling.strip() and printable(spelling, lines=True) == spelling
            if readable and tokenizer.encode(spelling, special=False) == ids:
                return Reopening(model, text, spelling, steps=min(len(ids) + 1, len(written)))
        ids = ids[:-1]
    return Reopening(model, text, None, steps=1)
