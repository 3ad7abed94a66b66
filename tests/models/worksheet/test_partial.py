"""Worksheets that give only some heads of W_O, only some queries, or no labels."""

import numpy as np
import pytest
import torch

import workings
from tests.models.worksheet.sheets import assert_same_numbers, sheet, value
from tests.trace.test_promise import assert_every_cell_holds
from workings.api.explanations import Explanation
from workings.lessons.lesson import what_is_next
from workings.models.worksheet.reading import read_example, worksheet_from
from workings.models.worksheet.writing import worksheet_text
from workings.trace.addresses import locate

chance = np.random.default_rng(0)
X, W_O, W_K = chance.normal(size=(3, 4)), chance.normal(size=(4, 4)), chance.normal(size=(4, 4))
CONTEXT = chance.normal(size=(2, 3, 2))


@pytest.mark.parametrize("vectors", ["rows", "columns"])
def test_w_o_may_be_given_a_head_at_a_time(vectors):
    givens = {"context": CONTEXT, "w_o[1]": W_O[2:], "w_o[0]": W_O[:2]}
    if vectors == "columns":
        givens = {key: each.swapaxes(-1, -2) for key, each in givens.items()}
    trace = worksheet_from({"model": {"vectors": vectors}, "given": givens}).trace()
    np.testing.assert_allclose(value(trace, "attention.output"), np.hstack(CONTEXT) @ W_O)


def test_one_head_of_w_o_gives_that_head_its_update():
    read = worksheet_from({"given": {"input": X, "context": CONTEXT, "w_o[1]": W_O[2:]}})
    trace = read.trace()
    np.testing.assert_allclose(value(trace, "delta")[1], CONTEXT[1] @ W_O[2:])
    assert trace.step("encoder.0.attention.output").missing() == ("encoder.0.attention.w_o[0]",)
    assert "give: encoder.0.attention.w_o[0]." in what_is_next(trace)[0]
    assert_same_numbers(trace, sheet(worksheet_text(trace)).trace())
    filled = value(read.filled(0).trace(), "w_o")
    assert (filled[2:] == W_O[2:]).all() and np.isfinite(filled).all()


def test_a_gradient_of_w_o_may_be_answered_a_head_at_a_time():
    answer = sheet("given: {w_o: [[1], [2]]}\nmodel: {heads: 2}\nanswers:\n  grad.w_o[1]: 0.50")
    ((key, step, head, written, _line),) = answer.answers
    assert (key, step, head) == ("grad.w_o[1]", "grad.encoder.0.attention.w_o", None)
    assert written.digits.tolist() == [["?"], ["0.50"]]


def test_heads_counted_from_one_are_pointed_out(monkeypatch):
    notices = []
    monkeypatch.setattr("workings.models.worksheet.reading.notify", notices.append)
    sheet("given:\n  q[1]: [[1]]")
    sheet("given:\n  q[1]: [[1]]\n  q[2]: [[1]]")
    assert notices == ["s.yaml: heads count from 0, so [2] makes 3 heads, and head 0 is not given."]


def last_query(**model):
    givens = {"input": X, "q": X[2:], "w_k": W_K, "w_v": "identity", "w_o": W_O}
    givens["w_unembed"] = W_K
    model |= {"mlp": False}
    return worksheet_from({"tokens": list("abc"), "labels": [1], "model": model, "given": givens})


@pytest.mark.parametrize("model", [{"causal": True}, {"queries": "last"}])
def test_the_last_queries_go_on_to_a_loss_and_its_gradient(model):
    trace = last_query(**model).trace().with_gradients()
    x, w_o, w_k = torch.tensor(X, requires_grad=True), torch.tensor(W_O), torch.tensor(W_K)
    weights = torch.softmax(x[2:].detach() @ (x @ w_k).T / 2, dim=-1)
    normed = torch.nn.functional.layer_norm(x[2:] + weights @ x @ w_o, (4,))
    loss = torch.nn.functional.cross_entropy(normed @ w_k, torch.tensor([1]))
    loss.backward()
    assert trace.value("loss") == pytest.approx(loss.item())
    np.testing.assert_allclose(value(trace, "grad.input"), x.grad)
    assert_every_cell_holds(trace, trace.reached())
    assert "residual = X[last 1] + output" in repr(Explanation(trace))


def test_queries_of_unknown_tokens_stop_at_the_residual_unless_filled():
    read = sheet("given: {input: [[1], [2]], q: [[1]], w_k: [[1]], w_v: [[1]], w_o: [[1]]}")
    assert not read.trace().step("encoder.0.attention.residual").available
    assert "queries: last" in what_is_next(read.trace())[0]
    filled = read.filled(0).trace()
    assert value(filled, "residual")[0, 0] == pytest.approx(2 + (1 + 2 * np.e) / (1 + np.e))
    assert filled.value("probabilities").shape[0] == 1
    assert_same_numbers(filled, sheet(worksheet_text(filled)).trace())


