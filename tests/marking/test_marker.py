"""The rule by which answers match, and the verdicts, on sheets small enough to work in the head."""

import math

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import workings
from tests.marking.author import Author, random_problem, softmax, spelt
from workings import check

QKV = {"q": [[1, 0], [1, 2]], "k": [[2, 1], [0, 1]], "v": [[1, 2], [3, 5]]}
SCORES = np.array([[2.0, 0], [4, 2]])
WEIGHTS = softmax(SCORES / math.sqrt(2))


def text(values, decimals, cut=False):
    return np.vectorize(spelt, otypes=[object])(values, decimals, cut).tolist()


def verdicts(report):
    return {mark.key: mark.verdict for mark in report.answers}


def test_the_shipped_example():
    report = check("hello-by-hand")
    assert verdicts(report) == {"position": "wrong", "input": "carried"}
    assert (report.ok, report.cause, report.step) == (
        False,
        "position-column-index",
        "encoder.position",
    )
    (cell,) = report.to_dict()["answers"][0]["cells"]
    assert cell == {"index": [1, 1], "yours": 0.99, "expected": pytest.approx(math.cos(1))}
    assert "cos(1) = 0.5403" in str(report)


@pytest.mark.parametrize(
    ("true", "written", "verdict"),
    [
        ("0.666 0", "0.67 0", "ok"),
        ("0.666 0", "0.66 0", "ok"),
        ("0.666 0", "0.65 0", "wrong"),
        ("0.5 0", "0.51 0", "wrong"),  # exactly one unit out
        ("0.666 0.04", "0.7 0", "ok"),
        ("0.666 0.04", "0.67 0", "wrong"),  # the 0 means 0.00
        ("0.501 0", "0.5 0", "ok"),
        ("0.501 0", "0.5000 0", "wrong"),
        ("3 4", "3 5", "wrong"),
        ("0.2 0.3", "0 0", "wrong"),
        ("2.996 0.004", "3 0", "ok"),
        ("1.234e-8 5", "1.23e-8 5.0", "ok"),
        ("1.234e-8 5", "1.26e-8 5.0", "wrong"),
        ("0.333 0.25", "1/3 1/4", "ok"),
        ("0.6 0.25", "? 0.25", "ok"),
        ("0.6 0.25", "? ?", "incomplete"),
        ("0.6 0.25", "nan 0.25", "wrong"),
        ("0.6 0.25", "0.6 0.25 1", "wrong"),
    ],
)
def test_a_cell_matches_within_one_unit_of_its_place(true, written, verdict):
    report = check(
        given={"embedding": true}, answers={"input": written}, model={"position": "none"}
    )
    assert verdicts(report) == {"input": verdict}
    assert report.ok == (verdict == "ok")


@pytest.mark.parametrize(
    ("weight", "answer", "verdict"),
    [
        ("0.1234", "12.3440", "ok"),  # a printout: 100 × 0.00005 either way
        ("0.1234", "12.3452", "wrong"),
        ("0.123", "12.3040", "wrong"),  # exact
        ("0.12340000000", "12.3440", "wrong"),
    ],
)
def test_only_a_given_that_looks_printed_has_an_allowance(weight, answer, verdict):
    report = check(given={"input": [[100]], "w_q": [[weight]]}, answers={"q": answer})
    assert verdicts(report) == {"q": verdict}


def test_the_allowance_follows_the_sensitivity_through_unwritten_steps():
    # hidden = (x + 3x)·5 with x = context, so half a unit in x is 0.1, and in the other cell 0.
    def marked(hidden):
        givens = {"weights": [["1/3", "2/3"]] * 2, "v": [[1], [0]], "w_o": [[4, 0]]}
        givens |= {"w_up": [[5, 0], [0, 1]]}
        answers = {"context": [["0.33"], ["0.33"]], "hidden": [hidden, ["?", "?"]]}
        model = {"norm": "none", "residuals": False}
        return verdicts(check(given=givens, answers=answers, model=model))["hidden"]

    assert marked(["6.50", "0.00"]) == marked(["6.70", "0.00"]) == "ok"
    assert (
        marked(["6.48", "0.00"]) == marked(["6.72", "0.00"]) == marked(["6.60", "0.02"]) == "wrong"
    )


def test_an_earlier_answer_that_is_exact_earns_no_allowance():
    givens = {"input": [[1]], "w_q": [["0.5"]], "k": [[40]]}
    assert (
        verdicts(check(given=givens, answers={"q": "0.5", "scores": "20.5"}))["scores"] == "wrong"
    )


def test_the_allowance_of_many_printed_weights_is_estimated_closely():
    random = np.random.default_rng(0)
    x, w = random.integers(5, 10, (1, 30)), random.uniform(-1, 1, (30, 20)).round(4)
    reach = x.sum() * 0.00005
    for share, verdict in ((0.6, "ok"), (1.5, "wrong")):
        answer = text(x @ w + share * reach, 6)
        assert verdicts(
            check(given={"input": x.tolist(), "w_q": text(w, 4)}, answers={"q": answer})
        ) == {"q": verdict}


