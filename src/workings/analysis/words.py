"""Finding a word among tokens, though the tokenizer may have split it or changed its case."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress

from workings.messages import WorkingsError
from workings.operations.base import Axis
from workings.trace.addresses import place_on

_LATER_PIECE = re.compile(r".\((?!1/)\d/\d\)")  # `你(2/2)`: more bytes of the character before
_FIRST_PIECE = re.compile(r"(?<=.)\(1/\d\)")


def spans_of(word: str | int, axis: Axis) -> list[range]:
    """Each run of tokens that spells `word`. Indices and `the@4` read as in a cell's address."""
    entry = str(word).strip()
    if not entry:
        return []
    if axis.labels is not None and not re.fullmatch(r"[-−+]?[0-9]+", entry):
        text, at, place = entry.rpartition("@")
        if spans := _spelling(entry, axis.labels):
            return spans
        if at and place.isascii() and place.isdigit() and len(place) < 10:
            spans = [span for span in _spelling(text, axis.labels) if int(place) in span]
            if spans:
                return spans
    try:
        start = place_on(axis, entry, "")
    except WorkingsError:
        return []
    return [range(start, start + 1)]


def text_of(span: range, axis: Axis) -> str:
    """The tokens of `span`, joined as they were written."""
    if axis.labels is None:
        return str(span[-1])
    if len(span) == 1:
        return axis.labels[span[0]]
    return "".join(_letters(axis.labels[place]) for place in span)


def _letters(label: str) -> str:
    return _FIRST_PIECE.sub("", _LATER_PIECE.sub("", label.removeprefix("##") or label))


def _loosely(text: str) -> str:
    """Without case and accents, as an uncased tokenizer leaves it."""
    marked = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in marked if not unicodedata.combining(each))


def _spelling(word: str, labels: Sequence[str]) -> list[range]:
    if len(word) > 1 and word[0] == word[-1] == '"':
        with suppress(ValueError):
            word = json.loads(word, strict=False)
    return _runs(word, labels, str) or _runs(word, labels, _loosely)


def _runs(word: str, labels: Sequence[str], fold: Callable[[str], str]) -> list[range]:
    wanted = "".join(fold(word).split())
    pieces = ["".join(fold(_letters(label)).split()) for label in labels]
    spans = []
    for start in (place for place, piece in enumerate(pieces) if piece):
        stop, spelt = start, ""
        while stop < len(pieces) and spelt != wanted and wanted.startswith(spelt):
            spelt += pieces[stop]
            stop += 1
        while stop < len(labels) and _LATER_PIECE.fullmatch(labels[stop]):
            stop += 1
        if wanted and spelt == wanted:
            spans.append(range(start, stop))
    return spans
