"""Dropout without drawing random numbers, which on a CPU would take a fifth of each step."""

import numpy as np
import torch
from torch import Tensor

_STARTS = 2**20


class Dropout:
    """Each mask is a stretch of one long random mask, from a random start.

    The starts depend only on the seed and the step, so a resumed run draws the same masks.
    A process that holds some rows of a batch takes just those rows of the batch's mask.
    """

    def __init__(self, rate: float, most_cells: int, seed: int, device: torch.device) -> None:
        self._seed = seed
        kept = np.random.default_rng([seed, 0, 1]).random(_STARTS + most_cells, np.float32) >= rate
        self._mask = torch.as_tensor(kept * np.float32(1 / (1 - rate)), device=device)
        self.begin(step=0, first_row=0)

    def begin(self, step: int, first_row: int) -> None:
        self._chance = np.random.default_rng([self._seed, step, 2])
        self._first_row = first_row

    def __call__(self, x: Tensor) -> Tensor:
        start = int(self._chance.integers(_STARTS)) + self._first_row * x.shape[1] * x.shape[2]
        return x * self._mask[start : start + x.numel()].view(x.shape)