def test_rounding_that_was_not_written_down_is_ok_with_a_note():
    powers = np.exp(SCORES / math.sqrt(2) - 3).round(2)
    big = {"scores": SCORES - 3 * math.sqrt(2), "q": QKV["q"]}
    cases = [
        (QKV, {"scaled": text(SCORES / 1.41, 3)}),
        (QKV, {"scaled": text(SCORES * 0.707, 4)}),
        (QKV, {"context": text(WEIGHTS.round(2) @ QKV["v"], 4)}),
        (big, {"weights": text(powers / powers.sum(1, keepdims=True), 4)}),
    ]
    for givens, answers in cases:
        report = check(given=givens, answers=answers)
        assert report.ok and "rounded" in report.answers[0].notes[0], report


def test_a_mistake_is_found_under_rounding_that_was_not_written_down():
    context = softmax(SCORES / 1.41, axis=0).round(2) @ QKV["v"]
    assert check(given=QKV, answers={"context": text(context, 3)}).cause == "softmax-wrong-axis"


def test_leaving_out_epsilon_is_ok_and_may_accompany_a_cause():
    x = np.array([[0.01, 0.02, 0.06, 0.03]])
    bare = check(
        given={"residual": x.tolist()}, answers={"norm": text((x - x.mean()) / x.std(), 4)}
    )
    assert bare.ok and "epsilon" in bare.answers[0].notes[0]
    sample = text((x - x.mean()) / x.std(ddof=1), 4)
    assert (
        check(given={"residual": x.tolist()}, answers={"norm": sample}).cause
        == "norm-sample-variance"
    )


def test_a_slip_is_carried_and_a_copying_error_is_not():
    slipped = SCORES + np.array([[0, 1], [0, 0]])
    answers = {"weights": text(softmax(slipped / 2**0.5), 3), "scores": slipped.tolist()}
    report = check(given=QKV, answers=answers)
    assert list(verdicts(report).items()) == [("scores", "wrong"), ("weights", "carried")]
    assert report.cause is None and "No known mistake" in str(report)
    assert report.to_dict()["answers"][0]["cells"] == [
        {"index": [0, 0, 1], "yours": 1, "expected": 0}
    ]
    copied = check(given=QKV, answers=answers | {"weights": text(WEIGHTS, 3)})
    assert verdicts(copied) == {"scores": "wrong", "weights": "ok"}


def test_numbers_under_the_wrong_name_are_pointed_out():
    report = check(given=QKV, answers={"scores": text(SCORES / 2**0.5, 2)})
    assert report.cause is None and "attention.scaled" in report.answers[0].notes[0]


def test_an_error_in_one_head_does_not_touch_the_other():
    givens = {f"{role}[{head}]": values for role, values in QKV.items() for head in (0, 1)}
    answers = {"weights[0]": text(WEIGHTS, 1), "weights[1]": text(WEIGHTS.T, 1)}
    answers |= {"context[0]": text(WEIGHTS.round(1) @ QKV["v"], 4)}
    answers |= {"context[1]": text(WEIGHTS.T.round(1) @ QKV["v"], 4)}
    report = check(given=givens, answers=answers)
    assert list(verdicts(report).values()) == ["ok", "wrong", "ok", "carried"]
    assert {cell.index[0] for cell in report.answers[1].cells} == {1}


def test_what_cannot_be_computed_is_unchecked_and_says_what_is_missing():
    report = check(
        given={"input": [[1, 2]], "w_k": [[1], [1]]}, answers={"q": "2", "k": "3", "scores": "6"}
    )
    assert verdicts(report) == {"q": "unchecked", "k": "ok", "scores": "unchecked"}
    assert not report.ok and "needs encoder.0.attention.w_q" in str(report)
    one_head = {"input": [[1, 2]], "w_q[0]": [[1], [1]]}
    assert verdicts(check(given=one_head, answers={"q[0]": "3", "q[1]": "4"})) == {
        "q[0]": "ok",
        "q[1]": "unchecked",
    }


@pytest.mark.parametrize("hidden", ["-inf", "-1e9", "-10000"])
def test_a_very_negative_number_stands_for_minus_infinity(hidden):
    masked = [["1.41", hidden], ["2.83", "1.41"]]
    assert check(given=QKV, answers={"masked": masked}, model={"causal": True}).ok


