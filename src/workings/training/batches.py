"""From text to token numbers, and from those to batches of rows that are about equally long."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from workings.models.network import Network
from workings.training.corpus import Part
from workings.training.rows import IdRows, Texts

_TEXTS_AT_ONCE = 2_000
_SOURCE_ALLOWANCE = 3  # a batch's sources may hold this many times the tokens of its targets


class Batch(NamedTuple):
    inputs: np.ndarray  # [batch, token]: what the decoder reads
    labels: np.ndarray  # [batch, token]: what it should predict
    lengths: np.ndarray  # [batch]
    sources: np.ndarray | None  # [batch, source token]
    source_lengths: np.ndarray | None  # [batch]

    def rows(self, chosen: slice) -> "Batch":
        """Part of the batch, padded as widely as the whole."""
        return Batch(*(None if field is None else field[chosen] for field in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Examples:
    sources: IdRows | None
    targets: IdRows  # each from its start token to its end token
    pad_id: int
    kept: np.ndarray  # for each pair or text, whether it fitted in the model's context

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def tokens(self) -> int:
        """How many there are to predict."""
        return int(self.targets.lengths.sum()) - len(self)

    def batch(self, indices: np.ndarray) -> Batch:
        targets, lengths = self.targets.padded(indices, self.pad_id)
        sources = self.sources.padded(indices, self.pad_id) if self.sources else (None, None)
        return Batch(targets[:, :-1], targets[:, 1:], lengths - 1, *sources)


def encode(text: Part, network: Network) -> Examples:
    """A pair that is too long is left out; a language model's text is cut into windows."""
    context, end = network.config.context, network.end_ids[:1]
    size = network.config.vocabulary_size or network.tokenizer.size
    targets, kept = IdRows(size), np.ones(len(text), bool)
    if text.sources is None:
        for ids in _ids(text.targets, network, special=True):
            ids.extend(end)
            for start in range(0, len(ids) - 1, context):
                targets.append(ids[start : start + context + 1])
        return Examples(None, targets, network.pad_id, kept)

    sources = IdRows(size)
    pairs = zip(
        _ids(text.sources, network, special=True),
        _ids(text.targets, network, special=False),
        strict=True,
    )
    for number, (source, target) in enumerate(pairs):
        kept[number] = 0 < len(source) <= context and len(target) < context
        if kept[number]:
            sources.append(source)
            targets.append([network.start_id or 0, *target, *end])
    return Examples(sources, targets, network.pad_id, kept)


def _ids(texts: Texts, network: Network, special: bool) -> Iterator[list[int]]:
    remaining = iter(texts)
    while chunk := list(islice(remaining, _TEXTS_AT_ONCE)):
        for encoded in network.tokenizer.inner.encode_batch_fast(chunk, add_special_tokens=special):
            yield encoded.ids


class Batches:
    """The batch of each step, which depends on nothing but the seed: resuming needs no state.

    Rows are sorted by length and cut into batches at fixed places. Each epoch shuffles the rows
    of equal length, and then the batches.
    """

    def __init__(self, examples: Examples, batch_tokens: int, seed: int = 0) -> None:
        self.examples, self._seed = examples, seed
        lengths = examples.targets.lengths - 1
        source_lengths = examples.sources.lengths if examples.sources else np.zeros_like(lengths)
        # Source lengths go up and down in turn, so a batch that spans two target lengths is even.
        longest = source_lengths.max(initial=0)
        winding = np.where(lengths % 2, longest - source_lengths, source_lengths)
        self._rank = lengths * (longest + 1) + winding

        order = np.argsort(self._rank)
        cost = np.maximum(lengths, source_lengths // _SOURCE_ALLOWANCE)[order]
        self._cuts = _cut(cost, batch_tokens)
        widths = np.maximum(lengths, source_lengths)[order]
        self.most_tokens = max(
            ((end - start) * int(widths[start:end].max()) for start, end in pairwise(self._cuts)),
            default=0,
        )  # on either side of any batch, with the padding
        self._epoch: tuple[int, list[np.ndarray]] = (-1, [])

    def __len__(self) -> int:
        """Steps in an epoch."""
        return len(self._cuts) - 1

    def __iter__(self) -> Iterator[Batch]:
        return (self.at(step) for step in range(len(self)))

    def at(self, step: int) -> Batch:
        epoch, place = divmod(step, len(self))
        if self._epoch[0] != epoch:
            chance = np.random.default_rng([self._seed, epoch])
            shuffled = chance.permutation(len(self._rank))
            order = shuffled[np.argsort(self._rank[shuffled], kind="stable")]
            batches = np.split(order, self._cuts[1:-1])
            self._epoch = (epoch, [batches[number] for number in chance.permutation(len(self))])
        return self.examples.batch(self._epoch[1][place])


def _cut(lengths: np.ndarray, batch_tokens: int) -> list[int]:
    """Where to cut so that no batch of more than one row pads to more than `batch_tokens`."""
    cuts = [0]
    while (start := cuts[-1]) < len(lengths):
        candidates = lengths[start : start + batch_tokens // int(lengths[start]) + 1]
        padded = np.maximum.accumulate(candidates) * np.arange(1, len(candidates) + 1)
        cuts.append(start + max(1, int(np.count_nonzero(padded <= batch_tokens))))
    return cuts
