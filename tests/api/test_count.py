import pytest
from safetensors.numpy import load_file

import workings
from workings.messages import WorkingsError
from workings.models.runs import save_run
from workings.models.untrained import Untrained

CONFIG = workings.Config(d_model=8, heads=2, layers=1, vocabulary_size=300)


def test_a_config_a_model_and_its_saved_run_count_the_same(tmp_path):
    save_run(Untrained(CONFIG).network(), tmp_path)
    stored = {name: array.size for name, array in load_file(tmp_path / "model.safetensors").items()}
    for model in (CONFIG, workings.Transformer(CONFIG), tmp_path, tmp_path / "config.json"):
        assert workings.count(model).parts == stored


def test_changes_and_printing():
    count = workings.count("gpt3", layers=1)
    assert count.parts["decoder.0.attention.w_q"] == 96 * 12288 * 128
    assert f"{count.total:,}" in str(count)
    assert count.to_dict()["memory"]["float16"]["cache_per_token"] == {"decoder": 2 * 12288 * 2}


def test_bad_input():
    with pytest.raises(WorkingsError, match=r"layer is not an option.*layers"):
        workings.count("gpt3", layer=1)
    with pytest.raises(WorkingsError, match="vocabulary_size"):
        workings.count(workings.Config())