@pytest.mark.parametrize("values_from", ["encoder", "decoder"])
@pytest.mark.parametrize("tokens", [2, 3])
def test_cross_attention_that_takes_its_queries_from_the_source(values_from, tokens):
    random = np.random.default_rng(0)
    english, french = random.integers(-2, 3, (3, 2)), random.integers(-2, 3, (tokens, 2))
    w = {f"cross.w_{role}": random.uniform(-1, 1, (2, 2)).round(1) for role in "qkv"}
    scores = english @ w["cross.w_q"] @ (french @ w["cross.w_k"]).T
    answers = [{"cross.scores": text(scores, 3)}]
    if values_from == "decoder" or tokens == 3:
        v = (french if values_from == "decoder" else english) @ w["cross.w_v"]
        answers.append({"cross.context": text(softmax(scores / 2**0.5) @ v, 3)})
    givens = {"encoder.output": english, "decoder.0.attention.norm": french, **w}
    for each in answers:
        report = check(tokens=list("abc"), target=list("xyz")[:tokens], given=givens, answers=each)
        assert report.cause == "cross-swapped", report


@pytest.mark.parametrize("layers", [(0,), (1,), (0, 1)])
def test_a_mistake_in_one_layer_or_in_every_layer(layers):
    x = start = np.random.default_rng(1).uniform(-1, 1, (3, 3)).round(1)
    for layer in range(2):
        x = x + softmax(x @ x.T / (1 if layer in layers else 3**0.5)) @ x
    givens = {"input": start, "0.attention.w_o": "identity", "1.attention.w_o": "identity"}
    model = {"layers": 2, "projections": False, "mlp": False, "norm": "none"}
    report = check(given=givens, answers={"encoder.output": text(x, 4)}, model=model)
    assert report.cause == "scale-missing"
    steps = report.answers[0].explanations[0].steps
    assert steps == tuple(f"encoder.{layer}.attention.scaled" for layer in layers)


def gelu(x):
    return torch.nn.functional.gelu(torch.tensor(x), approximate="tanh").numpy()


X = np.array([[0.5, -1, 2, 1.5], [1, 0, -2, 0.5], [3, 1, 0, -1]])
W = np.array([[1, 0, 2, 1], [0, -1, 1, 0], [1, 1, 0, 2], [-1, 0, 1, 1]])
ANGLES = np.arange(3)[:, None] / np.array([1, 100])
WAVES = np.stack([np.sin(ANGLES), np.cos(ANGLES)], -1)
NORMED = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
BASE_100 = np.stack([np.sin(ANGLES * [1, 10]), np.cos(ANGLES * [1, 10])], -1).reshape(3, 4)


@pytest.mark.parametrize(
    ("givens", "answers", "line"),
    [
        (
            {"embedding": X},
            {"position": WAVES.swapaxes(1, 2).reshape(3, 4)},
            "position_layout: halves",
        ),
        ({"embedding": X}, {"input": X + BASE_100}, "position_base: 100"),
        ({"embedding": X}, {"input": 2 * X + WAVES.reshape(3, 4)}, "embedding_scale: true"),
        ({"hidden": X}, {"activation": gelu(X)}, "activation: gelu_tanh"),
        ({"input": X, "w_q": W}, {"q": NORMED @ W}, "norm_placement: pre"),
        ({"input": X.T, "w_q": W[:2]}, {"q": W[:2] @ X.T}, "vectors: columns"),
        ({"input": W + 1, "w_q": W}, {"q": W @ (W + 1)}, "vectors: columns"),
    ],
)
def test_a_convention_is_no_cause_and_its_line_puts_it_right(givens, answers, line):
    answers = {key: text(value, 4) for key, value in answers.items()}
    report = check(given=givens, answers=answers)
    assert (report.answers[0].verdict, report.cause, report.convention) == ("wrong", None, line)
    assert "a different convention" in str(report)
    assert check(given=givens, answers=answers, model=yaml.safe_load(line)).ok


def test_a_sheet_in_columns_is_addressed_as_one_in_rows():
    q = (W[:2] @ X.T) + np.array([[0, 0, 1], [0, 0, 0]])
    report = check(
        given={"input": X.T, "w_q": W[:2]}, answers={"q": text(q, 1)}, model={"vectors": "columns"}
    )
    assert [cell.index for cell in report.answers[0].cells] == [(0, 2, 0)]


def test_the_output_follows_from_each_heads_update():
    givens = {"context[0]": [[1]], "context[1]": [[2]], "w_o": [[1, 2], [3, 4]]}
    answers = {"delta[0]": "1 2", "delta[1]": "6 9", "attention.output": "7 11"}
    assert list(verdicts(check(given=givens, answers=answers)).values()) == [
        "ok",
        "wrong",
        "carried",
    ]


def test_a_loss_worked_from_more_digits_than_were_written_down():
    logits = np.array([[5.0, 0, 3], [0, 1, -1]])
    shares = softmax(logits)
    answers = {
        "probabilities": text(shares, 2, cut=True),
        "loss": f"{-np.log(shares[:, 1]).mean():.2f}",
    }
    sheet = {"tokens": ["b", "b"], "vocabulary": ["a", "b", "c"], "labels": ["c", "a"]}
    assert check(given={"logits": logits}, answers=answers, **sheet).cause == "targets-unshifted"


