"""The built-in task: English number words to Chinese numerals, below a million."""

import random
import zlib

TRAINING_PAIRS = 40_000
VALIDATION_PAIRS = 1_000

_SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_DIGITS = "零一二三四五六七八九"
_UNITS = ((10_000, "万"), (1_000, "千"), (100, "百"), (10, "十"))


def in_english(number: int) -> str:
    """British usage: 1,005 is "one thousand and five"."""
    if number < 20:
        return _SMALL[number]
    if number < 100:
        tens, ones = divmod(number, 10)
        return _TENS[tens - 2] + (f"-{_SMALL[ones]}" if ones else "")
    size, word = (100, "hundred") if number < 1_000 else (1_000, "thousand")
    count, rest = divmod(number, size)
    head = f"{in_english(count)} {word}"
    return f"{head}{' and ' if rest < 100 else ' '}{in_english(rest)}" if rest else head


def in_chinese(number: int) -> str:
    """Always 二, never 两. A leading 一十 is 十, but 110 is 一百一十."""
    written = _in_full(number)
    return written[1:] if written.startswith("一十") else written


def _in_full(number: int) -> str:
    for size, unit in _UNITS:
        if number >= size:
            count, rest = divmod(number, size)
            gap = "零" if rest < size // 10 else ""  # the next place is empty
            return _in_full(count) + unit + (gap + _in_full(rest) if rest else "")
    return _DIGITS[number]


def is_held_out(number: int) -> bool:
    """One number in 20 is never trained on. Below 100 each is needed: nothing implies "zero"."""
    return number >= 100 and zlib.crc32(str(number).encode()) % 20 == 0


def number_pairs() -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Pairs to train on, and pairs of other numbers to validate on. The same on every call."""
    chance = random.Random(0)
    training: list[tuple[str, str]] = []
    unseen: dict[int, None] = {}
    while len(training) < TRAINING_PAIRS or len(unseen) < VALIDATION_PAIRS:
        number = _draw(chance)
        if is_held_out(number):
            unseen[number] = None
        else:
            training.append((_as_people_say(in_english(number), chance), in_chinese(number)))
    validation = [(in_english(number), in_chinese(number)) for number in unseen]
    return training[:TRAINING_PAIRS], validation[:VALIDATION_PAIRS]


def _draw(chance: random.Random) -> int:
    """Uniform draws would nearly all have six digits, and few of the zeros and teens that are hard.

    Only `random()` is used, since it alone is the same in every version of Python.
    """
    length = int("1223333444445555555666666666666"[int(chance.random() * 31)])
    digits = "0000111234567892345678901"
    return int("".join([digits[int(chance.random() * len(digits))] for _ in range(length)]))


def _as_people_say(words: str, chance: random.Random) -> str:
    if chance.random() < 0.25:
        words = words.replace(" and ", " ")
    elif chance.random() < 0.1:
        words = words.replace(" and ", " ", 1)
    if words.startswith("one ") and chance.random() < 0.15:
        words = "a" + words.removeprefix("one")
    return words
