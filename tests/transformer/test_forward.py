"""The recorded forward pass against PyTorch's own layers, and against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.variants import LABELS, SOURCE, TARGET, VARIANTS, random_weights, trace_of
from workings.messages import WorkingsError
from workings.trace.recorder import Tokens, record
from workings.transformer.config import Config


def paper_positions(length, width):
    return torch.tensor(
        [
            [
                (math.cos if i % 2 else math.sin)(pos / 10000 ** (i // 2 * 2 / width))
                for i in range(width)
            ]
            for pos in range(length)
        ],
        dtype=torch.float64,
    )


def torch_layer(config, weights, stack, number):
    kind = (
        torch.nn.TransformerDecoderLayer if stack == "decoder" else torch.nn.TransformerEncoderLayer
    )
    pre = config.norm_placement == "pre"
    layer = kind(
        config.d_model, config.heads, config.d_ff, 0.0, norm_first=pre, dtype=torch.float64
    )
    scope = f"{stack}.{number}."
    own = {
        name.removeprefix(scope): torch.tensor(w)
        for name, w in weights.items()
        if name.startswith(scope)
    }
    attentions = {"attention": "self_attn", "cross": "multihead_attn"}
    sublayers = ["attention", "cross", "mlp"] if stack == "decoder" else ["attention", "mlp"]
    state = {}
    for place, ours in enumerate(sublayers, 1):
        state[f"norm{place}.weight"] = own[f"{ours}.norm.gain"]
        state[f"norm{place}.bias"] = own[f"{ours}.norm.bias"]
    for ours in sublayers[:-1]:
        theirs = attentions[ours]
        state[f"{theirs}.in_proj_weight"] = torch.cat(
            [head.T for x in "qkv" for head in own[f"{ours}.w_{x}"]]
        )
        state[f"{theirs}.in_proj_bias"] = torch.cat([own[f"{ours}.b_{x}"].ravel() for x in "qkv"])
        state[f"{theirs}.out_proj.weight"] = own[f"{ours}.w_o"].T
        state[f"{theirs}.out_proj.bias"] = own[f"{ours}.b_o"]
    for theirs, ours in (("linear1", "up"), ("linear2", "down")):
        state[f"{theirs}.weight"], state[f"{theirs}.bias"] = (
            own[f"mlp.w_{ours}"].T,
            own[f"mlp.b_{ours}"],
        )
    layer.load_state_dict(state)
    return layer


@pytest.mark.parametrize("variant", ["paper", "trainer"])
@torch.no_grad()
def test_the_encoder_decoder_equals_pytorchs_layers(variant):
    config = VARIANTS[variant]
    weights = random_weights(config)
    table = torch.tensor(weights["encoder.w_embed"])

    def run(stack, ids, *arguments):
        x = table[ids] * math.sqrt(config.d_model) + paper_positions(len(ids), config.d_model)
        for number in range(config.layers):
            x = torch_layer(config, weights, stack, number)(x, *arguments)
        if config.norm_placement == "post":
            return x
        gain, bias = (torch.tensor(weights[f"{stack}.norm.{part}"]) for part in ("gain", "bias"))
        return torch.nn.functional.layer_norm(x, [config.d_model], gain, bias)

    future = torch.ones(len(TARGET), len(TARGET)).triu(1).bool()
    logits = run("decoder", TARGET, run("encoder", SOURCE), future) @ table.T
    trace = trace_of(config, weights)
    np.testing.assert_allclose(trace.value("logits"), logits, atol=1e-12)
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS))
    np.testing.assert_allclose(trace.value("loss"), loss, atol=1e-12)


def test_padding_changes_nothing_for_the_real_tokens():
    config = VARIANTS["paper"]
    weights = random_weights(config)
    padded = {"encoder": Tokens(ids=[*SOURCE, 0, 0], padding=(5, 6)), "decoder": Tokens(ids=TARGET)}
    trace = record(config, padded, weights)
    np.testing.assert_allclose(trace.value("logits"), trace_of(config).value("logits"), atol=1e-12)
    assert not trace.value("decoder.1.cross.weights")[..., 5:].any()


def test_a_decoder_cannot_see_later_tokens():
    config = VARIANTS["gpt2"]
    weights = random_weights(config)
    first, second = (
        record(config, {"decoder": Tokens(ids=[1, 2, last])}, weights).value("logits")
        for last in (3, 9)
    )
    np.testing.assert_array_equal(first[:2], second[:2])
    assert np.abs(first[2] - second[2]).max() > 0.01


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"heads": 5}, "split evenly"),
        ({"heads": 0}, "heads"),
        ({"layers": 10**9}, "layers"),
        ({"d_model": 64.0}, "d_model"),
        ({"activation": "tanh"}, "gelu_tanh"),
        ({"scale": 0}, "sqrt_d_k"),
        ({"causal": "yes"}, "causal"),
        ({"dropout": float("nan")}, "dropout"),
        ({"kv_heads": 3}, "multiple"),
        ({"position": "rope", "d_k": 3}, "even"),
        ({"combine": "sum", "d_v": 2}, "combine"),
    ],
)
def test_a_bad_config_is_refused_by_name(options, named):
    with pytest.raises(WorkingsError, match=named):
        replace(Config(), **options)