@pytest.mark.filterwarnings("error")
def test_without_labels_a_loss_is_unchecked():
    answers = {"loss": 0.3, "grad.logits": [[0.1, -0.1]]}
    trace = worksheet_from({"given": {"logits": [[1, 2]]}, "answers": answers}).trace()
    assert trace.step("loss").missing() == trace.step("grad.logits").missing() == ("labels",)
    assert "labels" not in worksheet_text(trace)
    report = workings.check(given={"logits": [[1, 2]]}, answers=answers).to_dict()
    assert [each["verdict"] for each in report["answers"]] == ["unchecked"] * 2


def test_a_given_gradient_needs_no_labels():
    givens = {"q": X, "k": X, "v": X, "grad.context": X @ W_O}
    trace = worksheet_from({"given": givens}).trace()
    q, x = torch.tensor(X, requires_grad=True), torch.tensor(X)
    (torch.softmax(q @ x.T / 2, dim=-1) @ x).backward(torch.tensor(X @ W_O))
    np.testing.assert_allclose(value(trace, "grad.q")[0], q.grad)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("given: {q: [[1, 2]], k: [[1, 2]]}", "give: encoder.0.attention.v (1×?)."),
        ("given: {hidden: [[1]], w_down: [[1, 2]]}", "give: encoder.0.attention.norm (1×2)."),
        ("given: {input: [[1, 2]], delta: [[1, 2]]}", "give: encoder.0.mlp.w_up (2×?)."),
        ("given: {context: [[1]], w_o: [[1, 2]]}", "give: encoder.input (1×2)."),
        ("given: {scores: [[1]]}", "give: d_k (under model)."),
        ("tokens: [a]", "To go on, give: encoder.embedding (1×?)."),
        ("model: {vectors: columns}\ngiven: {input: [[1], [2]]}", "w_q (?×2)."),
    ],
)
def test_the_lesson_asks_for_the_nearest_matrix(text, wanted):
    assert what_is_next(sheet(text).trace())[0].endswith(wanted)


def test_a_repeated_word_needs_one_embedding():
    trace = sheet("text: b a b\ngiven: {embedding: {a: [1, 2], b: [3, 4]}}").trace()
    assert value(trace, "embedding").tolist() == [[3, 4], [1, 2], [3, 4]]


def test_dimensions_may_have_names():
    trace = read_example("adjectives").trace()
    assert locate(trace, "delta[student,clever]") == locate(trace, "delta[0,3,4]")
    assert "noun  adj  adverb  link  clever  moving  intense" in repr(Explanation(trace))
    assert sheet(worksheet_text(trace)).trace().dimensions == trace.dimensions


@pytest.mark.parametrize(
    "matrix",
    [
        r"\begin{pmatrix} 1.5\times10^{-1} & 2 \\ 3\cdot10^0 & \mathbf4 \end{pmatrix}",
        r'"\begin{bmatrix} 0.15 & 2 \\ 3 & 4 \end{bmatrix}"',
        r'"\\begin{bmatrix} 0.15 & 2 \\\\ 3 & 4 \\end{bmatrix}"',
        "\n    [0.15, 2],\n    [3, 4]  # last",
        "|\n    a  0.15  2\n    b  3  4\n    Total  3.15  6",
        "|\n    | | x | y | 合计 |\n    |-|-|-|-|\n    |a|0.15|2|2.2|\n    |b|3|4|7|",
    ],
)
def test_more_ways_to_paste_a_matrix(matrix):
    trace = sheet(f"given:\n  input: {matrix}\n  w_q: ｉｄｅｎｔｉｔｙ").trace()
    assert value(trace, "q").tolist() == [[[0.15, 2], [3, 4]]]


def test_total_may_also_be_a_token():
    trace = sheet("given:\n  input: |\n    a 1 2\n    grand 3 4\n    total 4 7").trace()
    assert value(trace, "input").tolist() == [[1, 2], [3, 4], [4, 7]]


def test_fewer_queries_need_no_residual():
    trace = last_query(causal=True, residuals=False).trace()
    assert (value(trace, "residual") == value(trace, "attention.output")).all()


def test_no_token_is_dropped_before_a_later_padding_mask():
    assert last_query(causal=True, padding="a").trace().step("loss").available
    trace = last_query(causal=True, padding="a", layers=2).trace()
    assert not trace.step("encoder.0.attention.residual").available


def test_one_head_of_scores_still_needs_d_k():
    trace = sheet("model: {heads: 2}\ngiven:\n  scores[0]: [[1]]").trace()
    assert trace.step("encoder.0.attention.scaled").missing(0) == ("d_k",)


def test_unnamed_tokens_are_not_looked_up_when_read_back():
    trace = sheet("vocabulary: [a]\ngiven: {w_embed: [[1]], q: [[1]], k: [[2]]}").trace()
    assert_same_numbers(trace, sheet(worksheet_text(trace)).trace())
