import logging

import pytest

from tests.training.small import write_pairs


@pytest.fixture
def data(tmp_path):
    return write_pairs(tmp_path / "pairs.tsv")


@pytest.fixture
def notices(monkeypatch):
    """What `notify` has said."""
    said = []
    monkeypatch.setattr(logging.getLogger("workings"), "warning", lambda _, text: said.append(text))
    return said
