from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.tiny_checkpoints import SENTENCE, oracle, tiny_checkpoint
from tests.variants import VARIANTS, trace_of
from workings.analysis.contributions import split_logit
from workings.analysis.layers import predict_by_layer
from workings.messages import WorkingsError
from workings.models.checkpoints.loading import open_checkpoint
from workings.trace.changes import apply_changes

PRE_NORM = [name for name, config in VARIANTS.items() if config.norm_placement == "pre"]


def assert_adds_up(trace, split, tolerance=1e-11):
    logits = trace.value("logits")[split.position.place]
    rival = logits[np.isfinite(logits)].mean() if split.versus is None else split.versus.logit
    assert split.total == pytest.approx(logits[split.token.id], abs=tolerance)
    leads = sum(part.lead for part in split.parts)
    assert leads == pytest.approx(logits[split.token.id] - rival, abs=tolerance)
    assert split.lead == pytest.approx(leads, abs=tolerance)


@pytest.mark.parametrize("variant", PRE_NORM)
@pytest.mark.parametrize("asked", [{}, {"position": 0, "token": "c", "versus": "k"}])
def test_the_parts_add_up_to_the_logit(variant, asked):
    trace = trace_of(replace(VARIANTS[variant], output_bias=True))
    assert_adds_up(trace, split_logit(trace, **asked))


@settings(max_examples=150)
@given(st.sampled_from(PRE_NORM), st.integers(0, 2**32), st.sampled_from([0.4, 1.0]))
def test_the_parts_add_up_whatever_is_set(variant, seed, share):
    trace, generator = trace_of(VARIANTS[variant]), np.random.default_rng(seed)
    names = [name for name, step in trace.steps.items() if step.role not in ("ids", "w_vo", "loss")]
    for name in generator.choice(names[-70:], 4):
        shape = trace.step(name).shape
        values = np.where(generator.random(shape) < share, generator.random(shape), np.nan)
        trace = trace.with_values({str(name): values})
    assert_adds_up(trace, split_logit(trace))


def test_a_cell_that_was_set_hides_what_came_before_it():
    trace = apply_changes(trace_of(VARIANTS["gpt2"]), {"0.mlp.residual[-1]": [1, 2, 3, 4, 5, 6]})
    assert [(part.name, part.kind) for part in split_logit(trace).parts] == [
        ("decoder.0.mlp.residual", "given"),
        ("decoder.1.attention.delta[0]", "head"),
        ("decoder.1.attention.delta[1]", "head"),
        ("decoder.1.mlp.output", "mlp"),
        ("biases", "biases"),
    ]


def test_a_forbidden_token_is_left_out_of_the_average():
    trace = apply_changes(trace_of(VARIANTS["gpt2"]), {"logits[:,b]": -np.inf})
    assert_adds_up(trace, split_logit(trace))
    with pytest.raises(WorkingsError, match="not finite"):
        split_logit(trace, token="b")


def test_without_norms_a_last_part_is_what_zeroing_it_takes_off_the_logit():
    trace = trace_of(replace(VARIANTS["t5"], norm="none"))
    split = split_logit(trace, neurons=7)
    assert sum(".cross." in part.name for part in split.parts) == 2
    mlp = next(part for part in split.parts if part.kind == "mlp")
    assert sum(neuron.logit for neuron in split.neurons) == pytest.approx(mlp.logit)
    for part in (mlp, *split.neurons):
        left = apply_changes(trace, {part.name: 0}).value("logits")[-1, split.token.id]
        assert split.token.logit - left == pytest.approx(part.logit)


def test_each_head_and_layer_agrees_with_transformers_own_tensors():
    folder = tiny_checkpoint("gpt2")
    trace, model = open_checkpoint(folder).trace(SENTENCE), oracle(folder)
    body, seen = model.transformer, {}
    projection = body.h[0].attn.c_proj
    hooks = [
        projection.register_forward_pre_hook(lambda _m, x: seen.update(concat=x[0][0, -1])),
        body.ln_f.register_forward_pre_hook(lambda _m, x: seen.update(last=x[0][0, -1])),
    ]
    split = split_logit(trace)
    with torch.no_grad():
        ids = torch.tensor(trace.value("decoder.ids")[None])
        after_first = model(ids, output_hidden_states=True).hidden_states[1][0, -1]
        for hook in hooks:
            hook.remove()
        d_v = trace.config.sizes.d_v
        update = seen["concat"][d_v : 2 * d_v] @ projection.weight[d_v : 2 * d_v]
        divisor = (seen["last"].var(correction=0) + body.ln_f.eps).sqrt()
        added = model.lm_head((update - update.mean()) / divisor * body.ln_f.weight)
        early = model.lm_head(body.ln_f(after_first)).softmax(-1)

    part = next(part for part in split.parts if part.name == "decoder.0.attention.delta[1]")
    assert part.logit == pytest.approx(added[split.token.id].item(), abs=1e-5)
    assert part.lead == pytest.approx((added[split.token.id] - added.mean()).item(), abs=1e-5)
    guess = predict_by_layer(trace).stages[1].likeliest[0]
    assert (guess.id, guess.probability) == (
        early.argmax(),
        pytest.approx(early.max().item(), abs=1e-5),
    )


@pytest.mark.parametrize("family", ["gpt2", "t5", "flan-t5", "llama"])
def test_checkpoints_add_up_in_float32(family):
    trace = open_checkpoint(tiny_checkpoint(family)).trace(SENTENCE, SENTENCE)
    assert_adds_up(trace, split_logit(trace), tolerance=1e-4)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"norm_placement": "post"}, "post-norm"), ({"prediction_head": True}, "nonlinear")],
)
def test_a_logit_that_is_not_a_sum_is_refused_with_the_reason(options, reason):
    with pytest.raises(WorkingsError, match=reason):
        split_logit(trace_of(replace(VARIANTS["gpt2"], **options)))


@pytest.mark.parametrize("variant", VARIANTS)
def test_after_a_layer_is_what_a_model_with_no_more_layers_predicts(variant):
    config = VARIANTS[variant]
    trace = apply_changes(trace_of(config), {"logits[:,a]": 0.5})
    stack, stages = config.stacks[-1], predict_by_layer(trace, token="d").stages
    assert [stage.layer for stage in stages] == [None, *range(config.layers_in(stack))]
    weights = {name: trace.value(name) for name, step in trace.steps.items() if step.origin}
    for stage in stages[1:]:
        depth = {"decoder_layers" if stack == "decoder" else "layers": stage.layer + 1}
        shorter = apply_changes(trace_of(replace(config, **depth), weights), {"logits[:,a]": 0.5})
        assert stage.token.probability == pytest.approx(shorter.value("probabilities")[-1, 3])


@pytest.mark.hub
def test_gpt2_adds_up_and_knows_the_sport_from_layer_8():
    trace = open_checkpoint("gpt2").trace("Michael Jordan plays the sport of")
    split = split_logit(trace)
    assert split.token.token == " basketball"
    assert_adds_up(trace, split, tolerance=2e-4)
    assert [stage.token.rank == 1 for stage in predict_by_layer(trace).stages].index(True) == 9
