"""Marking reports to print or to show in a notebook, for one paper or for a class."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from workings.marking.marks import Marking
from workings.messages import _
from workings.render.document.lessons import equations_of
from workings.render.document.model import (
    Block,
    Document,
    Entry,
    Heading,
    PageBreak,
    Paragraph,
    Table,
    Tone,
)
from workings.render.document.writing import write_document
from workings.render.feedback import Feedback, commonest_mistakes, feedback_on, remarks_on, summary
from workings.render.report import faults_of, shown_marks

_MOST_CELLS = 12
_TONES: dict[str, Tone] = {"ok": "good", "wrong": "bad"}  # the other verdicts warn


def write_reports(markings: Sequence[Marking], path: Path, as_class: bool) -> None:
    """Each paper starts a page, so that it can be handed back."""
    if len(markings) == 1 and not as_class:
        write_document(report_document(markings[0]), path)
        return
    blocks = [*_class_summary(markings)]
    for marking in (each for each in markings if each.name):
        blocks += [PageBreak(), Heading(1, marking.student or marking.name), *_paper(marking)]
    write_document(Document(_("Marks"), blocks), path)


def report_document(marking: Marking) -> Document:
    return Document(marking.student or marking.name, [*_paper(marking)])


def _paper(marking: Marking) -> Iterator[Block]:
    marks, left_out = shown_marks(marking)
    if marking.marks:
        yield Paragraph(summary(marking), "good" if marking.ok else "warning")
    if marking.student is not None and marking.marks:
        yield Paragraph(_("Marks: {score} of {total}", score=marking.score, total=len(marks)))
    feedback = [feedback_on(mark, marking, _MOST_CELLS) for mark in marks]
    if feedback:
        rows = [
            [
                Entry(each.mark.key),
                Entry(each.verdict, _TONES.get(each.mark.verdict, "warning")),
                Entry(each.headline),
            ]
            for each in feedback
        ]
        yield Table((_("answer"), _("verdict"), ""), rows)
    yield from map(Paragraph, (*left_out, *remarks_on(marking)))
    for each in feedback:
        if details := [*_details(each)]:
            yield from (Heading(2, "", each.mark.key), *details)


def _details(feedback: Feedback) -> Iterator[Block]:
    if feedback.cells:
        header = ("", _("yours"), _("from your numbers") if feedback.mark.follows else _("right"))
        rows = [
            [Entry(label), Entry(yours, "bad"), Entry(expected)]
            for label, yours, expected in feedback.cells
        ]
        yield Table(header, rows, frozenset({1, 2}))
        if feedback.more_cells:
            yield Paragraph(_("and {count:,} more", count=feedback.more_cells), "note")
    yield from map(Paragraph, (*feedback.diagnosis, *feedback.notes))
    for working in feedback.workings:
        yield Paragraph(_("The right arithmetic:"), name=working.short_label, leads=True)
        yield equations_of(working)


def _class_summary(markings: Sequence[Marking]) -> Iterator[Block]:
    rows = [
        [
            Entry(each.student or each.name),
            Entry(f"{each.score}/{len(each.marks)}" if each.marks else ""),
            Entry(" ".join([*faults_of(each), *remarks_on(each)])),
        ]
        for each in markings
    ]
    if rows:
        yield Table((_("name"), _("marks"), ""), rows, frozenset({1}))
    if mistakes := commonest_mistakes(markings):
        yield Paragraph(_("The commonest mistakes, by the number of students:"), leads=True)
        yield Table((), [[Entry(str(each)) for each in row] for row in mistakes], frozenset({0}))
