import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.models.tiny_checkpoints import SENTENCE, oracle, tiny_checkpoint
from tests.variants import VARIANTS, trace_of
from workings.analysis.heads import rank_heads
from workings.analysis.words import spans_of, text_of
from workings.messages import WorkingsError
from workings.models.checkpoints.loading import open_checkpoint
from workings.operations.base import Axis

LABELS = ["The", " ", "Danc", "ing", " the", " danc", "##ing", " 20", "24", " cafe", ","]
LABELS += ["你(1/2)", "你(2/2)", "好(1/3)", "好(2/3)", "好(3/3)"]
AXIS = Axis("token", len(LABELS), "encoder.tokens", LABELS)


@pytest.mark.parametrize(
    ("word", "spans"),
    [
        ("the", [(4, 5)]),
        ("THE", [(0, 1), (4, 5)]),
        ("THE@4", [(4, 5)]),
        ("dancing", [(5, 7)]),
        ("Dancing", [(2, 4)]),
        ("the dancing", [(4, 7)]),
        ("Café", [(9, 10)]),
        ('"2024"', [(7, 9)]),
        (",", [(10, 11)]),
        ("你", [(11, 13)]),
        ("你好", [(11, 16)]),
        (3, [(3, 4)]),
        ("-1", [(15, 16)]),
        ("2024", []),
        ("dan", []),
        ("", []),
    ],
)
def test_a_word_is_found_however_it_was_split(word, spans):
    assert spans_of(word, AXIS) == [range(*span) for span in spans]


@given(st.text(alphabet='Thedancig #@"\\(1/2)你²-0', max_size=12))
def test_any_text_gives_spans_within_the_tokens(word):
    for span in spans_of(word, AXIS):
        assert 0 <= span.start < span.stop <= len(LABELS)
        assert text_of(span, AXIS)


def test_the_ranking_is_that_of_transformers_attentions():
    folder = tiny_checkpoint("bert")
    trace = open_checkpoint(folder).trace(SENTENCE)
    labels = list(trace.step("encoder.ids").axes[0].labels)
    split, whole = [labels.index("danc"), labels.index("##ing")], labels.index("student")
    with torch.no_grad():
        ids = torch.tensor(trace.value("encoder.ids")[None])
        theirs = torch.cat(oracle(folder)(ids, output_attentions=True).attentions).numpy()
    cases = {
        ("student", "dancing"): theirs[:, :, whole, split].sum(axis=-1),
        ("dancing", "student"): theirs[:, :, split, whole].mean(axis=-1),
    }
    for words, expected in cases.items():
        heads = rank_heads(trace, *words).heads
        in_order = np.sort(expected, axis=None)[::-1]
        np.testing.assert_allclose([head.weight for head in heads], in_order, atol=1e-5)
        np.testing.assert_allclose([expected[h.layer, h.head] for h in heads], in_order, atol=1e-5)


@pytest.mark.parametrize(
    ("query", "key", "even"),
    [
        ("e", "d", {"encoder": 1 / 5}),
        ("h", "c", {"decoder": 1 / 2}),
        ("h", "f", {"cross": 1 / 5}),
        (1, 0, {"encoder": 1 / 5, "decoder": 1 / 2, "cross": 1 / 5}),
    ],
)
def test_every_kind_of_attention_that_has_both_words_is_ranked(query, key, even):
    ranking = rank_heads(trace_of(VARIANTS["trainer"]), query, key)  # d b e b f -> c h b
    assert {link.attention: link.even for link in ranking.links} == even
    assert len(ranking.heads) == 4 * len(even)


def test_a_repeated_word_is_announced_and_can_be_chosen(monkeypatch):
    notices = []
    monkeypatch.setattr("workings.analysis.heads.notify", notices.append)
    trace = trace_of(VARIANTS["trainer"])
    assert rank_heads(trace, "f", "b@3", "encoder").links[0].key.places == (3,)
    assert not notices
    assert rank_heads(trace, "f", "b", "encoder").links[0].key.places == (1,)
    assert "b@1" in notices[0]


@pytest.mark.parametrize(
    ("variant", "arguments", "message"),
    [
        ("gpt2", ("c", "h"), "h comes after c"),
        ("gpt2", ("h", "zebra"), r"zebra is not among the tokens: c \| h \| b"),
        ("gpt2", ("h", "c", "cross"), "no cross attention"),
        ("trainer", ("d", "h"), "never attends"),
    ],
)
def test_a_link_that_cannot_exist_is_explained(variant, arguments, message):
    with pytest.raises(WorkingsError, match=message):
        rank_heads(trace_of(VARIANTS[variant]), *arguments)