def test_gradients_are_marked_like_any_step():
    logits = np.array([[1.0, 0, 2], [0, 1, -1]])
    gradient = (softmax(logits) - np.eye(3)[[2, 0]]) / 2
    sheet = {"tokens": ["a", "b"], "vocabulary": ["a", "b", "c"], "labels": ["c", "a"]}
    givens = {"encoder.output": np.eye(2), "w_unembed": logits}
    for factor, expected in ((1, ["ok", "ok"]), (2, ["wrong", "carried"])):
        answers = dict.fromkeys(("grad.logits", "grad.w_unembed"), text(factor * gradient, 3))
        assert list(verdicts(check(given=givens, answers=answers, **sheet)).values()) == expected


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_arrays_are_judged_by_their_dtype(dtype):
    q, k, v = torch.randn(3, 1, 4, 9, 32, generator=torch.Generator().manual_seed(0)).to(dtype)
    right = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    def marked(answer):
        return check(
            given={"q": q, "k": k, "v": v}, answers={"context": answer}, model={"causal": True}
        )

    marked(right).assert_ok()
    if dtype is torch.float32:
        assert marked(right.double()).ok and marked(right.tolist()).ok
    assert not marked(right * (1 + max(300 * torch.finfo(dtype).eps, 1e-9))).ok
    assert marked(torch.nn.functional.scaled_dot_product_attention(q, k, v)).cause == "mask-missing"
    broken = marked(right * math.nan)
    assert (broken.ok, broken.cause) == (False, None)
    assert broken.to_dict()["answers"][0]["cells"][0]["yours"] == "nan"


def test_a_sheet_with_no_answers_is_refused():
    with pytest.raises(workings.WorkingsError, match="nothing to mark"):
        check(given=QKV)


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), data=st.data())
def test_any_answers_at_all_get_a_report(seed, data):
    sheet = Author(random_problem(np.random.default_rng(seed), source=0)).sheet()
    cell = st.sampled_from(
        ["?", "0", "1.5", "-inf", "inf", "nan", "1e300", "1e-300", "1/3", "-1e9"]
    )
    steps = data.draw(
        st.lists(
            st.sampled_from([*sheet["answers"], "ids", "delta", "q[0]"]),
            min_size=2,
            max_size=2,
            unique=True,
        )
    )
    for name in steps:
        own = np.shape(sheet["answers"].get(name, [[0]]))
        shape = data.draw(st.sampled_from([own, own[::-1], own[1:], (1,), (2, 2), (2, 1, 3)]))
        cells = data.draw(st.lists(cell, min_size=3, max_size=3))
        sheet["answers"][name] = np.resize(np.array(cells, dtype=object), shape).tolist()
    report = check(**sheet)
    assert len(report.answers) == len(sheet["answers"]) and str(report)
    assert all(mark.cells or mark.shapes for mark in report.answers if mark.verdict == "wrong")


def test_work_that_was_rounded_to_different_places_is_right():
    q, k, v = np.random.default_rng(3).integers(-150, 150, (3, 3, 2)) / 100
    given = {"q": q.tolist(), "k": k.tolist(), "v": v.tolist()}
    powers = np.exp((q @ k.T / 1.41).round(3)).round(2)
    weights = powers / powers.sum(axis=1, keepdims=True)
    assert check(given=given, answers={"weights": text(weights, 4)}).ok
    weights = softmax(((q @ k.T).round(2) / 1.41).round(2)).round(3)
    assert check(given=given, answers={"context": text(weights @ v, 4)}).ok

    x = np.array([[1.81, 2.7, -0.6, 1.2], [2.7, 0.93, 1.8, 1.2]])
    centred = x - x.mean(axis=1, keepdims=True).round(2)
    norm = centred / np.sqrt(np.square(centred).mean(axis=1, keepdims=True)).round(2)
    given = {"attention.residual": x.tolist()}
    assert check(given=given, answers={"attention.norm": text(norm, 4)}).ok


def test_a_mistake_that_shows_only_beside_another_is_named():
    # Each query's visible scores are equal, so the scale alone changes nothing.
    q, k, v = np.array(
        [[[2, 3], [2, 1], [2, 2]], [[3, 0], [3, 0], [2, 1]], [[3, 3], [0, 2], [0, 0]]]
    )
    report = check(
        given={"q": q.tolist(), "k": k.tolist(), "v": v.tolist()},
        answers={"context": text(softmax(np.tril(q @ k.T)) @ v, 3)},
        model={"causal": True},
    )
    assert report.to_dict()["answers"][0]["causes"] == ["scale-missing", "mask-zero"]
