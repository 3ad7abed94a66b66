"""A corpus and a model that train in a moment."""

import numpy as np
from safetensors.numpy import load_file

from workings.training.number_words import in_chinese, in_english
from workings.transformer.config import Config

PAIRS = [(in_english(number), in_chinese(number)) for number in range(120)]
CONFIG = Config(d_model=16, heads=2, layers=1, d_ff=16, context=32)
FLAGS = ["--d-model", 16, "--heads", 2, "--layers", 1, "--d-ff", 16, "--context", 32]


def write_pairs(path, pairs=PAIRS):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return path


def greatest_difference(first, second):
    """Between the weights of two run folders."""
    a, b = (load_file(folder / "model.safetensors") for folder in (first, second))
    assert a.keys() == b.keys()
    return max(float(np.abs(a[name] - b[name]).max()) for name in a)
