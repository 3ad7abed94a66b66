import contextlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.variants import VARIANTS, trace_of
from workings.messages import WorkingsError
from workings.trace.addresses import cell_id, cell_text, locate, select
from workings.trace.recorder import Tokens, record

WORDS = ["to", " to", "7", ",", " the", "你", "a]b"]
CONFIG = replace(VARIANTS["odd-width"], vocabulary_size=len(WORDS))


def trace_over(tokens):
    return record(CONFIG, {"decoder": Tokens(tokens)}, {}, vocabulary=WORDS)


TRACE = trace_over([" the", "7", ",", "the", "to", "你"])


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("position[the,1]", "decoder.position[0,1]"),
        ('position["the", -1]', "decoder.position[3,4]"),
        ("position[the@3,0]", "decoder.position[3,0]"),
        ('weights["7",","]', "decoder.0.attention.weights[0,1,2]"),
        ("0.attention.q［0，你，2］", "decoder.0.attention.q[0,5,2]"),
        ("logits[to,to]", "logits[4,1]"),
        ('logits[to,"to"]', "logits[4,0]"),
        ("logits[0,a]b]", "logits[0,6]"),
        ("b_q[3]", "decoder.0.attention.b_q[0,3]"),
        ("mlp.norm[0,0]", "decoder.0.mlp.norm[0,0]"),
    ],
)
def test_cells_are_found_as_the_interface_says(text, cell):
    assert cell_id(*locate(TRACE, text)) == cell


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("output[0,0]", "attention.output, mlp.output, decoder.output"),
        ("wieghts[0,0]", "nearest names are: weights"),
        ("position[7,0]", "runs from 0 to 5"),
        ("position[cat,0]", "no token cat"),
        ("position[0,the]", "takes a number"),
        ("position[0]", r"\[token, dim\]"),
        ("position[0,0,0]", r"\[token, dim\]"),
        ("position[0,0", "not a cell"),
    ],
)
def test_a_bad_cell_is_explained(text, said):
    with pytest.raises(WorkingsError, match=said):
        locate(TRACE, text)


def test_a_familys_own_steps_do_not_take_a_short_name():
    assert trace_of(VARIANTS["bert"]).resolve("gain") == "encoder.0.attention.norm.gain"


@given(
    st.lists(
        st.text(' ab1-,"[]@:\\\n你，', max_size=4) | st.text(max_size=3), min_size=1, max_size=6
    )
)
def test_a_printed_cell_reads_back_as_itself(tokens):
    trace = trace_over(tokens)
    step = trace.step("decoder.0.attention.weights")
    for place in range(len(tokens)):
        index = (0, place, len(tokens) - 1 - place)
        assert locate(trace, cell_text(step, index)) == (step.name, index)


@given(st.text('0179-,"\\ :the@[]', max_size=12) | st.text(max_size=8))
def test_any_address_is_found_or_refused(inside):
    with contextlib.suppress(WorkingsError):
        name, index = select(TRACE, f"weights[{inside}]")
        sizes = TRACE.step(name).shape
        assert all(i == slice(None) or 0 <= i < n for i, n in zip(index, sizes, strict=True))
