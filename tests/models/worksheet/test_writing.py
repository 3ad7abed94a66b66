import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.models.worksheet.sheets import assert_same_numbers, sheet
from tests.variants import VARIANTS, trace_of
from workings.messages import WorkingsError
from workings.models.toy import Toy
from workings.models.worksheet.reading import read_example, worksheet_from
from workings.models.worksheet.writing import worksheet_text
from workings.trace.changes import apply_changes

PARTIAL = """
    tokens: [a, b, pad]
    model: {vectors: columns, carry: 2, padding: pad, scale: 3, d_model: 2}
    given:
      q[1]: [[1, 2, 3], [4, 5, 1/3]]
      k[1]: [[1, 0, 1], [0, 1, 1]]
"""
TRACES = {
    "hello": lambda: read_example("hello").trace(),
    "adjectives": lambda: read_example("adjectives").trace(),
    "toy": lambda: Toy().trace("我爱你, no?", "on 007 -"),
    "partial": lambda: sheet(PARTIAL).trace(),
    "filled": lambda: sheet(PARTIAL).filled(4).trace(),
    "positions": lambda: sheet("answers: {position: [[0, 1], [1, 1]]}").trace(),
    "changed": lambda: apply_changes(
        read_example("hello").trace(),
        {"context[1]": 0, "w_q[0,1,1]": 2, "cross.masked[0,0,1]": "-inf", "decoder.ids[1]": 0},
    ),
}


@pytest.mark.parametrize("name", TRACES)
def test_a_written_worksheet_reads_back_the_same(name):
    trace = TRACES[name]()
    again = sheet(worksheet_text(trace)).trace()
    for step in trace.reached():
        np.testing.assert_array_equal(again.value(step.name), trace.value(step.name), step.name)
    assert [step.name for step in again.reached()] == [step.name for step in trace.reached()]
    assert (again.columns, again.carry) == (trace.columns, trace.carry)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_model_variant_reads_back(variant):
    trace = trace_of(VARIANTS[variant])
    assert_same_numbers(trace, sheet(worksheet_text(trace)).trace())


@given(st.lists(st.text(max_size=5), min_size=1, max_size=3))
def test_any_token_survives_in_any_yaml_reader(tokens):
    document = {"tokens": tokens, "given": {"embedding": np.ones((len(tokens), 2))}}
    text = worksheet_text(worksheet_from(document).trace())
    assert yaml.safe_load(text)["tokens"] == list(sheet(text).page.tokens) == tokens


def test_generated_weights_are_marked_and_big_models_refused():
    text = worksheet_text(TRACES["filled"]())
    marked = [line.split(":")[0].strip() for line in text.split("\n") if "generated" in line]
    assert "w_v[0]" in marked and "q[1]" not in marked
    with pytest.raises(WorkingsError, match="at most 100,000"):
        worksheet_text(worksheet_from({"given": {"w_q": np.ones((400, 400))}}).trace())
