"""Kept runs are reused, and stay within their memory."""

from dataclasses import replace

import numpy as np
import pytest

from workings.explorer.library import MOST_RUNS, Library, RunKey
from workings.messages import WorkingsError
from workings.models.sources import open_model


def library_of(memory):
    return Library("numbers", open_model("numbers"), memory=memory)


def test_a_recent_run_is_reused_and_an_old_one_forgotten():
    library = library_of(1 << 30)
    old, recent = (library.run(RunKey("toy", text)) for text in ("old", "recent"))
    for number in range(MOST_RUNS):
        library.run(RunKey("toy", str(number)))
        library.trim()
        assert library.run(RunKey("toy", "recent")) is recent
    assert library.run(RunKey("toy", "old")) is not old


def test_runs_stay_within_the_memory_and_give_the_same_numbers():
    memory = 1 << 20
    small, roomy = library_of(memory), library_of(1 << 30)
    for count in range(5, 13):
        key = RunKey("numbers", "one " * count, "一一一", ("context[1]=0",))
        values = [each.run(key).trace.value("grad.encoder.input") for each in (small, roomy)]
        np.testing.assert_array_equal(*values)
        small.trim()
        assert 0 < small.size <= memory
    assert roomy.size > 2 * memory


def test_an_edit_too_big_to_hold_is_refused():
    with pytest.raises(WorkingsError, match="memory"):
        library_of(100_000).run(RunKey("numbers", edits=("w_up[0,0]=1",)))


@pytest.mark.parametrize(("context", "text"), [(64, "three hundred and five"), (3, "a")])
def test_a_model_opens_on_a_text_that_it_has_room_for(context, text):
    network = open_model("numbers")
    network = replace(network, config=replace(network.config, context=context))
    assert Library("short", network).run(RunKey("short", target="一")).text == text
