import numpy as np
import pytest
import torch

from tests.variants import VARIANTS, random_weights, trace_of
from workings.analysis.rank import cut_rank
from workings.messages import WorkingsError


def truncated(matrix, rank):
    u, s, vh = torch.linalg.svd(torch.tensor(matrix), full_matrices=False)
    return (u[:, :rank] * s[:rank] @ vh[:rank]).numpy()


def assert_predicts_as(cut, trace):
    for _before, after in cut.comparison.shifts:
        assert after.logit == pytest.approx(trace.value("logits")[-1, after.id], abs=1e-10)


@pytest.mark.parametrize("rank", [0, 1, 2])
@pytest.mark.parametrize(
    ("matrix", "name", "view"),
    [
        ("0.mlp.w_down", "decoder.0.mlp.w_down", lambda w: w),
        ("w_embed", "decoder.w_embed", lambda w: w),
        ("w_q[1]", "decoder.0.attention.w_q", lambda w: w[1]),
        ("1.attention.w_o[1]", "decoder.1.attention.w_o", lambda w: w[3:]),
        ("w_v", "decoder.0.attention.w_v", lambda w: w.transpose(1, 0, 2)),
    ],
)
def test_a_cut_is_the_truncated_svd(matrix, name, view, rank):
    config = VARIANTS["gpt2"]
    weights = random_weights(config)
    part = view(weights[name])
    whole = part.reshape(len(part), -1).copy()
    part[...] = truncated(whole, rank).reshape(part.shape)
    cut = cut_rank(trace_of(config), matrix, rank)
    assert_predicts_as(cut, trace_of(config, weights))
    assert cut.kept == pytest.approx(np.square(part).sum() / np.square(whole).sum())
    assert (cut.shape, cut.full_rank) == (whole.shape, min(whole.shape))


def test_cutting_one_heads_value_map_leaves_the_heads_that_share_its_values():
    trace, scope = trace_of(VARIANTS["llama"]), "decoder.0.attention"
    delta = trace.value(f"{scope}.delta").copy()
    mixed = trace.value(f"{scope}.weights")[2] @ trace.value(f"{scope}.norm")
    delta[2] = mixed @ truncated(trace.value(f"{scope}.w_vo")[2], 1)
    cut = cut_rank(trace, "w_vo[2]", 1)
    assert_predicts_as(cut, trace.with_values({f"{scope}.delta": delta}))
    assert (cut.shape, cut.full_rank) == ((6, 6), 4)


@pytest.mark.parametrize(
    ("matrix", "rank", "message"),
    [
        ("q", 1, "not a weight matrix"),
        ("b_q", 1, "not a weight matrix"),
        ("grad.w_q", 1, "not a weight matrix"),
        ("w_up[0]", 1, "only a head"),
        ("w_q[0,1]", 1, "only a head"),
        ("w_o[2]", 1, "head axis"),
        ("w_vo", 1, "Say which"),
        ("w_q[0]", 4, "from 0 to 3"),
        ("w_q[0]", -1, "from 0 to 3"),
        ("w_q[0]", 1.5, "whole number"),
    ],
)
def test_what_cannot_be_cut_is_refused(matrix, rank, message):
    with pytest.raises(WorkingsError, match=message):
        cut_rank(trace_of(VARIANTS["gpt2"]), matrix, rank)
