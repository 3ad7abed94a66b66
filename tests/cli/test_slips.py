"""What people type by mistake, and numbers that go wrong, each get a word of help."""

import json

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explian"], "Did you mean 'explain'?"),
        (["explain", "gpt3"], "workings count gpt3"),
        (["why", "hello", "q[0,0,0]"], "The cell comes first"),
        (["explain", "--step", "cross.softmax"], "nearest names are: cross.weights"),
        (["explain", "--step", ""], '"" is not a cell'),
        (["explain", "--set", "w_up=identity"], "An identity is square, and this is 4×8"),
    ],
)
def test_a_slip_is_named(run, arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("cell", ["['World',1]", "[“World”，１]", "[－１,1]"])
def test_cells_as_other_keyboards_type_them(run, cell):
    result = json.loads(run("why", f"position{cell}", "--json").stdout)
    assert result["value"] == pytest.approx(np.cos(1))


def test_a_matrix_may_be_set_to_the_identity(run):
    result = run(
        "explain", "--set", "weights=identity", "--step", "v", "--step", "context", "--json"
    )
    v, context = json.loads(result.stdout)["steps"]
    assert context["value"] == v["value"]


def test_an_overflow_is_explained_once_where_it_happens(run):
    text = run("explain", "--set", "q=1e200", "--set", "k=1e200").stdout
    assert text.count("no usable value") == 1
    assert text.index("8. Scores") < text.index("no usable value") < text.index("9. Scaled")
    assert "no usable value" not in run("explain").stdout


def test_a_query_that_sees_nothing_is_explained(run):
    text = run("explain", "--set", "masked[0,Hello]=-inf", "--step", "weights").stdout
    assert "its weights are all 0" in " ".join(text.split())


def test_suggestions_are_ones_that_work(run, tmp_path):
    assert 'workings why "weights[smart,very]" adjectives' in run("explain", "adjectives").stdout
    assert "toy TEXT" in run("explain", "toy", "two\nlines").stdout
    (path := tmp_path / "s.yaml").write_text("given: {w_v: [[1]], w_o: [[1]]}")
    assert "--fill" not in run("explain", path).stdout


def test_a_lesson_that_leaves_rows_out_says_how_to_see_them(run):
    assert "--rows" in run("explain", "toy", "a " * 20).stdout
    assert "--rows" not in run("explain", "toy", "a b").stdout


def test_rounded_updates_are_not_called_the_same_as_the_output(run, tmp_path):
    (path := tmp_path / "s.yaml").write_text("given: {context: [[[1]], [[1]]], w_o: [[.4], [.4]]}")
    rounded, exact = (
        " ".join(run("explain", path, "--step", "delta", "--carry", places).stdout.split())
        for places in (0, 1)
    )
    assert "0 + 0 = 0" in rounded and "but for rounding: output[0,0] is 1." in rounded
    assert "0.4 + 0.4 = 0.8" in exact and "the same: output[0,0] is 0.8." in exact
