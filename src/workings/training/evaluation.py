"""Scoring a model by what it writes. Unlike the loss, this never lets it see the answer."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from workings.decoding import scoring
from workings.decoding.search import Search
from workings.engines.numpy_engine import NumpyEngine
from workings.models.network import Network
from workings.training.batches import Examples
from workings.training.corpus import Part

_NEXT_TOKEN_TRIALS = 1_000
_PREFIXES_AT_ONCE = 32
_SAMPLES = 2
_SAMPLE_TOKENS = 40


@dataclass(frozen=True)
class Scores:
    """On the validation data."""

    loss: float
    count: int  # translations, or for a language model next tokens
    exact: float  # the percentage of those that are wholly right
    bleu: float | None = None
    chrf: float | None = None


def evaluate(network: Network, text: Part, examples: Examples, loss: float) -> Scores:
    if examples.sources is None:
        right = _next_tokens_right(network, examples)
        return Scores(loss, len(right), 100 * sum(right) / max(len(right), 1))

    references = list(text.where(examples.kept).targets)
    written = _translate(network, [examples.sources[row] for row in range(len(examples))])
    exact = 100 * float(np.mean([a == b for a, b in zip(written, references, strict=True)]))
    scores = scoring.score(written, references)
    return Scores(loss, len(written), exact, scores.bleu, scores.chrf)


def samples(network: Network, examples: Examples) -> list[tuple[str, str]]:
    """A few inputs, with what the model now writes for them."""
    rows = np.unique(np.linspace(0, len(examples) - 1, _SAMPLES + 2)[1:-1].astype(int))
    decode = network.tokenizer.decode
    if examples.sources is not None:
        sources = [examples.sources[row] for row in rows]
        written = _translate(network, sources, _SAMPLE_TOKENS)
        return list(zip(map(decode, sources), written, strict=True))
    texts = (examples.targets[row] for row in rows)
    prompts = [ids[: max(1, min(len(ids) // 2, 8))] for ids in texts]
    search = _search(network, _SAMPLE_TOKENS)
    return [(decode(ids), decode(search.batch([ids])[0].ids)) for ids in prompts]


def _search(network: Network, max_tokens: int | None) -> Search:
    engine = NumpyEngine(network.config, network.weights)
    return Search(engine, network.start_id, network.end_ids, max_tokens=max_tokens)


def _translate(network: Network, sources: list[list[int]], most: int | None = None) -> list[str]:
    written = [""] * len(sources)
    for outputs in _search(network, most).in_batches(dict(enumerate(sources))):
        for row, output in outputs.items():
            written[row] = network.tokenizer.decode(output.ids).strip()
    return written


def _next_tokens_right(network: Network, examples: Examples) -> list[bool]:
    """Cut texts short at random places, and ask for the token that came next."""
    lengths = examples.targets.lengths - 1
    trials = min(examples.tokens, _NEXT_TOKEN_TRIALS)
    places = np.random.default_rng(0).choice(examples.tokens, trials, replace=False)
    starts = np.cumsum(lengths) - lengths
    rows = np.searchsorted(starts, places, side="right") - 1
    cuts = [
        examples.targets[row][: place - starts[row] + 2]
        for row, place in zip(rows, places, strict=True)
    ]

    cuts = [ids for ids in cuts if len(ids) <= network.config.context]  # with room for the answer
    search, right = _search(network, max_tokens=1), []
    for _length, group in groupby(sorted(cuts, key=len), key=len):
        texts = list(group)
        for first in range(0, len(texts), _PREFIXES_AT_ONCE):
            chunk = texts[first : first + _PREFIXES_AT_ONCE]
            for ids, output in zip(chunk, search.batch([ids[:-1] for ids in chunk]), strict=True):
                right.append(ids[-1] == (output.ids[0] if output.ids else output.end_id))
    return right
