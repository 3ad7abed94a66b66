"""Greedy translation straight from weights, for a trace's default target and for validation."""

from collections.abc import Mapping, Sequence

import numpy as np

from workings.decoding.search import Search
from workings.engines.numpy_engine import NumpyEngine
from workings.transformer.config import Config


def greedy_translations(
    config: Config,
    weights: Mapping[str, np.ndarray],
    sources: Sequence[Sequence[int]],
    start_id: int,
    end_ids: Sequence[int],
    max_tokens: int | None = None,
) -> list[list[int]]:
    """Each source's translation, in order, without start or end tokens."""
    search = Search(NumpyEngine(config, weights), start_id, tuple(end_ids), max_tokens=max_tokens)
    translations: list[list[int]] = [[] for _source in sources]
    for batch in search.in_batches({number: ids for number, ids in enumerate(sources) if len(ids)}):
        for number, output in batch.items():
            translations[number] = output.ids
    return translations


def greedy_translation(
    config: Config,
    weights: Mapping[str, np.ndarray],
    ids: Sequence[int],
    start_id: int,
    end_ids: Sequence[int],
) -> list[int]:
    return greedy_translations(config, weights, [ids], start_id, end_ids)[0]
