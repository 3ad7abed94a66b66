import ast
import string
import sys
from types import SimpleNamespace

import pytest

from scripts.catalogues import PACKAGE, source_messages
from workings.messages import locale_language

VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")


@pytest.fixture
def no_locale(monkeypatch):
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    return monkeypatch


@pytest.mark.parametrize(
    ("environment", "language"),
    [
        ({"LANG": "zh_CN.GBK"}, "zh-Hans"),
        ({"LANG": "zh_SG"}, "zh-Hans"),
        ({"LANG": "zh_TW.Big5"}, "zh-Hant"),
        ({"LANG": "zh_HK.UTF-8"}, "zh-Hant"),
        ({"LANG": "zh-Hans-HK"}, "zh-Hans"),
        ({"LANG": "fr_FR.UTF-8"}, "en"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_TW:en"}, "zh-Hant"),
    ],
)
def test_the_language_follows_the_locale(no_locale, environment, language):
    for variable, value in environment.items():
        no_locale.setenv(variable, value)
    assert locale_language() == language


@pytest.mark.parametrize(
    ("identifier", "language"),
    [(0x0804, "zh-Hans"), (0x0404, "zh-Hant"), (0x0C04, "zh-Hant"), (0x0409, "en")],
)
def test_windows_gives_its_display_language(no_locale, identifier, language):
    kernel = SimpleNamespace(GetUserDefaultUILanguage=lambda: identifier)
    no_locale.setattr("ctypes.windll", SimpleNamespace(kernel32=kernel), raising=False)
    no_locale.setattr(sys, "platform", "win32")
    assert locale_language() == language


def fields_of(message):
    return {name for _, name, _, _ in string.Formatter().parse(message) if name is not None}


def test_every_message_is_a_literal_that_is_given_its_fields():
    faults, checked, extracted = [], 0, source_messages()
    for path in PACKAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(call, ast.Call) or getattr(call.func, "id", "") not in (
                "_",
                "ngettext",
            ):
                continue
            message, given = call.args[0], {keyword.arg for keyword in call.keywords}
            if isinstance(message, ast.JoinedStr | ast.BinOp):
                faults.append(f"{path.name}:{call.lineno} is built at run time")
            elif isinstance(message, ast.Constant) and message.value not in extracted:
                faults.append(f"{path.name}:{call.lineno} is hidden from the catalogues")
            elif isinstance(message, ast.Constant) and None not in given:
                checked += 1
                given |= {"n"} if call.func.id == "ngettext" else set()
                if missing := fields_of(message.value) - given:
                    faults.append(f"{path.name}:{call.lineno} lacks {missing}")
    assert checked > 100
    assert not faults
