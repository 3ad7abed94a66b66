"""Training speed beside torch.nn.Transformer of the same size, in target tokens a second.

With no arguments the sentences are generated, with the lengths of Multi30k's. To use a real
corpus, give its files as you would to `workings train`.
"""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np
import torch
from timing import interleaved, report
from torch import nn
from training_growth import generated_corpus

from workings.training.batches import Batch, Batches
from workings.training.learner import Learner
from workings.training.preparation import prepare
from workings.training.reading import read_corpus
from workings.training.recipe import DataFiles, Recipe
from workings.training.settings import MAX_BATCH_TOKENS
from workings.training.team import Team
from workings.transformer.config import Config

STEPS, ROUNDS, SENTENCES = 15, 6, 64


class Reference(nn.Module):
    """The usual way to train with PyTorch's own layers: same sizes, pre-norm, tied tables."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.table = nn.Embedding(config.vocabulary_size, config.d_model)
        nn.init.normal_(self.table.weight, std=config.d_model**-0.5)
        angles = torch.arange(config.context)[:, None] / 1e4 ** torch.linspace(0, 1, 64)
        self.positions = torch.cat([angles.sin(), angles.cos()], dim=1)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.Transformer(
            config.d_model,
            config.heads,
            config.layers,
            config.layers,
            config.sizes.d_ff,
            config.dropout,
            batch_first=True,
            norm_first=True,
        )
        self.optimiser = torch.optim.AdamW(self.parameters(), lr=1e-3)

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        scaled = self.table(ids) * math.sqrt(self.table.embedding_dim)
        return self.dropout(scaled + self.positions[: ids.shape[1]])

    def learn(self, batch: Batch, _step: int) -> None:
        sources, inputs, labels = map(torch.as_tensor, (batch.sources, batch.inputs, batch.labels))
        x = self.layers(
            self.embed(sources),
            self.embed(inputs),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(inputs.shape[1]),
            tgt_is_causal=True,
            src_key_padding_mask=sources == 0,
            memory_key_padding_mask=sources == 0,
        )
        logits = (x @ self.table.weight.T).flatten(0, 1)
        loss = nn.functional.cross_entropy(
            logits, labels.flatten(), ignore_index=0, label_smoothing=0.1
        )
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()


class Contender:
    """Each round takes new batches, so nothing gains from meeting the same shapes again."""

    def __init__(self, learn: Callable[[Batch, int], object], batches: Iterator[Batch]) -> None:
        self.learn, self.batches = learn, enumerate(batches)
        self.tokens: list[int] = []
        self.cells = 0

    def __call__(self) -> None:
        self.tokens.append(0)
        for step, batch in islice(self.batches, STEPS):
            self.learn(batch, step)
            self.tokens[-1] += int(batch.lengths.sum())
            self.cells += batch.labels.size


def main() -> None:
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # it concerns inference only
    files = DataFiles(tuple(sys.argv[1:]))
    corpus = read_corpus(files) if files.paths else generated_corpus(20_000)
    prepared = prepare(Recipe(Config(vocabulary_size=4_000)), corpus, None, None)
    examples, config = prepared.training, prepared.network.config
    batches = Batches(examples, MAX_BATCH_TOKENS)
    learner = Learner(
        prepared.network, prepared.settings, batches.most_tokens, Team(torch.device("cpu"))
    )
    chance = np.random.default_rng(0)
    at_random = (examples.batch(chance.choice(len(examples), SENTENCES)) for _ in count())
    contenders = {
        "Workings": Contender(
            lambda batch, step: learner.learn(batch, step, 1e-3), map(batches.at, count())
        ),
        "nn.Transformer, random batches": Contender(Reference(config).learn, at_random),
        "nn.Transformer, by length": Contender(Reference(config).learn, map(batches.at, count())),
    }
    seconds = interleaved(contenders, ROUNDS)

    parameters = sum(value.numel() for value in learner.model.parameters())
    print(f"{parameters:,} parameters, {torch.get_num_threads()} threads")
    speeds = {name: np.mean(each.tokens[1:]) / seconds[name] for name, each in contenders.items()}
    for name, each in contenders.items():
        padding = 1 - sum(each.tokens) / each.cells
        print(f"{name}: {speeds[name]:,.0f} target tokens/s, {padding:.0%} padding")
    ours, on_random, by_length = speeds.values()
    report("Speed over nn.Transformer on random batches", ours / on_random, "at least 3.5")
    report("Speed over nn.Transformer on batches by length", ours / by_length, "at least 1.5")


if __name__ == "__main__":
    main()
