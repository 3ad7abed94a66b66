"""Bring the Chinese catalogues up to date with the source, and compile them.

    python scripts/catalogues.py [zh_Hans] [zh_Hant]

New messages are added to the .po files untranslated, and are listed. Translate them there and
run this again: the package reads the compiled .mo files, which load in a millisecond.
"""

import sys
from pathlib import Path

import yaml
from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "src" / "workings"
LOCALES = ("zh_Hans", "zh_Hant")
KEYWORDS = {"_": None, "N_": None, "ngettext": (1, 2)}


def source_messages() -> Catalog:
    """Every message of the package, with the files that use it."""
    template = Catalog(fuzzy=False)
    for path in sorted(PACKAGE.rglob("*.py")):
        for _line, message, _comments, _context in extract_from_file("python", path, KEYWORDS):
            template.add(message, locations=[(path.relative_to(PACKAGE).as_posix(), 0)])
    for path in sorted(PACKAGE.glob("models/examples/*.yaml")):
        example = yaml.safe_load(path.read_text(encoding="utf-8"))
        for key in sorted(example.keys() & {"title", "about"}):
            template.add(example[key].strip(), locations=[(f"models/examples/{path.name}", 0)])
    return template


def po_path(locale: str) -> Path:
    return PACKAGE / "messages" / "locales" / locale / "LC_MESSAGES" / "workings.po"


def read_catalogue(locale: str) -> Catalog:
    with po_path(locale).open("rb") as file:
        return read_po(file, locale, abort_invalid=True)


def untranslated(catalogue: Catalog) -> list[str]:
    return [
        message.id if isinstance(message.id, str) else message.id[0]
        for message in catalogue
        if message.id and (message.fuzzy or not "".join(message.string or ""))
    ]


def update(locale: str, template: Catalog) -> None:
    catalogue = read_catalogue(locale)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    with po_path(locale).open("wb") as file:
        write_po(
            file, catalogue, 100, ignore_obsolete=True, include_lineno=False, sort_by_file=True
        )
    with po_path(locale).with_suffix(".mo").open("wb") as file:
        write_mo(file, catalogue)
    for message in untranslated(catalogue):
        print(f"{locale} lacks: {message}")


if __name__ == "__main__":
    messages = source_messages()
    for each in sys.argv[1:] or LOCALES:
        update(each, messages)
