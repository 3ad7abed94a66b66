"""`workings check`"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from workings.api.checking import DUMP_ENDINGS, check_ending, mark_dump, mark_file, save_reports
from workings.cli import options
from workings.cli.console import print_json, say_error
from workings.marking.folders import keys_folder, sheets_in
from workings.marking.marks import Marking
from workings.marking.sheets import ENDINGS
from workings.messages import WorkingsError, _, ngettext, notify


@click.command()
@click.argument("sheets", metavar="SHEET_OR_FOLDER...", nargs=-1, required=True)
@click.option("--key", metavar="DIR", type=Path, help="Mark a class against this folder of keys.")
@click.option(
    "--out",
    metavar="FILE",
    type=Path,
    help="Also write the marks: .csv (a row a student), .txt, .json, .html, .md or .tex.",
)
@click.option("--model", metavar="MODEL", help="Check .npz or .safetensors activations against it.")
@click.option("--text", metavar="TEXT", help="What --model reads.  [default: the file's ids]")
@options.target
@options.encoding
@options.as_json
@options.language
@click.pass_context
def command(
    ctx: click.Context,
    sheets: tuple[str, ...],
    key: Path | None,
    out: Path | None,
    model: str | None,
    text: str | None,
    target: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Mark a hand calculation and name the cause of a wrong number.

    The exit status is 0 if every answer is ok, 1 if not, and 2 if a file cannot be read.

    \b
      workings check hello-by-hand
      workings check handed-in --key week1/keys --out marks.csv
      workings check my-port.npz --model gpt2 --text "A very smart student"
    """
    if model is None and (text or target):
        raise WorkingsError(_("--text and --target go with --model."))
    if model is not None and key is not None:
        raise WorkingsError(_("Give either --key or --model, not both."))
    files = sheets_in(
        sheets, DUMP_ENDINGS if model else ENDINGS, leave_out=key and keys_folder(key)
    )
    if out is not None:
        check_ending(out)
        if out.exists() and any(os.path.realpath(each) == str(out.resolve()) for each in files):
            raise WorkingsError(_("{file} is one of the files to mark.", file=out))

    if key is None:
        markings: list[Marking] = []
        for marking in _each(files, encoding, model, text, target):
            _show(marking, as_json, first=not any(each.marks for each in markings))
            markings.append(marking)
        if len(markings) > 1 and not as_json:
            right = sum(each.ok for each in markings)
            click.echo(
                "\n" + _("{right} of {n} files are wholly right.", right=right, n=len(markings))
            )
    else:
        markings = _class(files, key, encoding, as_json, any(map(os.path.isdir, sheets)))
    if out is not None:
        save_reports(markings, out, as_class=key is not None)
        notify(_("Wrote {file}", file=out))
    elif key is not None and len(files) > 1 and not as_json:
        notify(_("For a spreadsheet with a row for each student, add --out marks.csv"))

    handed_in = [each for each in markings if each.name]
    unreadable = any(each.problem for each in handed_in)
    ctx.exit(2 if unreadable else 0 if all(each.ok for each in handed_in) else 1)


def _each(
    files: Sequence[str],
    encoding: str | None,
    model: str | None,
    text: str | None,
    target: str | None,
) -> Iterator[Marking]:
    for name in files:
        try:
            yield mark_dump(name, model, text, target) if model else mark_file(name, encoding)
        except WorkingsError as error:
            yield Marking(name, problem=str(error))


def _show(marking: Marking, as_json: bool, first: bool) -> None:
    if marking.problem:
        say_error(marking.problem)
    if as_json:
        print_json(marking.as_json())
    elif not marking.problem:
        from workings.render.report import report_text
        from workings.render.terminal import terminal_columns

        click.echo(("" if first else "\n") + report_text(marking, terminal_columns()))


def _class(
    files: Sequence[str], key: Path, encoding: str | None, as_json: bool, whole: bool
) -> list[Marking]:
    from workings.marking.classroom import mark_class
    from workings.render.report import class_text
    from workings.render.terminal import terminal_columns

    markings = mark_class(files, key, encoding, absentees=whole)
    handed_in = [each for each in markings if each.name]
    for marking in handed_in:
        if as_json or marking.problem or not (whole or len(files) > 1):
            _show(marking, as_json, first=True)
    if not as_json and (whole or len(files) > 1):
        click.echo(class_text(markings, terminal_columns()))
    elif absent := len(markings) - len(handed_in):
        notify(
            ngettext("{n} student handed nothing in.", "{n} students handed nothing in.", absent)
        )
    return markings
