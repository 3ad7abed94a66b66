import gettext
import re
import string

import pytest

from scripts.catalogues import LOCALES, po_path, read_catalogue, source_messages, untranslated

# The mainland's term, and Taiwan's. Converting the script alone would leave the wrong one.
REGIONAL = [
    ("概率", "機率"),
    ("方差", "變異數"),
    ("掩码", "遮罩"),
    ("归一化", "正規化"),
    ("默认", "預設"),
    ("内存", "記憶體"),
]
CONVERTED = ["概率", "方差", "標量", "掩碼", "歸一化", "默認", "內存", "文件夾"]


@pytest.fixture(scope="module", params=LOCALES)
def locale(request):
    return request.param


@pytest.fixture(scope="module")
def catalogue(locale):
    return read_catalogue(locale)


@pytest.fixture(scope="module")
def wanted():
    return {message.id for message in source_messages() if message.id}


def pairs(catalogue):
    for message in filter(lambda each: each.id, catalogue):
        english = message.id[-1] if message.pluralizable else message.id
        yield english, "".join(message.string)


def test_no_message_is_missing_or_left_over(catalogue, wanted):
    assert {message.id for message in catalogue if message.id} == wanted, (
        "run scripts/catalogues.py"
    )
    assert untranslated(catalogue) == []


def test_a_translation_has_the_same_fields(catalogue):
    def fields(text):
        return {(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name}

    with_fields = [pair for pair in pairs(catalogue) if re.search(r"\{[a-z_]+[:}]", pair[0])]
    assert [pair for pair in with_fields if fields(pair[0]) != fields(pair[1])] == []


def test_the_compiled_catalogue_is_the_written_one(locale, catalogue):
    with po_path(locale).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for message in filter(lambda each: each.id, catalogue):
        found = (
            compiled.ngettext(*message.id, 2)
            if message.pluralizable
            else compiled.gettext(message.id)
        )
        assert found == "".join(message.string), "run scripts/catalogues.py"


def test_each_script_uses_its_own_regions_terms(locale, catalogue):
    text = "".join(chinese for _, chinese in pairs(catalogue))
    own, other = (0, 1) if locale == "zh_Hans" else (1, 0)
    assert [terms for terms in REGIONAL if terms[own] not in text or terms[other] in text] == []
    if locale == "zh_Hant":
        assert [term for term in CONVERTED if term in text] == []
    characters = set(re.findall("[\u4e00-\u9fff]", text))
    encoding = "gb2312" if locale == "zh_Hans" else "big5"
    assert [each for each in characters if not each.encode(encoding, "ignore")] == []


@pytest.mark.parametrize("arguments", [["explain"], ["count", "gpt3"], ["check", "hello-by-hand"]])
def test_commands_leave_no_english_sentence(run, locale, arguments):
    text = run(*arguments, "--lang", locale.replace("_", "-")).stdout
    prose = [line for line in text.splitlines() if not line.lstrip().startswith("workings ")]
    assert re.search("[\u4e00-\u9fff]", text)
    assert re.findall(r"\b(?:the|of|is|and)\b.*", "\n".join(prose)) == []
