"""From token ids to token ids, by any strategy, one text or many."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workings.decoding.beam import BeamStep, beam_search
from workings.decoding.decoder import Decoder, UncachedDecoder
from workings.decoding.sampling import Choice
from workings.decoding.stepwise import choose_tokens
from workings.decoding.strategy import Output, Strategy
from workings.engines.inference import InferenceEngine

Ids = Sequence[int]
Watcher = Callable[[Choice | BeamStep], None]

BATCH_ROWS = 128  # texts × beams; more gains little
BATCH_TOKENS = 4096  # of padded input, which bounds memory when lines are long


@dataclass(frozen=True)
class Search:
    engine: InferenceEngine
    start_id: int | None
    end_ids: tuple[int, ...]
    strategy: Strategy = field(default_factory=Strategy)
    max_tokens: int | None = None  # None: in proportion to the input

    def limit(self, text: Ids) -> int:
        """The most tokens to write, end token included. The result always fits in a trace."""
        config = self.engine.config
        if config.architecture == "decoder":
            room = config.context - len(text)
        else:
            room = max(config.context - 1, 1)
        return min(room, self.max_tokens or 3 * len(text) + 32)

    def stream(self, text: Ids, watch: Watcher | None = None) -> Iterator[int]:
        """One text's tokens as soon as they are certain, the end token too if it comes."""
        decoder, limits = self._decoder([text]), [self.limit(text)]
        if self.strategy.beam > 1:
            [output] = beam_search(decoder, self.strategy, limits, self.end_ids, watch)
            yield from output.ids if output.end_id is None else [*output.ids, output.end_id]
            return
        for _text, choice in choose_tokens(decoder, self.strategy, limits, self.end_ids, [0]):
            if watch:
                watch(choice)
            yield choice.token

    def batch(self, texts: Sequence[Ids], numbers: Sequence[int] | None = None) -> list[Output]:
        """Decode `texts` together. `numbers` give each its own random draws."""
        decoder, limits = self._decoder(texts), [self.limit(text) for text in texts]
        if self.strategy.beam > 1:
            return beam_search(decoder, self.strategy, limits, self.end_ids)
        outputs = [Output([], None) for _text in texts]
        numbers = numbers or range(len(texts))
        for text, choice in choose_tokens(decoder, self.strategy, limits, self.end_ids, numbers):
            if choice.token in self.end_ids:
                outputs[text] = Output(outputs[text].ids, choice.token)
            else:
                outputs[text].ids.append(choice.token)
        return outputs

    def in_batches(
        self, sources: Mapping[int, Ids], batch_size: int | None = None
    ) -> Iterator[dict[int, Output]]:
        """Translate numbered sources, in batches of similar length so that little is padding."""
        most = batch_size or max(1, BATCH_ROWS // self.strategy.beam)
        waiting = sorted(sources, key=lambda number: -len(sources[number]))
        while waiting:
            size = max(1, min(most, BATCH_TOKENS // len(sources[waiting[0]])))
            numbers, waiting = waiting[:size], waiting[size:]
            outputs = self.batch([sources[number] for number in numbers], numbers)
            yield dict(zip(numbers, outputs, strict=True))

    def _decoder(self, texts: Sequence[Ids]) -> Decoder:
        kind = Decoder if self.engine.config.decoder_causal else UncachedDecoder
        return kind(self.engine, texts, self.start_id)
