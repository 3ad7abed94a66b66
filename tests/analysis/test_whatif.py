import numpy as np
import pytest
import torch

from tests.models.tiny_checkpoints import SENTENCE, oracle, tiny_checkpoint
from tests.variants import VARIANTS, trace_of
from workings.api.analysis import Analysing
from workings.messages import WorkingsError
from workings.models.checkpoints.loading import open_checkpoint
from workings.trace.recorder import Tokens, record


def test_zeroing_a_head_equals_a_hook_in_transformers():
    folder = tiny_checkpoint("gpt2")
    trace, model = open_checkpoint(folder).trace(SENTENCE), oracle(folder)
    ids = torch.tensor(trace.value("decoder.ids")[None])
    keep = torch.arange(trace.config.d_model) >= trace.config.sizes.d_v
    with torch.no_grad():
        before = model(ids).logits[0, -1].softmax(-1)
        projection = model.transformer.h[0].attn.c_proj
        with projection.register_forward_pre_hook(lambda _module, x: x[0] * keep):
            after = model(ids).logits[0, -1].softmax(-1)

    result = Analysing(trace).what_if(zero="0.attention.context[0]", top=3)
    for guesses, theirs in ((result.before, before), (result.after, after)):
        assert [guess.id for guess in guesses] == theirs.topk(3).indices.tolist()
        assert [guess.rank for guess in guesses] == [1, 2, 3]
        np.testing.assert_allclose([g.probability for g in guesses], theirs.topk(3)[0], atol=1e-5)
    assert result.total_variation == pytest.approx(after.dist(before, 1).item() / 2, abs=1e-5)


def test_bert_predicts_at_its_masks():
    network = open_checkpoint(tiny_checkpoint("bert"))
    result = Analysing(network.trace("a [MASK] student [MASK]")).what_if(zero="context")
    assert result.position == (2, "[MASK]", False)
    assert [each.position.place for each in result.elsewhere] == [4]
    assert Analysing(network.trace("a student")).what_if().position.token == "student"


def test_a_translation_is_compared_at_every_position():
    result = Analysing(trace_of(VARIANTS["trainer"])).what_if({"logits[0,k]": 50}, token="a")
    assert "Nothing changed here" in str(result)
    assert result.token.before.token == "a"
    assert [each.position.place for each in result.elsewhere] == [0, 1]
    assert result.elsewhere[0].likeliest.token == "k"
    assert result.loss[1] > result.loss[0]


def test_a_run_without_a_prediction_is_compared_at_its_last_step():
    ones = np.ones((2, 2, 3))
    given = {f"decoder.0.attention.{name}": ones for name in "qkv"}
    trace = record(VARIANTS["gpt2"], {"decoder": Tokens(["x", "y"])}, {}).with_values(given)
    result = Analysing(trace).what_if({"v[0,y,2]": 3})
    assert result.cells == (("decoder.0.attention.concat[y,2]", 1, 2),)
    assert "1 cell changed" in str(result)
    with pytest.raises(WorkingsError, match="It needs"):
        Analysing(trace).what_if({"v": 0}, token="a")


def test_a_word_of_several_tokens_is_refused_with_its_first():
    trace = open_checkpoint(tiny_checkpoint("gpt2")).trace(SENTENCE)
    with pytest.raises(WorkingsError, match=r"not a single token.*beginning, student"):
        Analysing(trace).what_if(token="studentship")
