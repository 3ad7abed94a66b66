"""Every sentence that a user reads passes through here, keyed by its English wording."""

import gettext
import locale
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

LANGUAGES = ("en", "zh-Hans", "zh-Hant")
LOCALES = Path(__file__).parent / "locales"

# A context variable, so that the explorer can answer two tabs in two languages at once.
_chosen: ContextVar[str | None] = ContextVar("language", default=None)


def _(message: str, /, **fields: object) -> str:
    """Translate `message` and fill in its `{fields}`."""
    translated = _catalogue(current_language()).gettext(message)
    return translated.format(**fields) if fields else translated


def ngettext(singular: str, plural: str, n: int, /, **fields: object) -> str:
    """Like `_`, for a sentence that depends on the number `{n}`."""
    return _catalogue(current_language()).ngettext(singular, plural, n).format(n=n, **fields)


def N_(message: str) -> str:
    """Mark a message in a table for extraction; `_` translates it when it is shown."""
    return message


def current_language() -> str:
    return _chosen.get() or _process_language()


@contextmanager
def using_language(language: str | None) -> Iterator[None]:
    """Speak `language` inside the block; None keeps the current one."""
    token = _chosen.set(language or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def locale_language() -> str:
    """The language that the environment asks for, in gettext's order, then Windows' own."""
    for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        if name := os.environ.get(variable):
            return language_of(name.split(":")[0])
    if sys.platform == "win32":
        import ctypes

        return language_of_windows(ctypes.windll.kernel32.GetUserDefaultUILanguage())
    return "en"


def language_of_windows(identifier: int) -> str:
    return language_of(locale.windows_locale.get(identifier, "en"))


def language_of(locale_name: str) -> str:
    """The catalogue for a name such as `zh_TW.Big5`, `zh-Hans-HK` or `fr_FR`."""
    parts = set(re.split(r"[-_.@]", locale_name.lower()))
    if "zh" not in parts:
        return "en"
    traditional = "hans" not in parts and parts & {"hant", "cht", "tw", "hk", "mo"}
    return "zh-Hant" if traditional else "zh-Hans"


_process_language = cache(locale_language)


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    return gettext.translation("workings", LOCALES, [language.replace("-", "_")], fallback=True)
