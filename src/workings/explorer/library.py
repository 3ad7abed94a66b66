"""The models that a page may open, and the few recent runs that are kept in memory."""

import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from workings.messages import WorkingsError, _, current_language
from workings.models.network import Network, Source
from workings.models.sources import built_in_names, open_model
from workings.models.worksheet.worksheet import Worksheet
from workings.text.display import shorten
from workings.trace.addresses import select
from workings.trace.changes import apply_changes, parse_changes
from workings.trace.trace import Trace

MEMORY = 2 << 30  # bytes, for all kept runs together; a model's own weights come on top
MOST_RUNS = 4
MOST_TOKENS = 512

# What a model reads until the reader types something. A worksheet brings its own tokens.
_OPENING_TEXTS = {
    "decoder": "A very smart student who is",
    "encoder": "The capital of France is [MASK].",
    "encoder-decoder": "three hundred and five",
}
_PROMPTED_TEXT = "translate English to German: The house is wonderful."


class RunKey(NamedTuple):
    """All that defines a run. The server has no current run, so tabs cannot disturb each other."""

    model: str
    text: str | None = None
    target: str | None = None
    edits: tuple[str, ...] = ()


class Run(NamedTuple):
    trace: Trace
    unedited: Trace | None
    text: str | None
    own_words: bool  # it is a worksheet's, which takes few other texts or none
    notices: tuple[str, ...]  # such as that part of the text is unknown to the tokenizer

    @property
    def edited_bytes(self) -> int:
        """An edit holds a copy of its whole step, outside the trace's budget."""
        if self.unedited is None:
            return 0
        steps, before = self.trace.steps.values(), self.unedited.steps
        edited = (
            step
            for step in steps
            if step.patch is not None
            or (step.origin == "given" and step is not before.get(step.name))
        )
        return sum(math.prod(step.shape) for step in edited) * self.trace.dtype().itemsize


class Library:
    def __init__(
        self, name: str, source: Source, carry: int | None = None, memory: int = MEMORY
    ) -> None:
        self.names = list(dict.fromkeys([name, *built_in_names()]))
        self._sources, self._carry, self._memory = {name: source}, carry, memory
        self._runs: OrderedDict[tuple[RunKey, str], Run] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, key: RunKey) -> Run:
        # A trace holds its title and its notices in the language that it was recorded in.
        kept_as = key, current_language()
        with self._lock:
            if kept_as in self._runs:
                self._runs.move_to_end(kept_as)
                return self._runs[kept_as]
        run = self._edited(key) if key.edits else self._recorded(key)
        with self._lock:
            self._runs[kept_as] = run
            while len(self._runs) > 1 and self._over_limit():
                self._runs.popitem(last=False)
        return run

    def _over_limit(self) -> bool:
        runs = self._runs.values()
        traces = {each for run in runs for each in (run.trace, run.unedited) if each}
        return len(traces) > MOST_RUNS or sum(run.edited_bytes for run in runs) > self._memory // 2

    def _source(self, name: str) -> Source:
        if name not in self.names:
            raise WorkingsError(
                _(
                    "This page opens only these models: {models}. To see {name}, start workings "
                    "serve with it.",
                    models=", ".join(self.names),
                    name=shorten(name, 60),
                )
            )
        if name not in self._sources:
            self._sources[name] = open_model(name)
        return self._sources[name]

    def _recorded(self, key: RunKey) -> Run:
        source = self._source(key.model)
        text = key.text or _opening_text(source)
        if isinstance(source, Network):  # before a translator sets about a long text
            _check_length(len(source.encode(text)))
        with _notices() as notices:
            trace = source.trace(text, key.target)
        for stack in trace.config.stacks:
            _check_length(trace.steps[f"{stack}.ids"].shape[0])
        # Half of the memory is for values. A run's backward pass has a budget of its own.
        budget = self._memory // 2 // MOST_RUNS // 2
        trace = replace(trace, budget=budget, carry=self._carry)
        return Run(trace, None, text, isinstance(source, Worksheet), tuple(notices))

    def _edited(self, key: RunKey) -> Run:
        plain = self.run(key._replace(edits=()))
        changes, trace = parse_changes(key.edits), plain.trace
        steps = {select(trace, cell).step for cell in changes}
        cells = sum(math.prod(trace.step(name).shape) for name in steps)
        if cells * trace.dtype().itemsize > self._memory // 2:
            raise WorkingsError(
                _("These edits need more memory than the page may use. Undo some of them.")
            )
        return plain._replace(trace=apply_changes(trace, changes), unedited=trace)


def _opening_text(source: Source) -> str | None:
    if not isinstance(source, Network):
        return None
    config = source.config
    if config.architecture == "encoder-decoder" and config.position == "relative":
        return _PROMPTED_TEXT  # T5 is told its task
    return _OPENING_TEXTS[config.architecture]


def _check_length(tokens: int) -> None:
    if tokens > MOST_TOKENS:
        raise WorkingsError(
            _(
                "The text has {count} tokens, and the page shows at most {most}.",
                count=tokens,
                most=MOST_TOKENS,
            )
        )


@contextmanager
def _notices() -> Iterator[list[str]]:
    """Collect what this thread passes to `notify`, since the reader is not at the terminal."""
    collected: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            collected.append(record.getMessage())
        return record.thread != thread

    logger = logging.getLogger("workings")
    logger.addFilter(collect)
    try:
        yield collected
    finally:
        logger.removeFilter(collect)
