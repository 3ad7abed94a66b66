import pytest
from hypothesis import given
from hypothesis import strategies as st

from workings.api.transformer import load
from workings.models.sources import EXAMPLES
from workings.training.number_words import in_chinese, in_english, is_held_out, number_pairs

KNOWN = [
    (0, "zero", "零"),
    (2, "two", "二"),
    (10, "ten", "十"),
    (17, "seventeen", "十七"),
    (81, "eighty-one", "八十一"),
    (110, "one hundred and ten", "一百一十"),
    (200, "two hundred", "二百"),
    (305, "three hundred and five", "三百零五"),
    (1_010, "one thousand and ten", "一千零一十"),
    (2_200, "two thousand two hundred", "二千二百"),
    (10_100, "ten thousand one hundred", "一万零一百"),
    (20_202, "twenty thousand two hundred and two", "二万零二百零二"),
    (100_005, "one hundred thousand and five", "十万零五"),
    (101_000, "one hundred and one thousand", "十万一千"),
    (170_017, "one hundred and seventy thousand and seventeen", "十七万零一十七"),
    (990_000, "nine hundred and ninety thousand", "九十九万"),
]


def value_of(numeral):
    total = group = digit = 0
    for character in numeral:
        if character == "万":
            total, group, digit = (group + digit) * 10_000, 0, 0
        elif character in "十百千":
            group, digit = group + (digit or 1) * 10 ** ("十百千".index(character) + 1), 0
        else:
            digit = "零一二三四五六七八九".index(character)
    return total + group + digit


@pytest.mark.parametrize(("number", "english", "chinese"), KNOWN)
def test_known_numbers(number, english, chinese):
    assert (in_english(number), in_chinese(number)) == (english, chinese)


@given(st.integers(1, 999_999))
def test_a_numeral_reads_back(number):
    numeral = in_chinese(number)
    assert value_of(numeral) == number
    assert "零零" not in numeral and not numeral.endswith("零")


def test_validation_numbers_are_unseen():
    training, validation = ({target for _source, target in part} for part in number_pairs())
    assert len(validation) == 1_000 and not training & validation
    assert {in_chinese(number) for number in range(100)} <= training


def test_the_shipped_model_is_small_and_right():
    assert sum(file.stat().st_size for file in (EXAMPLES / "numbers").iterdir()) < 1_000_000
    model = load("numbers")
    numbers = [*range(121), *(number for number, _english, _chinese in KNOWN)]
    assert model.translate([*map(in_english, numbers)]) == [*map(in_chinese, numbers)]

    unseen = [number for number in range(100, 1_000_000, 173) if is_held_out(number)]
    written = model.translate([*map(in_english, unseen)])
    right = sum(text == in_chinese(n) for text, n in zip(written, unseen, strict=True))
    assert len(unseen) > 200 and right / len(unseen) >= 0.98


def test_the_shipped_model_is_forgiving():
    said = ["Eighty One", "THREE HUNDRED FIVE", "a hundred", "Two thousand, and twenty–two."]
    assert load("numbers").translate(said) == ["八十一", "三百零五", "一百", "二千零二十二"]
