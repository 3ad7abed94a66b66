"""Tokens that mean something to one format or another, and a small trace over any tokens."""

from dataclasses import replace

from hypothesis import strategies as st

from tests.variants import VARIANTS, random_weights
from workings.trace.recorder import Tokens, record

AWKWARD = [
    "<script>", "=1+1", r"\input{x}", "|", "$x$", "a\x1b[31m", "\n", "\x00", "%", "&amp;",
    "_a_", "*b*", "`c`", "[d](e)", "~~f~~", "^", "}", "\\", r"\|", "-2", "+3", "@SUM(A1)", '"',
    "<r>x</r>", "_x000D_", "007", ":smile:", "www.a.b", "(", "你好", "機率", "é",
    "ж", "😀", "\uffff", "#1", "--",
]  # fmt: skip

any_token = st.one_of(
    st.sampled_from(AWKWARD),
    st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=3).map("".join),
    st.text(st.characters(max_codepoint=127), min_size=1, max_size=6),
    st.text(min_size=1, max_size=4),
)


def trace_over(tokens, title=""):
    config = replace(
        VARIANTS["odd-width"], d_model=2, d_ff=2, vocabulary_size=len(tokens), context=64
    )
    stack = {"decoder": Tokens(list(tokens), list(range(len(tokens))))}
    return record(config, stack, random_weights(config), vocabulary=tuple(tokens), title=title)
