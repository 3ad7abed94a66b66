from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.training.small import CONFIG, PAIRS
from workings.messages import WorkingsError
from workings.models.own_tokenizers import END_ID, START_ID
from workings.training.batches import Batches
from workings.training.corpus import Corpus, Part
from workings.training.preparation import prepare
from workings.training.reading import part_from
from workings.training.recipe import Recipe
from workings.training.settings import Settings
from workings.training.vocabulary import learn_tokenizer

AWKWARD = ["<pad> <s> </s> <unk> <0x41>", "  two  spaces ▁\t\n", "𠮷🙂 é\u2028", "你好， 世界"]


def prepared(items, config=CONFIG, **settings):
    return prepare(Recipe(config, Settings(**settings)), Corpus(part_from(items)), None, None)


@cache
def learned(kind, size=None):
    text = part_from([*PAIRS, *[(AWKWARD[0], AWKWARD[0])] * 9])
    return learn_tokenizer(text, replace(CONFIG, vocabulary_size=size), kind)


@given(
    st.text() | st.sampled_from(AWKWARD),
    st.sampled_from([("bpe", None), ("bpe", 270), ("characters", None)]),
)
def test_no_character_is_lost_and_none_becomes_a_special_token(text, choice):
    tokenizer = learned(*choice)
    *ids, end = tokenizer.encode(text)
    assert end == END_ID and all(token > END_ID for token in ids)
    assert tokenizer.decode([*ids, end]) == text


def test_bpe_merges_words_and_keeps_chinese_characters_whole():
    tokenizer = learned("bpe")
    assert tokenizer.labels(tokenizer.encode("one hundred八十")) == [
        *("one", " hundred", "八", "十", "</s>")
    ]


@pytest.mark.parametrize(("kind", "size"), [("bpe", 270), ("words", 20), ("characters", 20)])
def test_vocabulary_size_is_a_limit(kind, size):
    assert learned(kind, size).size == size < learned(kind).size


def test_words_are_joined_as_they_are_written():
    texts = ["Hello, it's me (again).", "你好，世界。"]
    tokenizer = learn_tokenizer(part_from(texts), replace(CONFIG, architecture="decoder"), "words")
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts
    assert tokenizer.labels(tokenizer.encode("Hello you")) == ["<s>", "Hello", "<unk>"]


def test_a_repeated_source_never_leaks():
    pairs = [(form, target) for s, target in PAIRS for form in (s, f"{s.title()}!", s)]
    training, validation = Corpus(Part.of_pairs(pairs)).split(None)
    assert (len(training), len(validation)) == (3 * 114, 3 * 6)
    assert not set(training.targets) & set(validation.targets)


def test_training_pairs_that_are_in_the_validation_files_are_left_out(notices):
    training, _validation = Corpus(Part.of_pairs(PAIRS), Part.of_pairs(PAIRS[:7])).split(None)
    assert list(training.sources) == [source for source, _target in PAIRS[7:]]
    assert "Left out 7" in notices[0]


def test_the_tokenizer_never_sees_validation_text():
    pairs = [(f"{number}", chr(0x4E00 + number)) for number in range(40)]
    result = prepared(pairs)
    vocabulary = result.network.tokenizer.inner.get_vocab()
    unknown = {target for _source, target in pairs if target not in vocabulary}
    assert unknown == set(result.validation_text.targets) != set()


def test_each_epoch_holds_every_pair_once_in_a_new_order():
    examples = prepared(PAIRS, hold_out=0).training
    batches = Batches(examples, batch_tokens=40, seed=1)
    epochs = []
    for first in (0, len(batches)):
        epoch = [batches.at(first + step) for step in range(len(batches))]
        assert all(batch.labels.size <= 40 for batch in epoch)
        assert sum(batch.labels.size for batch in epoch) < 1.15 * examples.tokens
        epochs.append(
            [
                (b.sources[row, : b.source_lengths[row]].tolist(), b.labels[row, :length].tolist())
                for b in epoch
                for row, length in enumerate(b.lengths)
            ]
        )
    expected = [(examples.sources[row], examples.targets[row][1:]) for row in range(len(PAIRS))]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == sorted(expected)
    assert examples.targets.nbytes == 2 * examples.targets.lengths.sum() + 8 * (len(PAIRS) + 1)


def test_long_pairs_are_skipped_and_long_texts_are_cut(notices):
    assert len(prepared([("a " * 99, "b"), ("a", "b")]).training) == 1
    assert "Skipped 1 pair" in notices[0]

    text = "abcdefghij" * 10
    result = prepared([text], replace(CONFIG, architecture="decoder"), tokenizer="characters")
    rows = [result.training.targets[row] for row in range(len(result.training))]
    assert rows[0][0] == START_ID and max(map(len, rows)) == CONFIG.context + 1
    assert result.network.tokenizer.decode([token for row in rows for token in row[1:]]) == text


@pytest.mark.parametrize("width", [4, 16, 40])
def test_word_vectors_keep_their_geometry(tmp_path, width):
    vectors = np.random.default_rng(0).normal(size=(3, width))
    words = ["one", "two", "十"]
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    (tmp_path / "v.txt").write_text("\n".join([f"3 {width}", *lines]), "utf-8")
    network = prepared(PAIRS, vectors=str(tmp_path / "v.txt")).network
    ids = [network.tokenizer.encode(word)[0] for word in words]
    rows = network.weights["encoder.w_embed"][ids, :width]
    ours, theirs = rows @ rows.T, vectors @ vectors.T
    np.testing.assert_allclose(ours / ours[0, 0], theirs / theirs[0, 0], atol=1e-5)


@pytest.mark.parametrize("warmup", [0.2, 20])
def test_the_rate_rises_then_falls_to_nothing(warmup):
    settings = Settings(learning_rate=2.0, warmup=warmup)
    rates = [settings.rate_at(step, 100, 0.0) for step in range(100)]
    np.testing.assert_allclose(rates, np.interp(np.arange(100) + 0.5, [0, 20, 100], [0, 2, 0]))


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"minutes": float("nan")},
        {"steps": 1, "epochs": 1},
        {"seed": -1},
        {"warmup": None},
        {"tokenizer": "bytes"},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(WorkingsError, match=next(iter(options))):
        Settings(**options)
