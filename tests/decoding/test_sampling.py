import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from workings.decoding.sampling import narrow, sample
from workings.decoding.strategy import Strategy
from workings.messages import WorkingsError


def their_distribution(logits, temperature=None, top_k=None, top_p=None):
    scores = torch.tensor(logits[None], dtype=torch.float64)
    warpers = {
        TemperatureLogitsWarper: temperature,
        TopKLogitsWarper: top_k,
        TopPLogitsWarper: top_p,
    }
    for warper, setting in warpers.items():
        if setting is not None:
            scores = warper(setting)(None, scores)
    return scores.softmax(-1)[0].numpy()


@given(
    seed=st.integers(0, 999),
    temperature=st.none() | st.floats(0.05, 5),
    top_k=st.none() | st.integers(1, 60),
    top_p=st.none() | st.floats(0.01, 1),
)
def test_the_distribution_is_that_of_transformers(seed, **options):
    logits = np.random.default_rng(seed).normal(0, 3, 50)
    last, ours = narrow(logits, Strategy(**options))[-1], np.zeros(50)
    ours[last.ids] = last.probabilities
    np.testing.assert_allclose(ours, their_distribution(logits, **options), atol=1e-12)


@pytest.mark.parametrize("options", [{"temperature": 2.0}, {"top_k": 3}, {"top_p": 0.95}])
def test_draws_follow_the_distribution_even_between_equal_logits(options):
    logits, random = np.array([1.0, 2.0, -3.0, 1.0, 0.5, 1.0, -1.0]), np.random.default_rng(0)
    choices = [sample(logits, Strategy(**options), random) for _ in range(3000)]
    assert all(each.span[0] <= each.draw < each.span[1] for each in choices)
    counts = np.bincount([each.token for each in choices], minlength=7)
    expected = their_distribution(logits, **options) * 3000
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.001


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"temperature": 1e-320}, {"top_k": 1}, {"top_p": 1e-30}])
def test_extreme_settings_leave_the_likeliest_token(options):
    logits = np.array([-100.0, -90.0, -95.0], dtype=np.float32)
    assert sample(logits, Strategy(**options), np.random.default_rng(0)).token == 1


def test_any_sampling_option_turns_sampling_on_except_a_temperature_of_zero():
    assert all(Strategy(**{name: 1}).samples for name in ("temperature", "top_k", "top_p", "seed"))
    assert not Strategy().samples
    assert not Strategy(temperature=0, top_k=5).samples


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "beam cannot be 0"),
        ({"beam": 2.5}, "beam cannot be 2.5"),
        ({"beam": 10**400}, "beam cannot be"),
        ({"temperature": -1}, "temperature cannot"),
        ({"temperature": math.nan}, "temperature cannot"),
        ({"temperature": "hot"}, "temperature cannot"),
        ({"top_k": 0}, "top-k cannot"),
        ({"top_k": True}, "top-k cannot"),
        ({"top_p": 0}, "top-p cannot"),
        ({"top_p": 90}, "top-p cannot"),
        ({"seed": -1}, "seed cannot"),
        ({"beam": 2, "length_penalty": math.inf}, "length-penalty cannot"),
        ({"length_penalty": 2}, "needs a beam"),
        ({"beam": 2, "top_k": 5}, "either a beam, or sampling"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(WorkingsError, match=message):
        Strategy(**options)
