"""Which two columns of a table, or fields of a JSON record, hold the sentences."""

import re
from collections.abc import Sequence

from workings.messages import WorkingsError, _

_SOURCE = {
    "source",
    "src",
    "input",
    "original",
    "question",
    "prompt",
    "from",
    "原文",
    "源",
    "源语言",
}
_TARGET = {
    "target", "tgt", "trg", "output", "translation", "answer", "response", "completion",
    "reference", "to", "译文", "譯文", "翻译", "翻譯", "目标", "目標", "目标语言",
}  # fmt: skip
_LANGUAGES = {
    "arabic", "cantonese", "chinese", "czech", "dutch", "english", "french", "german", "greek",
    "hebrew", "hindi", "indonesian", "italian", "japanese", "korean", "mandarin", "persian",
    "polish", "portuguese", "russian", "spanish", "swedish", "thai", "turkish", "ukrainian",
    "vietnamese", "anglais", "français", "deutsch", "englisch", "español", "inglés",
    "ar", "cn", "cs", "de", "en", "es", "fr", "it", "ja", "jp", "ko", "nl", "pl", "pt", "ru",
    "tr", "tw", "vi", "zh", "chi", "cmn", "deu", "eng", "fra", "ger", "ita", "jpn", "kor", "por",
    "rus", "spa", "zho", "中文", "汉语", "漢語", "简体中文", "繁體中文",
    *(language + ending for language in "英法德日俄韩韓" for ending in "文语語"),
}  # fmt: skip
_GENERAL = {
    "text", "sentence", "sentences", "phrase", "word", "words", "number", "numeral", "numerals",
    "language", "lang", "column", "col", "simplified", "traditional", "hans", "hant", "us", "gb",
    "句子", "文本",
}  # fmt: skip
_NOT_TEXT = {
    "id", "idx", "index", "no", "row", "line", "unnamed", "attribution", "license", "licence",
    "author", "credit", "url", "score", "split", "date", "序号", "序號", "编号", "編號",
}  # fmt: skip


def is_header(cells: Sequence[str], columns: str | None = None, certain: bool = False) -> bool:
    """Whether two cells are names of columns. `certain` asks for more than general words."""
    if columns and not columns.replace(",", "").strip().isdecimal():
        return all(_place(name, cells) is not None for name in columns.split(","))
    telling = _SOURCE | _TARGET | _LANGUAGES
    names = [words for words in map(_words, cells) if words and words <= telling | _GENERAL]
    return sum(bool(words & telling) or not certain for words in names) >= 2


def choose_columns(
    header: Sequence[str] | None, rows: Sequence[Sequence[str]], columns: str | None, name: str
) -> tuple[int, int]:
    """The source's and the target's, from 0: as asked, as named, or the first two with text."""
    width = max(map(len, [header or (), *rows]))
    if columns is not None:
        return _as_asked(columns, header, width, name)
    words = [_words(cell) for cell in header or ()]
    usable = [
        place
        for place in range(width)
        if not (place < len(words) and words[place] & _NOT_TEXT)
        and any(row[place] for row in rows if place < len(row))
    ]
    for source_names, target_names in ((_SOURCE, _TARGET), (_LANGUAGES, _LANGUAGES)):
        named = [place for place in usable if place < len(words)]
        # "source_lang" labels a pair rather than holding its text.
        named = [place for place in named if not words[place] & {"lang", "language"}] or named
        sources = [place for place in named if words[place] & source_names]
        targets = [p for p in named if words[p] & target_names and p not in sources[:1]]
        if sources and targets:
            return sources[0], targets[0]
    # Line numbers and ids come before the sentence that they belong to.
    for place in usable[:-1]:
        cells = [row[place] for row in rows if place < len(row)]
        if len(usable) > 2 and all(cell.isdecimal() for cell in cells if cell):
            following_text = len([other for other in usable if other > place])
            if place == usable[0] or (following_text and usable.index(place) == 1 and place == 2):
                usable.remove(place)
    return (usable[0], usable[1]) if len(usable) > 1 else (0, 1)


def _as_asked(columns: str, header: Sequence[str] | None, width: int, name: str) -> tuple[int, int]:
    places = [
        int(column) - 1 if column.strip().isdecimal() else _place(column, header or ())
        for column in columns.replace("，", ",").split(",")
    ]
    found = [place for place in places if place is not None and 0 <= place < width]
    if len(places) != 2 or len(found) != 2:
        raise WorkingsError(
            _(
                "--columns {columns} does not name two columns of {file}. Give two names from "
                "its header, or two numbers from 1 to {width}, such as 2,1.",
                columns=columns,
                file=name,
                width=width,
            )
        )
    return found[0], found[1]


def _place(column: str, header: Sequence[str]) -> int | None:
    names = [cell.casefold() for cell in header]
    wanted = column.strip().casefold()
    return names.index(wanted) if wanted in names else None


def _words(cell: str) -> set[str]:
    """The words of a column's name, such as `sourceText` or `text_1`. A full stop spoils them."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", cell).casefold()
    return set(filter(None, re.split(r"[\s\d_:*#()（）\[\]-]+", spaced)))
