"""How close translations are to their references: sacreBLEU and chrF."""

import importlib.util
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workings.messages import WorkingsError, _

_CHINESE = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
_OTHER_WORD = re.compile(r"[^\W\d_]+")


class Scores(NamedTuple):
    bleu: float  # from 0 to 100
    chrf: float
    tokenizer: str  # sacreBLEU's name for how BLEU split the words
    signature: str = ""  # what a paper quotes so that its BLEU can be reproduced

    def __str__(self) -> str:
        return f"BLEU {self.bleu:.2f}  chrF {self.chrf:.2f}  ({self.signature})"


def require_sacrebleu() -> None:
    if importlib.util.find_spec("sacrebleu") is None:
        raise WorkingsError(
            _(
                "Scoring needs sacreBLEU, which comes with the train extra. "
                'In your copy of Workings, run: pip install ".[train]"'
            )
        )


def is_chinese(lines: Sequence[str]) -> bool:
    """Whether Chinese characters outnumber the words of other scripts, such as quoted names."""
    characters = words = 0
    for line in lines:
        rest, count = _CHINESE.subn(" ", line)
        characters += count
        words += len(_OTHER_WORD.findall(rest))
    return characters > words


def score(translations: Sequence[str], references: Sequence[str]) -> Scores:
    """Corpus scores. Chinese has no spaces to split at, so it gets sacreBLEU's `zh` tokenizer."""
    require_sacrebleu()
    from sacrebleu.metrics import BLEU, CHRF

    check_pairing(len(translations), len(references))
    tokenizer = "zh" if is_chinese(references) else "13a"
    bleu = BLEU(tokenize=tokenizer, force=True)  # force: no lecture about text that looks tokenized
    return Scores(
        bleu.corpus_score(translations, [references]).score,
        CHRF().corpus_score(translations, [references]).score,
        tokenizer,
        str(bleu.get_signature()),
    )


def paired_references(references: Sequence[str], lines: Iterable[str]) -> list[str]:
    """One for each line. Either file may end with blank lines that the other lacks."""
    count = last_text = 0
    for count, line in enumerate(lines, 1):
        last_text = count if line.strip() else last_text
    if not count or len(references) < last_text or any(map(str.strip, references[count:])):
        check_pairing(count, len(references))
    return [*references[:count], *[""] * (count - len(references))]


def check_pairing(lines: int, references: int) -> None:
    if lines != references:
        raise WorkingsError(
            _(
                "Each line needs one reference, but the line counts differ: "
                "{lines} to translate, {references} in the reference.",
                lines=lines,
                references=references,
            )
        )
    if not lines:
        raise WorkingsError(_("There are no lines to score."))
