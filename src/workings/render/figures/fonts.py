"""Finding installed fonts for whatever characters a figure holds."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager

from workings.messages import _, current_language, notify

_MAIN = "DejaVu Sans"  # comes with Matplotlib
_SIMPLIFIED = ("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC")
_TRADITIONAL = ("Noto Sans CJK TC", "Source Han Sans TC", "Microsoft JhengHei", "PingFang TC")
_OTHERS = ("Noto Sans CJK JP", "Hiragino Sans GB", "WenQuanYi Zen Hei", "SimHei", "Segoe UI Emoji")
# Placeholders for every character, or pictures that Matplotlib cannot draw.
_UNUSABLE = re.compile(r"Last ?Resort|Color Emoji|^cm|^STIX|Display$", re.IGNORECASE)
_CHINESE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]")


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """The families to try in turn, and the characters that none of them has."""
    families, missing = [_MAIN], _lacking(_MAIN, set("".join(texts)))
    candidates = _installed_families()
    while missing and (family := next(candidates, None)):
        if (left := _lacking(family, missing)) != missing:
            families.append(family)
            missing = left
    return families, missing


def announce_missing(characters: set[str]) -> None:
    shown = " ".join(sorted(characters)[:8])
    if _CHINESE.search("".join(characters)):
        message = _(
            "No installed font has {characters}, so the figure shows their code numbers. Install "
            "Noto Sans CJK (on Debian and Ubuntu: apt install fonts-noto-cjk), or write .svg.",
            characters=shown,
        )
    else:
        message = _(
            "No installed font has {characters}, so the figure shows their code numbers. Install "
            "the Noto font for them (Noto Emoji for emoji), or write .svg.",
            characters=shown,
        )
    notify(message)


def _installed_families() -> Iterator[str]:
    """The best first. Matplotlib's list misses fonts installed after it first ran, so rescan."""
    order = -1 if current_language() == "zh-Hant" else 1
    preferred = [name for group in (_SIMPLIFIED, _TRADITIONAL)[::order] for name in group]
    preferred += _OTHERS
    manager = font_manager.fontManager
    yield from (name for name in preferred if name in manager.get_font_names())
    for path in sorted(set(font_manager.findSystemFonts()) - {f.fname for f in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    names = set(manager.get_font_names())
    yield from (name for name in preferred if name in names)
    yield from sorted(name for name in names.difference(preferred) if not _UNUSABLE.search(name))


def _lacking(family: str, characters: set[str]) -> set[str]:
    return {each for each in characters if ord(each) not in _code_points(family)}


@cache
def _code_points(family: str) -> frozenset[int]:
    try:
        wanted = font_manager.FontProperties(family=[family])
        path = font_manager.findfont(wanted, fallback_to_default=False)
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError, ValueError):
        return frozenset()
